"""The selection in full. To add a page, write it in a file here and list it in `pages.PAGES`."""

from workbench.panels.inspector.panel import InspectorPanel

__all__ = ["InspectorPanel"]
