"""Links between the window and a host."""

from workbench.host.thread import AgentThread

__all__ = ["AgentThread"]
