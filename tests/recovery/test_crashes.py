"""A real worker process is killed or frozen at each named point, and another takes over."""

import os
import signal
from contextlib import asynccontextmanager

import pytest

from counterfoil.engine.observer import Point
from counterfoil.store.protocol import read
from tests.recovery.child import Basket, Checkout, Doom, Shop, checkout, doomed_worker, serving
from tests.recovery.helpers import did_not_happen, events, together
from tests.recovery.provider import WRITE, Charge, Gate, Provider
from tests.support import eventually
from tests.support.rig import Rig, outcome, parked

PATHS = ("activity", "local", "batch")


@pytest.fixture
def after(temporal_address, store_url):
    """Runs a basket on a doomed worker. Once that has died or stopped, a sound one runs."""

    @asynccontextmanager
    async def scene(provider, basket, doom, kill_when=None):
        rig = await Rig.connect(temporal_address, store_url)
        async with (
            serving(provider) as port,
            doomed_worker(rig, store_url, port, doom) as (child, met_its_doom),
        ):
            handle = await checkout(rig, basket)
            await eventually(kill_when or met_its_doom)
            if kill_when:
                child.kill()
            if doom.how == signal.SIGKILL:
                assert await eventually(lambda: child.exitcode) == -signal.SIGKILL
            async with rig.worker(*Shop(port).commands, workflows=[Checkout]):
                yield rig, handle, child

    return scene


def charges(*orders):
    return [Charge(f"receipt-{order}") for order in orders]


@pytest.mark.parametrize("path", PATHS)
async def test_sigkill_at_each_point_neither_doubles_nor_loses_the_write(after, path):
    provider = Provider()

    async def case(point):
        order, command_id = point.value, f"bare:{point}"
        async with after(provider, Basket(path, [order]), Doom(point, command_id)) as scene:
            rig, handle, _ = scene
            if point in (Point.AFTER_CLAIM, Point.AFTER_CALL):
                await parked(handle, "AMBIGUOUS")
                await rig.record(command_id, "AMBIGUOUS")
            if point is Point.AFTER_CLAIM:
                assert "stopped or stalled" in (await rig.record(command_id)).reason
                assert provider.count(order) == (0, 0)
                await did_not_happen(rig, command_id)
                await rig.control.retry(command_id)
            elif point is Point.AFTER_CALL:
                assert provider.count(order) == (1, 1)
                await rig.control.resolve(command_id, "happened", output=charges(order)[0])
            assert await outcome(handle) == charges(order)
            assert provider.count(order) == (1, 1)

    await together(*map(case, Point))


async def test_a_crash_under_plain_execute_activity_is_settled_by_evidence_with_no_signal(after):
    async def case(command, point, calls):
        provider, order = Provider(keys=command == "keyed"), point.value
        doom = Doom(point, f"{command}:{order}")
        async with after(provider, Basket("plain", [order], command), doom) as (rig, handle, _):
            assert await outcome(handle) == charges(order)
            assert all(d.by == "lookup" for d in (await rig.record(doom.command_id)).decisions)
        assert provider.count(order) == (calls, 1)

    await together(
        case("keyed", Point.AFTER_CALL, calls=2),
        case("findable", Point.AFTER_CALL, calls=1),
        case("findable", Point.AFTER_CLAIM, calls=1),
    )


async def test_a_crash_in_a_batch_leaves_only_the_calls_in_flight_ambiguous(after):
    provider, orders, held = Provider(), [f"o{i:02}" for i in range(30)], ["o05", "o09", "o14"]
    gate = Gate()
    for order in held:
        provider.script(order, (WRITE, gate))
    basket = Basket("batch", orders, concurrency=3)
    async with after(provider, basket, Doom(), lambda: provider.calls("o14")) as (rig, handle, _):
        gate.open()  # the caller is dead, and from Python 3.12 a server waits for its handlers
        steps = await parked(handle, "AMBIGUOUS")
        assert [step["id"] for step in steps] == [f"bare:{order}" for order in held]
        assert len(await rig.control.list(state="SUCCEEDED")) == 27
        for order in held:
            await rig.control.resolve(f"bare:{order}", "happened", output=charges(order)[0])
        assert await outcome(handle) == charges(*orders)
    assert sorted(call.order for call in provider.received) == orders


async def test_a_worker_frozen_past_its_deadline_makes_no_call_and_loses_no_success(after):
    provider = Provider()

    async def case(path, point):
        order, command_id = f"{path}-{point}", f"bare:{path}-{point}"
        doom = Doom(point, command_id, signal.SIGSTOP)
        async with after(provider, Basket(path, [order]), doom) as (rig, handle, child):
            await eventually(lambda: events(handle, "timer_started"))  # parked
            assert (await read(rig.store, command_id)).state == "AMBIGUOUS"
            os.kill(child.pid, signal.SIGCONT)
            assert await outcome(handle) == charges(order)
            assert provider.count(order) == (1, 1)
            history = (await rig.record(command_id, "SUCCEEDED")).history
        if point is Point.AFTER_CLAIM:
            assert history[0].state == "FAILED_RETRYABLE"
            assert history[0].reason.startswith("no call was made")
        else:
            assert [attempt.state for attempt in history] == ["SUCCEEDED"]

    points = (Point.AFTER_CLAIM, Point.AFTER_CALL)
    await together(*(case(path, point) for path in PATHS for point in points))
