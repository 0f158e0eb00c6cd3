"""The steps of docs/upgrading.md, with workflows that release 0.1 left unfinished."""

import asyncio
import signal
from contextlib import AsyncExitStack
from datetime import timedelta
from itertools import product

import pytest

from counterfoil import State
from counterfoil.delay import DelayClient
from counterfoil.store.sql import migrations
from tests.support import eventually
from tests.support.rig import outcome, parked
from tests.upgrade.provider import BUSY, LOCKED, REPLY_LOST, receipt
from tests.upgrade.shop import CancelThenRepeat, PayOnceApproved, PayTomorrow, Run, Work

WAYS = ("execute", "local", "many")
STATUSES = {
    State.FAILED_RETRYABLE: BUSY,
    State.USER_ACTION_REQUIRED: LOCKED,
    State.AMBIGUOUS: REPLY_LOST,
}


def orders(prefix, count):
    return [f"{prefix}-{number}" for number in range(count)]


def ids(work):
    return [f"{work.command}:{order}" for order in work.inputs]


def receipts(work):
    return [receipt(command_id) for command_id in ids(work)]


class Upgrade:
    """The parts of an upgrade. It notes what each workflow must return, and every id to write."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.provider = deployment.provider
        self.unfinished = {}
        self.parked = {}
        self.ids = set()

    async def start(self, work, queue=None, workflow=Run):
        handle = await self.deployment.start(workflow, work, queue)
        self.unfinished[handle] = receipts(work)
        self.ids.update(ids(work))
        return handle

    async def run(self, work, queue=None):
        handle = await self.start(work, queue)
        assert await outcome(handle) == self.unfinished.pop(handle)

    async def park(self, prefix, way, state, queue=None, task_queue=None):
        """Start a workflow of four payments, and wait until the second has parked in `state`."""
        work = Work(way, "pay", orders(f"{prefix}-{way}-{state}", 4), task_queue)
        command_id = ids(work)[1]
        self.provider.fail_once[command_id] = STATUSES[state]
        handle = await self.start(work, queue)
        await eventually(lambda: command_id not in self.provider.fail_once)
        await parked(handle, state)
        self.parked[command_id] = state
        return handle

    async def start_a_batch_that_hangs(self, prefix, workflow=Run):
        """Start six shipments. The third is written, and has no reply until the event is set."""
        work = Work("many", "ship", orders(prefix, 6))
        reply = self.provider.hold(ids(work)[2])
        handle = await self.start(work, workflow=workflow)
        await eventually(lambda: self.provider.writes[ids(work)[2]])
        return handle, reply

    async def cancel_a_batch(self):
        handle, reply = await self.start_a_batch_that_hangs("cancelled", CancelThenRepeat)
        await handle.signal(CancelThenRepeat.go_on)
        await eventually(lambda: handle.query(CancelThenRepeat.cancelled))
        reply.set()
        return handle

    async def wait_for_approval(self, order):
        handle = await self.deployment.start(PayOnceApproved, order)
        self.unfinished[handle] = [receipt(f"pay:{order}")]
        self.ids.add(f"pay:{order}")
        await parked(handle, "AWAITING")

    async def settle_what_is_parked(self):
        control = self.deployment.control

        async def settle(command_id, state):
            assert (await control.get(command_id)).state is state
            if state is State.USER_ACTION_REQUIRED:
                self.provider.writes[command_id].append("made by a person")
            if state is State.FAILED_RETRYABLE:
                await control.retry(command_id)
            else:
                await control.resolve(command_id, "happened", output=receipt(command_id))

        async with control:
            await asyncio.gather(*(settle(*one) for one in self.parked.items()))

    async def assert_all_is_written_once(self):
        for handle, expected in self.unfinished.items():
            assert await outcome(handle) == expected
        await eventually(lambda: self.provider.counts().keys() >= self.ids)
        assert self.provider.counts() == dict.fromkeys(self.ids, 1)


async def test_todays_worker_finishes_what_release_0_1_left(deployment):
    upgrade = Upgrade(deployment)
    async with AsyncExitStack() as later:
        async with deployment.old_worker():
            *_, cancelled, _ = await asyncio.gather(
                *(upgrade.park("left", way, state) for way, state in product(WAYS, STATUSES)),
                upgrade.cancel_a_batch(),
                upgrade.wait_for_approval("approved"),
            )
            await deployment.cli("migrate")
            await asyncio.gather(*(upgrade.run(Work(w, "pay", orders(w, 2))) for w in WAYS))
            await upgrade.start_a_batch_that_hangs("interrupted")
            await later.enter_async_context(deployment.new_worker())
            await upgrade.run(Work("many", "pay", orders("together", 2)))
            assert "ship:interrupted-3" not in upgrade.provider.counts()

        await upgrade.settle_what_is_parked()
        await cancelled.signal(CancelThenRepeat.go_on)
        await deployment.control.complete("approval", "approved", True)
        await upgrade.assert_all_is_written_once()
    await deployment.replay_every_history()


async def test_todays_worker_sends_a_message_that_release_0_1_scheduled(deployment):
    # A worker that was killed would keep its lease on the message's shard for 30 s.
    async with deployment.old_worker(stop=signal.SIGTERM):
        message_id = await outcome(await deployment.start(PayTomorrow, "delayed"))
        await deployment.cli("migrate")
    assert not deployment.provider.counts()
    async with deployment.new_worker(), DelayClient(deployment.client) as delays:
        await delays.reschedule(message_id, after=timedelta(0), timeout=60)
        await eventually(deployment.provider.counts)
    assert deployment.provider.counts() == {"pay:delayed": 1}
    await deployment.replay_every_history()


@pytest.mark.parametrize("store_url", ["postgres"], indirect=True)
async def test_the_releases_share_records_and_workflows(deployment):
    upgrade = Upgrade(deployment)
    old, new = deployment.old_queue, deployment.new_queue

    async def write_then_repeat(way, first, second):
        work = Work(way, "pay", orders(f"{way}-{first}", 2))
        await upgrade.run(work, first)
        await upgrade.run(work, second)

    async def park_and_pass(way):
        await deployment.pass_between_releases(await upgrade.park("passed", way, State.AMBIGUOUS))

    async with deployment.old_worker(), deployment.new_worker():
        directions = [(old, new), (new, old)]
        await asyncio.gather(
            *(write_then_repeat(way, *queues) for way, queues in product(WAYS, directions))
        )
        await asyncio.gather(
            *(park_and_pass(way) for way in WAYS),
            # The workflow runs under one release, and its activities under the other.
            *(
                upgrade.park(queues[0], way, State.FAILED_RETRYABLE, *queues)
                for way, queues in product(("execute", "many"), directions)
            ),
        )
        await upgrade.settle_what_is_parked()
        await upgrade.assert_all_is_written_once()
    await deployment.replay_every_history()


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
async def test_release_0_1_goes_on_with_a_batch_that_todays_worker_parked(deployment):
    upgrade = Upgrade(deployment)
    async with deployment.new_worker():
        await upgrade.park("handed-back", "many", State.FAILED_RETRYABLE)
    # This stands for a worker of 0.1 that has been running since before the migration.
    deployment.set_revision("0003")
    async with deployment.old_worker():
        deployment.set_revision(migrations.revisions()[-1])
        await upgrade.settle_what_is_parked()
        await upgrade.assert_all_is_written_once()
    await deployment.replay_every_history()
