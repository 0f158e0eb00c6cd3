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
from tests.delay.yard import MONTH, NOW, Note, Yard
from tests.support import eventually

A, B = "q/0/remind:a", "q/0/remind:b"


async def test_the_observer_hears_once_of_each_claim_and_replay(yard):
    moves = []

    class Moves(Observer):
        def moved(self, before, after):
            moves.append(after.state)

    yard.engine.observe_with(Moves())
    yard.remind.script = [RetryableFailure("busy")]
    yard.run()
    await yard.schedule(after=NOW)
    await yard.reaches(A, "DEAD_LETTER")
    await yard.client.replay(A)
    await yard.reaches(A, "PUBLISHED")
    assert moves == ["DISPATCHING", "FAILED_RETRYABLE", "PENDING", "DISPATCHING", "SUCCEEDED"]


async def test_a_stopping_owner_claims_no_more_and_its_call_outlasts_the_handover(yard):
    yard.remind.open.clear()
    owner = yard.run(concurrency=1)
    await yard.schedule(after=NOW)
    await yard.schedule("b", after=NOW)
    await eventually(lambda: yard.remind.calls)
    yard.engine.stopping = True
    await asyncio.wait_for(owner, 60)
    yard.remind.open.set()
    await yard.engine.drain()
    assert (await yard.control.get("remind:a")).state == "SUCCEEDED"
    assert ((await yard.client.get(B)).state, yard.remind.calls) == ("SCHEDULED", ["a"])


async def test_a_message_is_not_claimed_while_a_hung_call_has_its_thread(yard):
    returned = threading.Event()

    @command("remind", key="id", activity_name="remind")
    def hang(note: Note) -> None:
        returned.wait(60)

    yard.add(hang)
    yard.run(concurrency=1, timeout=timedelta(seconds=1))
    try:
        await yard.schedule(after=NOW)
        await yard.schedule("b", after=NOW)
        await yard.reaches(A, "UNCERTAIN")
        await yard.later()
        assert await yard.trail(B) == ["SCHEDULED"]
    finally:
        returned.set()
    await yard.reaches(B, "PUBLISHED")


@pytest.mark.parametrize("fault", ["locked", "damaged"])
async def test_a_bad_message_row_holds_back_that_message_alone(yard, fault, caplog):
    if fault == "locked" and not yard.store.database.is_postgres:
        pytest.skip("SQLite has no row locks.")
    yard.run()
    await yard.schedule()
    await yard.stop()
    change = yard.sql.messages.update().where(yard.sql.messages.c.message_id == A)
    with yard.sql.write() as conn:
        state = "?" if fault == "damaged" else "SCHEDULED"
        conn.execute(change.values(wake_at=0, deliver_at=0, state=state))
    with ExitStack() as held:
        if fault == "locked":
            held.enter_context(yard.store.database.write()).execute(change.values(wake_at=0))
        yard.run(concurrency=1)
        await yard.schedule("b", after=NOW)
        await yard.reaches(B, "PUBLISHED")
        assert yard.remind.calls == ["b"]
    with yard.sql.write() as conn:
        conn.execute(change.where(yard.sql.messages.c.state == "?").values(state="SCHEDULED"))
    await yard.reaches(A, "PUBLISHED")
    assert f"{A} is {fault}" in caplog.text


@pytest.mark.parametrize("store_url", ["postgres"], indirect=True)
@pytest.mark.parametrize("owner_changes", [False, True])
async def test_a_cancel_of_a_locked_message_waits_alone_and_still_wins(yard, owner_changes):
    yard.run()
    await yard.schedule()
    await yard.stop()
    change = yard.sql.messages.update().where(yard.sql.messages.c.message_id == A)
    with yard.sql.write() as conn:
        conn.execute(change.values(wake_at=0, deliver_at=0))
    with yard.store.database.write() as conn:
        conn.execute(change.values(wake_at=0))
        cancel = await yard.client.submit(await yard.client.prepare_cancel(A))
        yard.run()
        assert (await yard.schedule("b", after=NOW)).outcome == "SCHEDULED"
        move = await yard.client.submit(await yard.client.prepare_reschedule(A, after=NOW))
        await yard.reaches(B, "PUBLISHED")
        await yard.later()
        assert (await yard.client.query(cancel)).status == "PENDING"
        if owner_changes:
            await yard.stop()
    if owner_changes:
        yard.run()
    assert (await yard.client.applied(cancel)).outcome == "CANCELED"
    assert (await yard.client.applied(move)).outcome == "ALREADY_CANCELED"
    await yard.later()
    assert yard.remind.calls == ["b"]
    [(checkpoint,)] = await yard.rows(sa.select(yard.sql.shards.c.checkpoint))
    assert checkpoint == len(await yard.rows(yard.sql.log.select()))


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
        shards = client._sql.shards
        await eventually(lambda: yard.rows(shards.select().where(shards.c.lease_until == 0)))
        may_return.set()

    async with DelayClient(rig.client) as client:
        yard = Yard(client)
        async with rig.worker(remind):
            receipt = await client.schedule(remind, Note("a"), task_queue=rig.queue, after=NOW)
            await eventually(lambda: calls)
            returning = asyncio.create_task(return_once_handed_over())
        await returning
        assert (await yard.control.get("remind:a")).state == "SUCCEEDED"
        async with rig.worker(remind):
            await yard.reaches(receipt.message_id, "PUBLISHED")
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
