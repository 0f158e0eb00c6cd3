import asyncio
import contextvars
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest
from pydantic import BaseModel
from temporalio.contrib.pydantic import pydantic_data_converter

from counterfoil import (
    Accepted,
    Backoff,
    Breaker,
    CommandConflict,
    CommandFailed,
    CommandUndone,
    Control,
    DuplicateCommand,
    Effects,
    Limit,
    OnDuplicate,
    RetryableFailure,
    State,
    TerminalFailure,
    command,
    execute,
)
from counterfoil.core.errors import InvalidCommand
from counterfoil.temporal.command import derive
from tests.recovery.provider import LOST_REPLY, WRITE, Charge, Gate, Payment, Provider, s
from tests.support import eventually
from tests.support.rig import outcome, parked


@pytest.fixture
async def effects(sqlite_url):
    async with Effects(sqlite_url) as effects:
        yield effects


@pytest.fixture
def provider():
    return Provider()


async def failure_of(run):
    with pytest.raises(CommandFailed) as raised:
        await run
    return raised.value


@pytest.mark.parametrize("sync", [False, True])
async def test_callers_at_once_make_one_write_and_all_get_its_output(store_url, provider, sync):
    charge = provider.command(sync=sync)
    async with Effects(store_url) as effects:
        outputs = await asyncio.gather(*(effects.run(charge, Payment("A")) for _ in range(10)))
        with pytest.raises(CommandConflict):
            await effects.run(charge, Payment("A", 11))
    assert outputs == [Charge("receipt-A")] * 10
    assert provider.count("A") == (1, 1)


async def test_callers_who_arrive_together_each_get_their_own_answer(effects, provider):
    charge, gate = provider.command(retry=Backoff(initial=s(0.01))), Gate()
    await effects.run(charge, Payment("made"))
    provider.script("slow", (gate, WRITE))
    provider.script("busy", RetryableFailure())
    provider.script("lost", LOST_REPLY)
    payments = [*map(Payment, ["slow", "A", "A", "busy", "lost", "made", ""]), Payment("made", 11)]
    slow, *others = [asyncio.create_task(effects.run(charge, payment)) for payment in payments]
    answers = await asyncio.gather(*others, return_exceptions=True)
    assert [getattr(answer, "receipt", type(answer)) for answer in answers] == [
        *("receipt-A", "receipt-A", "receipt-busy", CommandFailed, "receipt-made"),
        *(InvalidCommand, CommandConflict),
    ]
    slow.cancel()
    await asyncio.wait([slow])
    gate.open()
    assert await effects.run(charge, Payment("slow")) == Charge("receipt-slow")
    assert sorted(call.order for call in provider.ledger) == ["A", "busy", "lost", "made", "slow"]


@pytest.mark.parametrize("others", ["", "BC"])
async def test_a_caller_that_leaves_at_once_sends_nothing(effects, provider, others):
    charge = provider.command()
    await effects.run(charge, Payment("warm"))
    first, *rest = [asyncio.create_task(effects.run(charge, Payment(o))) for o in f"A{others}"]
    asyncio.get_running_loop().call_soon(first.cancel)
    await asyncio.wait([first, *rest])
    await effects.run(charge, Payment("D"))
    assert sorted(call.order for call in provider.received) == [*others, "D", "warm"]


async def test_each_call_sees_its_own_callers_context_variables(effects):
    request = contextvars.ContextVar("request")

    @command("note", key="number")
    def note(number: int) -> None:
        request.get().append(number)

    async def handler(number):
        request.set(seen := [])
        await asyncio.gather(effects.run(note, number), effects.run(note, -number))
        return sorted(seen)

    assert await asyncio.gather(*map(handler, (1, 2, 3))) == [[-1, 1], [-2, 2], [-3, 3]]


async def test_each_run_is_a_step_of_its_own(effects, provider):
    charge = provider.command(on_duplicate=OnDuplicate.FAIL)
    await effects.run(charge, Payment("A"))
    with pytest.raises(DuplicateCommand):
        await effects.run(charge, Payment("A"))


@pytest.mark.parametrize(
    ("script", "state"),
    [(LOST_REPLY, State.AMBIGUOUS), (TerminalFailure("declined"), State.DLQ)],
)
async def test_retry_failed_repeats_no_unknown_or_refused_write(effects, provider, script, state):
    charge = provider.command()
    provider.script("A", script)
    for retry_failed in (False, True):
        run = effects.run(charge, Payment("A"), retry_failed=retry_failed)
        assert (await failure_of(run)).state is state
    assert len(provider.calls("A")) == 1


async def test_retry_failed_allows_one_attempt_after_an_earlier_failure(effects, provider):
    charge = provider.command()
    provider.script("A", RetryableFailure("busy"), RetryableFailure("still busy"))
    for retry_failed, attempt in [(True, 1), (False, 1), (True, 2)]:
        failure = await failure_of(effects.run(charge, Payment("A"), retry_failed=retry_failed))
        assert (failure.state, failure.attempt) == (State.FAILED_RETRYABLE, attempt)
    with pytest.raises(CommandConflict):
        await effects.run(charge, Payment("A", 11), retry_failed=True)
    retries = [effects.run(charge, Payment("A"), retry_failed=True) for _ in range(5)]
    assert await asyncio.gather(*retries) == [Charge("receipt-A")] * 5
    assert provider.count("A") == (3, 1)
    history = await effects.store.history("charge:A")
    assert [(d.kind, d.by) for d in history.decisions] == [("retry", "effects")] * 2


async def test_a_backoff_a_lookup_and_a_resend_go_on_inside_the_call(effects):
    provider = Provider(keys=True)
    provider.script("A", RetryableFailure(), RetryableFailure())
    provider.script("B", LOST_REPLY)
    provider.script("C", LOST_REPLY)
    await asyncio.gather(
        effects.run(provider.command(retry=Backoff(initial=s(0.01))), Payment("A")),
        effects.run(provider.command(lookup=True), Payment("B")),
        effects.run(provider.command(resend_within=s(600)), Payment("C"), timeout=s(1)),
    )
    assert [provider.count(order) for order in "ABC"] == [(3, 1), (1, 1), (2, 1)]


async def test_a_retry_that_is_too_far_off_is_left_to_the_next_caller(effects, provider):
    provider.script("A", RetryableFailure("busy"))
    charge = provider.command(retry=Backoff(initial=s(100)))
    failure = await failure_of(effects.run(charge, Payment("A")))
    assert 90 < failure.retry_in < 101
    assert "Run it again in" in failure.message and "by itself" not in failure.message


async def test_a_cancelled_caller_leaves_and_its_outcome_is_still_saved(effects, provider):
    charge, gate = provider.command(), Gate()
    provider.script("A", (gate, WRITE))
    first = asyncio.create_task(effects.run(charge, Payment("A")))
    await gate.reached()
    first.cancel()
    await asyncio.wait([first])
    hasty = await failure_of(effects.run(charge, Payment("A"), wait=s(0)))
    assert hasty.state is State.DISPATCHING
    gate.open()
    assert await effects.run(charge, Payment("A")) == Charge("receipt-A")
    assert provider.count("A") == (1, 1)


async def test_run_many_answers_in_order_and_finishes_the_rest_before_it_raises(effects, provider):
    charge = provider.command(retry=Backoff(initial=s(0.01)))
    provider.script("1", RetryableFailure())
    provider.script("2", TerminalFailure("declined"))
    items = [Payment(str(n)) for n in range(20)]
    assert (await failure_of(effects.run_many(charge, items, concurrency=3))).state is State.DLQ
    assert len(provider.ledger) == 19 and provider.most_in_flight <= 3
    answers = await effects.run_many(
        charge, [*items[:3], object(), Payment(""), items[0]], return_exceptions=True
    )
    assert [type(answer) for answer in answers] == [
        *(Charge, Charge, CommandFailed, InvalidCommand, InvalidCommand, Charge)
    ]
    assert len(provider.ledger) == 19


async def test_run_many_retries_failed_items_when_asked(effects, provider):
    charge, items = provider.command(), [Payment("A"), Payment("B")]
    provider.script("B", RetryableFailure())
    await failure_of(effects.run_many(charge, items))
    assert len(await effects.run_many(charge, items, retry_failed=True)) == 2
    assert [provider.count(order) for order in "AB"] == [(1, 1), (2, 1)]


class Order(BaseModel):
    number: int


async def test_values_pass_through_the_converter_for_the_first_caller_too(sqlite_url):
    @command("copy", key="number")
    async def copy(order: Order) -> Order:
        return {"number": order.number}

    async with Effects(sqlite_url, data_converter=pydantic_data_converter) as effects:
        for _ in range(2):
            assert await effects.run(copy, {"number": "7"}) == Order(number=7)


async def test_a_connector_is_opened_once_and_closed_at_the_end(sqlite_url, provider):
    events = []

    @asynccontextmanager
    async def lifespan():
        events.append("open")
        yield
        events.append("close")

    charge = derive(provider.command(), lifespans=(lifespan,))
    async with Effects(sqlite_url) as effects:
        await asyncio.gather(*(effects.run(charge, Payment(order)) for order in "ABC"))
        assert events == ["open"]
    assert events == ["open", "close"]


def test_threads_and_event_loops_share_one_effects(store_url):
    calls, before = [], set(threading.enumerate())

    @command("note", key="number")
    def note(number: int) -> int:
        calls.append(number)
        return number

    def caller(thread):
        if thread % 2:
            return [effects.run_sync(note, number) for number in range(10)]
        return [asyncio.run(effects.run(note, number)) for number in range(10)]

    with Effects(store_url) as effects, ThreadPoolExecutor(8) as threads:
        assert list(threads.map(caller, range(8))) == [list(range(10))] * 8
    assert sorted(calls) == list(range(10))
    asyncio.run(eventually(lambda: set(threading.enumerate()) <= before))


FORKING = """
import os, sys
from counterfoil import Effects, command

@command("note", key="number")
def note(number: int) -> int:
    os.write(1, b"%d " % number)
    return number

effects = Effects(sys.argv[1])
effects.run_sync(note, 0)
children = []
for _ in range(3):
    if not (child := os.fork()):
        break
    children.append(child)
assert [effects.run_sync(note, number) for number in range(10)] == list(range(10))
if child:
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0, 0, 0]
    effects.run_sync(note, 10)
"""


def test_forked_children_and_their_parent_make_each_write_once(store_url):
    env = os.environ | {"PYTHONWARNINGS": "ignore::DeprecationWarning"}
    done = subprocess.run(
        [sys.executable, "-c", FORKING, store_url], capture_output=True, text=True, env=env
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(map(int, done.stdout.split())) == list(range(11))


async def test_bad_arguments_are_refused_before_anything_is_stored(effects, provider):
    class Shop:
        @command("sell", key="item")
        async def sell(self, item: str) -> str:
            return item

    charge = provider.command()
    for error, run in [
        (InvalidCommand, lambda: effects.run(len, "A")),
        (InvalidCommand, lambda: effects.run(Shop.sell, "A")),
        (InvalidCommand, lambda: effects.run(charge)),
        (TypeError, lambda: effects.run(charge, Payment("A"), timeout=5)),
        (TypeError, lambda: effects.run(charge, payment=Payment("A"))),
        (TypeError, lambda: effects.run_many(Shop().sell, "ABC")),
        (ValueError, lambda: effects.run(charge, Payment("A"), wait=s(-1))),
        (ValueError, lambda: effects.run_many(charge, [Payment("A")], concurrency=0)),
    ]:
        with pytest.raises(error):
            await run()
    assert await effects.store.counts() == []
    assert await effects.run(Shop().sell, "A") == "A"


async def test_after_an_operators_retry_the_next_caller_sends(effects, provider):
    charge = provider.command()
    provider.script("A", RetryableFailure())
    await failure_of(effects.run(charge, Payment("A")))
    await Control(None, store=effects.store).retry("charge:A")
    assert await effects.run(charge, Payment("A")) == Charge("receipt-A")


async def test_a_worker_wakes_a_workflow_whose_write_effects_made(sqlite_rig, effects, provider):
    charge = provider.command()
    provider.script("A", RetryableFailure())
    async with sqlite_rig.worker(charge) as rig:
        handle = await rig.start(lambda: execute(charge, Payment("A")))
        await parked(handle)
        await effects.run(charge, Payment("A"), retry_failed=True)
        assert await outcome(handle) == {"receipt": "receipt-A"}
        with pytest.raises(InvalidCommand, match="outside workflows"):
            await rig.run(lambda: effects.run(charge, Payment("B")))
    assert provider.count("A") == (2, 1)


async def test_a_block_that_ends_closes_nothing_that_another_still_uses(sqlite_url, provider):
    charge, gate, effects = provider.command(), Gate(), Effects(sqlite_url)
    provider.script("A", (gate, WRITE))
    with effects:
        first = asyncio.create_task(effects.run(charge, Payment("A")))
        await gate.reached()
        async with effects:
            await effects.run(charge, Payment("B"))
        gate.open()
        assert await first == Charge("receipt-A")


async def test_an_accepted_write_is_not_told_as_failed_and_a_later_run_gets_it(effects, provider):
    charge = provider.command(completes_within=s(600))
    provider.script("A", (WRITE, Accepted("ref-A")))
    failure = await failure_of(effects.run(charge, Payment("A"), wait=s(0), retry_failed=True))
    assert failure.state is State.ACCEPTED and "Do not treat it as failed" in failure.message
    control = Control(None, store=effects.store, commands=[charge])
    await control.observe("happened", reference="ref-A", output=Charge("late"))
    assert await effects.run(charge, Payment("A")) == Charge("late")
    assert provider.count("A") == (1, 1)


async def test_an_undone_write_is_not_handed_out(effects, provider):
    charge = provider.command()

    @charge.undo
    async def refund(payment: Payment, made: Charge) -> None: ...

    await effects.run(charge, Payment("A"))
    await Control(None, store=effects.store).undo("charge:A", reason="returned")
    with pytest.raises(CommandUndone):
        await effects.run(charge, Payment("A"), retry_failed=True)
    [answer] = await effects.run_many(charge, [Payment("A")], return_exceptions=True)
    assert isinstance(answer, CommandUndone) and provider.count("A") == (1, 1)


async def test_run_many_uses_the_batch_function(effects, provider):
    charge, batches = provider.command(), []

    @charge.batch(size=10)
    async def charge_many(payments):
        batches.append(len(payments))
        return [Charge(payment.order) for payment in payments]

    orders = [str(n) for n in range(20)]
    assert await effects.run_many(charge, map(Payment, orders)) == list(map(Charge, orders))
    assert (batches, provider.received) == ([10, 10], [])


async def test_a_limit_is_waited_for_and_a_pause_or_an_open_breaker_is_told(sqlite_url, provider):
    charge = provider.command(limit=Limit("bank", concurrency=1))
    provider.script("down", RetryableFailure())
    async with Effects(sqlite_url, breaker=Breaker(failures=1)) as effects:
        await effects.run_many(charge, map(Payment, "ABC"))
        assert provider.most_in_flight == 1
        await failure_of(effects.run(charge, Payment("down")))
        held = await failure_of(effects.run(charge, Payment("D"), wait=s(0)))
        assert held.held_back == "breaker" and "Only a caller sends it" in held.message
        await Control(None, store=effects.store).pause("charge")
    async with Effects(sqlite_url) as effects:
        paused = await failure_of(effects.run(charge, Payment("D"), wait=None))
        assert "once it has been resumed" in paused.message
        assert await effects.run(charge, Payment("A")) == Charge("receipt-A")
    assert provider.calls("D") == []
