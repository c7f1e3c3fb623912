"""A tree of values that asks for only what is open, and keeps that open from one reading to the next."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QEvent, QSignalBlocker, Signal
from PySide6.QtGui import QBrush, QGuiApplication, QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from peteos.debug import Value, ValuePath
from workbench import theme
from workbench.widgets.format import one_line, plain_tip

_Policy = QTreeWidgetItem.ChildIndicatorPolicy


class ValueItem(QTreeWidgetItem):
    def __init__(self, path: ValuePath, value: Value) -> None:
        super().__init__()
        self.path = path
        self.value = value
        self.changed = False
        """Whether it differed at the last reading that differed at all."""


class ValueTree(QTreeWidget):
    """On `wanted`, the owner reads the values with `opened` as their open paths, and calls `show_values`."""

    wanted = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.opened: set[ValuePath] = set()
        self._fresh: list[ValueItem] = []
        self.setAccessibleName(name)
        self.setHeaderLabels(["Name", "Value"])
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.itemExpanded.connect(self._expanded)
        self.itemCollapsed.connect(lambda item: self.opened.discard(item.path))

    def start(self, opened: set[ValuePath]) -> None:
        """Turn to another subject. The tree keeps `opened` up to date."""
        self.clear()
        self.opened = opened

    def show_values(self, values: Sequence[Value]) -> None:
        """Rows that are still there are kept, and with them the selection and the scroll position."""
        self._fresh = []
        with QSignalBlocker(self):
            self._fill(self.invisibleRootItem(), (), values)
        if self._fresh:
            fresh = set(map(id, self._fresh))
            for item in self.rows():
                item.changed = id(item) in fresh
        self._colour()

    def rows(self, parent: QTreeWidgetItem | None = None) -> Iterator[ValueItem]:
        for item in _children(parent or self.invisibleRootItem()):
            yield item
            yield from self.rows(item)

    def current_value(self) -> Value | None:
        item = self.currentItem()
        return item.value if isinstance(item, ValueItem) else None

    def _fill(self, parent: QTreeWidgetItem, path: ValuePath, values: Sequence[Value]) -> None:
        old, keys = {item.value.key: item for item in _children(parent)}, {value.key for value in values}
        for key in old.keys() - keys:
            parent.removeChild(old[key])
        for place, value in enumerate(values):
            item = old.get(value.key) or ValueItem((*path, value.key), value)
            is_added = old and value.key not in old
            if is_added or (item.value.text, item.value.type) != (value.text, value.type):
                self._fresh.append(item)
            if parent.child(place) is not item:
                if value.key in old:
                    parent.removeChild(item)
                parent.insertChild(place, item)
            item.value = value
            item.setText(0, one_line(value.label))
            item.setText(1, one_line(value.text))
            item.setToolTip(0, plain_tip(": ".join(filter(None, (value.label, value.type)))))
            item.setChildIndicatorPolicy(
                _Policy.ShowIndicator if value.has_children else _Policy.DontShowIndicator
            )
            self._fill(item, item.path, value.children or ())
            item.setExpanded(value.has_children and item.path in self.opened)

    def _colour(self) -> None:
        for item in self.rows():
            tint = "accent" if item.changed else "muted" if item.value.remark else ""
            item.setForeground(1, theme.color(tint) if tint else QBrush())

    def _expanded(self, item: ValueItem) -> None:
        self.opened.add(item.path)
        self.wanted.emit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self._colour()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self.setColumnWidth(0, event.size().width() * 2 // 5)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy) and (value := self.current_value()):
            QGuiApplication.clipboard().setText(value.text)
        else:
            super().keyPressEvent(event)


def _children(parent: QTreeWidgetItem) -> list[ValueItem]:
    return [item for item in map(parent.child, range(parent.childCount())) if isinstance(item, ValueItem)]
