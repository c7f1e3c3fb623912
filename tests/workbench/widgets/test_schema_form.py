import json
import random
from enum import Enum
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field
from PySide6.QtCore import QMimeData, Qt
from PySide6.QtWidgets import QLabel, QToolButton, QWidget

from workbench.widgets.schema_form import SchemaForm


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Part(BaseModel):
    name: str
    weight: float = 1.5
    spare: "Part | None" = None
    parts: list["Part"] = []


class Order(BaseModel):
    note: str = Field(description="<b>Why</b>")
    count: int = Field(ge=1)
    size: Size = Size.LARGE
    rush: bool = False
    limit: float | None = None
    level: Literal[1, 2, "1"] = 1
    part: Part | None = None
    tags: list[str] = []
    prices: dict[str, int] = {}
    either: int | str = 0
    pair: tuple[int, str] = (0, "")
    anything: Any = None


@pytest.fixture
def form(qtbot):
    form = SchemaForm(Order.model_json_schema())
    qtbot.addWidget(form)
    form.resize(500, 500)
    form.show()
    return form


def field(form, name, index=0):
    return [widget for widget in form.findChildren(QWidget) if widget.accessibleName() == name][index]


def test_a_blank_form_names_what_is_missing_and_leaves_the_optional_out(qtbot, form):
    with pytest.raises(ValueError, match="count: enter a whole number"):
        form.value()
    with qtbot.waitSignal(form.changed):
        qtbot.keyClicks(field(form, "count"), "9" * 40)
    field(form, "note").insertPlainText(" two\n\tlines\u00a0")
    assert form.value() == {"note": " two\n\tlines\u00a0", "count": int("9" * 40)}
    labels = form.findChildren(QLabel)
    assert {"<b>Why</b>", "(≥ 1)", 'left out, so "large"'} <= {label.text() for label in labels}
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}


def test_ticking_gives_the_default_and_null_is_not_leaving_out(form):
    form.set_json(json.dumps({"note": "", "count": 1}))
    for name in ("size", "rush", "limit"):
        field(form, f"Give {name}").click()
    field(form, "limit is null").click()
    field(form, "rush").setCurrentText("true")
    assert form.value() == {"note": "", "count": 1, "size": "large", "rush": True, "limit": None}
    for name in ("size", "rush", "limit"):
        field(form, f"Give {name}").click()
    assert not form.edited


def test_a_recursive_schema_grows_on_request_and_a_fault_names_its_path(form):
    form.set_json(json.dumps({"part": {"name": "a", "parts": [{"name": "b"}]}}))
    field(form, "Add to part.parts").click()
    field(form, "Give part.parts[].weight", 1).click()
    field(form, "part.parts[].weight").setPlainText("1,5")
    with pytest.raises(ValueError, match=r"^part\.parts\[1\]\.weight: enter a finite number"):
        form.value()
    field(form, "part.parts[].weight").setPlainText("2.5")
    field(form, "Remove this item").click()
    assert form.value() == {"part": {"name": "a", "parts": [{"name": "", "weight": 2.5}]}}


def test_the_switch_carries_edits_both_ways_and_loses_none(form):
    field(form, "note").setPlainText("hi")
    form.json_button.click()
    assert form.value() == {"note": "hi", "count": None}
    for text, why in [
        ('{"count": ', "line 1, column 11"),
        ('{"count": 1, "count": 2}', "twice"),
        ('{"count": NaN}', "finite"),
        ('{"count": 1e999}', "finite"),
        (f'{{"count": {"1" * 5000}}}', "digits at most"),
        ("[" * 50_000, "too deeply"),
        ("[]", "must be an object"),
        ('{"other": 1}', "does not name"),
    ]:
        form.json_view.setPlainText(text)
        form.form_button.click()
        assert form.json_button.isChecked() and form.json_view.code() == text and why in form.note.text()
    form.json_view.setPlainText('{"count": 3}')
    form.form_button.click()
    assert (form.in_json, field(form, "count").code(), form.value()) == (False, "3", {"count": 3})


@pytest.mark.parametrize("text", ["a\u202eb", "a\r\nb", "a\u2029b", "ls" + "\n" * 30 + "rm", "\ud800", "\0"])
def test_what_would_be_hidden_is_shown_as_escapes(form, text):
    form.set_json(json.dumps({"note": text}))
    assert field(form, "note").code() == json.dumps(text)
    assert form.value() == {"note": text}


def test_a_text_is_never_taller_than_its_box(qtbot, form):
    form.set_json(json.dumps({"note": "word " * 300 + "\nend"}))
    box = field(form, "note")
    qtbot.waitUntil(lambda: box.height() > 200 and box.verticalScrollBar().maximum() == 0)


def test_it_says_when_fields_are_below_the_fold(qtbot, form):
    form.set_json(json.dumps({"note": "line\n" * 30, "count": 1}))
    qtbot.waitUntil(form.more_button.isVisible)
    for _ in range(3):
        form.more_button.click()
    assert not form.more_button.isVisible()


def test_tab_follows_the_rows_even_for_a_field_made_later(form):
    field(form, "Give size").click()
    widget, names = field(form, "count"), []
    while len(names) < 3:
        widget = widget.nextInFocusChain()
        if widget.isVisible() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            names.append(widget.accessibleName())
    assert names == ["Give size", "size", "Give rush"]


def noise(chance, depth=0):
    texts = ["", " a ", "1", "null", "x\ny\n", "\t", "\r\n", "é😀", "\u200b", "\u2028", "<b>", "\\n", "small"]
    plain = [*texts, None, True, False, 0, 1, -1, 1.0, -0.0, 0.1, 1e22, 5e-324, 2**64, -(10**200)]
    kind = chance.randrange(6 if depth < 4 else 1)
    if kind == 4:
        return [noise(chance, depth + 1) for _ in range(chance.randrange(3))]
    if kind == 5:
        names = chance.sample([*Part.model_fields, "odd"], chance.randrange(4))
        return {name: noise(chance, depth + 1) for name in names}
    return chance.choice(plain)


def part(chance, depth=0):
    whole = {
        "name": noise(chance, 4),
        "weight": chance.choice([1, 1.0, 0.1, 2**70]),
        "spare": part(chance, depth + 1) if chance.random() < 0.6 else None,
        "parts": [part(chance, depth + 1) for _ in range(chance.randrange(3) if depth < 2 else 0)],
    }
    return dict(chance.sample(list(whole.items()), chance.randrange(5)))


@pytest.mark.parametrize("seed", range(4))
def test_an_untouched_value_comes_back_exactly(form, seed):
    chance = random.Random(seed)
    for _ in range(12):
        names = chance.sample(list(Order.model_fields), chance.randrange(13))
        value = {name: part(chance) if name == "part" else noise(chance) for name in names}
        form.set_json(json.dumps(value))
        for step in (lambda: None, form.show_json, form.show_form):
            step()
            assert json.dumps(form.value()) == json.dumps(value) and not form.edited
        assert not form.in_json


@pytest.mark.parametrize(
    "value",
    [{"note": "word " * 1_000_000}, {"tags": ["t"] * 100_000}, {"tags": ["t"] * 500}, {"note": "x" * 45_000}],
    ids=["text", "list", "short list", "paged text"],
)
def test_a_huge_value_makes_few_widgets_and_lays_out_little(form, value):
    form.set_json(json.dumps(value))
    assert form.value() == value and len(form.findChildren(QWidget)) < 200
    assert form.json_view.document().characterCount() < 21_000


def test_a_huge_paste_is_kept_whole_but_paged(form):
    form.set_json(json.dumps({"note": "ab"}))
    box, pasted = field(form, "note"), QMimeData()
    box.moveCursor(box.textCursor().MoveOperation.Right)
    pasted.setText("word " * 200_000)
    box.insertFromMimeData(pasted)
    assert form.value() == {"note": f"a{pasted.text()}b"} and box.document().characterCount() < 21_000


@pytest.mark.parametrize(
    "inner",
    [
        {"$ref": "#"},
        {"$ref": "#/properties/a"},
        {"$ref": "#/nowhere"},
        {"$ref": "other.json"},
        True,
        {"type": ["string", "integer"]},
        {"type": "object", "properties": 3, "required": 4, "enum": 5, "description": 6},
    ],
)
def test_an_endless_or_odd_schema_ends_in_json(qtbot, inner):
    form = SchemaForm({"properties": dict.fromkeys("abc", inner), "required": list("abc")})
    qtbot.addWidget(form)
    assert len(form.findChildren(QToolButton)) < 300
    form.set_json(json.dumps({"a": [1], "b": {}}))
    assert (form.value(), form.in_json) == ({"a": [1], "b": {}}, False)
