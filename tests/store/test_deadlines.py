"""No wait on PostgreSQL is endless, and a connection that has gone bad is replaced."""

import asyncio
import math
import zlib

import psycopg
import pytest
import sqlalchemy as sa

from counterfoil import Control, State
from counterfoil.store import Filter, SqlStore, StoreError
from counterfoil.store.protocol import read
from counterfoil.store.sql import connections, updates, watchdog
from counterfoil.testing.store_suite import claimed
from tests.store.engines import count_up, end_connections, engine_for
from tests.store.proxy import Proxy
from tests.support import eventually


@pytest.fixture
def shorten(monkeypatch):
    """Call it to cut every deadline to one second."""

    def apply():
        monkeypatch.setattr(watchdog, "COMMAND", watchdog.Deadlines(1, 1, 1))
        monkeypatch.setattr(watchdog, "QUERY", watchdog.Deadlines(1, 1, math.inf))
        monkeypatch.setattr(watchdog, "ADMIN", watchdog.Deadlines(1, 1, math.inf))

    return apply


@pytest.fixture
def proxy(postgres_url):
    with Proxy(postgres_url) as running:
        yield running


@pytest.mark.parametrize("upstream", ["postgres_url", "pooled_url"])
async def test_every_path_goes_on_when_open_connections_swallow_bytes(
    request, upstream, store_on, shorten, caplog
):
    with Proxy(request.getfixturevalue(upstream)) as proxy:
        async with store_on(proxy.url) as store:
            record = await claimed(store, "a:1")
            shorten()
            proxy.break_open_links("swallow")
            assert (await store.update("a:1", count_up)).record.tries == 1
            assert await store.find(Filter(), None, 9) == [record._replace(tries=1, version=2)]
            proxy.break_open_links("swallow")
            assert len(await store.counts()) == 1
            proxy.break_open_links("swallow")
            await store.hold()
            assert await store.held_since()
    assert "did not answer" in caplog.text
    assert store.database.faults.counts["timeout"] >= 3


async def test_a_write_whose_reply_never_comes_fails_and_is_applied_once(proxy, store_on, shorten):
    async with store_on(proxy.url) as store:
        await claimed(store, "a:1")
        shorten()

        def mute_and_count(record, at):
            proxy.break_open_links("mute")
            return count_up(record, at)

        with pytest.raises(StoreError, match="did not answer"):
            await store.update("a:1", mute_and_count)
        assert (await read(store, "a:1")).tries == 1


async def test_a_transaction_whose_commit_gets_no_reply_is_not_run_again(
    proxy, postgres_url, shorten
):
    engine, runs = engine_for(proxy.url), []

    @sa.event.listens_for(engine, "before_cursor_execute")
    def mute_the_commit(_conn, _cursor, statement, *_):
        if runs and statement == "COMMIT":
            proxy.break_open_links("mute")

    def work(unit):
        unit.load(["a:1"])
        runs.append(unit.apply("a:1", count_up))

    async with SqlStore(engine) as store:
        await claimed(store, "a:1")
        shorten()
        with pytest.raises(StoreError, match="did not answer"):
            await asyncio.to_thread(store.transact, work)
        assert len(runs) == (await read(store, "a:1")).tries == 1
    engine.dispose()


async def test_a_pool_whose_ping_is_swallowed_does_not_hang(proxy, monkeypatch):
    engine = engine_for(proxy.url, pool_pre_ping=True)
    async with SqlStore(engine) as store:
        await claimed(store, "a:1")
        monkeypatch.setattr(connections, "CHECKOUT_SECONDS", 2)
        proxy.break_open_links("swallow")
        assert (await claimed(store, "a:2")).state is State.DISPATCHING
    engine.dispose()


async def test_a_server_that_never_answers_is_an_error(proxy, monkeypatch):
    monkeypatch.setattr(connections, "CHECKOUT_SECONDS", 0.3)
    proxy.new_links = "swallow"
    with pytest.raises(StoreError, match="no connection was ready"):
        await SqlStore(engine_for(proxy.url)).open()


@pytest.mark.parametrize("upstream", ["postgres_url", "pooled_url"])
async def test_a_long_statement_is_left_alone_while_the_server_works_on_it(
    request, upstream, store_on, shorten
):
    async with store_on(request.getfixturevalue(upstream), pool_size=1, max_overflow=0) as store:
        shorten()
        slow = sa.text("\n SELECT :answer FROM pg_sleep(2.5)").bindparams(answer=42)
        assert await store.database.rows(slow) == [(42,)]
        assert not any(store.database.faults.counts.values())


async def test_a_migration_waits_for_another_process_that_is_migrating(postgres_url, shorten):
    store = SqlStore(postgres_url)
    lock = zlib.crc32(b"None.counterfoil_version")
    waited = (
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' "
        "AND datname = current_database() AND clock_timestamp() - query_start > '2.5 s'"
    )
    with psycopg.connect(postgres_url, autocommit=True) as other:
        other.execute("SELECT pg_advisory_lock(%s::bigint)", [lock])
        shorten()
        opening = asyncio.ensure_future(store.open())
        await eventually(lambda: opening.done() or other.execute(waited).fetchone() == (1,))
        assert not opening.done()
    await opening
    await store.close()


async def test_a_wait_for_a_table_lock_ends_on_the_server_too(postgres_url, shorten):
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = %s::regclass"
    async with SqlStore(postgres_url) as store:
        shorten()
        with psycopg.connect(postgres_url) as other:
            other.execute("LOCK TABLE counterfoil_records")
            with pytest.raises(StoreError, match="waited for another connection's lock"):
                await claimed(store, "a:1")
            await eventually(
                lambda: other.execute(waiting, ["counterfoil_records"]).fetchone() == (0,)
            )
        assert await read(store, "a:1") is None


async def test_the_first_call_after_an_idle_disconnect_works(postgres_url, store_on):
    async with store_on(postgres_url) as store:
        record = await claimed(store, "a:1")
        end_connections(postgres_url)
        assert (await store.update("a:1", count_up, record)).record.tries == 1
        end_connections(postgres_url)
        assert (await Control(None, store=store).get("a:1")).state is State.DISPATCHING


async def test_an_idle_connection_that_was_dropped_in_silence_is_found_by_a_read(
    proxy, store_on, monkeypatch
):
    async with store_on(proxy.url) as store:
        record = await claimed(store, "a:1")
        monkeypatch.setattr(updates, "_IDLE_SECONDS", 0)
        proxy.break_open_links("reset")
        assert (await store.update("a:1", count_up, record)).record.tries == 1


async def test_a_connection_that_has_become_read_only_is_replaced(postgres_url, store_on):
    setting = (
        f"ALTER DATABASE {sa.make_url(postgres_url).database} SET default_transaction_read_only"
    )
    async with SqlStore(postgres_url) as store:
        await claimed(store, "a:1")
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"{setting} = on")
        async with store_on(postgres_url) as store:
            record = await read(store, "a:1")
            await store.counts()
            admin.execute(f"{setting} = off")  # Only new connections get this.
            assert (await store.update("a:1", count_up, record)).record.tries == 1
            await store.hold()
    assert store.database.faults.counts["read_only"] == 1
