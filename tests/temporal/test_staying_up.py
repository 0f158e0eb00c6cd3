"""A stop, a much-wanted record or a long history costs no outcome and stalls nothing else."""

import asyncio
import time

import pytest
import sqlalchemy as sa
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.worker import Worker

from counterfoil import (
    Backoff,
    CommandFailed,
    RetryableFailure,
    State,
    command,
    current_attempt,
    execute,
    execute_many,
)
from counterfoil.core.admission import Caller
from counterfoil.core.errors import DamagedRecord
from counterfoil.engine import call
from counterfoil.engine.engine import Engine
from counterfoil.store import SqlStore
from counterfoil.store.protocol import read
from counterfoil.telemetry import Observer
from counterfoil.temporal import sdk_internals
from counterfoil.temporal.worker.notifier import wait_before_waking
from counterfoil.temporal.workflow import budget, parking
from tests.recovery.helpers import events, failure, start
from tests.recovery.provider import WRITE, Gate, Payment, Provider, receipt, s
from tests.support import eventually
from tests.support.jobs import run_command
from tests.support.rig import Rig, outcome, parked


async def stop_in_mid_call(rig, activities, begin, gate, wait=0.0):
    """Stop a worker while `gate` holds its calls, and open the gate after `wait` seconds."""

    async def open_later():
        await asyncio.sleep(wait)
        gate.open()

    async with rig.worker(*activities):
        started = await begin()
        opening = asyncio.create_task(open_later())
    await opening
    return started


@pytest.mark.parametrize("sync", [False, True], ids=["async", "sync"])
async def test_a_stopping_worker_lets_each_call_reach_its_deadline(sqlite_rig, sync, monkeypatch):
    monkeypatch.setattr(call, "GRACE", 0.1)
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge, once = provider.command(sync=sync), {"retry_policy": RetryPolicy(maximum_attempts=1)}
    batch = [f"item-{number}" for number in range(10)]
    orders = ["plain", "execute", "local", *batch]
    for order in orders:
        provider.script(order, (gate, WRITE))

    async def begin():
        handles = [
            await rig.start(
                lambda: workflow.execute_activity(
                    charge, Payment("plain"), start_to_close_timeout=s(60), **once
                )
            ),
            await start(rig, charge, "execute", **once),
            await start(rig, charge, "local", local=True, **once),
            await rig.start(
                lambda: execute_many(charge, map(Payment, batch), concurrency=2, **once)
            ),
        ]
        await eventually(lambda: provider.in_flight == 5)
        return handles

    handles = await stop_in_mid_call(rig, [charge], begin, gate, wait=2)
    assert [record.state for record in await rig.control.list()] == [State.SUCCEEDED] * 5
    async with rig.worker(charge):
        results = [await outcome(handle) for handle in handles]
    assert results == [*map(receipt, orders[:3]), list(map(receipt, batch))]
    assert [provider.count(order) for order in orders] == [(1, 1)] * len(orders)


@pytest.mark.parametrize("sync", [False, True], ids=["async", "sync"])
async def test_a_stopping_worker_does_not_fail_a_caller_that_only_waits(sqlite_rig, sync):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge, once = provider.command(sync=sync), RetryPolicy(maximum_attempts=1)
    provider.script("A", (gate, WRITE))

    async def begin():
        handles = [await start(rig, charge, "A", retry_policy=once)]
        await gate.reached()
        handles.append(await start(rig, charge, "A", retry_policy=once))

        async def is_running():
            pending = (await handles[1].describe()).raw_description.pending_activities
            return pending and pending[0].HasField("last_started_time")

        await eventually(is_running)
        return handles

    handles = await stop_in_mid_call(rig, [charge], begin, gate, wait=2)
    async with rig.worker(charge):
        assert [await outcome(handle) for handle in handles] == [receipt("A")] * 2
    assert provider.count("A") == (1, 1)


async def test_the_sdk_still_has_what_the_library_reads_of_it(sqlite_rig):
    rig, charge = sqlite_rig, Provider().command()
    assert sdk_internals.is_activity(charge) and not sdk_internals.is_activity(print)
    assert sdk_internals.workflow_type_of(rig.workflow) == "Body"
    async with Worker(rig.client, task_queue=rig.queue, activities=[charge]) as worker:
        assert not sdk_internals.shutdown_event(worker).is_set()
    assert sdk_internals.shutdown_event(worker).is_set()


async def test_many_callers_of_one_slow_call_leave_slots_for_other_commands(sqlite_rig):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge = provider.command()
    provider.script("slow", (gate, WRITE))
    ways = [
        lambda: execute(charge, Payment("slow")),
        lambda: execute(charge, Payment("slow"), park_for=s(0)),
        lambda: workflow.execute_activity(charge, Payment("slow"), start_to_close_timeout=s(60)),
        lambda: execute_many(charge, [Payment("slow")]),
    ]
    async with rig.worker(charge, max_concurrent_activities=4):
        handles = [await rig.start(way) for way in ways * 4]
        await gate.reached()
        assert await asyncio.wait_for(rig.execute(charge, Payment("other")), 45) == receipt("other")
        gate.open()
        results = [await outcome(handle) for handle in handles]
    assert results == [*[receipt("slow")] * 3, [receipt("slow")]] * 4
    assert provider.count("slow") == (1, 1)


def damage(store, command_id):
    records = store.tables.records
    with store.database.write() as conn:
        conn.execute(sa.update(records).where(records.c.id == command_id).values(detail="{"))


async def test_only_the_damaged_item_of_a_batch_waits(sqlite_rig, caplog):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command()

    async def body():
        answers = await execute_many(
            charge, map(Payment, "ABC"), park_for=s(0), return_exceptions=True
        )
        return [a.reason if isinstance(a, CommandFailed) else a.receipt for a in answers]

    async with rig.worker(charge):
        await rig.execute(charge, Payment("B"))
        damage(rig.store, "charge:B")
        first, second, third = await rig.run(body)
    assert (first, third) == ("receipt-A", "receipt-C")
    assert "damaged" in second and "charge:B" in caplog.text
    assert provider.count("B") == (1, 1)


async def test_a_save_to_a_damaged_record_is_logged_and_not_retried(sqlite_url, caplog):
    async with SqlStore(sqlite_url) as store:

        @command("spoil", key="id")
        async def spoil(id: str) -> None:
            damage(store, "spoil:A")
            raise RetryableFailure

        with pytest.raises(DamagedRecord):
            await run_command(Engine(store), spoil, ["A"], Caller())
    assert "The outcome of spoil:A was not saved" in caplog.text


async def test_an_orphan_with_the_longest_key_is_sent(sqlite_rig):
    rig, provider, order = sqlite_rig, Provider(), "é" * 255
    charge = provider.command()
    provider.script(order, RetryableFailure())
    async with rig.worker(charge):
        await failure(rig.execute(charge, Payment(order)))
        await rig.control.retry(f"charge:{order}")
        await rig.record(f"charge:{order}", State.SUCCEEDED)
    assert provider.count(order) == (2, 1)


async def test_a_workflow_is_one_waiter_across_its_runs_and_steps(sqlite_rig):
    rig, provider, runs = sqlite_rig, Provider(), set()
    charge = provider.command()
    provider.script("A", RetryableFailure())

    async def body():
        runs.add(workflow.info().run_id)
        if len(runs) < 4:
            await failure(execute(charge, Payment("A"), park_for=s(0.1)))
            workflow.continue_as_new(workflow.info().workflow_id)
        return await asyncio.gather(*(execute(charge, Payment("A")) for _ in range(2)))

    async def both_parked():
        return (
            len(runs) == 4
            and [step["state"] for step in await parked(handle)] == ["FAILED_RETRYABLE"] * 2
        )

    async with rig.worker(charge):
        handle = await rig.start(body)
        await eventually(both_parked)
        assert len((await read(rig.store, "charge:A")).waiters) == 1
        await rig.control.retry("charge:A")
        assert await outcome(handle) == [receipt("A")] * 2
    assert provider.count("A") == (2, 1)


async def test_a_call_that_never_began_uses_none_of_its_backoff(sqlite_url):
    calls, stalls = [], [0.2] * 3

    class Stalling(Observer):
        def reached(self, point, command_id):
            if point == "after_claim" and stalls:
                time.sleep(stalls.pop())

    @command("pay", key="id", retry=Backoff(attempts=2, initial=s(0)))
    async def pay(id: str) -> None:
        calls.append(current_attempt().number)
        raise RetryableFailure

    async with SqlStore(sqlite_url) as store:
        engine, retry_in = Engine(store, observer=Stalling()), 0
        while retry_in is not None:
            run = run_command(engine, pay, ["A"], Caller(), timeout=0.1 if stalls else 30)
            retry_in = (await failure(run)).retry_in
    assert calls == [4, 5]


async def test_a_broken_observer_changes_no_outcome(temporal_address, sqlite_url, caplog):
    def broken(*args):
        raise ZeroDivisionError

    hooks = [name for name in vars(Observer) if not name.startswith("_")]
    observer = type("Broken", (Observer,), dict.fromkeys(hooks, broken))()
    rig, provider = await Rig.connect(temporal_address, sqlite_url, observer=observer), Provider()
    charge = provider.command()
    async with rig.worker(charge):
        assert [await rig.execute(charge, Payment("A")) for _ in range(2)] == [receipt("A")] * 2
    assert provider.count("A") == (1, 1)
    assert "ZeroDivisionError" in caplog.text


async def test_many_large_batches_at_once_stay_inside_one_workflow_task(sqlite_rig):
    @command("store", key=lambda text: text[:2])
    async def store(text: str) -> int:
        return len(text)

    def body():
        return asyncio.gather(*(execute_many(store, [f"{n:02}" * 250_000]) for n in range(10)))

    async with sqlite_rig.worker(store):
        assert await sqlite_rig.run(body) == [[500_000]] * 10


async def test_retries_are_spaced_out_once_a_workflow_has_had_very_many(sqlite_rig, monkeypatch):
    monkeypatch.setattr(budget, "_FREQUENT_RETRIES", 2)
    monkeypatch.setattr(budget, "_LONG_HISTORY_EVENTS", 10)
    monkeypatch.setattr(budget, "_EVENTS_PER_DOUBLING", 1)
    rig, provider = sqlite_rig, Provider()
    charge = provider.command(retry=Backoff(attempts=1000, initial=s(0), factor=1))
    provider.script("A", *[RetryableFailure()] * 1000)

    async def long_timer():
        timers = await events(handle, "timer_started")
        return any(t.timer_started_event_attributes.start_to_fire_timeout.seconds for t in timers)

    async with rig.worker(charge):
        handle = await start(rig, charge, "A")
        await eventually(long_timer)
    assert provider.count("A") == (3, 0)


async def test_steps_that_are_woken_together_run_again_a_few_at_a_time(sqlite_rig, monkeypatch):
    monkeypatch.setattr(budget, "_MAX_OWN_ACTIVITIES", 2)
    rig, provider, gate, orders = sqlite_rig, Provider(), Gate(), "ABCDEF"
    charge = provider.command()
    for order in orders:
        provider.script(order, RetryableFailure(), (gate, WRITE))

    async def all_parked():
        return [step["state"] for step in await parked(handle)] == ["FAILED_RETRYABLE"] * 6

    async with rig.worker(charge):
        handle = await rig.start(
            lambda: asyncio.gather(*(execute(charge, Payment(o)) for o in orders))
        )
        await eventually(all_parked)
        assert len([report async for report in rig.control.retry_all(rate=None)]) == 6
        await eventually(lambda: provider.in_flight == 2)
        assert len((await handle.describe()).raw_description.pending_activities) == 2
        gate.open()
        assert await outcome(handle) == list(map(receipt, orders))


async def test_a_step_in_a_long_history_stops_looking_and_is_still_woken(sqlite_rig, monkeypatch):
    monkeypatch.setattr(budget, "_LONG_HISTORY_EVENTS", 5)
    monkeypatch.setattr(parking, "_FIRST_LOOK", 0.1)
    rig, provider = sqlite_rig, Provider()
    charge = provider.command()
    provider.script("A", RetryableFailure())
    async with rig.worker(charge):
        handle = await start(rig, charge, "A")
        await eventually(lambda: events(handle, "marker_recorded"))
        await rig.control.retry("charge:A")
        assert await outcome(handle) == receipt("A")
    assert len(await events(handle, "activity_task_scheduled")) == 2


def test_a_day_of_single_wake_ups_cannot_fill_a_history():
    events = 0
    for now in range(86_400):
        if not wait_before_waking(events, now):
            events += 10
    assert 2000 < events < budget.MAX_HISTORY_EVENTS
