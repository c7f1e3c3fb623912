"""The Search panel."""

from workbench.panels.search.panel import SearchPanel

__all__ = ["SearchPanel"]
