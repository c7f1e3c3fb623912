"""Checks the `imports` and `import_aliases` of `@agentic_object`, and keeps the modules by name."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from peteos.repl.names import OWN_MODULES, is_name


def import_names(modules: Any) -> tuple[str, ...]:
    if not isinstance(modules, list | tuple | set | frozenset):
        raise TypeError(f"imports must be a list of modules or their names, not {modules!r}.")
    return tuple(map(_module_name, modules))


def alias_names(aliases: Any) -> dict[str, str]:
    aliases = aliases or {}  # An empty setting arrives as ().
    if not isinstance(aliases, Mapping) or not all(map(is_name, aliases.values())):
        raise TypeError(f'import_aliases must be like {{"statistics": "st"}}, not {aliases!r}.')
    return {_module_name(module): alias for module, alias in aliases.items()}


def check_aliases(cls: type, settings: Mapping[str, Any]) -> None:
    if unknown := settings.get("import_aliases", {}).keys() - {*settings.get("imports", ()), *OWN_MODULES}:
        raise ValueError(
            f"{cls.__name__}: import_aliases has {min(unknown)!r}, which is not in imports. "
            "Its keys are modules, and its values their second names."
        )


def _module_name(module: Any) -> str:
    name = module.__name__ if isinstance(module, ModuleType) else module
    if not isinstance(name, str) or not all(map(is_name, name.split("."))):
        raise TypeError(f"{module!r} is neither a module nor a module's name.")
    return name
