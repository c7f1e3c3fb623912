"""Imports targets, and keeps their agentic classes and output schemas by id."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from enum import Enum
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from peteos.debug.commands import ClassInfo, Imported, ImportTarget, SchemaInfo
from peteos.debug.example import Example
from peteos.debug.importing import import_target, with_submodules
from peteos.debug.stacks import CommandError, problem_of
from peteos.objects import AgenticObject, describe

if TYPE_CHECKING:
    from peteos.debug.host import Host

_PLAIN_SCHEMAS = {"str": str, "int": int, "float": float, "bool": bool, "list[str]": list[str], "dict": dict}
_LIBRARIES = {"peteos", "pydantic", *sys.stdlib_module_names}


class Targets:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._classes: dict[str, tuple[type[AgenticObject], ModuleType]] = {}
        self._schemas: dict[str, Any] = dict(_PLAIN_SCHEMAS)
        self._modules: dict[str, list[ModuleType]] = {}
        host.handle(ImportTarget, self.open)

    def modules(self) -> dict[str, list[ModuleType]]:
        """Return the modules of each open target."""
        return dict(self._modules)

    def classes(self) -> dict[str, type[AgenticObject]]:
        """Return the agentic classes of all open targets, by id."""
        return {id: kind for id, (kind, _) in self._classes.items()}

    def functions(self) -> dict[str, FunctionType]:
        """Return the functions that open targets define or import from the user's code, by `module:name`."""
        return {
            f"{module.__name__}:{name}": value
            for modules in self.modules().values()
            for module in modules
            for name, value in list(vars(module).items())
            if type(value) is FunctionType and str(value.__module__).partition(".")[0] not in _LIBRARIES
        }

    def find_class(self, id: str) -> tuple[type[AgenticObject], ModuleType]:
        """Return a class, and the module that offers it."""
        if id not in self._classes:
            raise CommandError(f"There is no class {id!r}. Open its file first.")
        return self._classes[id]

    def find_schema(self, id: str) -> Any:
        if id and id not in self._schemas:
            raise CommandError(f"There is no output schema {id!r}. Open its file first.")
        return self._schemas.get(id)

    def open(self, command: ImportTarget) -> Imported:
        failures: list[BaseException] = []
        try:
            modules = list(with_submodules(import_target(command.target), failures))
        except BaseException as error:
            return Imported(command.target, problem=problem_of(error))
        self._modules[command.target] = modules
        # type(), because isinstance() would wake a lazy proxy.
        example = next((value for value in vars(modules[0]).values() if type(value) is Example), None)
        found = _types_in(modules)
        classes, schemas = [], []
        for kind, (module, name) in found.items():
            id = f"{module.__name__}:{name}"
            if issubclass(kind, AgenticObject):
                try:
                    info = _class_info(kind, id, command.target)
                except Exception as error:
                    failures.append(error)
                    continue
                self._classes[id] = kind, module
                classes.append(self._with_example(info, kind, example, found) if example else info)
            elif _is_schema(kind):
                self._schemas[id] = kind
                schemas.append(SchemaInfo(id, name))
        schemas += [SchemaInfo(name, name) for name in _PLAIN_SCHEMAS]
        problem = problem_of(failures[0]) if failures else None
        return Imported(command.target, tuple(classes), tuple(schemas), problem)

    def _with_example(
        self, info: ClassInfo, kind: type, example: Example, found: dict[type, tuple[ModuleType, str]]
    ) -> ClassInfo:
        info = replace(info, default_model=self._host.models.add_scripted(example.model))
        if kind is not example.cls:
            return info
        module, name = found[example.schema]
        return replace(info, example_prompt=example.prompt, example_schema=f"{module.__name__}:{name}")


def _types_in(modules: list[ModuleType]) -> dict[type, tuple[ModuleType, str]]:
    """Return each class once, under the module that defines it if that is one of these."""
    found: dict[type, tuple[ModuleType, str]] = {}
    for module in modules:
        for name, value in list(vars(module).items()):
            if not issubclass(type(value), type) or name.startswith("_"):
                continue
            at_home = (value.__module__, value.__name__) == (module.__name__, name)
            if at_home or (value not in found and str(value.__module__).partition(".")[0] not in _LIBRARIES):
                found[value] = module, name
    return found


def _is_schema(kind: type) -> bool:
    if issubclass(kind, Enum):
        return len(kind) > 0
    pydantic = sys.modules.get("pydantic")
    return dataclasses.is_dataclass(kind) or (pydantic is not None and issubclass(kind, pydantic.BaseModel))


def _class_info(kind: type[AgenticObject], id: str, target: str) -> ClassInfo:
    definition = describe(kind)
    prompt = definition.fragments[-1][1] if definition.fragments else ""
    parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]
    required = [
        p for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    return ClassInfo(
        id,
        kind.__name__,
        target,
        summary=" ".join(prompt.split("\n\n")[0].split()),
        tool_count=len(definition.tools),
        required_arguments=tuple(p.name for p in required),
        module=kind.__module__,
    )
