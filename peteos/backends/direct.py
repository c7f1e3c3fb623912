"""The transport for OpenAI-compatible servers, over aiohttp. It is imported on first use."""

import asyncio
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import Any

import aiohttp
from yarl import URL

from peteos.backends.assembler import Assembler
from peteos.backends.chunks import json_or_text
from peteos.backends.clients import client
from peteos.backends.credentials import Credentials
from peteos.backends.entry import Backend
from peteos.backends.faults import Fault, PassingFault, server_fault
from peteos.backends.network import proxy_for, trust_for
from peteos.backends.stream import MAX_REPLY_BYTES, ReplyReader
from peteos.errors import ConfigError

LIST_TIMEOUT = 20
_LINGER = 0.25
"""How long to wait for a finished stream's last bytes, without which its connection cannot be used again."""
_MAX_RESENDS = 8
_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError)
_LARGE_BODY = 256 * 1024
_MAX_ERROR_BYTES = 1024 * 1024


class _Unanswered(PassingFault):
    """The connection closed before any reply."""


class DirectTransport:
    def __init__(self, backend: Backend, credentials: Credentials) -> None:
        try:
            given = URL(credentials.url)
        except ValueError:
            raise ConfigError(f"Backend {backend.name!r}, url: its host name is not valid.") from None
        path = given.raw_path.rstrip("/").removesuffix("/chat/completions") if given.path != "/" else "/v1"
        base = given.with_user(None)
        self._chat_url = base.with_path(f"{path}/chat/completions", encoded=True, keep_query=True)
        self._models_url = base.with_path(f"{path}/models", encoded=True, keep_query=True)
        self._patience = backend.read_timeout
        self._pooled = 0
        """How many connections may be waiting to be used again."""
        self._proxy = proxy_for(base)
        self._trust = trust_for(base)
        self._server = str(base.origin())
        if self._proxy:
            self._server += f" (through the proxy {self._proxy.origin()})"
        headers = {"content-type": "application/json"}
        if credentials.api_key:
            headers["authorization"] = f"Bearer {credentials.api_key}"
        elif given.user or given.password:
            login = b64encode(f"{given.user or ''}:{given.password or ''}".encode()).decode()
            headers["authorization"] = f"Basic {login}"
            credentials.protect(login)
        if self._proxy and self._proxy.password:
            credentials.protect(self._proxy.password)
        headers.update({name.lower(): value for name, value in credentials.headers.items()})
        self._headers = {name.title(): value for name, value in headers.items()}

    async def complete(self, body: bytes, assembler: Assembler) -> None:
        reader = ReplyReader(assembler)
        while True:
            reused = self._pooled > 0
            self._pooled -= reused
            # aiohttp warns of large bytes, and sends a file in pieces.
            data = body if len(body) < _LARGE_BODY else BytesIO(body)
            try:
                await self._exchange("POST", self._chat_url, data, self._patience, reader.feed)
                break
            except _Unanswered:
                # llama.cpp closes connections that it said it would keep. That is no fault of the request.
                if not reused:
                    raise
        self._pooled = min(self._pooled + 1, _MAX_RESENDS)
        reader.close()

    async def list_models(self) -> list[Any]:
        body = bytearray()

        def keep(data: bytes) -> bool:
            body.extend(data)
            return len(body) > MAX_REPLY_BYTES

        await self._exchange("GET", self._models_url, None, min(self._patience, LIST_TIMEOUT), keep)
        listing = json_or_text(bytes(body))
        if isinstance(listing, dict) and "data" in listing:
            listing = listing["data"] or []
        if not isinstance(listing, list):
            raise Fault(f"The reply is not a list of models: {listing}")
        return listing

    async def _exchange(
        self,
        method: str,
        url: URL,
        body: bytes | BytesIO | None,
        patience: float,
        feed: Callable[[bytes], bool],
    ) -> None:
        """Send a request, and pass the reply's bytes to `feed`, which returns True once it has them all."""
        loop = asyncio.get_running_loop()
        # The deadline moves in strides: a new timer for each read would cost more than the read.
        stride = patience / 20
        moved = loop.time()
        silence = asyncio.timeout_at(moved + patience + stride)
        done = answered = False
        try:
            async with (
                silence,
                client(loop).request(
                    method,
                    url,
                    data=body,
                    headers=self._headers,
                    allow_redirects=False,
                    proxy=self._proxy,
                    ssl=self._trust,
                ) as response,
            ):
                answered = True
                if response.status >= 300:
                    raise await self._refusal(response)
                content = response.content
                while data := await content.readany():
                    done = feed(data)
                    if content.at_eof():
                        break
                    if done:
                        silence.reschedule(loop.time() + _LINGER)
                        await content.readany()
                        break
                    if (now := loop.time()) > moved + stride:
                        moved = now
                        silence.reschedule(now + patience + stride)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            if done:
                return
            if silence.expired():
                raise PassingFault(
                    f"{self._server} sent nothing for {patience:g} s (read_timeout)."
                ) from None
            fault = self._network_fault(error)
            dropped = (
                not answered
                and isinstance(error, _DROPPED)
                and not isinstance(error, aiohttp.ClientConnectorError)
            )
            raise (_Unanswered(str(fault)) if dropped else fault) from None

    async def _refusal(self, response: aiohttp.ClientResponse) -> Fault:
        if response.status < 400:
            target = response.headers.get("Location", "another address").partition("?")[0]
            return Fault(
                f"HTTP {response.status}: redirects are not followed. Should `url` lead to {target}?"
            )
        body = b""
        try:
            while len(body) < _MAX_ERROR_BYTES and (data := await response.content.readany()):
                body += data
        except aiohttp.ClientError:
            body = b""  # The status still decides; a part of the body might hold a part of a key.
        return server_fault(response.status, json_or_text(body) or response.reason or "", response.headers)

    def _network_fault(self, error: Exception) -> Fault:
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return Fault(
                f"The certificate of {self._server} is not trusted: {error.certificate_error}. "
                "Name its authority's certificate in SSL_CERT_FILE."
            )
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return server_fault(error.status, f"The proxy refused to reach {self._server}: {error.message}")
        if isinstance(error, aiohttp.ClientConnectorError):
            return PassingFault(f"{self._server} cannot be reached: {error.os_error}")
        # A ClientResponseError's own text holds the whole URL.
        detail = error.message if isinstance(error, aiohttp.ClientResponseError) else error
        return PassingFault(f"The connection to {self._server} broke: {detail or type(error).__name__}")
