"""Paths as a shell would show them."""

from pathlib import Path


def from_home(path: str) -> str:
    """Such as `~/shop/agents.py`, which fits a narrow panel. Any other text stays as it is."""
    place, home = Path(path), Path.home()
    return str("~" / place.relative_to(home)) if place.is_relative_to(home) else path
