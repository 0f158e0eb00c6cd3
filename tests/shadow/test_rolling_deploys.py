"""Plain to shadow, and shadow to enforcing, with old and new workers running together."""

import asyncio
import itertools
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.common import RetryPolicy

from counterfoil import Backoff, CommandFailed, State
from tests.shadow.fleet import Fleet
from tests.support import eventually
from tests.support.rig import outcome

LATER = datetime.now(UTC) + timedelta(days=1)


async def test_plain_and_shadow_workers_share_a_queue_and_each_others_retries(fleet):
    calls, numbers = fleet.bank.calls, itertools.count()

    async def one_order():
        order = f"order-{next(numbers)}"
        fleet.bank.plan[order] += [ConnectionResetError, ConnectionRefusedError]
        assert await fleet.pay(order) == f"{order} #2"

    async def retries_crossed_both_ways():
        await asyncio.gather(*(one_order() for _ in range(6)))
        steps = {pair for workers in calls.values() for pair in itertools.pairwise(workers)}
        return steps >= {("plain", "shadow"), ("shadow", "plain")}

    async with fleet.worker("plain"), fleet.worker("shadow"):
        await eventually(retries_crossed_both_ways)
    assert {len(workers) for workers in calls.values()} == {3}
    [totals] = await fleet.control.shadow_stats()
    assert totals.tries == sum(workers.count("shadow") for workers in calls.values())
    # A refusal proves nothing about the try before it, whichever worker made that.
    assert not await fleet.control.list(state=State.FAILED_RETRYABLE)


async def test_shadow_and_enforcing_workers_share_a_queue(temporal_address, store_url):
    fleet = await Fleet.connect(temporal_address, store_url)
    calls, numbers = fleet.bank.calls, itertools.count()

    async def one_order():
        order = f"order-{next(numbers)}"
        await asyncio.gather(*(fleet.pay(order) for _ in range(3)))

    async def each_came_first():
        await asyncio.gather(*(one_order() for _ in range(4)))
        return {workers[0] for workers in calls.values()} == {"shadow", "enforcing"}

    async with fleet.worker("enforcing", adopted_at=LATER):
        async with fleet.worker("shadow"):
            await eventually(each_came_first)
        for workers in calls.values():
            assert workers == ["enforcing"] or set(workers) == {"shadow"}
        before = dict(fleet.bank.payments)
        await asyncio.gather(*map(fleet.pay, before))
    assert fleet.bank.payments == before


async def test_each_kind_of_worker_honours_what_the_other_claimed(fleet):
    old = f"{fleet.rig.queue}-old"
    fleet.bank.plan |= {"lost": [ConnectionResetError], "slow": [(gate := asyncio.Event(), None)]}
    async with fleet.worker("enforcing"), fleet.worker("shadow", polls=old):
        assert await fleet.pay("new") == await fleet.pay("new", on=old) == "new #1"
        for queue in (None, old):
            with pytest.raises(CommandFailed, match="AMBIGUOUS"):
                await outcome(await fleet.start("lost", on=queue))
        first = await fleet.start("slow", on=old)
        await eventually(lambda: fleet.bank.calls["slow"])
        second = await fleet.start("slow")

        async def has_started():
            pending = (await second.describe()).raw_description.pending_activities
            return pending and pending[0].HasField("last_started_time")

        await eventually(has_started)
        gate.set()
        assert await first.result() == await second.result() == "slow #1"
    assert fleet.bank.payments == {"new": 1, "lost": 1, "slow": 1}


async def test_an_enforcing_worker_takes_over_the_retries_of_a_shadow_worker(fleet):
    options, gate = {"retry": Backoff(), "lookup": True}, asyncio.Event()
    fleet.bank.plan |= {
        "busy": [(gate, ConnectionRefusedError)],
        "lost": [(gate, ConnectionResetError)],
    }
    async with fleet.worker("shadow", **options) as old:
        handles = [await fleet.start(order, retries=RetryPolicy()) for order in ("busy", "lost")]
        await eventually(lambda: len(fleet.bank.calls) == 2)
        stopping = asyncio.create_task(old.shutdown())
        gate.set()
        await stopping
    async with fleet.worker("enforcing", adopted_at=LATER, **options):
        assert [await outcome(handle) for handle in handles] == ["busy #1", "lost found"]
    assert fleet.bank.calls == {"busy": ["shadow", "enforcing"], "lost": ["shadow"]}
