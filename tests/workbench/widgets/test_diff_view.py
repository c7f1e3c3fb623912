import random

from PySide6.QtGui import QTextCursor

from tests.support.window import marked
from workbench.state.text_diff import diff
from workbench.widgets.diff_view import DiffView


def struck(view):
    cursor, found = QTextCursor(view.document()), ""
    while cursor.movePosition(QTextCursor.MoveOperation.NextCharacter, QTextCursor.MoveMode.KeepAnchor):
        found += cursor.selectedText() if cursor.charFormat().fontStrikeOut() else ""
        cursor.clearSelection()
    return found


def test_the_pieces_add_up_to_both_texts():
    rng = random.Random(4)
    for size in [*range(40), 400, 20_000]:
        before, after = ("".join(rng.choices(["a", "bb", " ", "\n", "\r\n", "😀"], k=size)) for _ in "ab")
        pieces = diff(before, after)
        assert "".join(text for kind, text in pieces if kind != "added") == before
        assert "".join(text for kind, text in pieces if kind != "removed") == after


def test_words_are_marked_in_place(qtbot):
    view = DiffView()
    qtbot.addWidget(view)
    view.set_texts("😀\r\nPay <b>40</b> euros now", "😀\r\nPay <b>25</b> euros now")
    assert (struck(view), marked(view, "added")) == ("40", ["25"])
    view.set_texts("Pay 25 now", "Pay 25 now")
    assert (view.code(), struck(view)) == ("Pay 25 now", "")


def test_marks_follow_the_parts_of_a_long_text(qtbot):
    view = DiffView()
    qtbot.addWidget(view)
    lines = "".join(f"line {n}\n" for n in range(2_200))
    view.set_texts(lines + "the old end", lines + "the new end")
    view.show_part(1)
    assert struck(view) == "old"
