"""Symbolic links, which not every Windows user may make."""

from contextlib import suppress
from pathlib import Path

import pytest


def link_or_skip(path, target):
    with suppress(OSError):
        Path(path).symlink_to(target, target_is_directory=Path(target).is_dir())
    if not Path(path).is_symlink():
        pytest.skip("Links need a privilege here.")
