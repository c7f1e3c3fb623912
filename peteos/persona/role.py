"""A role: who an agent is, which model it uses and what it may do."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

from peteos._plain import suggest, to_json
from peteos.errors import RoleError
from peteos.events import RoleSnapshot
from peteos.persona.fields import CHECKS
from peteos.persona.folders import read_folder, write_folder


@dataclass
class Role:
    """Every field is checked when it is set. docs/roles.md describes them."""

    name: str
    description: str | None = None
    system_prompt: str | None = None
    system_prompt_hooks: list[Callable[[], str]] | None = None
    required_tools: list[str] | None = None
    execution_environment: str = "REPL"
    model: str = ".*"
    auto_approve_tools: list[str] | None = None
    tool_filter: list[str] | None = None
    behavior_policy: str = "responsive"
    max_truncation_retries: int = 2
    max_output_turns: int = 3
    max_output_attempts: int = 3
    max_steps: int = 200
    on_overflow: str = "shorten_results"
    max_result_chars: int = 100_000

    def __setattr__(self, field: str, value: Any) -> None:
        try:
            if field not in CHECKS:
                raise ValueError(f"is not a field of a role{suggest(field, CHECKS)}")
            self.__dict__[field] = CHECKS[field](value)
        except ValueError as error:
            owner = f"Role {self.name!r}" if "name" in self.__dict__ else "Role"
            raise RoleError(f"{owner}: {field} {error}") from None

    def add_system_prompt_hook(self, hook: Callable[[], str]) -> None:
        """Add a function whose result joins the system prompt of each new thread."""
        self.system_prompt_hooks = [*(self.system_prompt_hooks or ()), hook]

    def copy(self) -> Self:
        """Return a role that shares no list with this one."""
        twin = object.__new__(type(self))
        values = twin.__dict__
        values.update(self.__dict__)
        for name in _LISTS:
            if values[name] is not None:
                values[name] = values[name][:]
        return twin

    __copy__ = copy

    def changed_fields(self) -> dict[str, Any]:
        """Return the fields, apart from the name, that differ from their defaults."""
        values = self.__dict__
        return {name: values[name] for name, default in _DEFAULTS.items() if values[name] != default}

    def snapshot(self) -> RoleSnapshot:
        """Return the role as plain data."""
        rest = dict(self.__dict__)
        rest["system_prompt_hooks"] = [
            getattr(hook, "__qualname__", type(hook).__name__) for hook in self.system_prompt_hooks or ()
        ]
        name, description, prompt, model = map(rest.pop, ("name", "description", "system_prompt", "model"))
        return RoleSnapshot(name, description, prompt, model, to_json(rest).decode())

    @classmethod
    def load_from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Make a role from its fields by name."""
        if "name" not in data:
            raise RoleError("A role needs a 'name'.")
        role = cls(data["name"])
        for field, value in data.items():
            setattr(role, field, value)
        return role

    @classmethod
    def load_from_path(cls, path: str | PathLike[str]) -> Self:
        """Read a role's folder. The role takes the folder's name."""
        data, config = read_folder(Path(path))
        try:
            return cls.load_from_dict(data)
        except RoleError as error:
            raise RoleError(f"{config}: {error}") from None

    def save_to_path(self, path: str | PathLike[str]) -> None:
        """Write the role into the folder `path`, which is made if need be. Other files in it stay."""
        data = self.changed_fields()
        if data.pop("system_prompt_hooks", None):
            warnings.warn(f"Role {self.name!r}: prompt hooks are code, and are not saved.", stacklevel=2)
        write_folder(Path(path), data)


_LISTS = [field.name for field in fields(Role) if "list[" in str(field.type)]
_DEFAULTS: dict[str, Any] = {field.name: field.default for field in fields(Role)[1:]}
_DEFAULTS["system_prompt_hooks"] = []
