"""Where a shard meets a backlog, a lost reply, another task queue or an operator."""

import sqlite3
import time
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from counterfoil import Control, NotFound, UserActionRequired
from counterfoil.core.record import Change
from counterfoil.delay import DelayClient
from counterfoil.delay.shard import applying
from counterfoil.delay.sql.repository import ShardRepository
from counterfoil.engine.sweep import Sweep
from tests.delay.shard_rig import MONTH, NOW, Destination, Note, ShardRig
from tests.support import eventually

A = "q/0/remind:a"


@pytest.mark.parametrize("through", ["log", "outbox"])
async def test_a_cancel_queued_while_the_workers_were_down_beats_an_overdue_message(
    shards, monkeypatch, through
):
    monkeypatch.setattr(applying, "BATCH", 1)
    backlog = [await shards.prepare(str(n)) for n in range(10)]
    await shards.client.submit_many([await shards.prepare(at=datetime.now(UTC) - MONTH), *backlog])
    cancel = await shards.client.prepare_cancel(A)
    if through == "log":
        await shards.client.submit(cancel)
    else:
        with shards.sql.write() as conn:
            await shards.client.enqueue(conn, cancel)
    shards.run()
    await eventually(lambda: _is_applied(shards, cancel))
    assert (await shards.client.query(cancel)).applied.outcome == "CANCELED"
    await shards.later()
    assert shards.remind.calls == []


async def _is_applied(shards, prepared):
    return (await shards.client.query(prepared)).applied


async def test_a_backlog_holds_back_only_what_fell_due_after_it_was_queued(shards):
    shards.run()
    await shards.schedule()
    await shards.stop()
    owner = ShardRepository(shards.sql, "q/0", shards.engine.announce)
    owner.acquire()
    acquired = shards.store.database.query(owner.read_progress).now
    await eventually(lambda: time.time() > acquired + 0.01)
    await shards.client.submit(await shards.client.prepare_cancel(A))
    [(queued_at,)] = await shards.rows(sa.select(sa.func.max(shards.sql.log.c.queued_at)))
    await eventually(lambda: time.time() > queued_at + 0.01)
    progress = shards.store.database.query(owner.read_progress)
    assert acquired < progress.due_by == queued_at < progress.now


async def test_a_claim_whose_commit_reply_is_lost_is_still_sent(shards):
    claimed, lost, write = [], [], shards.store.records.write_rows

    def noting(conn, changes, *rest):
        claimed.extend(conn for change in changes.values() if change.record.state == "DISPATCHING")
        return write(conn, changes, *rest)

    shards.store.records.write_rows = noting

    @sa.event.listens_for(shards.store.database.engine, "after_cursor_execute")
    def lose(conn, cursor, statement, *_):
        if statement == "COMMIT" and conn in claimed and not lost:
            lost.append(conn)
            raise sqlite3.OperationalError("the connection was lost")

    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "PUBLISHED")
    assert (len(lost), shards.remind.calls) == (1, ["a"])
    assert await shards.trail(A) == ["SCHEDULED", "PUBLISHING", "PUBLISHED"]


async def test_commits_are_durable_even_if_the_role_says_otherwise(postgres_url):
    url = sa.make_url(postgres_url).update_query_dict({"options": "-c synchronous_commit=off"})
    async with DelayClient(store=url) as client:
        for begin, expected in ((client._sql.database.read, "off"), (client._sql.write, "on")):
            with begin() as conn:
                assert conn.exec_driver_sql("SHOW synchronous_commit").scalar() == expected


@pytest.mark.parametrize(("queue", "state"), [("q", "FAILED_RETRYABLE"), ("other", "AMBIGUOUS")])
async def test_not_found_counts_only_from_the_messages_own_task_queue(shards, queue, state):
    remind = shards.destination(settle=timedelta(seconds=1))
    remind.script = [ConnectionResetError()]

    @remind.command.lookup
    async def find(note: Note) -> str:
        raise NotFound

    def long_ago(record, at):
        unknown = record.unknown._replace(quiet_at=0.0, lookup_at=0.0, looking=False)
        return Change(record._replace(unknown=unknown))

    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "UNCERTAIN")
    await shards.stop()
    await shards.store.update("remind:a", long_ago)
    sweep = Sweep(shards.engine, shards.commands, ("default", queue))
    assert await sweep.once() == 1
    [lookup] = sweep._lookups
    await lookup
    assert (await shards.control.get("remind:a")).state == state


async def test_a_redo_of_a_published_message_is_sent(rig):
    remind = Destination()
    async with rig.worker(remind.command), DelayClient(rig.client) as client:
        receipt = await client.schedule(remind.command, Note("a"), task_queue=rig.queue, after=NOW)
        await ShardRig(client).reaches(receipt.message_id, "PUBLISHED")
        await Control(rig.client).redo("remind:a", reason="it never arrived")
        await eventually(lambda: remind.calls == ["a", "a"])


async def test_a_cancel_is_too_late_for_a_success_that_is_being_redone(shards):
    shards.remind.script = [UserActionRequired("sign the mandate")]
    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "DEAD_LETTER")
    await shards.stop()
    await shards.control.resolve("remind:a", "happened", output="seen by hand")
    await shards.control.redo("remind:a", reason="once more")
    cancel = await shards.client.submit(await shards.client.prepare_cancel(A))
    shards.run()
    assert (await shards.client.applied(cancel)).outcome == "TOO_LATE"
