"""The role editor."""

from workbench.panels.role.panel import RolePanel

__all__ = ["RolePanel"]
