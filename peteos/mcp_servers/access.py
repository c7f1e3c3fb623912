"""Fills in a server's `${VAR}`s, and finds the secrets among its settings."""

import os
import re
from collections.abc import Iterator

from peteos.backends.credentials import (
    SECRET_NAME,
    VARIABLE,
    Secrets,
    fill_in,
    fill_in_line,
    is_unlike_a_word,
    url_secrets,
)
from peteos.errors import ConfigError, McpError
from peteos.events.masking import keys
from peteos.mcp_servers.server import McpServer

_TOKEN = re.compile(r"[A-Za-z0-9]{16}")


class Access:
    """A server's settings, ready to use. Raises McpError."""

    def __init__(self, server: McpServer) -> None:
        where = f"MCP server {server.name!r}"
        try:
            self.command = fill_in(str(server.command), f"{where}, command")
            self.args = [fill_in(str(arg), f"{where}, args") for arg in server.args]
            self.cwd = fill_in(str(server.cwd), f"{where}, cwd")
            self.env = {name: fill_in(text, f"{where}, env.{name}") for name, text in server.env.items()}
            self.url = fill_in_line(server.url, f"{where}, url")
            self.headers = {k: fill_in_line(v, f"{where}, headers.{k}") for k, v in server.headers.items()}
        except ConfigError as error:
            raise McpError(str(error)) from None
        # A path is no secret, and masking one would blot out half of a trace.
        found = [value for value in self._secrets(server) if not os.path.exists(value)]  # noqa: PTH110
        self.in_errors = Secrets(found)
        self.in_results = Secrets(filter(is_unlike_a_word, found))
        keys.add(self.in_results.values)

    def _secrets(self, server: McpServer) -> Iterator[str]:
        named = {**self.env, **self.headers}
        for text in (server.url, *server.env.values(), *server.headers.values()):
            yield from (os.environ[name].strip() for name in VARIABLE.findall(text))
        for arg in server.args:
            yield from (os.environ[n].strip() for n in VARIABLE.findall(str(arg)) if SECRET_NAME.search(n))
        for name, text in named.items():
            if SECRET_NAME.search(name) or _TOKEN.search(text):
                yield from (text, text.rpartition(" ")[2])
        for text in (self.url, *self.args, *named.values()):
            yield from url_secrets(text)
