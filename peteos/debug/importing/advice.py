"""Adds what to do to the failures that imports usually have."""

import json
import os
import platform
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from peteos.debug.commands import Problem
from peteos.debug.stacks import problem_of, without_importer

_PYTHONS = [f"{env}/{python}" for env in (".venv", "venv") for python in ("bin/python", "Scripts/python.exe")]


def command_line(*words: str) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def explain(error: BaseException, project: Path, script: str) -> Problem:
    problem = problem_of(error.with_traceback(without_importer(error.__traceback__)))
    if isinstance(error, ModuleNotFoundError):
        return replace(problem, message=f"{problem.message}. {_how_to_install(project)}")
    if isinstance(error, SystemExit | EOFError) and problem.line:
        advice = (
            "An import gets no arguments and no input. Move the program under "
            f'`if __name__ == "__main__":`, or use: peteos-workbench run {script}'
        )
        return replace(problem, message=f"{problem.message}\n{advice}")
    return problem


def _how_to_install(project: Path) -> str:
    others = (project / name for name in _PYTHONS if (project / name).parents[1] != Path(sys.prefix))
    python = next((str(path) for path in others if path.is_file()), "YOUR_PROJECTS_PYTHON")
    return (
        f"The workbench is running on {sys.executable} (Python {platform.python_version()}).\n"
        "If your project has its own environment, install the workbench there and start it from there:\n"
        f"    {command_line(python, '-m', 'pip', 'install', _own_source())}\n"
        f"    {command_line(python, '-m', 'workbench.cli')}\n"
        "Do not install it by name: the peteos on PyPI is another project."
    )


def _own_source() -> str:
    """The checkout or wheel that this copy came from."""
    from importlib import metadata
    from urllib.request import url2pathname

    checkout = Path(__file__).parents[3]
    if (checkout / "pyproject.toml").is_file():
        return str(checkout)
    with suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        url = urlsplit(
            json.loads(metadata.distribution("peteos-workbench").read_text("direct_url.json") or "")["url"]
        )
        if url.scheme == "file" and Path(path := url2pathname(url.path)).exists():
            return path
    return "./FOLDER_OF_THE_WORKBENCH"
