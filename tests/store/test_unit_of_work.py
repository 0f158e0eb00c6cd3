"""The unit of work, on the records table and on a table of the test's own."""

import asyncio
from typing import NamedTuple

import pytest
import sqlalchemy as sa

from counterfoil.store import SqlStore
from counterfoil.store.protocol import read
from counterfoil.store.sql.schema import ID
from counterfoil.store.sql.unit_of_work import UnitOfWork
from counterfoil.store.sql.versioned import VersionedTable
from counterfoil.testing.store_suite import claimed
from tests.store.engines import count_up


class Total(NamedTuple):
    id: str
    amount: int
    version: int = 0


class Totals(VersionedTable[Total, Total]):
    def __init__(self, database, names):
        columns = sa.Column("amount", sa.Integer), sa.Column("version", sa.BigInteger)
        table = sa.Table("totals", sa.MetaData(), sa.Column("id", ID, primary_key=True), *columns)
        super().__init__(database, names, table)

    def from_row(self, row):
        return Total(*row[:3])

    def to_row(self, change):
        return change

    def stage(self, change, stored, earlier):
        total = change._replace(version=stored.version + 1 if stored else 1)
        return total, total


def add_one(total, _at):
    return Total("t", total.amount + 1 if total else 1)


@pytest.fixture
def totals(store):
    updater = store.updater(Totals)
    with store.database.write() as conn:
        updater.table.table.create(conn)
    return updater


async def test_racing_writers_lose_no_update_to_a_features_table(totals, store_url):
    async def add(updater):
        for _ in range(20):
            await asyncio.gather(updater.update("t", add_one), updater.update("t", add_one))

    async with SqlStore(store_url) as other:
        await asyncio.gather(add(totals), add(other.updater(Totals)))
    assert [total.amount for total in await totals.table.find([], None, 9)] == [80]


async def test_a_row_that_was_deleted_after_the_read_is_not_brought_back(totals, store):
    await totals.update("t", add_one)
    with store.database.read() as conn:
        unit = UnitOfWork(totals.table, conn)
        unit.load(["t"])
        unit.apply("t", add_one)
        conn.execute(totals.table.table.delete())
        assert unit.flush() == {"t"}
    assert await totals.table.find([], None, 9) == []


async def test_a_transaction_that_raises_leaves_nothing(totals, store):
    def work(unit):
        unit.load(["a:1"])
        unit.apply("a:1", count_up)
        unit.conn.execute(totals.table.table.insert().values(id="t", amount=1, version=1))
        raise KeyError

    await claimed(store, "a:1")
    with pytest.raises(KeyError):
        store.transact(work)
    assert (await read(store, "a:1")).tries == 0
    assert await totals.table.find([], None, 9) == []


async def test_a_transaction_that_loses_a_race_runs_again_and_reports_its_changes(postgres_url):
    seen = []

    def work(unit):
        unit.load(["a:1"])
        seen.append(unit.get("a:1").tries)
        if len(seen) == 1:
            asyncio.run(store.update("a:1", count_up))
        unit.apply("a:1", count_up)
        return unit.apply("a:1", count_up).after.tries

    async with SqlStore(postgres_url) as store:
        await claimed(store, "a:1")
        result, [applied] = await asyncio.to_thread(store.transact, work)
        assert (seen, result, applied.before.tries) == ([0, 1], 3, 1)
        assert applied.record == await read(store, "a:1")
