from workbench.widgets.code_view import CodeView


def test_an_edit_in_one_part_leaves_the_others_exact(qtbot):
    view = CodeView(editable=True)
    qtbot.addWidget(view)
    text = "a" * 50_000 + "\r\n\u00a0😀"
    view.set_code(text)
    qtbot.keyClicks(view, "b")
    view.show_part(2)
    assert view.toPlainText().endswith("😀")
    assert view.code() == "b" + text


def test_only_visible_lines_are_coloured(qtbot):
    view = CodeView()
    qtbot.addWidget(view)
    view.show()
    view.set_code('"a": 1,\n' * 1000, "json")
    qtbot.waitUntil(lambda: bool(view.document().firstBlock().layout().formats()))
    assert not view.document().findBlockByNumber(900).layout().formats()
