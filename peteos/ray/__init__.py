"""Agentic objects that run as Ray actors. Ray is loaded when the first one is made."""

from peteos.errors import RemoteError
from peteos.ray.objects import RemoteObject, actor_of, apply, remote

__all__ = ["RemoteError", "RemoteObject", "actor_of", "apply", "remote"]
