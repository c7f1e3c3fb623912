from contextlib import ExitStack

import pytest

from peteos.backends import configure
from tests.support.anthropic_wire import AnthropicServer
from tests.support.connections import only_own_servers
from tests.support.gemini_wire import GeminiServer
from tests.support.wire import WireServer


@pytest.fixture(autouse=True)
def start():
    """Start a server. Any test here fails if the process tries to reach something else."""
    with only_own_servers() as ports, ExitStack() as stack:

        def start(kind, replies=(), **options):
            server = stack.enter_context(kind(replies, **options))
            ports.add(server.port)
            return server

        yield start


@pytest.fixture
def host(start):
    """Start a server of this kind, and make it the only backend."""

    def host(kind, *replies, **fields):
        server = start(kind, replies)
        if kind is WireServer:
            fields = {"api_type": "azure", "models": ["deployment"], **fields}
        configure(backends=[server.backend(**fields)])
        return server

    return host


@pytest.fixture(params=[AnthropicServer, GeminiServer, WireServer], ids=["anthropic", "gemini", "azure"])
def kind(request):
    return request.param
