"""The role that a run started with."""

import msgspec

from peteos.events import RunStarted
from workbench.panels.inspector.page import View
from workbench.state.subject import Subject


def read(subject: Subject) -> list[View] | str:
    started = subject.event(RunStarted)
    if started is None:
        return "The trace does not hold the start of this run."
    role = started.role
    fields = {"name": role.name, "description": role.description, "model": role.model}
    settings = View("Settings", msgspec.json.encode(fields | msgspec.json.decode(role.settings)).decode())
    return [View("System prompt", role.system_prompt, "text"), settings] if role.system_prompt else [settings]
