"""The Compare tab: two runs side by side, and trials of one prompt."""

from workbench.panels.compare.panel import ComparePanel

__all__ = ["ComparePanel"]
