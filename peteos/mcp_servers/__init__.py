"""Tools that MCP servers offer. The `mcp` package is loaded when the first server is needed."""

from peteos.mcp_servers.server import McpServer

__all__ = ["McpServer", "stop_servers"]


def stop_servers() -> None:
    """Stop every server and wait for it, as happens at exit. The next run starts its own again."""
    from peteos.mcp_servers import hub

    hub.stop()
