"""An installed copy works with no checkout near it. The git install takes the last commit."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*.*"))
    return {path for path in found if not any(part.startswith((".", "__pycache__")) for part in path.parts)}


def committed(folder):
    return set(map(Path, run("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=folder).splitlines()))


@pytest.mark.parametrize("source", [".", f"git+{ROOT.as_uri()}"], ids=["folder", "git"])
def test_pip_gives_a_command_that_opens_the_demo(source, tmp_path, download_env):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    programs = venv / ("Scripts" if sys.platform == "win32" else "bin")
    python = shutil.which("python", path=programs)
    run(python, "-m", "pip", "install", "--no-compile", source, cwd=ROOT, env=download_env)

    command = shutil.which("peteos-workbench", path=programs)
    assert "usage: peteos-workbench" in run(command, "--help")
    shown = json.loads(run(python, "-I", ROOT / "tests/support/launch_installed.py", command, timeout=60))
    assert shown["class_rows"] > 0
    resources = Path(shown["resources"])
    assert resources.is_relative_to(venv)
    assert files(resources) == (files(ROOT / "resources") if source == "." else committed(ROOT / "resources"))
    assert not (resources.parents[1] / "resources").exists()
