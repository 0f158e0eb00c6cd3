import pytest

from counterfoil.delay import DelayClient
from tests.delay.shard_rig import ShardRig


@pytest.fixture
async def shards(store_url):
    async with DelayClient(store=store_url) as client:
        shards = ShardRig(client)
        try:
            yield shards
        finally:
            await shards.stop()
