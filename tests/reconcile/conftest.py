import pytest

from counterfoil.store import SqlStore
from tests.cli.program import alone, cli  # noqa: F401
from tests.reconcile.billing import Books


@pytest.fixture
async def books(sqlite_url):
    async with SqlStore(sqlite_url) as store:
        yield Books(store)


@pytest.fixture
async def any_books(store_url):
    """On each database."""
    async with SqlStore(store_url) as store:
        yield Books(store)
