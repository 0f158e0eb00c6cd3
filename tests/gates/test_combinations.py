"""Limits, breakers and pauses together with the other things that a command can declare."""

import asyncio
import itertools
import subprocess
import sys
from datetime import timedelta
from functools import partial

import pytest

from counterfoil import (
    Accepted,
    AmbiguousOutcome,
    Backoff,
    Breaker,
    CommandFailed,
    Control,
    Effects,
    Limit,
    NotFound,
    RetryableFailure,
    State,
    execute,
    execute_many,
    saga,
)
from counterfoil.core.record import Change
from counterfoil.delay import DelayClient, MessageState, Route
from counterfoil.engine.bulk import run_many
from counterfoil.engine.gates import gates
from counterfoil.engine.lookups import look_up
from counterfoil.testing import CommandTester
from tests.gates.support import HOUR, MOMENT, Bank, Payout, engines, failed, held, job_of, send
from tests.support.rig import NOW, outcome
from tests.support.waiting import eventually


def hourly(calls):
    return Limit("bank", rate=1, per=HOUR, burst=calls)


def with_batch(payout, bank, size=10):
    """Give `payout` a batch function, and return the list of the sizes of its calls."""
    sizes = []

    @payout.batch(size=size, retryable=RetryableFailure)
    async def payout_many(items: list[Payout]) -> list[str]:
        sizes.append(len(items))
        if bank.error is not None:
            raise bank.error
        bank.calls += [item.ref for item in items]
        return [f"paid {item.ref}" for item in items]

    return sizes


async def make_poll_due(engine):
    def rule(record, _at):
        return Change(record._replace(unknown=record.unknown._replace(lookup_at=1.0)))

    await engine.update("payout:a", rule)


@pytest.mark.parametrize("batched", [False, True])
async def test_a_pause_stops_an_undeclared_command_in_the_middle_of_a_list(
    store_url, batched, monkeypatch
):
    monkeypatch.setattr(gates, "PAUSE_READING", 0.0)
    bank = Bank()
    payout = bank.command()
    if batched:
        with_batch(payout, bank)
    async with engines(store_url) as [engine], Control(None, store=store_url) as control:

        async def pause_half_way():
            if len(bank.calls) >= 20:
                await control.pause("payout")
            return True

        jobs = [job_of(engine, payout, str(n)) for n in range(100)]
        answers = await run_many(engine, jobs, 2, pause_half_way)
        waiting = [answer.held_back for answer in answers if isinstance(answer, CommandFailed)]
        assert 20 <= len(bank.calls) <= 40 and waiting == ["pause"] * (100 - len(bank.calls))
        assert len(await control.list(command="payout")) == len(bank.calls)
        await control.resume("payout")
        answers = await run_many(engine, jobs, 2)
    assert [answer.output for answer in answers] == [f"paid {n}" for n in range(100)]
    assert len(bank.calls) == 100


async def test_a_failed_batch_is_one_failure_and_a_breakers_trial_is_one_item(sqlite_url):
    bank = Bank()
    payout = bank.command(breaker=Breaker(2, HOUR, HOUR))
    sizes, bank.error = with_batch(payout, bank), AmbiguousOutcome()
    async with engines(sqlite_url) as [engine]:
        await run_many(engine, [job_of(engine, payout, str(n)) for n in range(60)], 1)
    assert sizes == [10, 10]
    async with engines(sqlite_url) as [engine]:
        engine.store.ahead += HOUR.total_seconds()
        await run_many(engine, [job_of(engine, payout, str(n)) for n in range(20, 60)], 1)
    assert sizes == [10, 10, 1]


async def test_delayed_messages_share_a_batch_call_and_the_rest_wait(sqlite_rig):
    bank = Bank()
    payout = bank.command(limit=hourly(1))
    sizes, route = with_batch(payout, bank), Route("payout", sqlite_rig.queue)
    async with sqlite_rig.control, DelayClient(sqlite_rig.client) as delay:
        keys = [str(n) for n in range(25)]
        for key in keys:
            await delay.schedule(route, Payout(key), key=key, after=NOW)

        async def states():
            found = [await delay.get(route.message_id(key)) for key in keys]
            ends = (MessageState.PUBLISHED, MessageState.RETRY_WAIT)
            return all(one and one.state in ends for one in found) and [m.state for m in found]

        async with sqlite_rig.worker(payout):
            published = (await eventually(states)).count(MessageState.PUBLISHED)
    assert sizes == [published] and published == len(bank.calls)


async def test_a_sagas_undo_waits_for_its_pause_and_needs_no_person(sqlite_rig):
    rig, bank, refunds = sqlite_rig, Bank(), []
    payout = bank.command()

    @payout.undo(limit=Limit("refunds", concurrency=1))
    async def refund(p: Payout) -> None:
        refunds.append(p.ref)

    async def order():
        try:
            async with saga():
                await execute(payout, Payout("a"))
                raise KeyError
        except KeyError:
            return "undone"

    await rig.control.pause("refunds")
    async with rig.worker(payout):
        handle = await rig.start(order)

        async def undo_waits():
            record = await rig.control.get("payout:a")
            return record and "held back, since refunds is paused" in record.next_step and record

        assert not (await eventually(undo_waits)).flags and not refunds
        await rig.control.resume("refunds")
        assert await outcome(handle) == "undone"
        await rig.record("payout:a", State.UNDONE)
    assert refunds == ["a"]


async def test_a_poll_that_two_workers_find_due_counts_once_and_ignores_a_pause(sqlite_url):
    bank, polls = Bank(), []
    payout = bank.command(limit=hourly(3), completes_within=HOUR, breaker=Breaker(1))

    @payout.lookup
    async def find(p: Payout) -> str:
        polls.append(p.ref)
        raise NotFound

    bank.error = Accepted("tr_1")
    async with engines(sqlite_url, 2) as workers, Control(None, store=sqlite_url) as control:
        assert (await failed(send(workers[0], payout, "a"))).state is State.ACCEPTED
        await control.pause("payout")
        await make_poll_due(workers[0])
        for engine in workers:
            await engine.gates.start_watching()
            await look_up(engine, payout, job_of(engine, payout, "a").input.definition, "payout:a")
            await engine.wait_for_tasks(5)
        assert polls == ["a"]
        await control.resume("payout")
        await engine.gates.start_watching()
        bank.error = None
        await send(engine, payout, "b")
        assert (await held(send(engine, payout, "c"))).held_back == "rate"


async def test_an_accepted_write_with_no_lookup_uses_no_more_of_the_rate(sqlite_url):
    bank = Bank()
    payout = bank.command(limit=hourly(2), completes_within=HOUR)
    bank.error = Accepted("tr_1")
    async with engines(sqlite_url) as [engine]:
        await failed(send(engine, payout, "a"))
        await make_poll_due(engine)
        await look_up(engine, payout, job_of(engine, payout, "a").input.definition, "payout:a")
        await failed(send(engine, payout, "b"))
    assert bank.calls == ["a", "b"]


def test_an_event_loop_that_ends_gives_its_slots_back(sqlite_url):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", concurrency=1))
    for number in range(3):
        items = [Payout(f"{number}-{n}") for n in range(20)]
        asyncio.run(Effects(sqlite_url).run_many(payout, items, wait=NOW))
    assert len(bank.calls) == 60


SCRIPT = """
import sys
from counterfoil import Effects, Limit
from tests.gates.support import Bank, Payout

payout, effects = Bank().command(limit=Limit("bank", concurrency=1)), Effects(sys.argv[1])
for number in range(60):
    effects.run_sync(payout, Payout(str(number)))
"""


async def test_a_script_that_exits_gives_its_slots_back(sqlite_url):
    argv = [sys.executable, "-c", SCRIPT, sqlite_url]
    ended = await asyncio.to_thread(subprocess.run, argv, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    async with engines(sqlite_url) as [engine]:
        await send(engine, Bank().command(limit=Limit("bank", concurrency=1)), "next")


async def test_effects_waits_out_a_breaker_within_its_wait_and_raises_after(sqlite_url):
    bank = Bank()
    payout = bank.command(breaker=Breaker(1, 4 * MOMENT, HOUR))
    bank.error = AmbiguousOutcome()
    async with Effects(sqlite_url) as effects:
        await failed(effects.run(payout, Payout("a")))
        bank.error = None
        assert (await held(effects.run(payout, Payout("b"), wait=NOW))).held_back == "breaker"
        assert await effects.run(payout, Payout("b")) == "paid b"
    assert bank.calls == ["a", "b"]


@pytest.mark.parametrize("batched", [False, True])
def test_the_tester_skips_the_waits_of_a_list(batched):
    bank = Bank()
    payout = bank.command(limit=hourly(1), breaker=Breaker(1), retry=Backoff())
    if batched:
        with_batch(payout, bank, size=2)
    with CommandTester() as tester:
        tester.fail_next(payout, RetryableFailure("down"))
        outputs = tester.run_many(payout, [Payout(ref) for ref in "abc"])
    assert outputs == ["paid a", "paid b", "paid c"]


def test_the_tester_gives_up_on_a_list_when_the_probe_never_works():
    payout = Bank().command(breaker=Breaker(1, HOUR / 12), retry=Backoff())
    payout.probe(lambda: False)
    with CommandTester() as tester:
        tester.fail_next(payout, RetryableFailure("down"))
        errors = tester.run_many(payout, [Payout("a"), Payout("b")], return_exceptions=True)
    assert [error.held_back for error in errors] == ["breaker", "breaker"]


def test_the_tester_skips_the_wait_of_an_undo():
    payout = Bank().command(limit=hourly(1))

    @payout.undo(limit=hourly(1))
    async def refund(p: Payout) -> None: ...

    with CommandTester() as tester:
        tester.run(payout, Payout("a"))
        assert tester.undo(payout, Payout("a")) is State.UNDONE


async def test_lists_that_wait_for_a_limit_leave_activity_slots_to_other_commands(sqlite_rig):
    rig, bank = sqlite_rig, Bank()
    payout, other = bank.command(limit=Limit("bank", rate=2)), Bank().command("other")
    refs = map(str, itertools.count())
    # A chunk that stayed in its activity until it had ended would need several minutes.
    lists = [[Payout(next(refs)) for _ in range(200)] for _ in range(5)]
    async with rig.worker(payout, other, max_concurrent_activities=4):
        handles = [await rig.start(partial(execute_many, payout, x, concurrency=1)) for x in lists]
        await eventually(lambda: len({int(ref) // 200 for ref in bank.calls}) >= 4)
        assert await rig.execute(other, Payout("a"), timeout=timedelta(seconds=5)) == "paid a"
        assert len(bank.calls) < 100
        for handle in handles:
            await handle.terminate()
