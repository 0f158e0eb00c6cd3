import asyncio
from datetime import timedelta

import pytest
import sqlalchemy as sa

from counterfoil import (
    AmbiguousOutcome,
    Control,
    Effects,
    Limit,
    NotFound,
    RetryableFailure,
    State,
)
from counterfoil.core.errors import InvalidCommand
from counterfoil.core.record import Change
from counterfoil.engine.bulk import run_many
from counterfoil.engine.gates import timing
from counterfoil.store.protocol import read
from counterfoil.store.sql import gates
from counterfoil.store.sql.gate_schema import GateTables
from tests.gates.support import HOUR, Bank, Payout, engines, failed, held, job_of, persist, send
from tests.support.waiting import eventually


async def test_a_write_over_the_rate_has_no_record_and_a_repeat_does_not_wait(store_url):
    bank, limit = Bank(), Limit("bank", rate=1, per=HOUR)
    payout, refund = bank.command(limit=limit), bank.command("refund", limit=limit)
    async with engines(store_url, 2) as (first, second):
        await send(first, payout, "a")

        error = await held(send(second, refund, "b"))

        assert (error.held_back, error.state, error.attempt) == ("rate", State.PENDING, 0)
        assert error.retry_in == pytest.approx(3600, abs=60)
        assert "bank is at its rate limit. Nothing was sent" in error.message
        assert await read(second.store, "refund:b") is None
        assert (await send(second, payout, "a")).recorded
        [view] = await Control(None, store=first.store).limits()
    assert bank.calls == ["a"]
    assert (view.state, view.commands, view.settings) == (
        "rate",
        ("payout", "refund"),
        "1 in 3600 s",
    )


async def test_repeats_in_a_list_use_none_of_the_rate(sqlite_url):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", rate=1, per=HOUR, burst=2))
    async with Effects(sqlite_url) as effects:
        await effects.run_many(bank.command(), map(Payout, "abcdef"))
        await effects.run_many(payout, map(Payout, "abcdef"))
    async with Effects(sqlite_url) as effects:
        assert await effects.run_many(payout, map(Payout, "xy")) == ["paid x", "paid y"]


async def test_a_burst_goes_at_once(sqlite_url):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", rate=24, per=24 * HOUR, burst=3))
    async with engines(sqlite_url) as [engine]:
        await asyncio.gather(*(send(engine, payout, ref) for ref in "abc"))
        await held(send(engine, payout, "d"))
    assert sorted(bank.calls) == list("abc")


async def test_three_workers_share_the_slots_and_all_get_through(store_url):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", concurrency=2))
    bank.answering.clear()
    async with engines(store_url, 3) as workers:
        sends = asyncio.gather(*(persist(workers[n % 3], payout, str(n)) for n in range(30)))
        await eventually(lambda: bank.in_flight == 2)
        assert (await held(send(workers[2], payout, "x", patience=0))).held_back == "concurrency"
        bank.answering.set()
        assert await sends == [f"paid {n}" for n in range(30)]
    assert (bank.most_in_flight, len(bank.calls)) == (2, 30)


async def test_a_call_past_its_deadline_gives_up_its_slot(sqlite_url):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", concurrency=1))
    bank.answering.clear()
    async with engines(sqlite_url, 2) as (first, second):
        assert (await failed(send(first, payout, "a", timeout=0.5))).attempt >= 1
        sending = asyncio.create_task(persist(second, payout, "b"))
        await eventually(lambda: "b" in bank.calls)
        bank.answering.set()
        await sending


async def test_a_write_that_is_cancelled_while_it_waits_is_never_sent(sqlite_url):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", concurrency=1))
    bank.answering.clear()
    async with engines(sqlite_url) as [engine]:
        first = asyncio.create_task(send(engine, payout, "a"))
        await eventually(lambda: bank.calls)
        waiting = asyncio.create_task(send(engine, payout, "b", patience=60))
        control = Control(None, store=engine.store)

        async def is_full():
            return any(view.state == "concurrency" for view in await control.limits())

        await eventually(is_full)
        waiting.cancel()
        bank.answering.set()
        await first
        await persist(engine, payout, "c")
        assert await read(engine.store, "payout:b") is None
    assert bank.calls == ["a", "c"]


async def test_a_resend_goes_before_the_writes_that_were_waiting(sqlite_url):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", concurrency=1), resend_within=HOUR)
    async with engines(sqlite_url) as [engine]:
        bank.error = AmbiguousOutcome()
        await failed(send(engine, payout, "unknown"))
        bank.error = None
        bank.answering.clear()
        sends = [asyncio.create_task(send(engine, payout, ref, patience=60)) for ref in "abc"]
        await eventually(lambda: bank.in_flight)

        def make_it_due(record, at):
            unknown = record.unknown._replace(quiet_at=0.0, resend_after=0.0)
            return Change(record._replace(unknown=unknown))

        await engine.update("payout:unknown", make_it_due)
        sends.append(asyncio.create_task(send(engine, payout, "unknown", patience=60)))
        [queue] = engine.gates._queues.values()
        await eventually(lambda: len(queue._waiters) == 3)
        bank.answering.set()
        await asyncio.gather(*sends)
    assert bank.calls[2] == "unknown"


async def test_a_retry_after_holds_back_every_command_of_the_limit_on_every_worker(store_url):
    bank, limit = Bank(), Limit("bank", concurrency=10)
    payout, refund = bank.command(limit=limit), bank.command("refund", limit=limit)
    async with engines(store_url, 2) as (first, second):
        bank.error = RetryableFailure("slow down", retry_after=600)
        await failed(send(first, payout, "a"))
        await first.wait_for_tasks(60)

        error = await held(send(second, refund, "b"))

    assert (error.held_back, bank.calls) == ("retry_after", ["a"])
    assert error.retry_in == pytest.approx(600, abs=60)


async def test_a_lookup_counts_toward_the_rate_and_is_put_off_without_using_a_try(sqlite_url):
    bank, lookups = Bank(), []
    payout = bank.command(limit=Limit("bank", rate=2, per=2 * HOUR, burst=3))

    @payout.lookup
    async def find(p: Payout) -> str:
        lookups.append(p.ref)
        raise NotFound

    bank.error = AmbiguousOutcome()
    async with engines(sqlite_url) as [engine]:
        await failed(send(engine, payout, "a"))
        error = await failed(send(engine, payout, "b"))
        record = await read(engine.store, "payout:b")
    assert (bank.calls, lookups) == (["a", "b"], ["a"])
    assert record.unknown.lookups == 0
    assert error.retry_in == pytest.approx(3600, abs=60)


async def test_each_account_has_its_own_limit_and_idle_counters_are_deleted(store_url, monkeypatch):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", rate=1, per=HOUR, by="account"))
    brief = bank.command("brief", limit=Limit("brief", rate=1000, by="account"))
    monkeypatch.setitem(gates._KEPT, "group", 0.0)
    async with engines(store_url) as [engine]:
        await send(engine, payout, "a", "busy@example.com")
        await held(send(engine, payout, "b", "busy@example.com"))
        await send(engine, payout, "c", "quiet")
        await asyncio.gather(*(send(engine, brief, str(n), f"account-{n}") for n in range(50)))
        table = GateTables(engine.store.names).gates

        async def only_the_hourly_ones_are_left():
            await gates.GateStore(engine.store).delete_idle()
            rows = await engine.store.database.rows(sa.select(table))
            return len(rows) == 2 and rows

        rows = await eventually(only_the_hourly_ones_are_left)
        await held(send(engine, payout, "b", "busy@example.com"))
    assert "busy@" not in str(rows)


async def test_a_write_with_no_value_for_by_is_refused_with_nothing_sent(sqlite_url):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", rate=5, by="account"))
    async with Effects(sqlite_url) as effects:
        answers = await effects.run_many(
            payout, [Payout("a", ""), Payout("b")], return_exceptions=True
        )
    assert isinstance(answers[0], InvalidCommand) and "limit goes by is empty" in str(answers[0])
    assert bank.calls == ["b"]


async def test_a_limit_that_is_never_reached_costs_far_less_than_a_write_for_each_call(sqlite_url):
    bank = Bank()
    payout = bank.command(limit=Limit("bank", rate=1_000_000, concurrency=1000))
    async with Effects(sqlite_url) as effects:
        await effects.run(payout, Payout("first"))
        table = GateTables(effects.store.names).gates

        async def version():
            return (await effects.store.database.rows(sa.select(table.c.version)))[0][0]

        before = await version()
        await effects.run_many(payout, [Payout(str(n)) for n in range(1000)], concurrency=50)
        assert await version() - before < 250
    assert len(bank.calls) == 1001


async def test_a_batch_call_counts_once(sqlite_url):
    bank, batches = Bank(), []
    payout = bank.command(limit=Limit("bank", rate=2, per=2 * HOUR, burst=2))

    @payout.batch(size=10)
    async def payout_many(items: list[Payout]) -> list[str]:
        batches.append(len(items))
        return ["paid"] * len(items)

    async with engines(sqlite_url) as [engine]:
        jobs = [job_of(engine, payout, str(n)) for n in range(35)]
        answers = await run_many(engine, jobs, 4)
    assert batches == [10, 10]
    causes = [getattr(answer, "held_back", None) for answer in answers]
    assert causes == [None] * 20 + ["rate"] * 15


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"rate": 0}, ValueError, "over zero"),
        ({"rate": float("nan")}, ValueError, "over zero"),
        ({"rate": "50"}, ValueError, "a number"),
        ({"rate": 5, "per": 1}, TypeError, "timedelta"),
        ({"rate": 5, "per": timedelta(0)}, ValueError, "more than zero"),
        ({"concurrency": 2.5}, ValueError, "whole number"),
        ({"concurrency": True}, ValueError, "whole number"),
        ({"burst": 5}, ValueError, "needs a rate"),
        ({"by": ""}, TypeError, "field name"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(options, error, says):
    with pytest.raises(error, match=says):
        Limit("bank", **options)


def test_nobody_waits_behind_a_crowd_that_has_gone(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(timing, "clock", lambda: now[0])
    line = timing.Line()
    assert [line.join(1.0, 0.5) for _ in range(1000)][-1] == 500.5
    now[0] += 11
    assert line.join(1.0, 0.5) == 1.0


def test_many_late_calls_at_one_moment_do_not_make_their_delay_usual(monkeypatch):
    now, delay = [0.0], timing.UsualDelay(0.0)
    monkeypatch.setattr(timing, "clock", lambda: now[0])
    assert [delay.given(0.8) for _ in range(100)][-1] == pytest.approx(0.1)
    for _ in range(100):
        now[0] += 0.02
        usual = delay.given(0.8)
    assert usual == pytest.approx(0.8, abs=0.01)
