import asyncio
from datetime import timedelta

import pytest

from counterfoil import (
    AmbiguousOutcome,
    Backoff,
    Breaker,
    CommandFailed,
    Control,
    Limit,
    RetryableFailure,
    State,
    TerminalFailure,
)
from counterfoil.core import breakers
from counterfoil.core.breakers import Circuit, Outcome
from counterfoil.engine.observer import Observer
from counterfoil.testing import CommandTester
from tests.gates.support import HOUR, MOMENT, Bank, Payout, engines, failed, held, persist, send
from tests.support.waiting import eventually

SLOW = Breaker(failures=3, cool_down=HOUR, max_cool_down=HOUR)
QUICK = Breaker(failures=3, cool_down=MOMENT, max_cool_down=MOMENT)


class Changes(Observer):
    def __init__(self):
        self.seen = []

    def breaker_changed(self, name, is_open):
        self.seen.append((name, is_open))


async def open_it(engine, bank, cmd):
    bank.error = AmbiguousOutcome("down")
    for ref in "abc":
        await failed(send(engine, cmd, ref))
    await engine.wait_for_tasks(60)


async def test_failures_on_one_worker_hold_back_the_whole_limit_on_another(store_url):
    bank, limit, changes = Bank(), Limit("bank"), Changes()
    payout, refund = bank.command(limit=limit, breaker=SLOW), bank.command("refund", limit=limit)
    async with engines(store_url, 2, changes) as (first, second):
        await send(second, refund, "before")
        await open_it(first, bank, payout)

        error = await held(send(second, refund, "d"))

        assert (error.held_back, error.facts["held_by"]) == ("breaker", "bank")
        assert (await send(second, refund, "before")).recorded
        control = Control(None, store=first.store)
        view = next(view for view in await control.limits() if view.kind == "breaker")
        assert (view.state, view.commands) == ("open", ("payout", "refund"))
        assert view.until - view.since == pytest.approx(HOUR, abs=MOMENT)

        bank.error = None
        assert await control.resume("bank")
        async with engines(store_url, 1, changes) as [third]:
            await send(third, refund, "d")
            await third.wait_for_tasks(60)
        assert [view.kind for view in await control.limits()] == ["limit"]
    assert bank.calls == ["before", "a", "b", "c", "d"]
    assert changes.seen == [("bank", True), ("bank", False)]


@pytest.mark.parametrize("sign", [None, TerminalFailure("declined")])
async def test_a_success_or_a_refusal_ends_a_run_of_failures(sqlite_url, sign):
    bank = Bank()
    payout = bank.command(breaker=SLOW)
    down = RetryableFailure("down")
    async with engines(sqlite_url) as [engine]:
        for number, bank.error in enumerate([down, down, sign, down, down, None]):
            await persist(engine, payout, str(number))
    assert len(bank.calls) == 6


async def test_only_one_write_of_all_workers_is_the_trial(store_url):
    bank = Bank()
    payout = bank.command(breaker=QUICK)
    async with engines(store_url, 3) as workers:
        await open_it(workers[0], bank, payout)
        bank.error = None
        bank.answering.clear()
        sends = asyncio.gather(*(persist(workers[n % 3], payout, str(n)) for n in range(12)))
        await eventually(lambda: bank.in_flight)
        for worker in workers:
            await held(send(worker, payout, "late"))
        assert bank.most_in_flight == 1
        bank.answering.set()
        assert await sends == [f"paid {n}" for n in range(12)]


async def test_a_probe_is_tried_in_place_of_a_write(sqlite_url):
    bank, probes = Bank(), []
    payout = bank.command(breaker=QUICK)

    @payout.probe
    def bank_is_up() -> None:
        probes.append(1)
        if bank.error:
            raise ConnectionError

    async with engines(sqlite_url, 2) as workers:
        await open_it(workers[0], bank, payout)
        sends = asyncio.gather(*(persist(workers[n % 2], payout, str(n)) for n in range(6)))
        await eventually(lambda: len(probes) >= 3)
        assert bank.calls == list("abc")
        bank.error = None
        assert await sends == [f"paid {n}" for n in range(6)]


def after(*outcomes, row=None, now=0.0):
    return breakers.report(outcomes, row or Circuit(), now)


def trial_fails(row, **facts):
    now = breakers.trial_at(row, facts.get("is_retry", False))
    row = breakers.begin_trial("t", facts.get("is_retry", False), 60, row, now)
    return after(Outcome(False, trial="t", **facts), row=row, now=now), now


OPEN = after(*[Outcome(False, "payout", Breaker())] * 5)


def test_the_cool_down_doubles_from_five_seconds_to_five_minutes():
    row, waits = OPEN, [OPEN.until]
    for _ in range(7):
        row, now = trial_fails(row)
        waits.append(row.until - now)
    assert waits == [5, 10, 20, 40, 80, 160, 300, 300]


def test_inputs_that_always_fail_never_make_a_new_write_wait_over_five_seconds():
    row = OPEN
    for _ in range(20):
        row, now = trial_fails(row, is_retry=True)
        assert breakers.trial_at(row, False) - now == 5 < breakers.trial_at(row, True) - now


def test_a_call_from_before_it_opened_neither_closes_it_nor_lengthens_the_wait():
    assert after(Outcome(True), Outcome(False, "payout", Breaker()), row=OPEN) == OPEN


def test_the_trial_of_a_dead_worker_ends_at_its_deadline():
    row = breakers.begin_trial("dead", False, 60, OPEN, 5.0)
    assert breakers.begin_trial("next", False, 60, row, 64.0).trial == "dead"
    assert breakers.begin_trial("next", False, 60, row, 65.0).trial == "next"


def test_the_tester_skips_the_waits_of_limits_and_breakers():
    bank = Bank()
    limit = Limit("bank", rate=1, per=24 * HOUR, concurrency=1)
    payout = bank.command(limit=limit, breaker=Breaker(failures=2), retry=Backoff())
    with CommandTester() as tester:
        for _ in range(3):
            tester.fail_next(payout, RetryableFailure("down"))
        assert [tester.run(payout, Payout(ref)) for ref in "ab"] == ["paid a", "paid b"]
        assert tester.record("payout:a").attempts == 4


def test_the_tester_raises_when_the_probe_never_works():
    payout = Bank().command(breaker=Breaker(failures=1), retry=Backoff())

    @payout.probe
    async def bank_is_up() -> bool:
        return False

    with CommandTester() as tester, pytest.raises(CommandFailed) as error:
        tester.fail_next(payout, RetryableFailure("down"))
        tester.run(payout, Payout("a"))
    assert (error.value.held_back, error.value.state) == ("breaker", State.FAILED_RETRYABLE)


def test_options_that_make_no_sense_are_refused():
    with pytest.raises(ValueError, match="whole number"):
        Breaker(failures=0)
    with pytest.raises(ValueError, match="at least cool_down"):
        Breaker(cool_down=timedelta(hours=1))
    with pytest.raises(TypeError, match="takes a Breaker"):
        Bank().command(breaker=Breaker)
    with pytest.raises(TypeError, match="takes a Limit"):
        Bank().command(limit=50)
    with pytest.raises(TypeError, match="no arguments"):
        Bank().command(breaker=SLOW).probe(lambda payout: None)
