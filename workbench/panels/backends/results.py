"""The selected backend's models, and the model that each role gets."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QHeaderView,
    QListWidget,
    QStackedWidget,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
)

from peteos.debug import RoleChoice
from workbench import theme
from workbench.widgets.empty import EmptyHint
from workbench.widgets.format import one_line, plain_tip

PROBLEM_ROLE = Qt.ItemDataRole.UserRole


class Results(QTabWidget):
    def __init__(self) -> None:
        super().__init__()
        self.models = QListWidget()
        self.models.setAccessibleName("Models on offer")
        self.models.setUniformItemSizes(True)
        self.roles = QTreeWidget()
        self.roles.setAccessibleName("Roles")
        self.roles.setRootIsDecorated(False)
        self.roles.setHeaderLabels(["Role", "Pattern", "Gets"])
        self.roles.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.roles.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._hints = [EmptyHint(""), EmptyHint("")]
        self._pages = [QStackedWidget(), QStackedWidget()]
        for page, hint, view in zip(self._pages, self._hints, (self.models, self.roles), strict=True):
            page.addWidget(hint)
            page.addWidget(view)
            self.addTab(page, "")
        self.show_models((), "")
        self.show_roles((), "")

    def show_models(self, models: Sequence[str], hint: str) -> None:
        self.models.clear()
        self.models.addItems([one_line(model) for model in models])
        self._show(0, "Its models", len(models), hint)

    def show_roles(self, roles: Sequence[RoleChoice], hint: str) -> None:
        self.roles.clear()
        for role in roles:
            name = (
                role.class_name if role.role in ("", role.class_name) else f"{role.role} ({role.class_name})"
            )
            gets = role.problem or f"{role.model} ({role.backend})"
            item = QTreeWidgetItem(
                self.roles, [one_line(name, 60), one_line(role.pattern, 40), one_line(gets)]
            )
            item.setIcon(2, theme.icon("error", "error") if role.problem else theme.icon("model", "model"))
            item.setData(0, PROBLEM_ROLE, role.problem)
            for column, text in enumerate((name, role.pattern, gets)):
                item.setToolTip(column, plain_tip(text))
        self._show(1, "What each role gets", len(roles), hint)
        failing = sum(bool(role.problem) for role in roles)
        if failing:
            self.setTabText(1, f"What each role gets ({failing} of {len(roles)} get none)")

    def _show(self, index: int, title: str, count: int, hint: str) -> None:
        self.setTabText(index, f"{title} ({count:,})" if count else title)
        self._hints[index].setText(hint)
        self._pages[index].setCurrentIndex(bool(count))
