"""The store fails in the middle of a command."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing

import psycopg
import pytest
import sqlalchemy as sa
from temporalio.common import RetryPolicy

from counterfoil import Control, RetryableFailure, execute, execute_many
from counterfoil.core.errors import StoreError
from counterfoil.engine.engine import Engine
from counterfoil.store import SqlStore
from counterfoil.testing.proxy import Fault, FaultProxy
from tests.recovery.helpers import park, start
from tests.recovery.provider import WRITE, Gate, Payment, Provider, receipt, s
from tests.support import eventually
from tests.support.postgres import PostgresServer
from tests.support.rig import Rig, outcome


@pytest.fixture(params=["postgres-crashes", "sqlite-is-locked"])
def failing_store(request, sqlite_url, monkeypatch):
    """A store's URL, and a context in which that store is down."""
    if request.param == "sqlite-is-locked":
        monkeypatch.setattr("counterfoil.store.sql.connections.SQLITE_WAIT_SECONDS", 0.2)

        @asynccontextmanager
        async def locked():
            with closing(sqlite3.connect(sa.make_url(sqlite_url).database)) as other:
                other.execute("BEGIN EXCLUSIVE")
                yield

        yield sqlite_url, locked
        return
    with PostgresServer() as server:

        @asynccontextmanager
        async def crashed():
            await asyncio.to_thread(server.kill)
            try:
                yield
            finally:
                await asyncio.to_thread(server.start)

        yield server.url, crashed


async def test_while_the_store_is_down_no_call_starts_and_only_saves_are_retried(
    temporal_address, failing_store, caplog
):
    url, down = failing_store
    rig, provider, gate = await Rig.connect(temporal_address, url), Provider(), Gate()
    charge = provider.command()
    provider.script("calling", (WRITE, gate))
    async with rig.worker(charge):
        calling = await start(rig, charge, "calling")
        await gate.reached()
        async with down():
            gate.open()
            later = await start(rig, charge, "later", timeout=s(4))

            async def failed_once():
                pending = (await later.describe()).raw_description.pending_activities
                return pending and pending[0].last_failure.message

            assert "cannot be used" in await eventually(failed_once)
            await eventually(lambda: "Saving charge:calling will be tried again" in caplog.text)
            assert provider.count("later") == (0, 0)
        assert [await outcome(calling), await outcome(later)] == [
            receipt("calling"),
            receipt("later"),
        ]
    assert (provider.count("calling"), provider.count("later")) == ((1, 1), (1, 1))


@pytest.mark.parametrize("marker", [b"DISPATCHING", b"SUCCEEDED"], ids=["claim", "save"])
async def test_a_commit_whose_reply_is_cut_on_the_wire_is_recognised(
    temporal_address, postgres_url, marker
):
    url, provider = sa.make_url(postgres_url), Provider()
    charge = provider.command()
    async with SqlStore(url):  # the migrations hold these words too
        pass
    async with FaultProxy((url.host, url.port or 5432), Fault.CUT_AFTER, marker) as proxy:
        through = url.set(host="127.0.0.1", port=proxy.port, query={"sslmode": "disable"})
        rig = await Rig.connect(temporal_address, through)
        async with rig.worker(charge):
            assert await rig.execute(charge, Payment("A")) == receipt("A")
            record = await rig.record("charge:A")
    # The statement had committed, since it was never sent again.
    assert (proxy.fired, proxy.repeated) == (True, False)
    assert (record.attempts, record.decisions, provider.count("A")) == (1, (), (1, 1))


class LosesReplies(SqlStore):
    """Commits, and then fails, for the next `losses` updates."""

    losses = 0

    async def update(self, *args):
        applied = await super().update(*args)
        if self.losses:
            self.losses -= 1
            raise StoreError("The reply was lost.")
        return applied


@pytest.mark.parametrize(("losses", "attempts"), [(1, 1), (8, 2)], ids=["one", "all"])
async def test_a_worker_that_loses_replies_to_its_claim_still_calls_once(
    temporal_address, store_url, losses, attempts
):
    rig, provider = await Rig.connect(temporal_address, LosesReplies(store_url)), Provider()
    charge = provider.command()
    async with rig.worker(charge):
        rig.store.losses = losses
        assert await rig.execute(charge, Payment("A"), timeout=s(4)) == receipt("A")
        assert (await rig.record("charge:A")).attempts == attempts
    assert provider.count("A") == (1, 1)


@pytest.mark.parametrize("path", ["local", "batch"])
async def test_the_faster_paths_call_once_when_every_reply_to_a_claim_is_lost(
    temporal_address, sqlite_url, path
):
    rig, provider = await Rig.connect(temporal_address, LosesReplies(sqlite_url)), Provider()
    charge = provider.command()
    options = {"timeout": s(4), "retry_policy": RetryPolicy(initial_interval=s(0.2))}

    async def body():
        if path == "batch":
            return await execute_many(charge, [Payment("A")], **options)
        return [await execute(charge, Payment("A"), local=True, **options)]

    async with rig.worker(charge):
        rig.store.losses = 6  # as many tries as fit in a quarter of the timeout
        assert await rig.run(body) == [receipt("A")]
    assert provider.count("A") == (1, 1)


async def test_a_damaged_record_fails_its_activity_and_leaves_no_save_behind(rig):
    provider = Provider()
    charge = provider.command()
    async with rig.worker(charge):
        await rig.execute(charge, Payment("A"))
        with rig.store.database.write() as conn:
            conn.execute(rig.store.tables.records.update().values(detail="{"))
        with pytest.raises(StoreError, match=r"charge:A in .* is damaged\. Restore a backup"):
            await rig.execute(charge, Payment("A"), retry_policy=RetryPolicy(maximum_attempts=1))
        assert Engine.save.__code__ not in [t.get_coro().cr_code for t in asyncio.all_tasks()]
    assert provider.count("A") == (1, 1)


async def test_one_damaged_record_does_not_stop_the_sweep_for_the_rest(rig):
    provider = Provider()
    charge = provider.command()
    for order in "AB":
        provider.script(order, RetryableFailure())
    async with rig.worker(charge):
        await park(rig, charge, "A")
        handle = await park(rig, charge, "B")
        records = rig.store.tables.records
        damage = records.update().where(records.c.id == "charge:A").values(detail="{", due_at=1.0)
        rig.store.database.query(lambda conn: conn.execute(damage))
        await Control(None, store=rig.store).retry("charge:B")
        assert await asyncio.wait_for(outcome(handle), 30) == receipt("B")


async def test_a_locked_record_delays_only_its_own_workflow(temporal_address, postgres_url, caplog):
    rig, provider = await Rig.connect(temporal_address, postgres_url), Provider()
    charge = provider.command()
    provider.script("locked", RetryableFailure())
    orders = [f"free-{number}" for number in range(20)]
    with psycopg.connect(postgres_url) as other:
        async with rig.worker(charge):
            await park(rig, charge, "locked")
            other.execute("SELECT 1 FROM counterfoil_records FOR UPDATE")
            waiting = await start(rig, charge, "locked")
            await eventually(lambda: "The record charge:locked in" in caplog.text)
            done = await asyncio.gather(*(rig.execute(charge, Payment(o)) for o in orders))
            assert done == [receipt(order) for order in orders]
        # The worker has shut down while the row is still locked.
    await waiting.terminate()
    assert provider.count("locked") == (1, 0)
