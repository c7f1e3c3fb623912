"""Adds what to do to the failures that imports usually have."""

import platform
import sys
from pathlib import Path

from msgspec.structs import replace

from peteos.debug.commands import Problem
from peteos.debug.importing.environments import NOT_FROM_PYPI, command_line, install_command, project_python
from peteos.debug.stacks import problem_of, without_importer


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
    python = project_python(project) or "YOUR_PROJECTS_PYTHON"
    return (
        f"Your code is running on {sys.executable} (Python {platform.python_version()}).\n"
        "If your project has its own environment, install peteos there and name it when you start:\n"
        f"    {install_command(python)}\n"
        f"    {command_line('peteos-workbench', '--python', python)}\n"
        f"{NOT_FROM_PYPI}"
    )
