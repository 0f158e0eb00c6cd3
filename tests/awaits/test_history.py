import asyncio

from counterfoil import Control
from counterfoil.awaits import wait
from counterfoil.awaits.table import AwaitStore
from counterfoil.temporal.worker import notifier
from tests.awaits.support import YES, approval, waiting
from tests.support import eventually
from tests.support.rig import outcome


async def recorded(handle, kind):
    events, name = (await handle.fetch_history()).events, f"{kind}_event_attributes"
    return [getattr(event, name) for event in events if event.HasField(name)]


def many(count):
    async def body():
        return len(await asyncio.gather(*(approval(n)() for n in range(count))))

    return body


async def test_many_small_answers_take_one_wake_up_and_no_extra_timer(sqlite_rig):
    rig, table = sqlite_rig, AwaitStore(sqlite_rig.store)

    async def all_rest():
        return len(await recorded(handle, "timer_started")) == 40

    async def all_are_due():
        record, now = await table.read("approval:39")
        return now > record.wake_at + 1

    async with rig.worker():
        handle = await rig.start(many(40))
        await eventually(all_rest)
    async with Control(None, store=rig.store) as without_temporal:
        for n in range(40):
            await without_temporal.complete("approval", n, YES)
        await eventually(all_are_due)
    async with rig.worker():
        assert await outcome(handle) == 40
    assert len(await recorded(handle, "workflow_execution_signaled")) == 1
    assert len(await recorded(handle, "timer_started")) == 40


async def test_a_postponed_wake_up_stays_owed_until_its_time(sqlite_rig, monkeypatch):
    rig = sqlite_rig
    monkeypatch.setattr(notifier, "wait_before_waking", lambda *_: 600.0)
    async with rig.worker():
        handle = await waiting(rig)
        await rig.control.complete("approval", "A-1", YES)
        record, now = await AwaitStore(rig.store).read("approval:A-1")
        assert now + 500 < record.wake_at <= now + 600
        assert await recorded(handle, "workflow_execution_signaled") == []
        await handle.terminate()


async def test_periodic_looks_become_rarer_as_they_add_up(sqlite_rig, monkeypatch):
    for name, value in {"_FIRST_LOOK": 0.01, "_LAST_LOOK": 0.01, "_LOOKS_PER_DOUBLING": 1}.items():
        monkeypatch.setattr(wait, name, value)

    async def three_pauses():
        timers = await recorded(handle, "timer_started")
        return timers[2:] and [timer.start_to_fire_timeout.ToMilliseconds() for timer in timers[:3]]

    async with sqlite_rig.worker():
        handle = await sqlite_rig.start(approval())
        assert await eventually(three_pauses) == [10, 20, 40]
        await handle.terminate()
