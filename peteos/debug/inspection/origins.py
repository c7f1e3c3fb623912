"""Traces a role's prompt and settings back to the class, override or object that gave them."""

from collections.abc import Callable, Iterator
from typing import Any

from peteos._plain import shorten
from peteos.debug.inspection.commands import Fragment, Setting
from peteos.errors import RoleError
from peteos.objects import AgenticObject, describe, merged_role
from peteos.objects.agent import agent_of
from peteos.objects.definition import Settings

_GAP = "\n\n"


class Inspected:
    """A class with the role that a new instance would get, or an object with the role that it has."""

    def __init__(self, cls: type[AgenticObject], owner: AgenticObject | None = None) -> None:
        self.cls, self.owner = cls, owner
        self.definition = describe(cls)
        self.override_problem = ""
        try:
            self.merged = merged_role(cls)
        except RoleError as error:
            self.merged, self.override_problem = self.definition.role, str(error)
        # Not `owner.role`, which would give the object a copy of its own.
        self.role = self.merged if owner is None else agent_of(owner).role
        self.overridden = [self.merged] if owner is None else [self.merged, agent_of(owner).shared_role]
        """The canonical role with today's override, and with the one that the object was given."""


def fragments(inspected: Inspected) -> Iterator[Fragment]:
    """Joined by blank lines, their texts are the role's prompt."""
    canonical, prompt = inspected.definition.role, inspected.role.system_prompt or ""

    def after(start: str, text: str) -> str:
        return text[len(start) + len(_GAP) :] if start else text

    known = [role.system_prompt or "" for role in (canonical, *inspected.overridden)]
    start = max((text for text in known if (prompt + _GAP).startswith(text + _GAP)), key=len, default="")
    if start:
        for cls, text in inspected.definition.fragments:
            yield Fragment("class", cls.__name__, text)
        if appended := after(canonical.system_prompt or "", start):
            yield Fragment("override", canonical.name, appended)
    if own := after(start, prompt):
        yield Fragment("object", "", own)
    for hook in inspected.role.system_prompt_hooks or ():
        yield Fragment("hook", hook_name(hook))


def hook_name(hook: Callable[[], str]) -> str:
    return str(getattr(hook, "__qualname__", type(hook).__name__))


def settings(inspected: Inspected) -> Iterator[Setting]:
    definition = inspected.definition
    for name in (*Settings.__annotations__, "description"):
        field = "name" if name == "role" else name
        value, canonical, *overridden = (
            getattr(role, field, definition.settings.get(name, False))
            for role in (inspected.role, definition.role, *inspected.overridden)
        )
        if value == canonical:
            origin = _declared(inspected, name)
        else:
            origin = "from the override" if value in overridden else "set on this object"
        yield Setting(name, shorten(repr(value), 1000), origin)


def _declared(inspected: Inspected, name: str) -> str:
    lineage = (inspected.cls,) if name == "role" else inspected.cls.__mro__  # A role name is not inherited.
    given: dict[type, Any] = {
        cls: own[name] for cls in lineage if name in (own := vars(cls).get("_peteos_settings", {}))
    }
    # Not simply the nearest: a flag that a base turned on stays on.
    value = inspected.definition.settings.get(name)
    setter = next((cls for cls in given if given[cls] == value), next(iter(given), None))
    if setter is None:
        return ""
    return "set here" if setter is inspected.cls else f"from {setter.__name__}"
