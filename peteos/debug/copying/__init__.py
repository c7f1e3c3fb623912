"""Copies of an object and all that it holds, as they were at one moment."""

from peteos.debug.copying.frozen import Budget, CopyError, Frozen, Shared, freeze

__all__ = ["Budget", "CopyError", "Frozen", "Shared", "freeze"]
