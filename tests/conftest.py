import os

import pytest

from counterfoil.devserver.programs import ProgramUnavailable
from tests.support.postgres import Postgres, PostgresServer
from tests.support.programs import unavailable
from tests.support.rig import Rig
from tests.support.temporal import TemporalServer

_MEANT_FOR_TESTS = ("COUNTERFOIL_TEST_", "COUNTERFOIL_CACHE")


def pytest_configure():
    # No test, and no process that one starts, may reach the developer's own cluster or store.
    for name in list(os.environ):
        if name.startswith(("TEMPORAL_", "COUNTERFOIL_", "OTEL_")) and not name.startswith(
            _MEANT_FOR_TESTS
        ):
            del os.environ[name]
    os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # Under xdist a file stays in one process, so that its module's servers start once.
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


@pytest.fixture(scope="session")
def temporal_server():
    """Shared by every test of this process: use task queues and workflow ids of your own."""
    try:
        server = TemporalServer().start()
    except ProgramUnavailable as error:
        unavailable(str(error))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def temporal_address(temporal_server):
    return temporal_server.address


@pytest.fixture(scope="session")
def postgres_server():
    """Shared and not durable. A test that stops PostgreSQL starts its own `PostgresServer`."""
    if url := os.environ.get("COUNTERFOIL_TEST_POSTGRES"):
        yield Postgres(url)
        return
    server = PostgresServer(durable=False)
    try:
        try:
            server.start()
        except ProgramUnavailable as error:
            unavailable(str(error))
        yield server
    finally:
        server.close()


@pytest.fixture
def postgres_url(postgres_server):
    with postgres_server.database() as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'effects.db'}"


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
async def rig(temporal_address, store_url):
    return await Rig.connect(temporal_address, store_url)


@pytest.fixture
async def sqlite_rig(temporal_address, sqlite_url):
    """For what does not depend on the database."""
    return await Rig.connect(temporal_address, sqlite_url)
