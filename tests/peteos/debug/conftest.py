import pytest

from tests.support.driver import driving


@pytest.fixture
async def driver():
    async with driving() as driver:
        yield driver
