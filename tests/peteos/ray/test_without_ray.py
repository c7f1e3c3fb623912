import subprocess
import sys

import pytest

from peteos.ray import remote
from tests.support.remote import Clerk


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match=r"pip install .*\[ray\]"):
        remote(Clerk)


def test_importing_peteos_loads_no_part_of_this():
    code = "import sys, peteos; sys.exit(any('ray' in name.split('.') for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
