"""The transport for OpenAI-compatible servers. It is imported on first use."""

from typing import Any

from peteos.backends.assembler import Assembler
from peteos.backends.connection import Connection, login_header, parse_url
from peteos.backends.credentials import Credentials
from peteos.backends.entry import Backend
from peteos.backends.stream import ReplyReader


class DirectTransport:
    def __init__(self, backend: Backend, credentials: Credentials) -> None:
        given = parse_url(backend.name, credentials.url)
        path = given.raw_path.rstrip("/").removesuffix("/chat/completions") if given.path != "/" else "/v1"
        base = given.with_user(None)
        self._chat_url = base.with_path(f"{path}/chat/completions", encoded=True, keep_query=True)
        self._models_url = base.with_path(f"{path}/models", encoded=True, keep_query=True)
        self._connection = Connection(base, backend.read_timeout, credentials)
        headers = {"content-type": "application/json", **login_header(given, credentials)}
        if credentials.api_key:
            headers["authorization"] = f"Bearer {credentials.api_key}"
        headers.update({name.lower(): value for name, value in credentials.headers.items()})
        self._headers = {name.title(): value for name, value in headers.items()}

    async def complete(self, body: bytes, assembler: Assembler) -> None:
        reader = ReplyReader(assembler.add)
        await self._connection.send("POST", self._chat_url, self._headers, body, reader.feed)
        reader.close()

    async def list_models(self) -> list[Any]:
        return await self._connection.list_models(self._models_url, self._headers)
