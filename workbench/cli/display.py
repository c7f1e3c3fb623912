"""Starts Qt, or says what to do about it. Left to itself, Qt aborts."""

import ctypes
import os
import sys
from pathlib import Path

NO_DISPLAY = (
    "There is no display to open a window on: neither DISPLAY nor WAYLAND_DISPLAY is set.\n"
    "Start it from a desktop session, connect with `ssh -X`, or put `xvfb-run` before the command."
)
_LIBRARIES = (
    "On Debian or Ubuntu, install Qt's system libraries with:\n"
    "  sudo apt-get install libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon-x11-0 \\\n"
    "    libx11-xcb1 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-randr0 libxcb-shape0 \\\n"
    "    libxcb-sync1 libxcb-xfixes0 fonts-dejavu-core"
)


def lacks_display() -> bool:
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform == "linux" and not any(map(os.environ.get, names))


def require_qt() -> None:
    """Make the QApplication, or exit with the cause and its remedy."""
    linux = sys.platform == "linux"
    if lacks_display():
        raise SystemExit(NO_DISPLAY)
    try:
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        install = f"Install it with: {sys.executable} -m pip install --force-reinstall PySide6-Essentials"
        remedy = _LIBRARIES if linux and not isinstance(error, ModuleNotFoundError) else install
        raise SystemExit(f"Qt cannot be loaded: {error}\n{remedy}") from error
    said: list[str] = []

    def hear(kind: QtMsgType, _: object, text: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            print(_diagnose(said), file=sys.stderr, flush=True)
            os._exit(1)  # Qt aborts as soon as this returns.
        said.append(text)

    qInstallMessageHandler(hear)
    if not QApplication.instance():
        QApplication(["peteos-workbench"])
    qInstallMessageHandler(None)
    for text in said:
        print(text, file=sys.stderr)


def _diagnose(said: list[str]) -> str:
    from PySide6.QtCore import QLibraryInfo

    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if sys.platform == "linux" and platform in ("", "xcb"):
        plugins = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
        try:
            ctypes.CDLL(str(plugins / "platforms" / "libqxcb.so"))
        except OSError as error:
            return f"Qt lacks a system library: {error}\n{_LIBRARIES}"
        return (
            f"The display {os.environ.get('DISPLAY', '')!r} cannot be opened.\n"
            "Check that DISPLAY names a running X server that you may use, or connect with `ssh -X`."
        )
    remedy = f"QT_QPA_PLATFORM is {platform!r}. Unset it" if platform else "Reinstall PySide6-Essentials"
    return "\n".join(["Qt cannot open a window.", *said, f"{remedy} and try again."])
