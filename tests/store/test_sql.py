import asyncio
import sqlite3
import threading

import pytest
import sqlalchemy as sa

from counterfoil import State
from counterfoil.store import Change, SqlStore, StoreError
from counterfoil.store.protocol import read
from counterfoil.testing import StoreSuite
from counterfoil.testing.store_suite import claimed, ended, found
from tests.store.statements import watch


class TestSqlStore(StoreSuite):
    pass


async def test_work_that_queued_during_a_commit_shares_the_next(store):
    sizes, busy, release = [], threading.Event(), threading.Event()

    def on_commit(_seconds, records):
        sizes.append(records)
        busy.set()
        release.wait(60)

    store.on_commit = on_commit
    first = asyncio.create_task(claimed(store, "a:first"))
    await asyncio.to_thread(busy.wait, 60)
    rest = asyncio.gather(*(claimed(store, f"a:{n}") for n in range(200)))
    await asyncio.sleep(0)
    release.set()
    await asyncio.gather(first, rest)
    assert sizes == [1, 200]


async def test_a_new_command_costs_two_commits_and_a_repeat_one_read(store):
    commits = []
    store.on_commit = lambda *commit: commits.append(commit)
    await ended(store, "a:1", State.SUCCEEDED)
    statements = watch(store)
    await claimed(store, "a:1")
    assert len(commits) == 2
    assert statements == ["SELECT"]


async def test_one_bad_row_fails_alone(store):
    good = await claimed(store, "a:good")
    bad = store.update("a:bad", lambda *_: Change(good._replace(id="a:bad", command=None)))
    work = [claimed(store, f"a:{n}") for n in range(20)]
    results = await asyncio.gather(*work[:9], bad, *work[9:], return_exceptions=True)
    assert [n for n, result in enumerate(results) if isinstance(result, StoreError)] == [9]
    assert len(await found(store)) == 21


@pytest.mark.parametrize("detail", ["{", '{"terms":{}}'])
async def test_a_damaged_row_is_named_and_spares_the_others(store, detail):
    await claimed(store, "a:damaged")
    with store.database.write() as conn:
        conn.execute(store.tables.records.update().values(detail=detail))
    damaged, other = await asyncio.gather(
        claimed(store, "a:damaged"), claimed(store, "a:other"), return_exceptions=True
    )
    assert "a:damaged" in str(damaged) and "is damaged" in str(damaged)
    assert other.state is State.DISPATCHING


async def test_stores_that_share_a_database_lose_no_update(store, store_url):
    def count(record, _at):
        return Change(record._replace(tries=record.tries + 1))

    async def work(order):
        async with SqlStore(store_url) as own:
            for _ in range(15):
                await asyncio.gather(*(own.update(name, count) for name in order))

    ids = [f"a:{n}" for n in range(5)]
    await asyncio.gather(*(claimed(store, name) for name in ids))
    await asyncio.gather(work(ids), work(ids[::-1]), work(ids))
    assert [(await read(store, name)).tries for name in ids] == [45] * 5


async def test_sqlite_is_fully_durable_whatever_the_users_engine_says(sqlite_url):
    engine = sa.create_engine(sqlite_url)
    sa.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous=OFF"))
    async with SqlStore(engine) as store:
        with store.database.read() as conn:
            assert conn.exec_driver_sql("PRAGMA synchronous").scalar() == 2
            assert conn.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


async def test_a_record_is_committed_synchronously_whatever_the_role_says(postgres_url):
    lax = sa.make_url(postgres_url).set(query={"options": "-c synchronous_commit=off"})
    async with SqlStore(lax) as store:
        record = await claimed(store, "a:1")
        with store.database.read() as conn:
            conn.exec_driver_sql("BEGIN")  # keeps the statement's setting there to be seen
            store.records.write_rows(conn, {"a:1": Change(record._replace(version=2))})
            assert conn.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
            conn.exec_driver_sql("COMMIT")
            assert conn.exec_driver_sql("SHOW synchronous_commit").scalar() == "off"


async def test_a_person_can_query_plain_json(sqlite_url, tmp_path):
    async with SqlStore(sqlite_url) as store:
        await ended(store, "a:1", State.SUCCEEDED)
    db = sqlite3.connect(tmp_path / "effects.db")
    rows = db.execute("SELECT id, state, attempt, output FROM counterfoil_records").fetchall()
    db.close()
    assert rows == [("a:1", "SUCCEEDED", 1, "2")]


async def test_a_closed_store_refuses_work(sqlite_url):
    with pytest.raises(StoreError, match="not open"):
        await claimed(SqlStore(sqlite_url), "a:1")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("effects.db", "not a database URL"),
        ("", "not a database URL"),
        ("sqlite://", "must be a file"),
        ("sqlite:///:memory:", "must be a file"),
        ("mysql://user:hunter2@localhost/db", "cannot be kept in mysql"),
        (None, "cannot be made from NoneType"),
    ],
)
def test_an_unusable_store_is_refused_with_the_fix(target, message):
    with pytest.raises((ValueError, TypeError), match=message) as refusal:
        SqlStore(target)
    assert "hunter2" not in str(refusal.value)


async def test_an_unreachable_server_is_named_without_its_password(unused_tcp_port):
    url = f"postgres://user:hunter2@127.0.0.1:{unused_tcp_port}/db"
    with pytest.raises(StoreError, match="Check that it is running") as refusal:
        await SqlStore(url).open()
    assert "hunter2" not in str(refusal.value)
