"""Runs a `peteos-workbench` command, prints what its window lists as JSON, and closes the window."""

import json
import runpy
import sys
import threading
import time

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QAbstractItemView, QApplication, QMainWindow, QWidget

from workbench.assets import RESOURCES


def look():
    for window in QApplication.topLevelWidgets():
        if isinstance(window, QMainWindow) and window.isVisible():
            panels = [w for w in window.findChildren(QWidget) if w.accessibleName() == "Classes"]
            views = [view for panel in panels for view in panel.findChildren(QAbstractItemView)]
            if rows := sum(view.model().rowCount() for view in views):
                print(json.dumps({"class_rows": rows, "resources": str(RESOURCES)}), flush=True)
                window.close()
                return
    QTimer.singleShot(50, look)


def look_once_started():
    while QApplication.instance() is None:
        time.sleep(0.05)
    QTimer.singleShot(0, QApplication.instance(), look)


if __name__ == "__main__":
    threading.Thread(target=look_once_started, daemon=True).start()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
