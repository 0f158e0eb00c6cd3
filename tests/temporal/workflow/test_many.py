"""`execute_many`: chunks, the bound on calls in flight, large values and items that fail."""

import asyncio
from collections import Counter

import pytest
from temporalio.client import WorkflowFailureError
from temporalio.workflow import ActivityCancellationType

from counterfoil import (
    Backoff,
    OnDuplicate,
    RetryableFailure,
    TerminalFailure,
    command,
    execute_many,
)
from counterfoil.core.errors import InvalidCommand
from counterfoil.temporal.workflow import budget, chunks
from tests.recovery.helpers import events, failure
from tests.recovery.provider import LOST_REPLY, WRITE, Gate, Payment, Provider, receipt, s
from tests.support import eventually
from tests.support.rig import outcome, parked

BUSY = RetryableFailure("busy")


def named(answers):
    return [type(answer).__name__ for answer in answers]


async def test_many_items_take_few_activities_and_come_back_in_order(sqlite_rig):
    rig, calls = sqlite_rig, Counter()

    @command("double", key="n")
    async def double(n: int) -> int:
        calls[n] += 1
        await asyncio.sleep(0.001 * (n % 3))
        return n * 2

    async with rig.worker(double):
        handle = await rig.start(lambda: execute_many(double, range(2500), concurrency=200))
        assert await outcome(handle) == list(range(0, 5000, 2))
        assert await rig.run(lambda: execute_many(double, [])) == []
    assert len(await events(handle, "activity_task_scheduled")) == 3
    assert calls == Counter(range(2500))


@pytest.mark.parametrize("sync", [False, True], ids=["async", "thread"])
async def test_no_more_calls_are_in_flight_or_claimed_than_concurrency(
    sqlite_rig, sync, monkeypatch
):
    monkeypatch.setattr(chunks, "CHUNK_ITEMS", 5)
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge, orders = provider.command(sync=sync), [f"o{i}" for i in range(20)]
    for order in orders:
        provider.script(order, (gate, WRITE))
    async with rig.worker(charge):
        handle = await rig.start(lambda: execute_many(charge, map(Payment, orders), concurrency=4))
        await eventually(lambda: provider.in_flight == 4)
        claimed = await rig.control.list()
        gate.open()
        assert await outcome(handle) == [receipt(order) for order in orders]
    assert (len(claimed), provider.most_in_flight) == (4, 4)


async def test_large_inputs_and_outputs_stay_under_temporals_payload_limit(sqlite_rig):
    rig, calls = sqlite_rig, []

    @command("pad", key="n", on_duplicate=OnDuplicate.FAIL)
    async def pad(n: int, text: str, size: int) -> str:
        calls.append(n)
        return str(n) * size

    items = [(n, "x" * 350_000, 0) for n in range(7)]
    items += [(7, "", 900_000), (8, "", 1_900_000), (9, "", 900_000), (10, "", 1_500_000)]
    items += [(11, "x" * 1_600_000, 1), (12, object(), 1), (13, "", 1)]

    async def body():
        answers = await execute_many(pad, items, return_exceptions=True)
        return [len(a) if isinstance(a, str) else a.message for a in answers]

    async with rig.worker(pad):
        *fitting, too_large, too_long, unfit, last = await rig.run(body)
    assert (fitting, last) == ([0] * 7 + [900_000, 1_900_000, 900_000], 2)
    assert "pad:10 succeeded and will not be sent again" in too_large
    assert "item 11, which is over 1,500,000 bytes" in too_long
    assert "item 12, which cannot be serialised" in unfit
    assert sorted(calls) == [*range(11), 13]


async def test_a_large_item_does_not_share_its_chunk(sqlite_rig):
    @command("size", key="n")
    async def size(n: int, text: str) -> int:
        return len(text)

    items = [(1, "x" * 390_000), (2, "x" * 1_400_000)]
    async with sqlite_rig.worker(size):
        handle = await sqlite_rig.start(lambda: execute_many(size, items))
        assert await outcome(handle) == [390_000, 1_400_000]
    # A codec that writes base64 adds a third, and must still stay under 2 MB.
    assert all(e.ByteSize() < 1_500_000 for e in await events(handle, "activity_task_scheduled"))


async def test_parked_items_neither_hold_up_nor_repeat_the_others(rig):
    provider, orders = Provider(), list("ABCDEF")
    charge = provider.command()
    provider.script("B", BUSY)
    provider.script("C", LOST_REPLY)
    provider.script("E", BUSY, BUSY)
    async with rig.worker(charge):
        handle = await rig.start(lambda: execute_many(charge, map(Payment, orders), concurrency=1))
        assert [step["id"] for step in await parked(handle)] == ["charge:B", "charge:C", "charge:E"]
        assert [provider.count(order) for order in "ADF"] == [(1, 1)] * 3
        await handle.signal("counterfoil.retry")
        await parked(handle, attempt=2)
        await rig.control.retry("charge:E")
        await rig.control.resolve("charge:C", "happened", output=receipt("C"))
        assert await outcome(handle) == [receipt(order) for order in orders]
    assert [len(provider.calls(order)) for order in orders] == [1, 2, 1, 1, 3, 1]
    assert len(provider.ledger) == 6


async def test_errors_come_back_in_place_or_the_first_is_raised_after_the_rest(sqlite_rig):
    rig, provider, slow = sqlite_rig, Provider(), Gate()
    charge = provider.command(retry=Backoff(attempts=2, initial=s(0)))
    provider.script("declined", TerminalFailure())
    provider.script("flaky", BUSY)
    provider.script("down", BUSY, BUSY)
    provider.script("slow", (slow, WRITE))
    items = [*map(Payment, ["declined", "flaky", "down", "A", "A"]), Payment("A", 12)]
    items += [Payment(" "), {"amount": 1}]

    async def in_place():
        options = {"concurrency": 1, "park_for": s(0), "return_exceptions": True}
        return named(await execute_many(charge, items, **options))

    async def with_a_slow_item():
        options = {"timeout": s(2), "park_for": s(0), "concurrency": 1}
        return await execute_many(charge, map(Payment, ["slow", "declined", "last"]), **options)

    async with rig.worker(charge):
        assert await rig.run(in_place) == [
            *["CommandFailed", "Charge", "CommandFailed", "Charge", "Charge"],
            *["CommandConflict", "InvalidCommand", "InvalidCommand"],
        ]
        error = await failure(rig.run(with_a_slow_item))
        slow.open()
    assert (error.command_id, error.state) == ("charge:slow", "AMBIGUOUS")
    calls = Counter(call.order for call in provider.received)
    assert calls == {"declined": 1, "flaky": 2, "down": 2, "A": 1, "slow": 1, "last": 1}


async def test_a_thread_that_hangs_does_not_hold_up_the_items_after_it(sqlite_rig):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge = provider.command(sync=True)
    provider.script("A", (gate, WRITE))
    options = {"timeout": s(1), "concurrency": 1}
    async with rig.worker(charge):
        handle = await rig.start(lambda: execute_many(charge, map(Payment, "AB"), **options))
        try:
            await eventually(lambda: provider.count("B") == (1, 1), timeout=30)
        finally:
            gate.open()
        assert await outcome(handle) == [receipt("A"), receipt("B")]
    assert provider.count("A") == (1, 1)


async def test_a_cancelled_batch_records_the_calls_in_flight_and_starts_no_more(sqlite_rig):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge, orders = provider.command(), list("ABCDEF")
    for order in orders:
        provider.script(order, (gate, WRITE))
    options = {"cancellation_type": ActivityCancellationType.WAIT_CANCELLATION_COMPLETED}
    options |= {"concurrency": 2, "heartbeat_timeout": s(5)}

    async def last_beat():
        [pending] = (await handle.describe()).raw_description.pending_activities
        return pending.last_heartbeat_time.ToMilliseconds()

    async with rig.worker(charge):
        handle = await rig.start(lambda: execute_many(charge, map(Payment, orders), **options))
        await eventually(lambda: provider.in_flight == 2)
        await handle.cancel()
        await eventually(lambda: events(handle, "activity_task_cancel_requested"))
        beats = {await last_beat()}

        async def heard():  # the first heartbeat's reply carries the news
            beats.add(await last_beat())
            return len(beats) > 2

        await eventually(heard)
        gate.open()
        with pytest.raises(WorkflowFailureError):
            await outcome(handle)
        records = await rig.control.list()
    assert [(r.id, r.state) for r in records] == [
        ("charge:A", "SUCCEEDED"),
        ("charge:B", "SUCCEEDED"),
    ]


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_HISTORY_BYTES", 4000), ("MAX_HISTORY_EVENTS", 20)]
)
async def test_a_batch_stops_with_advice_before_temporal_would_end_its_history(
    sqlite_rig, monkeypatch, limit, value
):
    monkeypatch.setattr(chunks, "CHUNK_ITEMS", 2)
    monkeypatch.setattr(budget, limit, value)
    provider = Provider()
    charge, items = provider.command(), [Payment(f"o{i}") for i in range(40)]
    async with sqlite_rig.worker(charge):
        with pytest.raises(InvalidCommand, match="near Temporal's limit"):
            await sqlite_rig.run(lambda: execute_many(charge, items, concurrency=1))
    assert 0 < len(provider.ledger) < 40
