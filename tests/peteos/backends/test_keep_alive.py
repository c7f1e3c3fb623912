import pytest

from peteos import BackendError
from tests.support.agents import Counter
from tests.support.wire import RESET, WireServer, call


async def test_a_kept_connection_that_the_server_dropped_costs_no_retry():
    counter = Counter()
    with WireServer([call("add", amount=1), RESET, "ok"]) as server, server.configured(retry_delays=[]):
        assert await counter.invoke_agent("Go.") == "ok"
    assert counter.count == 1


async def test_a_server_that_drops_every_connection_is_not_asked_for_ever():
    server = WireServer([call("add", amount=1), RESET, RESET, "ok"])
    with server, server.configured(retry_delays=[]), pytest.raises(BackendError, match="broke"):
        await Counter().invoke_agent("Go.")
