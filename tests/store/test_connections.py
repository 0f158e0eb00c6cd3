"""The commit thread keeps its connection and goes round SQLAlchemy. Neither may cost an update."""

import asyncio
import uuid
from contextlib import ExitStack

import psycopg
import pytest
import sqlalchemy as sa

from counterfoil import State
from counterfoil.core.record import Change, Waiter
from counterfoil.store import Filter, SqlStore, StoreError
from counterfoil.store.protocol import read
from counterfoil.testing.store_suite import AWKWARD, claimed
from tests.store.engines import end_connections, engine_for, refuse_inserts


async def test_the_first_call_after_every_connection_was_closed_works(postgres_url):
    async with SqlStore(postgres_url) as store:
        with ExitStack() as busy:
            for _ in range(3):
                busy.enter_context(store.database.read())
        await claimed(store, "a:1")
        end_connections(postgres_url)
        assert (await claimed(store, "a:2")).state is State.DISPATCHING


async def test_a_rollback_on_a_lost_connection_does_not_hide_its_reason(postgres_url):
    async with SqlStore(postgres_url) as store:
        with pytest.raises(KeyError), store.database.write():
            end_connections(postgres_url)
            raise KeyError
        assert await store.held_since() is None


async def test_a_session_that_forgets_prepared_statements_goes_on_without(postgres_url):
    async with SqlStore(postgres_url) as store:
        await claimed(store, "a:1")
        with store.database.read(keep=True) as conn:
            conn.exec_driver_sql("DEALLOCATE ALL")
        assert (await claimed(store, "a:2")).state is State.DISPATCHING


async def test_an_unknown_sqlstate_gets_the_advice_for_its_class(postgres_url):
    async with SqlStore(postgres_url) as store:
        refuse_inserts(store, "53Z99")
        with pytest.raises(StoreError, match="short of memory or connections"):
            await claimed(store, "a:1")


async def test_an_engine_that_prepares_every_statement_can_open_a_transaction(postgres_url):
    engine = engine_for(postgres_url, connect_args={"prepare_threshold": 0})
    async with SqlStore(engine) as store:
        await store.hold()
        assert (await claimed(store, "a:1")).state is State.AMBIGUOUS
    engine.dispose()


@pytest.mark.parametrize("hook", ["checkout", "before_cursor_execute"])
async def test_an_error_in_an_engines_hook_is_not_quoted_and_keeps_no_connection(
    postgres_url, hook
):
    def broken(*_):
        raise RuntimeError("hunter2")

    engine = engine_for(postgres_url)
    async with SqlStore(engine) as store:
        sa.event.listen(engine, hook, broken)
        with pytest.raises(StoreError, match="RuntimeError") as refusal:
            await claimed(store, "a:1")
        assert "hunter2" not in str(refusal.value)
        assert engine.pool.checkedout() == 0
    engine.dispose()


async def test_a_database_that_could_not_hold_every_output_is_refused(postgres_url):
    name = f"latin_{uuid.uuid4().hex[:8]}"
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
        try:
            with pytest.raises(StoreError, match=r"LATIN1.*UTF8"):
                async with SqlStore(sa.make_url(postgres_url).set(database=name)):
                    pass
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
    engine = engine_for(postgres_url, client_encoding="latin1")
    with pytest.raises(StoreError, match=r"LATIN1.*client_encoding"):
        async with SqlStore(engine):
            pass
    engine.dispose()


async def test_a_broken_commit_hook_does_not_hide_the_commit(store):
    store.on_commit = lambda *_: 1 / 0
    assert (await claimed(store, "a:1")).state is State.DISPATCHING


async def test_a_record_that_cannot_be_encoded_fails_alone(store):
    good = await claimed(store, "a:good")
    bad = store.update("a:bad", lambda *_: Change(good._replace(id="a:bad", rest_until="soon")))
    bad, other = await asyncio.gather(bad, claimed(store, "a:other"), return_exceptions=True)
    assert isinstance(bad, StoreError)
    assert other.state is State.DISPATCHING


async def test_a_waiter_is_found_by_a_workflow_id_that_is_not_ascii(store):
    waiters = (Waiter("default", AWKWARD, "step"), Waiter("default", "é", "step"))
    record = (await claimed(store, "a:1"))._replace(waiters=waiters)
    await store.update("a:1", lambda *_: Change(record))
    for workflow_id, count in ((AWKWARD, 1), ("é", 1), ("e", 0)):
        assert len(await store.find(Filter(workflow_id=workflow_id), None, 9)) == count


async def test_a_lone_surrogate_and_an_infinity_survive_in_the_detail(store):
    record = (await claimed(store, "a:1"))._replace(step="\ud800", timeout=float("inf"))
    await store.update("a:1", lambda *_: Change(record))
    assert await read(store, "a:1") == record._replace(version=2)
