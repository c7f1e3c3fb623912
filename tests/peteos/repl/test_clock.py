import time
from datetime import datetime

import pytest

from tests.support.agents import result_of
from tests.support.coding import Ledger


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="The zone cannot be changed")
@pytest.mark.parametrize(
    "zone", ["Pacific/Auckland", ":America/Los_Angeles", "XYZ-5:45", "UTC", "Nowhere", ""]
)
async def test_code_has_the_programs_time_zone(zone):
    moments = (1_768_000_000, 1_784_000_000)  # In January and in July.
    code = (
        f"from datetime import datetime\nprint([datetime.fromtimestamp(at).isoformat() for at in {moments}])"
    )
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            expected = [datetime.fromtimestamp(at).isoformat() for at in moments]
            assert await result_of(Ledger(), "python_exec", code=code) == str(expected)
    finally:
        time.tzset()
