import gc

from PySide6.QtGui import QTextFrame

from workbench.widgets.line import Text
from workbench.widgets.sheet import Grid, Passage, Sheet


def test_rewriting_leaves_no_wrapper_of_an_old_table(qtbot):
    def frames():
        return sum(type(item) is QTextFrame for item in gc.get_objects())

    sheet, before = Sheet("Facts"), frames()
    qtbot.addWidget(sheet)
    for number in range(5):
        sheet.set_blocks([Passage([Text(str(number))]), Grid([("a", [Text("b")])])], keep_place=False)
    assert sheet.toPlainText().split() == ["4", "a", "b"]
    assert frames() <= before
