"""How soon a very large module is listed, and how long the window stalls for it and for a flood of prints.

    python -m tests.benchmarks.importing

It uses the screen if there is one. Set QT_QPA_PLATFORM=offscreen otherwise.
"""

import os
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from time import perf_counter

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication

from tests.benchmarks.window_stalls import longest_stall
from workbench.host import open_workspace
from workbench.window import MainWindow

CLASSES, TOOLS, ROUNDS = 500, 20, 3
TOOL = '''
    @tool
    def tool_{0}(self, item: str, count: int = 1) -> str:
        """Look up an item on shelf {0}."""
        return f"{{count}} of {{item}}"
'''
FLOOD = """
import time
end = time.monotonic() + 2
while time.monotonic() < end:
    print({})
"""


def large_module():
    tools = "".join(TOOL.format(n) for n in range(TOOLS))
    classes = "".join(
        f'\nclass Agent{n}(AgenticObject):\n    """Agent {n}."""\n{tools}' for n in range(CLASSES)
    )
    return f"import time\nfrom peteos import AgenticObject, tool\n{classes}\nENDED = time.perf_counter()\n"


def measure(window, folder):
    workspace, model = window.workspace, window.docks.panels["Classes"].tree.model()
    longest_stall(lambda: True)
    for round in range(ROUNDS):
        file, listed = folder / "large.py", []
        file.write_text(f"{large_module()}# {round}\n", encoding="utf-8")

        def opened(_, listed=listed):
            window.repaint()
            listed.append(perf_counter())

        began = perf_counter()
        workspace.open_target(str(file), opened)
        stall = longest_stall(lambda: not workspace.working)
        assert model.rowCount(model.index(0, 0)) == CLASSES
        ended = sys.modules["large"].ENDED
        yield (
            f"{'reload' if round else 'import'} of {CLASSES} classes with {TOOLS} tools each: "
            f"{ended - began:.2f} s, listed {listed[0] - ended:.2f} s later (goal: 1), "
            f"longest stall {stall:.0f} ms (goal: 100)"
        )
    window.docks.reveal("Console")
    for name, text in (("short lines", "time.monotonic()"), ("1 MB lines", "'x' * 1_000_000")):
        (folder / "flood.py").write_text(FLOOD.format(text), encoding="utf-8")
        workspace.open_target(str(folder / "flood.py"))
        stall = longest_stall(lambda: not workspace.working, linger_ms=1500)
        yield f"printing {name} for 2 s: longest stall {stall:.0f} ms"


def main():
    app, terminal = QApplication(sys.argv), sys.stdout
    print(f"On {app.platformName()}:")
    with (
        tempfile.TemporaryDirectory() as name,
        Path(os.devnull).open("w") as nowhere,
        redirect_stdout(nowhere),
    ):
        link = open_workspace(Path(name) / "importing.ptrace")
        try:
            window = MainWindow(link.workspace, QSettings(f"{name}/window.ini", QSettings.Format.IniFormat))
            window.resize(1280, 720)
            window.show()
            for line in measure(window, Path(name)):
                print(" ", line, file=terminal)
            window.close()
        finally:
            link.close()


if __name__ == "__main__":
    main()
