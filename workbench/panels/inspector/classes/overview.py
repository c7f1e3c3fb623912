"""A class at a glance: its mistakes first, then its bases, model and settings."""

from collections import defaultdict
from collections.abc import Iterator

from peteos.debug import ClassReport, Mistake, Setting
from workbench.panels.inspector.classes.base import ReportPage
from workbench.panels.inspector.details import FACTS
from workbench.state import Workspace
from workbench.widgets.format import clip, counted
from workbench.widgets.line import Text
from workbench.widgets.sheet import Grid, Passage, Sheet

_CHARS, _NAME_CHARS = 1000, 120


def verdict(report: ClassReport | None) -> Text:
    """For the Inspector's heading, where it is seen from every tab."""
    if not (report and report.mistakes):
        return Text("")
    return Text(counted(len(report.mistakes), "mistake"), _tint(report.mistakes[0]), "bold")


def _tint(mistake: Mistake) -> str:
    return "error" if mistake.fatal else "warning"


def _card(mistake: Mistake) -> Passage:
    lead = Text("Cannot run. " if mistake.fatal else "", "error", "bold")
    pieces = [lead, Text(clip(mistake.what, _CHARS)), Text(f"\n{clip(mistake.advice, _CHARS)}", "muted")]
    return Passage(pieces, f"{_tint(mistake)}_wash")


def _setting(setting: Setting) -> Passage:
    text = f"{setting.name}={setting.value}"
    if not setting.origin:
        return Passage([Text(text, "muted", "mono")])
    origin = Text("  " + setting.origin.replace(" ", "\u00a0"), "accent", "small")
    return Passage([Text(text, face="mono"), origin])


class ClassPage(ReportPage):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.sheet = Sheet("Class")
        self.column.addWidget(self.sheet)

    def show_report(self, report: ClassReport, *, again: bool) -> None:
        given = [_setting(setting) for setting in report.settings if setting.origin]
        defaults = [_setting(setting) for setting in report.settings if not setting.origin]
        blocks: list[Passage | Grid] = [
            *map(_card, report.mistakes),
            *(Passage([Text(note)], "selection") for note in report.notes),
            Grid(list(self._facts(report))),
        ]
        for title, settings in (("Settings", given), ("Defaults", defaults)):
            if settings:
                blocks += [Passage([Text(title, face="bold")]), *settings]
        self.sheet.set_blocks(blocks, keep_place=again)

    def _facts(self, report: ClassReport) -> Iterator[tuple[str, list[Text]]]:
        yield "Bases", [Text(clip(", ".join(report.bases), _CHARS))]
        yield "Role", [Text(clip(report.role, _CHARS))]
        yield "Model", list(self._model(report.model_pattern))
        states = defaultdict(list)
        for tool in report.tools:
            if tool.defined_in:
                states[tool.state.label].append(tool.name)
        lines = (f"{label}: {clip(', '.join(names), _NAME_CHARS)}" for label, names in states.items())
        yield "Tools", [Text("\n".join(lines) or "none of its own")]
        for label, value in FACTS["class"](self.subject):
            if value and label not in ("Class", "Tools"):
                yield label, [Text(clip(value, _CHARS))]

    def _model(self, pattern: str) -> Iterator[Text]:
        found = self.inspection.model(pattern)
        if found is None:
            yield Text("asking the backends…", "muted")
        elif found.problem:
            yield Text(clip(found.problem, _CHARS), "error")
            yield Text("\nChange the role's model pattern, or mend the backend.", "muted")
        elif found.model:
            yield Text(clip(found.model, _CHARS), "model", "bold")
            yield Text(f" on {clip(found.backend, _CHARS)}")
        else:
            yield Text("none: no backend is configured")
        yield Text(f"\nPattern: {clip(pattern, _CHARS)}", "muted", "small")
        if self.workspace.model:
            yield Text("\nRuns started here use the toolbar's model.", "muted", "small")
