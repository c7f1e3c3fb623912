"""The Inspector's pages for a class, and for an object's class with its own role."""

from workbench.panels.inspector.classes.overview import ClassPage, verdict
from workbench.panels.inspector.classes.prompt import PromptPage
from workbench.panels.inspector.classes.tools import ToolsPage

KINDS = {"class", "object"}

__all__ = ["KINDS", "ClassPage", "PromptPage", "ToolsPage", "verdict"]
