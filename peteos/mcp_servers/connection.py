"""One life of a server: from its start, through its calls, to its end."""

import asyncio
from typing import Any

import anyio
from mcp import Client, types

from peteos.errors import McpError
from peteos.mcp_servers.access import Access
from peteos.mcp_servers.server import McpServer
from peteos.mcp_servers.transports import Transport

MAX_TOOLS = 2_000
_LAST_WORDS_SECONDS = 0.2


class Connection:
    """Starts at once, in a task of its own, so a run that is stopped does not take it from the others."""

    client: Client
    """Set once it is ready."""

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self.access = Access(server)
        self.listed: list[types.Tool] = []
        self.over = asyncio.Event()
        self._transport = Transport(self.access, self.over.set)
        self._settled = asyncio.Event()
        self._failure = "It was stopped."
        """Why it did not start. Empty once it is ready."""
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + server.start_timeout)
        self.task = asyncio.create_task(self._live())

    async def ready(self) -> None:
        await self._settled.wait()
        if self._failure:
            raise await self.error(f"could not be started. {self._failure}")

    def close(self) -> None:
        if not self._settled.is_set():
            self._scope.cancel()
        self.over.set()

    async def _live(self) -> None:
        try:
            with self._scope:
                # A result that misses its own schema is still worth reading: the call has taken effect.
                async with Client(self._transport.open(), cache=None, validate_tool_results=False) as client:
                    self.client = client
                    await self.list_tools()
                    self._scope.deadline, self._failure = float("inf"), ""
                    self._settled.set()
                    await self.over.wait()
            if self._failure and anyio.current_time() >= self._scope.deadline:
                seconds = self._server.start_timeout
                self._failure = f"It did not answer in {seconds:g} s. Raise start_timeout if it needs more."
        except NotADirectoryError:  # Windows says so of a missing folder too, and does not name it.
            self._failure = f"The folder {self.access.cwd!r} was not found."
        except FileNotFoundError as error:
            self._failure = (
                f"{error.filename or self.access.command!r} was not found. "
                "`command` names one program, and its arguments go in `args`."
            )
        except Exception as error:
            if self._failure:  # Once it is ready, its calls report what goes wrong.
                self._failure = reason(error)
        finally:
            self.over.set()
            self._settled.set()

    async def list_tools(self) -> None:
        listed: list[types.Tool] = []
        cursor = None
        if self.client.server_capabilities.tools is None:
            return
        for _ in range(MAX_TOOLS):  # Empty pages could otherwise go on for ever.
            page = await self.client.list_tools(cursor=cursor)
            listed += page.tools
            if not (cursor := page.next_cursor) or len(listed) > MAX_TOOLS:
                break
        if cursor or len(listed) > MAX_TOOLS:
            raise McpError(f"It lists more than {MAX_TOOLS:,} tools.")
        self.listed = listed

    async def error(self, what: str) -> McpError:
        """Say what went wrong, with the server's own last words and none of its secrets."""
        if self.over.is_set() and (reader := self._transport.reader):
            await asyncio.to_thread(reader.join, _LAST_WORDS_SECONDS)
        text = self.access.in_errors.hide(what)
        return McpError(f"MCP server {self._server.name!r} {text}{self._transport.clues}")


def reason(error: Any) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    cause = f": {error.__cause__}" if str(error.__cause__ or "") not in str(error) else ""
    return f"{str(error) or type(error).__name__}{cause}".rstrip(".") + "."
