from PySide6.QtWidgets import QWidget

from workbench.widgets.banner import Banner


def test_markup_is_copied_as_text_and_the_banner_can_be_dismissed(qtbot, qapp):
    banner = Banner("Problem")
    window = QWidget()
    qtbot.addWidget(window)
    banner.setParent(window)
    window.show()
    banner.show_text("<b>bad</b>\nline 2")
    assert banner.isVisible()
    banner.copy_button.click()
    assert qapp.clipboard().text() == "<b>bad</b>\nline 2"
    banner.dismiss_button.click()
    assert not banner.isVisible()


def test_what_does_not_fit_is_in_the_details(qtbot):
    window = QWidget()
    qtbot.addWidget(window)
    banner = Banner("Problem")
    banner.setParent(window)
    banner.show_text("Short")
    assert banner.details_button.isHidden()
    banner.show_text("x" * 5000, "the traceback")
    assert len(banner.message.text()) < 300
    banner.details_button.click()
    assert not banner.details.isHidden()
    assert banner.details.code() == "x" * 5000 + "\n\nthe traceback"
