"""Calls that end after somebody has given up on them."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import CancelledError

from counterfoil import Backoff, RetryableFailure, command
from counterfoil.engine import call
from tests.recovery.helpers import did_not_happen, failure, park, start, together
from tests.recovery.provider import LOST_REPLY, WRITE, Charge, Gate, Payment, Provider, receipt, s
from tests.support import eventually
from tests.support.rig import outcome, parked


@pytest.mark.parametrize("sync", [False, True], ids=["async", "thread"])
async def test_a_call_that_outlives_its_timeout_is_not_overlapped_and_its_success_is_kept(
    rig, sync
):
    provider = Provider()
    # Each of these would allow a second call, were the first known to have ended.
    charge = provider.command(
        sync=sync, lookup=True, settle=s(0), resend_within=s(600), retry=Backoff(initial=s(0))
    )

    async def case(order, **options):
        provider.script(order, (gate := Gate(), WRITE))
        owner = await park(rig, charge, order, "AMBIGUOUS", timeout=s(1), **options)
        await asyncio.sleep(1.5)  # past the time at which a resend would be due
        other = await park(rig, charge, order, "AMBIGUOUS", timeout=s(1))
        assert provider.count(order) == (1, 0)
        gate.open()
        assert [await outcome(owner), await outcome(other)] == [receipt(order)] * 2
        assert provider.count(order) == (1, 1)
        assert (await rig.record(f"charge:{order}", "SUCCEEDED")).flag is None

    async with rig.worker(charge):
        await together(case("remote"), case("local", local=True))


async def test_a_success_from_a_try_that_temporal_gave_up_on_wakes_its_own_workflow(rig):
    provider = Provider()
    charge = provider.command()
    provider.script("A", (gate := Gate(), WRITE))
    async with rig.worker(charge):
        handle = await park(rig, charge, "A", "AMBIGUOUS", heartbeat_timeout=s(1))
        gate.open()
        assert await asyncio.wait_for(outcome(handle), 30) == receipt("A")
    assert provider.count("A") == (1, 1)


async def test_what_a_late_call_reports_is_weighed_against_what_was_decided_since(rig):
    provider = Provider()
    charge = provider.command()

    async def overrun(order, ending):
        provider.script(order, (gate := Gate(), ending))
        handle = await park(rig, charge, order, "AMBIGUOUS", timeout=s(1))
        return handle, gate

    async def success_after_did_not_happen():
        handle, gate = await overrun("A", WRITE)
        await did_not_happen(rig, "charge:A")
        await parked(handle, "FAILED_RETRYABLE")
        gate.open()
        assert await outcome(handle) == receipt("A")
        record = await rig.record("charge:A")
        assert (record.state, record.flag) == ("SUCCEEDED", "late-success")
        assert [d.kind for d in record.decisions] == ["not_happened", "late_success"]
        assert provider.count("A") == (1, 1)

    async def success_after_the_retry_succeeded():
        handle, gate = await overrun("B", WRITE)
        await did_not_happen(rig, "charge:B")
        await rig.control.retry("charge:B")
        await outcome(handle)
        gate.open()

        async def noted():
            return "late_success" in [d.kind for d in (await rig.record("charge:B")).decisions]

        await eventually(noted)
        assert (await rig.record("charge:B")).flag == "possible-duplicate"
        assert provider.count("B") == (2, 2)

    async def success_after_giving_up():
        handle, gate = await overrun("C", WRITE)
        await rig.control.resolve("charge:C", "abandon")
        assert (await failure(outcome(handle))).state == "DLQ"
        gate.open()
        assert (await rig.record("charge:C", "SUCCEEDED")).flag == "late-success"

    async def proven_failure():
        handle, gate = await overrun("D", RetryableFailure("busy"))
        gate.open()
        await parked(handle, "FAILED_RETRYABLE")
        assert provider.count("D") == (1, 0)

    async with rig.worker(charge):
        await together(
            success_after_did_not_happen(),
            success_after_the_retry_succeeded(),
            success_after_giving_up(),
            proven_failure(),
        )
        flagged = await rig.control.list(flagged=True)
    assert [record.id for record in flagged] == ["charge:A", "charge:B", "charge:C"]


@pytest.mark.parametrize("sync", [False, True], ids=["async", "thread"])
async def test_a_workflow_cancelled_in_mid_call_leaves_the_true_outcome(rig, sync):
    provider = Provider()
    charge = provider.command(sync=sync)

    async def case(order, ending, state, **options):
        provider.script(order, (gate := Gate(), *ending))
        handle = await start(rig, charge, order, **options)
        await gate.reached()
        await handle.cancel()
        if not options:
            with pytest.raises(WorkflowFailureError) as caught:
                await handle.result()
            assert isinstance(caught.value.cause, CancelledError)
            assert (await rig.record(f"charge:{order}")).state == "DISPATCHING"
        gate.open()
        await rig.record(f"charge:{order}", state)
        assert len(provider.calls(order)) == 1

    async with rig.worker(charge):
        await together(
            case("written", [WRITE], "SUCCEEDED"),
            case("refused", [RetryableFailure("busy")], "FAILED_RETRYABLE"),
            case("lost", LOST_REPLY, "AMBIGUOUS"),
            case("local", [WRITE], "SUCCEEDED", local=True),
        )


async def test_an_async_call_that_never_ends_is_stopped_and_stays_ambiguous(rig, monkeypatch):
    monkeypatch.setattr(call, "GRACE", 0.2)
    provider = Provider()
    charge = provider.command(retry=Backoff(initial=s(0)))
    provider.script("A", (WRITE, Gate()))
    async with rig.worker(charge):
        await park(rig, charge, "A", "AMBIGUOUS", timeout=s(1))

        async def stopped():
            return "cancelled before it ended" in (await rig.record("charge:A")).reason

        await eventually(stopped)
        assert (await failure(rig.execute(charge, Payment("A")))).state == "AMBIGUOUS"
    assert (provider.count("A"), provider.in_flight) == ((1, 1), 0)


async def test_lookups_that_hang_in_threads_do_not_stop_the_sweep(sqlite_rig):
    rig, released, hanging = sqlite_rig, threading.Event(), []
    # The store's queries and asyncio's name resolution share this pool.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))

    @command("charge", key="order")
    async def charge(payment: Payment) -> Charge:
        raise ConnectionResetError

    @charge.lookup
    def find(payment):
        hanging.append(payment.order)
        released.wait(60)
        return Charge("found")

    async with rig.worker(charge):
        try:
            handles = [await start(rig, charge, order) for order in "ABC"]
            await eventually(lambda: len(hanging) == 3, timeout=20)
            assert await asyncio.wait_for(rig.store.due(["other"], 1), 10) == []
        finally:
            released.set()
        assert [await outcome(handle) for handle in handles] == [{"receipt": "found"}] * 3
