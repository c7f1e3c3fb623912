"""Records and refuses every attempt of this process to reach anything but a test's own servers."""

import sys
from contextlib import contextmanager

_watches = []


def _audit(name, arguments):
    if _watches and name in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        if sys._getframe(1).f_code.co_name.endswith("socketpair"):  # Windows's way, for each event loop.
            return
        ports, strays = _watches[-1]
        place = arguments[1] if name == "socket.connect" else arguments
        if place[0] != "127.0.0.1" or (name == "socket.connect" and place[1] not in ports):
            strays.append(place[:2])
            raise OSError(f"A test may not reach {place[:2]}.")


sys.addaudithook(_audit)


@contextmanager
def only_own_servers():
    """Yield a set, to which the block adds the loopback ports that it may use."""
    ports, strays = set(), []
    _watches.append((ports, strays))
    try:
        yield ports
    finally:
        _watches.pop()
    assert not strays, f"These were contacted: {strays}"
