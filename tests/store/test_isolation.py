"""A locked or damaged row delays only itself."""

import asyncio
from contextlib import contextmanager

import psycopg
import pytest

from counterfoil import State
from counterfoil.core.errors import RecordLocked
from counterfoil.store import Filter, SqlStore, StoreError
from counterfoil.store.admin.pruning import Pruner
from counterfoil.store.protocol import read
from counterfoil.store.sql import updates
from counterfoil.testing.store_suite import claimed, ended
from tests.store.engines import count_up
from tests.support import eventually

LOCK = "SELECT 1 FROM counterfoil_records WHERE id LIKE 'a:locked%' FOR UPDATE"
DELETE = "DELETE FROM counterfoil_records WHERE id LIKE 'a:locked%'"
INSERT = (
    "INSERT INTO counterfoil_records (id, command, state, attempt, generation, provider_key, "
    "fingerprint, created_at, updated_at, version, detail) SELECT 'a:new-' || n, 'a', 'SUCCEEDED', "
    "1, 1, '', 'v1:f', 0, 0, 1, '{}' FROM generate_series(0, 19) AS n"
)


@contextmanager
def uncommitted(url, statement):
    with psycopg.connect(url) as other:
        other.execute(statement)
        yield other
        other.rollback()


async def make(store, stem, count):
    ids = [f"a:{stem}-{number}" for number in range(count)]
    await asyncio.gather(*(claimed(store, id) for id in ids))
    return ids


def change_rows(store, pattern, **values):
    records = store.tables.records
    with store.database.write() as conn:
        conn.execute(records.update().where(records.c.id.like(pattern)).values(**values))


@pytest.fixture(autouse=True)
def long_wait_for_locks(monkeypatch):
    monkeypatch.setattr(updates, "LOCKED_ROW_SECONDS", 120)


@pytest.mark.parametrize("statement", [LOCK, DELETE])
async def test_many_locked_rows_wait_alone_and_are_then_written_once(
    postgres_url, store_on, statement, caplog
):
    async with store_on(postgres_url) as store:
        locked, free = await make(store, "locked", 200), await make(store, "free", 20)
        with uncommitted(postgres_url, statement):
            waiting = [asyncio.ensure_future(store.update(id, count_up)) for id in locked * 2]
            for _ in range(5):
                await asyncio.gather(*(store.update(id, count_up) for id in free))
            assert (await read(store, locked[0])).tries == 0
            await eventually(lambda: "The record a:locked-" in caplog.text)
            assert not any(task.done() for task in waiting)
        await asyncio.gather(*waiting)
        tries = {record.id: record.tries for record in await store.find(Filter(), None, 999)}
        assert tries == dict.fromkeys(locked, 2) | dict.fromkeys(free, 5)


async def test_rows_of_an_unfinished_insert_wait_alone(postgres_url, store_on):
    async with store_on(postgres_url) as store:
        with uncommitted(postgres_url, INSERT) as importer:
            waiting = [asyncio.ensure_future(claimed(store, f"a:new-{n}")) for n in range(20)]
            await make(store, "free", 20)
            assert not any(task.done() for task in waiting)
            importer.commit()
        assert {record.state for record in await asyncio.gather(*waiting)} == {State.SUCCEEDED}


async def test_a_row_that_stays_locked_is_an_error_that_names_it(postgres_url, monkeypatch):
    monkeypatch.setattr(updates, "LOCKED_ROW_SECONDS", 0.2)
    async with SqlStore(postgres_url) as store:
        [id] = await make(store, "locked", 1)
        with uncommitted(postgres_url, LOCK), pytest.raises(RecordLocked, match=f"{id} .* locked"):
            await store.update(id, count_up)
        assert (await read(store, id)).tries == 0


async def test_the_store_closes_while_a_row_is_locked(postgres_url, caplog):
    store = SqlStore(postgres_url)
    await store.open()
    [id] = await make(store, "locked", 1)
    with uncommitted(postgres_url, LOCK):
        waiting = asyncio.ensure_future(store.update(id, count_up))
        await eventually(lambda: "is locked" in caplog.text)
        await store.close()
        with pytest.raises(StoreError, match="closed"):
            await waiting


async def test_a_transaction_fails_only_the_items_whose_rows_are_locked(postgres_url, store_on):
    def work(unit, ids):
        unit.load(ids)
        return [unit.unusable.get(id) or unit.apply(id, count_up).after.tries for id in ids]

    async with store_on(postgres_url) as store:
        locked, free = await make(store, "locked", 50), await make(store, "free", 3)
        with uncommitted(postgres_url, LOCK):
            results, applied = await asyncio.to_thread(store.transact_each, work, locked + free)
    assert all("is locked" in str(result) for result in results[:50])
    assert results[50:] == [1, 1, 1]
    assert [(a.before.tries, a.record.id) for a in applied] == [(0, id) for id in free]


async def test_locked_rows_that_are_due_hide_no_other(postgres_url, caplog):
    async with SqlStore(postgres_url) as store:
        await make(store, "locked", 30)
        free = await make(store, "free", 3)
        change_rows(store, "a:locked%", due_at=1.0)
        change_rows(store, "a:free%", due_at=2.0)

        async def sweep_until_logged():
            assert [record.id for record in await store.due(["a"], 5)] == free
            return "The record a:locked-" in caplog.text

        with uncommitted(postgres_url, LOCK):
            await eventually(sweep_until_logged)


async def test_damaged_rows_are_logged_and_hide_no_other(store, caplog):
    await make(store, "damaged", 700)
    free = await make(store, "free", 3)
    change_rows(store, "a:damaged%", due_at=1.0, detail="{")
    change_rows(store, "a:damaged-1%", state="NONSENSE")
    change_rows(store, "a:damaged-2%", detail='{"claim":["t",1,"soon","s","a",1]}')
    change_rows(store, "a:free%", due_at=2.0)
    assert [record.id for record in await store.due(["a"], 2)] == free[:2]
    assert [record.id for record in await store.find(Filter(), None, 2)] == free[:2]
    assert [count.state for count in await store.counts()] == [State.DISPATCHING]
    assert "The record a:damaged-0 in" in caplog.text
    assert len(caplog.records) <= 20


async def test_prune_goes_past_locked_and_damaged_records(postgres_url):
    async with SqlStore(postgres_url) as store:
        for id in ("a:damaged", "a:free", "a:locked"):
            await ended(store, id, State.SUCCEEDED)
        change_rows(store, "a:damaged", detail="{")
        pruner = Pruner(store)
        with uncommitted(postgres_url, LOCK):
            assert pruner.prune(pruner.cutoff(0)) == 1
        assert (await read(store, "a:free")).erased
