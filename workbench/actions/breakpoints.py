"""Setting breakpoints, and keeping them in the settings."""

from workbench import theme
from workbench.actions.shell import Shell
from workbench.panels.conversation import ConversationPanel
from workbench.panels.debugging import BreakpointsPanel
from workbench.panels.objects import ObjectsPanel
from workbench.state.breakpoints import breakpoints_of
from workbench.widgets.format import one_line, plain_caption
from workbench.widgets.listen import listen

_SETTING = "debug/breakpoints"


def install(shell: Shell) -> None:
    breakpoints = breakpoints_of(shell.workspace)

    def toggle() -> None:
        if wanted := breakpoints.at_selection():
            breakpoints.toggle(wanted)
            shell.docks.show("Breakpoints")

    def relabel(*_: object) -> None:
        wanted = breakpoints.at_selection()
        found = wanted and breakpoints.like(wanted)
        what = (wanted.tool or f"requests of {wanted.class_name}") if wanted else "the selection"
        verb = "Do not &break" if found and found.enabled else "&Break"
        quick.setText(f"{verb} before {plain_caption(one_line(what, 60))}")
        quick.setEnabled(wanted is not None)

    shell.menus["Debug"].addSeparator()
    quick = shell.add_action(
        "Debug", "Toggle breakpoint", toggle, keys=["F9"], icon=theme.icon("breakpoint", "error")
    )
    shell.add_action("Debug", "&Add a breakpoint…", shell.panel(BreakpointsPanel).add, keys=["Ctrl+B"])
    shell.panel(ConversationPanel).view.addAction(quick)
    shell.panel(ObjectsPanel).tree.addAction(quick)
    breakpoints.restore(str(shell.settings.value(_SETTING, "[]")))
    listen(shell.window, breakpoints.changed, lambda: shell.settings.setValue(_SETTING, breakpoints.saved()))
    listen(shell.window, breakpoints.changed, relabel)
    listen(shell.window, shell.workspace.selection_changed, relabel)
    shell.menus["Debug"].aboutToShow.connect(relabel)
    relabel()
