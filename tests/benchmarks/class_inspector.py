"""The window's longest stall while large classes and modules are inspected.

python -m tests.benchmarks.class_inspector
"""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

from PySide6.QtCore import QSettings, QTimer
from PySide6.QtWidgets import QApplication

from tests.benchmarks.window_stalls import longest_stall
from tests.support.driver import write
from tests.support.mistaken import crowd
from workbench.host import open_workspace
from workbench.state import Selection
from workbench.window import MainWindow


def measure(window, folder):
    workspace, tabs = window.workspace, window.docks.panels["Inspector"].tabs

    def timed(name, act):
        began = perf_counter()
        acted = []
        QTimer.singleShot(0, lambda: acted.append(act()))
        stall = longest_stall(lambda: acted and not workspace.working, linger_ms=100)
        print(f"  {name:40}shown in {(perf_counter() - began) * 1000 - 100:4.0f} ms, stall {stall:3.0f} ms")

    for name, source in (("small", crowd(1, 1)), ("wide", crowd(1, 200)), ("many", crowd(500, 20))):
        workspace.open_target(write(folder / f"{name}.py", source))
        longest_stall(lambda: not workspace.working)
    timed("a class of 200 tools", lambda: workspace.select(Selection(class_id="wide:Agent0")))
    timed("its Tools tab", lambda: tabs.setCurrentIndex(2))
    tabs.setCurrentIndex(0)
    for number in (0, 250, 499):
        selection = Selection(class_id=f"many:Agent{number}")
        timed(f"class {number + 1} of 500, with 20 tools", lambda s=selection: workspace.select(s))


def main():
    app = QApplication(sys.argv)
    with tempfile.TemporaryDirectory() as name:
        link = open_workspace(Path(name) / "classes.ptrace")
        try:
            window = MainWindow(link.workspace, QSettings(f"{name}/window.ini", QSettings.Format.IniFormat))
            window.resize(1280, 720)
            window.show()
            print(f"On {app.platformName()}:")
            measure(window, Path(name))
            window.close()
        finally:
            link.close()


if __name__ == "__main__":
    main()
