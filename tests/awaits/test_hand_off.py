import asyncio
import sys
import uuid
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from temporalio import workflow
from temporalio.client import Interceptor, OutboundInterceptor
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from counterfoil import AmbiguousOutcome, CommandConflict, CommandFailed, NotFound, hand_off
from counterfoil.core.errors import InvalidCommand
from counterfoil.engine.attempt import CurrentAttempt
from counterfoil.temporal.worker import handoff
from tests.awaits.sandboxed import Delivery, Invoice
from tests.support import Child, eventually
from tests.support.rig import Rig, outcome


@pytest.fixture
def key():
    return str(uuid.uuid4())


class Starts(Interceptor):
    """Counts the starts of handoffs, and refuses them or loses their replies if asked to."""

    def __init__(self, lose_replies=False, refuse=False):
        self.lose_replies, self.refuse, self.count = lose_replies, refuse, 0

    def intercept_client(self, next):
        starts = self

        class Outbound(OutboundInterceptor):
            async def start_workflow(self, input):
                if not input.id.startswith("handoff:"):
                    return await next.start_workflow(input)
                if starts.refuse:
                    raise RPCError("no", RPCStatusCode.INVALID_ARGUMENT, b"")
                starts.count += 1
                handle = await next.start_workflow(input)
                if starts.lose_replies:
                    raise RPCError("lost", RPCStatusCode.UNAVAILABLE, b"")
                return handle

        return Outbound(next)


async def latest_run(rig, workflow_id):
    return (await rig.client.get_workflow_handle(workflow_id).describe()).run_id


async def test_repeated_even_after_the_target_finished_it_starts_one_run(
    temporal_address, store_url, key
):
    starts = Starts()
    rig = await Rig.connect(temporal_address, store_url, client={"interceptors": [starts]})

    def body():
        return hand_off(Invoice, 2030, key=key)

    async with rig.worker(workflows=[Invoice]):
        [target] = set(await asyncio.gather(rig.run(body), rig.run(body)))
        assert await outcome(rig.client.get_workflow_handle(target)) == 2030
        assert await rig.run(body) == target == f"handoff:Invoice:{key}"
        with pytest.raises(CommandConflict):
            await rig.run(lambda: hand_off("Invoice", 1999, key=key))
    assert starts.count == 1


async def test_a_store_that_has_forgotten_the_handoff_starts_no_second_run(
    temporal_address, tmp_path, key
):
    runs = set()
    for name in ("first", "second"):
        rig = await Rig.connect(temporal_address, f"sqlite:///{tmp_path}/{name}.db")
        async with rig.worker(workflows=[Invoice]):
            target = await rig.run(lambda: hand_off(Invoice, 2030, key=key))
            await outcome(rig.client.get_workflow_handle(target))
            runs.add(await latest_run(rig, target))
    assert len(runs) == 1


async def test_a_name_makes_another_target_of_one_workflow_type(sqlite_rig, key):
    rig, queue = sqlite_rig, f"elsewhere-{key}"

    async def body():
        await hand_off(Invoice, 1, key=(key, 7))
        return await hand_off(Invoice, 2, key=(key, 7), name="copy", task_queue=queue)

    runner = UnsandboxedWorkflowRunner()
    elsewhere = Worker(rig.client, task_queue=queue, workflows=[Invoice], workflow_runner=runner)
    async with rig.worker(), elsewhere:
        assert await rig.run(body) == f"handoff:copy:{key}:7"
        assert await outcome(rig.client.get_workflow_handle(f"handoff:copy:{key}:7")) == 2
        for target, bad in [(workflow, key), (Invoice, ()), (Invoice, None)]:
            with pytest.raises(InvalidCommand):
                await rig.run(lambda: hand_off(target, 1, key=bad))  # noqa: B023


async def test_a_lost_reply_is_settled_by_asking_temporal(temporal_address, sqlite_url, key):
    starts = Starts(lose_replies=True)
    rig = await Rig.connect(temporal_address, sqlite_url, client={"interceptors": [starts]})
    async with rig.worker(workflows=[Invoice]):
        assert await rig.run(lambda: hand_off(Invoice, 2030, key=key)) == f"handoff:Invoice:{key}"
    assert starts.count == 1


async def test_an_orphan_with_no_worker_to_send_it_is_sent_when_its_caller_is_repeated(
    temporal_address, sqlite_url, key
):
    starts = Starts(refuse=True)
    rig = await Rig.connect(temporal_address, sqlite_url, client={"interceptors": [starts]})

    def body():
        return hand_off(Invoice, 2030, key=key, park_for=timedelta(0))

    async with rig.worker(workflows=[Invoice]):
        with pytest.raises(CommandFailed) as caught:
            await rig.run(body)
        starts.refuse = False
        await rig.control.redo(caught.value.command_id, attempt=1, reason="mended")
        assert await outcome(rig.client.get_workflow_handle(await rig.run(body))) == 2030
    assert starts.count == 1


async def test_not_found_proves_nothing_once_temporal_may_have_forgotten(
    temporal_address, sqlite_url, key
):
    rig = await Rig.connect(temporal_address, sqlite_url)
    target = {"namespace": rig.client.namespace}
    now = datetime.now(UTC)
    for age, error in [(timedelta(minutes=5), NotFound), (timedelta(hours=2), AmbiguousOutcome)]:
        attempt = CurrentAttempt("", 1, 1, f"handoff:Invoice:{key}", now, now - age)
        aged = mock.patch.object(handoff, "current_attempt", return_value=attempt)
        with aged, pytest.raises(error):
            await handoff.Handoffs(rig.client).find(target, None)


DIES_BEFORE_SAVING = """
import asyncio, os, signal, sys
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from counterfoil import CounterfoilPlugin
from counterfoil.engine.observer import Observer, Point
from tests.awaits.sandboxed import Delivery

class Dies(Observer):
    def reached(self, point, command_id):
        if point is Point.AFTER_CALL:
            os.kill(os.getpid(), signal.SIGKILL)

async def main(address, store, queue):
    client = await Client.connect(address, plugins=[CounterfoilPlugin(store, observer=Dies())])
    runner = UnsandboxedWorkflowRunner()
    await Worker(client, task_queue=queue, workflows=[Delivery], workflow_runner=runner).run()

asyncio.run(main(*sys.argv[1:]))
"""


async def test_a_crash_between_the_start_and_the_save_gives_one_run(
    temporal_address, sqlite_url, key, tmp_path
):
    rig = await Rig.connect(temporal_address, sqlite_url)
    await rig.control.complete("delivery", key, {"at": "2030-01-02T03:00:00"})
    handle = await rig.client.start_workflow(
        Delivery.run, key, id=key, task_queue=rig.queue, task_timeout=timedelta(seconds=3)
    )
    argv = [sys.executable, "-c", DIES_BEFORE_SAVING, temporal_address, sqlite_url, rig.queue]
    child = Child(argv, tmp_path / "worker.log")
    await eventually(lambda: not child.running)
    await rig.record(f"counterfoil.handoff:Invoice:{key}", "DISPATCHING")
    run_id = await latest_run(rig, f"handoff:Invoice:{key}")
    async with rig.worker(workflows=[Delivery, Invoice]):
        target = await outcome(handle)
        assert await outcome(rig.client.get_workflow_handle(target)) == 2030
    assert await latest_run(rig, target) == run_id
