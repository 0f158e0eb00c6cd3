"""A stop, a hung thread, a bad row or a fork costs no message that it does not touch."""

import asyncio
import multiprocessing
import threading
from contextlib import ExitStack
from datetime import timedelta

import pytest
import sqlalchemy as sa

from counterfoil import RetryableFailure, command
from counterfoil.delay import BlockingDelayClient, DelayClient, Route
from counterfoil.delay.workflows import shard_workflow_id
from counterfoil.engine.observer import Observer
from tests.delay.shard_rig import MONTH, NOW, Note, ShardRig
from tests.support import eventually

A, B = "q/0/remind:a", "q/0/remind:b"


async def test_the_observer_hears_once_of_each_claim_and_replay(shards):
    moves = []

    class Moves(Observer):
        def moved(self, before, after):
            moves.append(after.state)

    shards.engine.observe_with(Moves())
    shards.remind.script = [RetryableFailure("busy")]
    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "DEAD_LETTER")
    await shards.client.replay(A)
    await shards.reaches(A, "PUBLISHED")
    assert moves == ["DISPATCHING", "FAILED_RETRYABLE", "PENDING", "DISPATCHING", "SUCCEEDED"]


async def test_a_stopping_owner_claims_no_more_and_its_call_outlasts_the_handover(shards):
    shards.remind.open.clear()
    owner = shards.run(concurrency=1)
    await shards.schedule(after=NOW)
    await shards.schedule("b", after=NOW)
    await eventually(lambda: shards.remind.calls)
    shards.engine.stopping = True
    await asyncio.wait_for(owner, 60)
    shards.remind.open.set()
    await shards.engine.drain()
    assert (await shards.control.get("remind:a")).state == "SUCCEEDED"
    assert ((await shards.client.get(B)).state, shards.remind.calls) == ("SCHEDULED", ["a"])


async def test_a_message_is_not_claimed_while_a_hung_call_has_its_thread(shards):
    returned = threading.Event()

    @command("remind", key="id", activity_name="remind")
    def hang(note: Note) -> None:
        returned.wait(60)

    shards.add(hang)
    shards.run(concurrency=1, timeout=timedelta(seconds=1))
    try:
        await shards.schedule(after=NOW)
        await shards.schedule("b", after=NOW)
        await shards.reaches(A, "UNCERTAIN")
        await shards.later()
        assert await shards.trail(B) == ["SCHEDULED"]
    finally:
        returned.set()
    await shards.reaches(B, "PUBLISHED")


@pytest.mark.parametrize("fault", ["locked", "damaged"])
async def test_a_bad_message_row_holds_back_that_message_alone(shards, fault, caplog):
    if fault == "locked" and not shards.store.database.is_postgres:
        pytest.skip("SQLite has no row locks.")
    shards.run()
    await shards.schedule()
    await shards.stop()
    change = shards.sql.messages.update().where(shards.sql.messages.c.message_id == A)
    with shards.sql.write() as conn:
        state = "?" if fault == "damaged" else "SCHEDULED"
        conn.execute(change.values(wake_at=0, deliver_at=0, state=state))
    with ExitStack() as held:
        if fault == "locked":
            held.enter_context(shards.store.database.write()).execute(change.values(wake_at=0))
        shards.run(concurrency=1)
        await shards.schedule("b", after=NOW)
        await shards.reaches(B, "PUBLISHED")
        assert shards.remind.calls == ["b"]
    with shards.sql.write() as conn:
        conn.execute(change.where(shards.sql.messages.c.state == "?").values(state="SCHEDULED"))
    await shards.reaches(A, "PUBLISHED")
    assert f"{A} is {fault}" in caplog.text


@pytest.mark.parametrize("store_url", ["postgres"], indirect=True)
@pytest.mark.parametrize("owner_changes", [False, True])
async def test_a_cancel_of_a_locked_message_waits_alone_and_still_wins(shards, owner_changes):
    shards.run()
    await shards.schedule()
    await shards.stop()
    change = shards.sql.messages.update().where(shards.sql.messages.c.message_id == A)
    with shards.sql.write() as conn:
        conn.execute(change.values(wake_at=0, deliver_at=0))
    with shards.store.database.write() as conn:
        conn.execute(change.values(wake_at=0))
        cancel = await shards.client.submit(await shards.client.prepare_cancel(A))
        shards.run()
        assert (await shards.schedule("b", after=NOW)).outcome == "SCHEDULED"
        move = await shards.client.submit(await shards.client.prepare_reschedule(A, after=NOW))
        await shards.reaches(B, "PUBLISHED")
        await shards.later()
        assert (await shards.client.query(cancel)).status == "PENDING"
        if owner_changes:
            await shards.stop()
    if owner_changes:
        shards.run()
    assert (await shards.client.applied(cancel)).outcome == "CANCELED"
    assert (await shards.client.applied(move)).outcome == "ALREADY_CANCELED"
    await shards.later()
    assert shards.remind.calls == ["b"]
    [(checkpoint,)] = await shards.rows(sa.select(shards.sql.shards.c.checkpoint))
    assert checkpoint == len(await shards.rows(shards.sql.log.select()))


@pytest.mark.parametrize("kind", ["async", "sync"])
async def test_a_worker_that_stops_in_mid_call_leaves_nothing_unknown(sqlite_rig, kind):
    rig, calls, may_return = sqlite_rig, [], threading.Event()

    def send(note: Note) -> None:
        calls.append(note.id)
        may_return.wait(60)

    async def send_async(note: Note) -> None:
        await asyncio.to_thread(send, note)

    remind = command("remind", key="id")(send if kind == "sync" else send_async)

    async def return_once_handed_over():
        table = client._sql.shards
        await eventually(lambda: shards.rows(table.select().where(table.c.lease_until == 0)))
        may_return.set()

    async with DelayClient(rig.client) as client:
        shards = ShardRig(client)
        async with rig.worker(remind):
            receipt = await client.schedule(remind, Note("a"), task_queue=rig.queue, after=NOW)
            await eventually(lambda: calls)
            returning = asyncio.create_task(return_once_handed_over())
        await returning
        assert (await shards.control.get("remind:a")).state == "SUCCEEDED"
        async with rig.worker(remind):
            await shards.reaches(receipt.message_id, "PUBLISHED")
    assert calls == ["a"]


def test_only_a_shard_name_that_is_too_long_for_a_workflow_id_is_hashed():
    assert shard_workflow_id("q/0") == "counterfoil.delay.shard:q/0"
    long_ids = {shard_workflow_id(f"{'%20' * 200}/{partition}") for partition in (0, 1)}
    assert [len(each) <= 255 for each in long_ids] == [True, True]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_blocking_client_works_in_a_forked_child(sqlite_url):
    with BlockingDelayClient(store=sqlite_url) as client:

        def schedule(key):
            client.schedule(Route("remind", "q"), Note(key), key=key, after=MONTH)

        schedule("a")
        child = multiprocessing.get_context("fork").Process(target=schedule, args=["b"])
        child.start()
        child.join(30)
        child.kill()
        assert (child.exitcode, client.is_queued(B)) == (0, True)
