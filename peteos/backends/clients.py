"""One HTTP client for each event loop, which closes itself when the loop shuts down."""

import asyncio
import atexit
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp import ClientSession

CONNECT_TIMEOUT = 30

_clients: dict[asyncio.AbstractEventLoop, tuple["ClientSession", AsyncGenerator[None, None]]] = {}


def client(loop: asyncio.AbstractEventLoop) -> "ClientSession":
    """Return the client of the running loop."""
    if held := _clients.get(loop):
        return held[0]
    import aiohttp

    _abandon(closed_only=True)
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT),
    )
    guard = _close_at_shutdown(loop, session)
    with suppress(StopIteration):
        guard.asend(None).send(None)
    _clients[loop] = session, guard
    return session


async def close_clients() -> None:
    """Close this loop's connections. `asyncio.run` does it unasked; a loop such as qasync's does not."""
    if held := _clients.get(asyncio.get_running_loop()):
        await held[1].aclose()


async def _close_at_shutdown(
    loop: asyncio.AbstractEventLoop, session: "ClientSession"
) -> AsyncGenerator[None, None]:
    # A loop has no shutdown hook, but `shutdown_asyncgens` closes every generator that has started on it.
    try:
        yield
    finally:
        _clients.pop(loop, None)
        await session.close()


@atexit.register
def _abandon(closed_only: bool = False) -> None:
    """Close the clients of loops that will not run again, as far as that goes without a loop."""
    for loop in list(_clients):
        if (loop.is_closed() or not closed_only) and (held := _clients.pop(loop, None)):
            with suppress(StopIteration, RuntimeError):
                held[1].aclose().send(None)
