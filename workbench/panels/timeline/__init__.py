"""The timeline: a lane per object, painted by pixel."""

from workbench.panels.timeline.panel import TimelinePanel

__all__ = ["TimelinePanel"]
