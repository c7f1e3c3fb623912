"""The system prompt, with each fragment under the name of what gave it."""

from PySide6.QtWidgets import QWidget

from peteos.debug import ClassReport, Fragment
from workbench.panels.inspector.classes.base import ReportPage
from workbench.state import Workspace
from workbench.widgets.buttons import flat_button, icon_button
from workbench.widgets.code_view import PART_CHARS, CodeView
from workbench.widgets.format import clip, counted
from workbench.widgets.layouts import hbox
from workbench.widgets.line import Line, Text
from workbench.widgets.sheet import Passage, Sheet

_ORIGINS = {
    "class": ("Class", "accent"),
    "override": ("Override", "approval"),
    "object": ("Set on this object", "lock"),
    "hook": ("Hook", "tool"),
}
_EMPTY = "There is no system prompt. A docstring on the class becomes one."


def _card(fragment: Fragment, limit: int, hooks_ran: bool) -> Passage:
    origin, tint = _ORIGINS[fragment.origin]
    pieces = [Text(f"{origin} ", tint, "bold"), Text(f"{clip(fragment.name, 200)}\n", tint)]
    if fragment.problem:
        pieces.append(Text(f"It failed, as a run would: {clip(fragment.problem, limit)}", "error"))
    elif not fragment.text:
        why = (
            "It returned nothing." if hooks_ran else "Called when a thread begins. Run hooks shows its text."
        )
        pieces.append(Text(why, "muted", "italic"))
    else:
        pieces.append(Text(clip(fragment.text, limit)))
        if len(fragment.text) > limit:
            pieces.append(Text("\nCut here. As sent has all of it.", "muted", "italic"))
    return Passage(pieces, "surface")


class PromptPage(ReportPage):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.sheet = Sheet("System prompt by origin")
        self.code = CodeView()
        self.code.setAccessibleName("System prompt as sent")
        self.code.setFrameShape(CodeView.Shape.NoFrame)
        self.code.hide()
        self.as_sent = flat_button("As sent", tip="The whole prompt, without marks", checkable=True)
        self.as_sent.toggled.connect(self.code.setVisible)
        self.as_sent.toggled.connect(self.sheet.setHidden)
        # Hooks are the user's code and may have effects, so selecting a class never calls them.
        self.run_hooks = flat_button("Run hooks", "run", "Call the prompt hooks, and show what they return")
        self.run_hooks.clicked.connect(lambda: self.inspection.run_hooks())
        self._size = Line()
        bar = QWidget()
        hbox(
            self.as_sent,
            self.run_hooks,
            (self._size, 1),
            icon_button("copy", "Copy all", self.code.copy_all),
            on=bar,
            margins=(6, 2, 6, 2),
            spacing=4,
        )
        for widget, stretch in ((self.sheet, 1), (self.code, 1), (bar, 0)):
            self.column.addWidget(widget, stretch)

    def show_report(self, report: ClassReport, *, again: bool) -> None:
        hooks = [fragment for fragment in report.fragments if fragment.origin == "hook"]
        results = self.inspection.hooks or ()
        ran = [hook.name for hook in hooks] == [result.name for result in results]
        fragments = [*(f for f in report.fragments if f.origin != "hook"), *(results if ran else hooks)]
        text = "\n\n".join(fragment.text for fragment in fragments if fragment.text)
        limit = PART_CHARS // len(fragments) if len(text) > PART_CHARS else PART_CHARS
        cards = [_card(fragment, limit, ran) for fragment in fragments]
        self.sheet.set_blocks(cards or [Passage([Text(_EMPTY, "muted")])], keep_place=again)
        self.code.set_code(text, keep_place=again)
        self.run_hooks.setVisible(bool(hooks))
        size = counted(len(text), "character") + ("" if ran else " + hooks")
        self._size.set_text([], [Text(size, "muted", "small")])
