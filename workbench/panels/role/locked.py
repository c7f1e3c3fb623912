"""The fields that an override cannot change, and why."""

import json
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from peteos.persona import OVERRIDABLE
from workbench.widgets.buttons import flat_button
from workbench.widgets.labels import plain_label
from workbench.widgets.layouts import vbox
from workbench.widgets.line import Line, Text

REASON = "Only the class sets these, with @agentic_object(...), so that a file cannot widen what it may do."
_COLUMNS = 3


class LockedFields(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Locked fields")
        self.fields: dict[str, Line] = {}
        self.reason = plain_label(REASON, wrap=True, muted=True)
        mark = flat_button("Locked", "lock")
        mark.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        mark.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        heading = QGridLayout()
        heading.addWidget(mark, 0, 0)
        heading.addWidget(self.reason, 0, 1)
        heading.setColumnStretch(1, 1)
        self._grid = QGridLayout()
        self._grid.setVerticalSpacing(0)
        self._grid.setHorizontalSpacing(8)
        vbox(heading, self._grid, on=self, margins=0, spacing=0)

    def show_fields(self, settings: dict[str, Any], ignored: dict[str, str]) -> None:
        """`ignored` has, as JSON, what the override sets them to all the same."""
        for field, value in settings.items():
            if field in OVERRIDABLE:
                continue
            if field not in self.fields:
                row, column = divmod(len(self.fields), _COLUMNS)
                self.fields[field] = Line()
                self._grid.addWidget(self.fields[field], row, column)
            tried = ignored.get(field, json.dumps(value))
            note = "" if tried == json.dumps(value) else f"{tried} is ignored"
            shown = (", ".join(value) or "[]") if isinstance(value, list) else str(value)
            self.fields[field].set_text(
                [Text(field, "muted", "small"), Text(shown, face="small"), Text(note, "warning", "small")]
            )
