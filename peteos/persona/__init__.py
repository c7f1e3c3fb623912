"""Roles and their overrides."""

from peteos.persona.role import Role
from peteos.persona.rolemanager import OVERRIDABLE, RoleManager, read_roles

__all__ = ["OVERRIDABLE", "Role", "RoleManager", "read_roles"]
