import json
import os
import random
import warnings
from pathlib import Path

import pytest

from peteos.errors import RoleError
from peteos.persona.role import Role
from peteos.persona.rolemanager import RoleManager
from tests.support.agents import Counter


def folder(path, **files):
    path.mkdir(parents=True)
    for name, data in files.items():
        ending = ".json" if name == "config" else ".md"
        (path / f"{name}{ending}").write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def test_defaults_and_the_order_of_fields():
    assert Role("a") == Role(
        "a", None, None, None, None, "REPL", ".*", None, None, "responsive", 2, 3, 3, 200
    )


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("model", "("),
        ("tool_filter", ["["]),
        ("auto_approve_tools", "add"),
        ("behavior_policy", "eager"),
        ("execution_environment", "docker"),
        ("on_overflow", "drop"),
        ("max_steps", 0),
        ("max_output_turns", True),
        ("system_prompt_hooks", ["text"]),
        ("modle", "x"),
    ],
)
def test_a_bad_field_is_refused_naming_the_file_and_field(field, value, tmp_path):
    with pytest.raises(RoleError, match=field):
        Role.load_from_dict({"name": "a", field: value})
    with pytest.raises(RoleError, match=f"config.json.*{field}"):
        Role.load_from_path(folder(tmp_path / "a", config=json.dumps({field: value})))


def test_an_override_changes_model_and_description_and_appends():
    before = Counter()
    override = Role("Counter", "Counts", "Be exact.", model="qwen-.*")
    override.add_system_prompt_hook(str)
    RoleManager.register_role(override)
    assert Counter().role == Role(
        "Counter", "Counts", "You keep a count.\n\nBe exact.", [str], model="qwen-.*"
    )
    assert (RoleManager.list_roles(), RoleManager.get_role("Counter")) == (["Counter"], override)
    RoleManager.unregister_role("Counter")
    assert before.role == Counter().role == Role("Counter", system_prompt="You keep a count.")
    assert RoleManager.get_role("Counter") is None


def test_the_default_pattern_leaves_the_model():
    assert RoleManager.merge(Role("a", model="big"), Role("a", "text")).model == "big"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("required_tools", ["a"]),
        ("auto_approve_tools", []),
        ("tool_filter", ["a"]),
        ("behavior_policy", "continuous"),
    ],
)
def test_other_fields_stay_canonical_with_one_warning(field, value):
    canonical = Counter().role
    RoleManager.register_role(Role("Counter", **{field: value}))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert Counter().role == Counter().role == canonical
    assert [field in str(warning.message) for warning in caught] == [True]


def test_files_as_editors_save_them_read_like_clean_ones(tmp_path):
    folder(
        tmp_path / "Cafe\u0301",
        Description="\ufeffHelps\r\n",
        system_prompt="\ufeffOne\r\nTwo\r\n\r\n",
        config='\ufeff{\r\n // why\r\n "name": "Other", model: "gpt.*",\r\n}',
    )
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    folder(tmp_path / "notes", todo="Later")
    folder(tmp_path / "__MACOSX", description=b"\xff")
    assert RoleManager.load_from_dir(tmp_path) == ["Café"]
    assert RoleManager.get_role("Café") == Role("Café", "Helps", "One\nTwo", model="gpt.*")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"description": "é".encode("utf-16")}, "description.md is not UTF-8"),
        ({"config": '{\n"model": }'}, "config.json is not valid JSON: line 2"),
        ({"config": '{"model": "a", "model": "b"}'}, "Duplicate"),
        ({"config": "[]"}, "one object"),
        ({"config": '{"description": "a"}', "description": "b"}, "both set"),
    ],
)
def test_a_bad_folder_is_named_and_the_rest_load(files, cause, tmp_path):
    folder(tmp_path / "Bad", **files)
    folder(tmp_path / "Good", description="Fine")
    with pytest.raises(RoleError, match=f"Bad.*{cause}"):
        RoleManager.load_from_dir(tmp_path)
    assert RoleManager.list_roles() == ["Good"]


def test_a_hidden_txt_ending_and_the_wrong_level_are_explained(tmp_path):
    role = folder(tmp_path / "A", description="Fine")
    with pytest.raises(RoleError, match="one role's folder"):
        RoleManager.load_from_dir(role)
    (role / "system_prompt.md.txt").write_text("Lost")
    with pytest.raises(RoleError, match="would be ignored"):
        RoleManager.load_from_dir(tmp_path)


def test_a_saved_role_loads_as_it_was(tmp_path):
    rng, path = random.Random(1), folder(tmp_path / "A", notes="Mine")
    for _ in range(15):
        text = "".join(rng.choices('a é\n"\\{😀', k=20)).strip()
        role = Role("A", rng.choice([None, text]), rng.choice([None, text]), model=rng.choice([".*", r"q\d"]))
        role.auto_approve_tools = rng.choice([None, [], ["a"]])
        role.save_to_path(path)
        assert Role.load_from_path(path) == role
    assert (path / "notes.md").read_text() == "Mine"
    with pytest.warns(UserWarning, match="not saved"):
        Role("A", system_prompt_hooks=[str]).save_to_path(path)


@pytest.mark.skipif(os.name != "posix", reason="It needs POSIX permissions.")
@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_saving_keeps_a_files_permissions(mode, tmp_path):
    file = folder(tmp_path / "A", description="Old") / "description.md"
    file.chmod(mode)
    Role("A", "New").save_to_path(file.parent)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("New\n", mode)


def test_roles_beside_the_config_load_under_those_from_code():
    Path("peteos.json").write_text("{backends: []}")
    folder(Path("roles/Counter"), description="From disk")
    folder(Path("roles/Broken"), config="{")
    with pytest.warns(UserWarning, match="Broken"):
        assert Counter().role.description == "From disk"
    RoleManager.register_role(Role("Counter", "From code"))
    assert Counter().role.description == "From code"
    with pytest.raises(RoleError, match="Broken"):
        type("Broken", (Counter,), {})()
