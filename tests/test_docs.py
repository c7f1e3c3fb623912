"""Runs the manual's examples. The Python blocks of one page are one program."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.wire import WireServer

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


# The slow tests run the Ray page, on a cluster that stays on loopback.
RUN_HERE = [page for page in PAGES if examples(page) and page.name != "ray.md"]


@pytest.mark.parametrize("page", RUN_HERE, ids=lambda page: page.name)
def test_the_examples_run(page):
    Path("example.py").write_text("\n".join(examples(page)), encoding="utf-8")
    with WireServer(lambda _: "4") as server:
        Path("peteos.json").write_text(json.dumps({"backends": [server.backend()]}))
        done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
