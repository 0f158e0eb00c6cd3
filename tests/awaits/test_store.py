import dataclasses
import json
from datetime import timedelta

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter, PayloadCodec

from counterfoil import AwaitTimedOut, Control
from counterfoil.awaits import rules
from counterfoil.awaits.rules import AnswerResult, Await, AwaitState, Stamp
from counterfoil.awaits.table import AwaitStore
from counterfoil.core.errors import InvalidCommand
from counterfoil.store import SqlStore
from counterfoil.store.sql.await_schema import AwaitTables
from tests.awaits.support import KEY, NO, YES, approval, reaches, waiting
from tests.support import eventually
from tests.support.rig import Rig, outcome


async def test_the_migration_makes_the_table_under_its_schema_and_prefix(store_url):
    schema = "billing" if store_url.startswith("postgres") else None
    async with SqlStore(store_url, schema=schema, prefix="shop_") as store:
        await Control(None, store=store).complete("approval", "A-1", YES)
        options = {
            "include_schemas": True,
            "include_name": lambda name, kind, _: kind != "table" or name == "shop_awaits",
        }
        with store.database.read() as conn:
            context = MigrationContext.configure(conn, opts=options)
            assert compare_metadata(context, AwaitTables(store.names).metadata) == []
            table = sa.table("shop_awaits", sa.column("id"), schema=schema)
            assert conn.scalars(sa.select(table)).all() == ["approval:A-1"]


async def test_of_an_answer_and_a_timeout_that_read_the_same_record_only_the_first_is_stored(
    store_url,
):
    async with SqlStore(store_url) as store:
        table = AwaitStore(store)
        for id, order in [("approval:1", 1), ("approval:2", -1)]:
            opened = Await(id, "approval", AwaitState.OPEN, 0.0, 0.0, deadline=1.0)
            seen = await table.swap(None, opened)
            assert await table.swap(None, opened) is None
            answered = rules.answer(
                id, seen, AnswerResult.COMPLETED, "1", Stamp("a", "token", "", 0.5)
            )
            first, second = [answered, rules.expire(("default", "w"), seen, 1.0)][::order]
            stored = await table.swap(seen, first)
            assert await table.swap(seen, second) is None
            assert (await table.read(id))[0] == stored and stored.state == first.state


async def test_pruning_erases_only_what_has_ended_and_keeps_its_marker(rig):
    table, shown = AwaitStore(rig.store), {"payload": {"name": "private"}}
    async with rig.worker():
        for key in ("done", "early"):
            await rig.control.complete("approval", key, YES)
        await rig.run(approval("done", **shown))
        with pytest.raises(AwaitTimedOut):
            await rig.run(approval("late", timeout=timedelta(milliseconds=50), **shown))
        still_open, unread = [await waiting(rig, approval(k, **shown)) for k in ("open", "unread")]
    async with rig.control:
        await rig.control.complete("approval", "unread", NO)
        assert await table.count_open() == {"approval": 1}
        assert await table.prune(3600) == 0
        assert [await table.prune(0, dry_run=True), await table.prune(0)] == [2, 2]
        assert await table.prune(0) == 0
        done = await rig.control.get_await("approval:done")
        assert (done.state, done.payload, done.answer) == ("COMPLETED", None, None)
        assert (await rig.control.complete("approval", "done", NO)).result == "duplicate"
        erased = [await table.erase(f"approval:{key}") for key in ("open", "unread", "early")]
        assert erased == [False, False, True]
        assert await rig.control.get_await("approval:early") is None
    async with rig.worker():
        assert await outcome(unread) == NO
        with pytest.raises(InvalidCommand, match="has been erased"):
            await rig.run(approval("done"))
        assert (await reaches(rig, "OPEN", "approval:open")).payload == shown["payload"]
        await still_open.terminate()


async def test_an_answer_whose_reader_was_terminated_can_be_erased(sqlite_rig, monkeypatch):
    monkeypatch.setattr(rules, "REMIND_EVERY", 0.0)
    rig, table = sqlite_rig, AwaitStore(sqlite_rig.store)
    async with rig.worker():
        handle = await waiting(rig)
    async with rig.control:
        await rig.control.complete("approval", "A-1", YES)
        assert not await table.erase("approval:A-1")
    await handle.terminate()
    async with rig.worker():
        await eventually(lambda: table.erase("approval:A-1"))
        assert (await rig.control.get_await("approval:A-1")).answer is None


def owed(key):
    waiters = (("default", "w"),)
    return Await(
        f"approval:{key}", "approval", AwaitState.OPEN, 0, 0, 4e9, waiters=waiters, wake_at=1
    )


def set_detail(store, id, detail):
    rows = AwaitTables(store.names).awaits
    with store.database.write() as conn:
        conn.execute(rows.update().where(rows.c.id == id).values(detail=detail))


async def test_a_write_keeps_the_details_that_a_later_release_stored(store_url):
    async with SqlStore(store_url) as store:
        table = AwaitStore(store)
        await table.swap(None, owed(1))
        set_detail(store, "approval:1", '{"later": [1]}')
        await table.update("approval:1", lambda record, now: rules.expire(("", ""), record, now))
        [row] = await store.database.rows(sa.select(AwaitTables(store.names).awaits))
    assert (row.state, json.loads(row.detail)["later"]) == ("TIMED_OUT", [1])


async def test_a_damaged_or_locked_await_holds_up_no_other(store_url):
    async with SqlStore(store_url) as store:
        table, rows = AwaitStore(store), AwaitTables(store.names).awaits
        for key in ("damaged", "locked", "sound"):
            await table.swap(None, owed(key))
        set_detail(store, "approval:damaged", "{")
        assert len(await table.find_open(None, 2)) == 2
        with store.database.engine.connect() as other:
            expected = {"approval:locked", "approval:sound"}
            if store.database.is_postgres:
                other.execution_options(isolation_level="READ COMMITTED")
                other.execute(rows.select().where(rows.c.id == "approval:locked").with_for_update())
                expected = {"approval:sound"}
            assert {record.id for record in await table.lease_unwoken(0, 60, 10)} == expected


class Reversing(PayloadCodec):
    async def encode(self, payloads):
        metadata = {"encoding": b"binary/reversed"}
        return [Payload(metadata=metadata, data=p.SerializeToString()[::-1]) for p in payloads]

    async def decode(self, payloads):
        return [Payload.FromString(payload.data[::-1]) for payload in payloads]


async def test_payloads_answers_and_tokens_pass_through_the_codec(temporal_address, sqlite_url):
    converter = dataclasses.replace(DataConverter.default, payload_codec=Reversing())
    client = {"data_converter": converter}
    rig = await Rig.connect(temporal_address, sqlite_url, client=client, resume_keys=KEY)
    async with rig.worker():
        handle = await waiting(rig, approval(payload="sesame", correlation="signed-token"))
        assert (await reaches(rig, "OPEN")).payload == "sesame"
        await rig.control.complete("approval", "A-1", YES)
        assert await outcome(handle) == YES
        record, _ = await AwaitStore(rig.store).read("approval:A-1")
    assert all(text.startswith("#") for text in (record.payload, record.ticket, record.answer))
    assert not any(plain in repr(record) for plain in ("sesame", "fine", "v1."))
    uncoded = await Control(None, store=sqlite_url).get_await("approval:A-1")
    assert "payload codec" in uncoded.answer
