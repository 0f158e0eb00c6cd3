"""`execute` and `execute_detailed`: parking, giving up, heartbeats and cancellation."""

import asyncio
import threading
import time

import pytest
from temporalio import activity, workflow
from temporalio.client import WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.exceptions import CancelledError
from temporalio.workflow import ActivityCancellationType

from counterfoil import (
    Backoff,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
    command,
    execute_detailed,
)
from counterfoil.core import decisions
from counterfoil.temporal.workflow import parking
from tests.recovery.helpers import events, failure, park, start, together
from tests.recovery.provider import LOST_REPLY, WRITE, Charge, Gate, Payment, Provider, receipt, s
from tests.support import eventually
from tests.support.rig import outcome

BUSY = RetryableFailure("busy")


async def test_a_step_parks_for_as_long_as_park_for_allows_and_never_on_a_refusal(sqlite_rig):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command()

    async def gives_up(order, ending, state, **options):
        provider.script(order, ending)
        handle = await start(rig, charge, order, park_for=s(1), **options)
        error = await failure(outcome(handle))
        assert (error.command_id, error.state, error.attempt) == (f"charge:{order}", state, 1)
        assert len(await events(handle, "timer_fired")) == (0 if state == "DLQ" else 1)
        assert len(provider.calls(order)) == 1

    async def is_retried_in_time():
        provider.script("E", BUSY)
        handle = await park(rig, charge, "E", park_for=s(600))
        [step] = await handle.query("counterfoil.steps")
        assert (step["id"], step["reason"]) == ("charge:E", "RetryableFailure: busy")
        assert step["next"].endswith("counterfoil retry charge:E")
        await rig.control.retry("charge:E")
        assert await outcome(handle) == receipt("E")
        assert await handle.query("counterfoil.steps") == []

    async with rig.worker(charge):
        await together(
            gives_up("A", BUSY, "FAILED_RETRYABLE"),
            gives_up("B", LOST_REPLY, "AMBIGUOUS", local=True),
            gives_up("C", UserActionRequired(), "USER_ACTION_REQUIRED"),
            gives_up("D", TerminalFailure(), "DLQ"),
            is_retried_in_time(),
        )


async def test_a_retry_cuts_a_long_backoff_short(sqlite_rig):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command(retry=Backoff(initial=s(200)))
    provider.script("A", BUSY)
    async with rig.worker(charge):
        handle = await park(rig, charge, "A")
        await handle.signal("counterfoil.retry")
        assert await outcome(handle) == receipt("A")


async def test_a_parked_workflow_looks_again_ever_more_rarely(sqlite_rig, monkeypatch):
    monkeypatch.setattr(parking, "_FIRST_LOOK", 0.5)
    rig, provider = sqlite_rig, Provider()
    charge = provider.command()
    provider.script("A", BUSY)

    def retry_and_forget_the_waiters(record, at):
        order = decisions.DecisionRequest("charge:A", 1, "ana", "")
        return decisions.retry(order, False, record._replace(waiters=()), at)

    async def waits():
        timers = await events(handle, "timer_started")
        spans = [t.timer_started_event_attributes.start_to_fire_timeout for t in timers]
        return len(spans) >= 2 and [span.ToMilliseconds() for span in spans[:2]]

    async with rig.worker(charge):
        handle = await start(rig, charge, "A")
        assert await eventually(waits) == pytest.approx([500, 1000], abs=2)
        await rig.store.update("charge:A", retry_and_forget_the_waiters)
        assert await outcome(handle) == receipt("A")
    assert await events(handle, "workflow_execution_signaled") == []
    assert provider.count("A") == (2, 1)


async def test_looks_at_a_call_that_hangs_grow_rarer_so_that_the_history_lasts(
    sqlite_rig, monkeypatch
):
    monkeypatch.setattr(parking, "_EAGER_LOOKS", -9)  # as if it had hung for a long time
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge = provider.command(sync=True, resend_within=s(86400))
    provider.script("A", (gate, WRITE))
    async with rig.worker(charge):
        handle = await park(rig, charge, "A", timeout=s(1))
        [timer] = await events(handle, "timer_started")
        gate.open()
        assert await outcome(handle) == receipt("A")
    assert timer.timer_started_event_attributes.start_to_fire_timeout.seconds > 500


async def test_execute_detailed_tells_the_id_the_attempt_and_whether_it_was_recorded(sqlite_rig):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command(retry=Backoff(initial=s(0)))
    provider.script("A", BUSY)

    async def body():
        runs = [
            await execute_detailed(charge, Payment("A"), local=local) for local in (False, True)
        ]
        return [(type(r.output).__name__, r.command_id, r.attempt, r.recorded) for r in runs]

    async with rig.worker(charge):
        assert await rig.run(body) == [
            ["Charge", "charge:A", 2, False],
            ["Charge", "charge:A", 2, True],
        ]


async def test_a_step_whose_retry_policy_gave_up_on_a_timeout_asks_the_record(sqlite_rig):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge = provider.command()
    provider.script("A", (gate, WRITE))
    once = RetryPolicy(maximum_attempts=1)
    async with rig.worker(charge):
        handle = await start(rig, charge, "A", retry_policy=once, heartbeat_timeout=s(1))
        await eventually(lambda: events(handle, "activity_task_timed_out"))
        gate.open()
        assert await outcome(handle) == receipt("A")
    assert provider.count("A") == (1, 1)


async def test_a_cancelled_step_neither_parks_nor_sends_again(sqlite_rig):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command(retry=Backoff(initial=s(0)))
    waits = {"cancellation_type": ActivityCancellationType.WAIT_CANCELLATION_COMPLETED}

    async def in_mid_call(order, ending):
        provider.script(order, (gate := Gate(), ending))
        handle = await start(rig, charge, order, **waits)
        await gate.reached()
        await handle.cancel()
        await eventually(lambda: events(handle, "activity_task_cancel_requested"))
        gate.open()
        return handle

    async def is_cancelled(handle):
        with pytest.raises(WorkflowFailureError) as caught:
            await outcome(handle)
        assert isinstance(caught.value.cause, CancelledError)

    async def gets_a_success_that_it_waited_for():
        assert await outcome(await in_mid_call("A", WRITE)) == receipt("A")

    async def after_a_failure():
        await is_cancelled(await in_mid_call("B", BUSY))

    async def while_parked():
        provider.script("C", LOST_REPLY)
        handle = await park(rig, charge, "C")
        await handle.cancel()
        await is_cancelled(handle)

    async with rig.worker(charge):
        await together(gets_a_success_that_it_waited_for(), after_a_failure(), while_parked())
    assert [len(provider.calls(order)) for order in "ABC"] == [1, 1, 1]


@pytest.mark.parametrize("sync", [False, True], ids=["async", "thread"])
async def test_a_cancellation_that_a_heartbeat_delivers_does_not_interrupt_the_call(
    sqlite_rig, sync
):
    rig, began = sqlite_rig, threading.Event()

    def in_thread(payment: Payment) -> Charge:
        began.set()
        while not activity.is_cancelled():
            activity.heartbeat()
            time.sleep(0.05)
        time.sleep(0.2)
        return Charge("done")

    async def on_the_loop(payment: Payment) -> Charge:
        began.set()
        while not activity.is_cancelled():
            activity.heartbeat()
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.2)
        return Charge("done")

    charge = command("charge", key="order")(in_thread if sync else on_the_loop)
    async with rig.worker(charge):
        handle = await start(rig, charge, "A", heartbeat_timeout=s(30))
        await eventually(began.is_set)
        await handle.cancel()
        assert (await rig.record("charge:A", "SUCCEEDED")).output == {"receipt": "done"}


async def test_a_caller_that_waits_for_another_heartbeats_with_the_users_details(sqlite_rig):
    rig, done, calls = sqlite_rig, threading.Event(), []

    @command("charge", key="order")
    def charge(payment: Payment) -> Charge:
        calls.append(payment.order)
        activity.heartbeat("half way")
        done.wait(60)
        return Charge("done")

    async def pending(handle, beats):
        times = set()

        async def beating():
            for found in (await handle.describe()).raw_description.pending_activities:
                times.add(found.last_heartbeat_time.ToMilliseconds())
                return len(times - {0}) >= beats and found

        return await eventually(beating, timeout=30)

    async with rig.worker(charge):
        try:
            owner = await start(rig, charge, "A")
            await eventually(lambda: calls)
            waiter = await start(rig, charge, "A", heartbeat_timeout=s(20))
            local = await start(rig, charge, "A", local=True)
            # A heartbeat that froze the event loop would let none of these through.
            assert (await pending(waiter, beats=3)).attempt == 1
            details = (await pending(owner, beats=1)).heartbeat_details.payloads
            assert [payload.data for payload in details] == [b'"half way"']
        finally:
            done.set()
        assert [await outcome(h) for h in (owner, waiter, local)] == [{"receipt": "done"}] * 3
    assert calls == ["A"]


async def test_a_later_try_that_waits_keeps_the_heartbeat_details_of_the_first(sqlite_rig):
    rig, answer = sqlite_rig, Gate()

    @command("charge", key="order")
    async def charge(payment: Payment) -> Charge:
        activity.heartbeat("half way")
        raise ConnectionResetError

    @charge.lookup
    async def find(payment):
        if not asked:
            asked.append(payment.order)
            raise ConnectionRefusedError
        await answer()
        return Charge("found")

    async def second_try():
        for found in (await handle.describe()).raw_description.pending_activities:
            beat = found.last_heartbeat_time.ToMilliseconds()
            waiting = found.attempt > 1 and beat > found.last_started_time.ToMilliseconds() > 0
            return waiting and found

    asked = []
    limits = {"start_to_close_timeout": s(60), "heartbeat_timeout": s(20)}
    async with rig.worker(charge):
        handle = await rig.start(lambda: workflow.execute_activity(charge, Payment("A"), **limits))
        try:
            details = (await eventually(second_try)).heartbeat_details.payloads
        finally:
            answer.open()
        assert await outcome(handle) == {"receipt": "found"}
    assert [payload.data for payload in details] == [b'"half way"']


async def test_a_worker_that_is_stopping_lets_a_call_end_and_records_it(sqlite_rig):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge = provider.command()
    provider.script("A", (gate, WRITE))
    async with rig.worker(charge, max_cached_workflows=0):
        handle = await start(rig, charge, "A")
        await gate.reached()
        asyncio.get_running_loop().call_later(0.5, gate.open)
    async with rig.worker(charge):
        assert await outcome(handle) == receipt("A")
    assert provider.count("A") == (1, 1)
