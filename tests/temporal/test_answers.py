"""What a caller or an operator is told matches what was written."""

import asyncio
import random
from collections import Counter

import pytest
from temporalio import workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner, Worker

from counterfoil import (
    Backoff,
    CommandFailed,
    RetryableFailure,
    State,
    command,
    execute,
    execute_many,
)
from counterfoil.core import reports
from counterfoil.core.errors import InvalidCommand
from counterfoil.temporal.workflow import budget
from counterfoil.testing import CommandTester
from tests.identity.shop import Order
from tests.recovery.helpers import failure, park
from tests.recovery.provider import WRITE, Gate, Payment, Provider, receipt, s
from tests.support import eventually
from tests.support.rig import outcome, parked


async def flag_of(rig, command_id):
    return (await rig.record(command_id, State.SUCCEEDED)).flag


@pytest.mark.parametrize("ending", ["cancelled", "terminated", "gave-up", "moved-on"])
async def test_a_late_success_that_no_caller_got_is_flagged(sqlite_rig, ending, monkeypatch):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge = provider.command()
    provider.script("A", (gate, WRITE))

    async def body():
        try:
            park_for = s(0) if ending == "gave-up" else None
            await execute(charge, Payment("A"), timeout=s(2), park_for=park_for)
        except asyncio.CancelledError:
            if ending != "moved-on":
                raise
            await workflow.sleep(600)

    if ending == "moved-on":
        monkeypatch.setattr(reports, "UNREAD_GRACE", 1.0)
    async with rig.worker(charge):
        handle = await rig.start(body)
        if ending != "gave-up":
            await parked(handle, "AMBIGUOUS")
            await (handle.terminate() if ending == "terminated" else handle.cancel())
        if ending == "moved-on":
            await eventually(lambda: no_open_steps(handle))
        else:
            with pytest.raises((WorkflowFailureError, CommandFailed)):
                await outcome(handle)
        gate.open()
        assert await eventually(lambda: flag_of(rig, "charge:A"), timeout=30) == "late-success"
        assert await rig.execute(charge, Payment("A")) == receipt("A")
        assert await flag_of(rig, "charge:A") is None
    assert provider.count("A") == (1, 1)


async def no_open_steps(handle):
    return not await handle.query("counterfoil.steps")


async def test_a_late_success_that_its_workflow_gets_is_not_flagged(sqlite_rig, caplog):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge = provider.command()
    provider.script("A", (gate, WRITE))
    async with rig.worker(charge):
        handle = await park(rig, charge, "A", "AMBIGUOUS", timeout=s(2))
        gate.open()
        assert await outcome(handle) == receipt("A")
        assert await flag_of(rig, "charge:A") is None
    assert "flagged" not in caplog.text


async def test_a_full_history_says_which_items_were_written(sqlite_rig, monkeypatch):
    monkeypatch.setattr(budget, "MAX_HISTORY_BYTES", 1_500_000)
    calls = Counter()

    @command("export", key="name")
    async def export(name: str) -> str:
        calls[name] += 1
        return random.Random(name).randbytes(200_000).hex()

    async def body():
        answers = await execute_many(export, "abcdefgh", return_exceptions=True)
        return [a.state if isinstance(a, CommandFailed) else type(a).__name__ for a in answers]

    async with sqlite_rig.worker(export):
        answers = await sqlite_rig.run(body)
    assert set(answers) == {"str", "SUCCEEDED"}
    assert calls == Counter("abcdefgh")


@pytest.mark.parametrize("count", [900, 3000])
async def test_a_cancelled_batch_claims_nothing_after_its_workflow_has_closed(sqlite_rig, count):
    rig, calls = sqlite_rig, []

    @command("slow", key="number")
    async def slow(number: int) -> None:
        calls.append(number)
        await asyncio.sleep(0.1)

    async with rig.worker(slow):
        handle = await rig.start(lambda: execute_many(slow, range(count), concurrency=4))
        await eventually(lambda: len(calls) > 10)
        await handle.cancel()
        with pytest.raises(WorkflowFailureError):
            await handle.result()
        by_then = len(calls)
        await asyncio.sleep(1)
    assert len(calls) == by_then < count
    assert (await handle.describe()).status.name == "CANCELED"
    runner = UnsandboxedWorkflowRunner()
    replayer = Replayer(workflows=[rig.workflow], workflow_runner=runner, plugins=[rig.plugin])
    await replayer.replay_workflow(await handle.fetch_history())


async def test_a_terminated_batch_stops_claiming(sqlite_rig):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge, orders = provider.command(), list("ABCDEF")
    provider.script("A", (gate, WRITE))
    async with rig.worker(charge):
        handle = await rig.start(lambda: execute_many(charge, map(Payment, orders), concurrency=1))
        await gate.reached()
        await handle.terminate()
        await asyncio.sleep(0.6)
        gate.open()
        await rig.record("charge:A", State.SUCCEEDED)
        await asyncio.sleep(0.5)
    assert [call.order for call in provider.received] == ["A"]


def test_an_error_that_says_it_is_final_is_not_retried():
    @command("pay", key="id", retryable=ApplicationError, retry=Backoff(attempts=3))
    async def pay(id: str) -> None:
        raise ApplicationError("declined", non_retryable=True)

    with CommandTester() as tester, pytest.raises(CommandFailed, match="DLQ"):
        tester.run(pay, "A")
    assert len(tester.calls) == 1


async def test_a_sandboxed_workflow_with_no_plugin_is_told_to_add_it(temporal_address, sqlite_rig):
    client, queue = await Client.connect(temporal_address), sqlite_rig.queue
    async with Worker(client, task_queue=queue, workflows=[Order]):
        handle = await client.start_workflow(Order.run, False, id=queue, task_queue=queue)
        with pytest.raises(InvalidCommand, match="does not have the plugin"):
            await outcome(handle)


@pytest.mark.parametrize(
    "options",
    [
        {"retry_policy": RetryPolicy(maximum_attempts=1)},
        {"retry_policy": RetryPolicy(non_retryable_error_types=["CommandFailed"])},
        {"schedule_to_close_timeout": s(30)},
    ],
)
async def test_a_caller_that_cannot_come_back_is_told_that_nothing_more_is_sent(
    sqlite_rig, options
):
    provider = Provider()
    charge = provider.command(retry=Backoff(initial=s(60)))
    provider.script("A", RetryableFailure("busy"))
    async with sqlite_rig.worker(charge):
        error = await failure(sqlite_rig.plain(charge, Payment("A"), **options))
    assert "nothing more will be sent" in error.message
    assert "by itself" not in error.message
