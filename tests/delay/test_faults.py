"""A stop, a hung thread, a bad row or a fork costs no message that it does not touch."""

import asyncio
import multiprocessing
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter

from counterfoil import RetryableFailure, command
from counterfoil.core.definition import definition_of
from counterfoil.delay import BlockingDelayClient, Route
from counterfoil.delay.model.destination import with_key
from counterfoil.delay.workflows import shard_workflow_id
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.observer import Observer
from tests.delay.yard import MONTH, NOW, Note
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


def test_only_a_shard_name_that_is_too_long_for_a_workflow_id_is_hashed():
    assert shard_workflow_id("q/0") == "counterfoil.delay.shard:q/0"
    long_ids = {shard_workflow_id(f"{'%20' * 200}/{partition}") for partition in (0, 1)}
    assert [len(each) <= 255 for each in long_ids] == [True, True]


@dataclass
class Publish:
    amount: float
    id: str | None = None


def test_filling_in_a_key_leaves_the_other_fields_as_they_were_sent():
    @command("publish", key="id")
    async def publish(message: Publish) -> None: ...

    data = b'{ "amount": 0.10000000000000000001, "id": null, "more": {"id": "}"} }'
    sent = Payload(metadata={"encoding": b"json/plain"}, data=data)
    given = CommandInput(definition_of(publish), DataConverter.default.payload_converter, [sent])
    [keyed] = with_key(given, "m").payloads
    assert keyed.data == b'{"amount":0.10000000000000000001,"id":"m","more":{"id": "}"}}'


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
