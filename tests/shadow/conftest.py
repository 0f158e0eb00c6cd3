import pytest

from tests.shadow.fleet import Fleet


@pytest.fixture
async def fleet(temporal_address, sqlite_url):
    fleet = await Fleet.connect(temporal_address, sqlite_url)
    async with fleet.control:
        yield fleet
