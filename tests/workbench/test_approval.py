import pytest
from PySide6.QtCore import Qt

from peteos.debug import ApprovalNeeded, Failed, Problem
from peteos.events import ApprovalDecided
from workbench.panels.approval import ApprovalDialog
from workbench.state import Workspace


@pytest.mark.qt_log_ignore("This plugin does not support propagateSizeHints", extend=True)
def test_a_bad_edit_waits_escape_denies_and_the_next_request_is_guarded(qtbot):
    sent = []
    workspace = Workspace(None, sent.append)
    dialog = ApprovalDialog(workspace)
    qtbot.addWidget(dialog)
    workspace.receive(ApprovalNeeded(c, "run", ("Desk",), "pay", "", '{"to": "\u202e"}', "{}") for c in "ab")
    assert dialog.arguments.code() == r'{"to": "\u202e"}'
    qtbot.waitUntil(dialog.allow.isEnabled)
    dialog.arguments.set_code("{", "json")
    dialog.allow.click()
    assert sent[0].arguments == "{"
    workspace.receive([Failed(sent[0].id, Problem("Not JSON."))])
    assert dialog.error.text() == "Not JSON."
    qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    assert (sent[1].call, sent[1].verdict) == ("a", "deny")
    ids = {"run": "run", "object": "desk", "span": "a", "cause": "run"}
    workspace.receive([ApprovalDecided(seq=1, wall_ns=0, mono_ns=0, allowed=False, **ids)])
    dialog.allow.click()
    assert dialog.isVisible()
    assert len(sent) == 2
