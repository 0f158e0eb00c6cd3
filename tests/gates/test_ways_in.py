"""What each way in does with a write that is held back, on a real Temporal server."""

import asyncio
from datetime import timedelta
from functools import partial

import pytest
from temporalio import workflow
from temporalio.client import WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from counterfoil import (
    AmbiguousOutcome,
    Breaker,
    CommandFailed,
    CounterfoilPlugin,
    Limit,
    State,
    execute,
    execute_many,
)
from counterfoil.delay import DelayClient, MessageState, Route
from counterfoil.engine import holding
from counterfoil.engine.engine import Engine
from counterfoil.temporal.workflow import chunks
from counterfoil.temporal.workflow.details import parked_details
from tests.gates.support import HOUR, MOMENT, Bank, Payout
from tests.recovery.helpers import events
from tests.support.rig import NOW, Rig, outcome, parked
from tests.support.waiting import eventually


async def test_a_pause_holds_every_way_in_with_no_record_until_it_is_resumed(sqlite_rig):
    rig, bank = sqlite_rig, Bank()
    payout, other = bank.command(), bank.command("other")
    items = [Payout(f"many-{n}") for n in range(100)]
    plain = partial(workflow.execute_activity, start_to_close_timeout=HOUR)
    await rig.control.pause("payout")
    async with rig.worker(payout, other), DelayClient(rig.client) as delay:
        route = Route("payout", rig.queue)
        await delay.schedule(route, Payout("delayed"), key="delayed", after=NOW)
        activity = await rig.start(partial(plain, payout, Payout("plain")))
        one, local, many, cancelled = waiting = [
            await rig.start(partial(execute, payout, Payout("one"), park_for=NOW)),
            await rig.start(partial(execute, payout, Payout("local"), local=True)),
            await rig.start(partial(execute_many, payout, items, park_for=NOW)),
            await rig.start(partial(execute, payout, Payout("cancelled"))),
        ]
        for handle in waiting:
            details = parked_details(await parked(handle))
            assert "is held back" in details and "counterfoil resume payout" in details

        async def message_waits():
            message = await delay.get(route.message_id("delayed"))
            return message and message.state is MessageState.RETRY_WAIT and message

        assert "payout is paused" in (await eventually(message_waits)).reason
        await cancelled.cancel()
        with pytest.raises(WorkflowFailureError):
            await cancelled.result()
        assert await rig.execute(other, Payout("other")) == "paid other"

        async def list_was_asked_about_twice():
            return len(await events(many, "activity_task_completed")) >= 2

        await eventually(list_was_asked_about_twice)
        assert bank.calls == ["other"] and not await rig.control.list(command="payout")

        await rig.control.resume("payout")

        assert await outcome(many) == [f"paid {item.ref}" for item in items]
        outputs = [await outcome(handle) for handle in (one, local, activity)]
        assert outputs == ["paid one", "paid local", "paid plain"]
        await eventually(lambda: "delayed" in bank.calls)
    assert len(bank.calls) == len(set(bank.calls)) == 105
    history = await many.fetch_history()
    scheduled = [
        e for e in history.events if e.HasField("activity_task_scheduled_event_attributes")
    ]
    assert b"payout: 1 items" in scheduled[1].user_metadata.summary.data
    await Replayer(
        workflows=[rig.workflow],
        plugins=[CounterfoilPlugin("sqlite:///unused.db")],
        workflow_runner=UnsandboxedWorkflowRunner(),
    ).replay_workflow(history)


async def test_the_plugins_breaker_covers_a_command_and_a_last_try_says_nothing_was_sent(
    temporal_address, sqlite_url
):
    rig = await Rig.connect(temporal_address, sqlite_url, breaker=Breaker(1, HOUR, HOUR))
    bank = Bank()
    bank.error, payout = AmbiguousOutcome(), bank.command()
    async with rig.worker(payout):
        with pytest.raises(CommandFailed):
            await rig.execute(payout, Payout("a"))
        with pytest.raises(CommandFailed, match=r"Nothing was sent.*allows no more tries") as error:
            await rig.plain(payout, Payout("b"), retry_policy=RetryPolicy(maximum_attempts=1))
    assert (error.value.held_back, error.value.state) == ("breaker", State.PENDING)
    assert bank.calls == ["a"]


async def test_one_of_a_workflows_paused_steps_asks_for_all(sqlite_rig):
    rig, bank = sqlite_rig, Bank()
    payout = bank.command()

    async def pay_all():
        steps = [asyncio.create_task(execute(payout, Payout(str(n)))) for n in range(20)]
        drop = asyncio.Event()
        workflow.set_signal_handler("drop", drop.set)
        await drop.wait()
        for step in steps[:10]:
            step.cancel()
        return await asyncio.gather(*steps[10:])

    async def all_are_held():
        steps = await handle.query("counterfoil.steps")
        return [step.get("held_back") for step in steps] == ["pause"] * 20 and steps

    await rig.control.pause("payout")
    async with rig.worker(payout):
        handle = await rig.start(pay_all)
        await parked(handle)
        assert len({step["until"] for step in await eventually(all_are_held)}) == 1
        assert len(await events(handle, "timer_started")) < 20
        await handle.signal("drop")
        await rig.control.resume("payout")
        assert await outcome(handle) == [f"paid {n}" for n in range(10, 20)]


async def test_a_failed_trial_does_not_make_a_workflows_other_steps_ask(sqlite_rig):
    rig, bank = sqlite_rig, Bank()
    payout = bank.command(breaker=Breaker(1, 10 * MOMENT, 10 * MOMENT))
    bank.error = AmbiguousOutcome()

    async def pay_all():
        steps = [execute(payout, Payout(str(n)), park_for=NOW) for n in range(30)]
        return [isinstance(x, str) for x in await asyncio.gather(*steps, return_exceptions=True)]

    async with rig.worker(payout):
        with pytest.raises(CommandFailed):
            await rig.execute(payout, Payout("first"))
        handle = await rig.start(pay_all)
        await eventually(lambda: len(bank.calls) >= 5)
        asked = len(await events(handle, "activity_task_scheduled"))
        bank.error = None
        paid = await outcome(handle)
    assert asked < 60 and sum(paid) > 15 and len(bank.calls) == len(set(bank.calls)) == 31


async def test_a_lists_resend_goes_before_its_later_chunks(sqlite_rig, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ITEMS", 2)
    bank = Bank()
    bank.lost = {"0"}
    payout = bank.command(limit=Limit("bank", rate=4), resend_within=HOUR)
    items = [Payout(str(n)) for n in range(400)]
    send = partial(execute_many, payout, items, concurrency=1, timeout=timedelta(seconds=1))
    async with sqlite_rig.worker(payout) as rig:
        handle = await rig.start(send)
        await eventually(lambda: bank.calls.count("0") == 2)
        await handle.terminate()
    assert len(bank.calls) < len(items)


async def test_a_worker_does_not_start_with_what_it_cannot_keep(sqlite_rig):
    bank = Bank()
    one = bank.command("one", limit=Limit("bank", rate=1))
    two = bank.command("two", limit=Limit("bank", rate=2))
    with pytest.raises(ValueError, match="Two different limits"):
        holding.register(Engine(sqlite_rig.store).gates, [one, two])
    with pytest.raises(ValueError, match="only the built-in SQL store"):
        holding.register(Engine(object()).gates, [one])
    probed = bank.command()
    probed.probe(lambda: None)
    with pytest.raises(ValueError, match="a probe, but no breaker"):
        async with sqlite_rig.worker(probed):
            await asyncio.Event().wait()
