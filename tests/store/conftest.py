import shutil
import tempfile
import time
from pathlib import Path

import pytest
import sqlalchemy as sa

from counterfoil.store import SqlStore
from tests.store.engines import engine_for
from tests.support import Child, free_port
from tests.support.postgres import unprivileged
from tests.support.programs import unavailable


@pytest.fixture
async def store(store_url):
    async with SqlStore(store_url) as opened:
        yield opened


@pytest.fixture(params=["url", "engine"])
def store_on(request):
    """Makes a store from a PostgreSQL URL, or from an engine of the user's own for that URL."""
    engines = []

    def make(url, **engine_options):
        if request.param == "url":
            return SqlStore(url)
        engines.append(engine_for(url, connect_args={"prepare_threshold": None}, **engine_options))
        return SqlStore(engines[-1])

    yield make
    for engine in engines:
        engine.dispose()


@pytest.fixture
def pooled_url(postgres_url):
    """PgBouncer in transaction mode. Its two server connections take turns."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        unavailable("PgBouncer is not installed.")
    url, port = sa.make_url(postgres_url), free_port()
    password = f" password={url.password}" if url.password else ""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n{url.database} = host={url.host} port={url.port or 5432} "
            f"user={url.username}{password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            "default_pool_size = 2\nserver_round_robin = 1\n"
            # Whatever a client leaves in a session is wiped, so nothing can lean on it.
            "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
        )
        child = Child([program, folder / "pgbouncer.ini"], folder / "log", **unprivileged())
        pooled = f"postgresql://{url.username}@127.0.0.1:{port}/{url.database}"
        try:
            deadline = time.monotonic() + 60
            while "process up" not in child.last_output():
                assert child.running and time.monotonic() < deadline, child.last_output()
                time.sleep(0.02)
            yield pooled
        finally:
            child.stop()
