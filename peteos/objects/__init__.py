"""Agentic objects and their classes."""

from peteos.objects.agent import merged_role, object_id
from peteos.objects.base import AgenticObject, run_with
from peteos.objects.definition import Definition, agentic_object, describe
from peteos.objects.holdings import sub_agents

__all__ = [
    "AgenticObject",
    "Definition",
    "agentic_object",
    "describe",
    "merged_role",
    "object_id",
    "run_with",
    "sub_agents",
]
