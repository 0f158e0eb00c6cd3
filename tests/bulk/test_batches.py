"""`@cmd.batch`: several writes in one call, each with its own record."""

import asyncio
from datetime import timedelta

import pytest

from counterfoil import (
    Backoff,
    CommandFailed,
    RetryableFailure,
    TerminalFailure,
    command,
    current_attempt,
    current_attempts,
    execute_many,
)
from counterfoil.core import ids
from counterfoil.testing import CommandTester
from counterfoil.testing.staging import SkippingStore
from tests.bulk.support import OldStore, engine_on, send
from tests.support import eventually

DAY = timedelta(days=1)
KEYS = list("abcdefg")


def bank(reply=lambda keys: keys, size=3, single=None, **options):
    """A command whose batch function gives `reply(keys)`, and the list of its calls."""
    calls = []

    @command("pay", key="key", **(single or {}))
    async def pay(key: str) -> str:
        raise AssertionError("The batch function was not used.")

    @pay.batch(size=size, **options)
    async def pay_all(keys: list[str]) -> list[str | Exception]:
        calls.append({k: at.provider_key for k, at in zip(keys, current_attempts(), strict=True)})
        answer = reply(keys)
        return await answer if asyncio.iscoroutine(answer) else answer

    return pay, calls


def raising(error):
    def reply(_keys):
        raise error

    return reply


@pytest.fixture(params=["sets", "one by one"])
async def engine(request, sqlite_url):
    async with engine_on(sqlite_url if request.param == "sets" else OldStore(sqlite_url)) as engine:
        yield engine


async def test_execute_many_sends_batches_and_an_item_of_two_lists_once(rig):
    pay, calls = bank()
    async with rig.worker(pay):
        assert await rig.run(lambda: execute_many(pay, KEYS[:5], concurrency=1)) == KEYS[:5]
        assert await rig.run(lambda: execute_many(pay, [*KEYS, "g"])) == [*KEYS, "g"]

    assert [list(call) for call in calls] == [["a", "b", "c"], ["d", "e"], ["f", "g"]]
    assert calls[1] == {key: ids.provider_key(f"pay:{key}", 1) for key in "de"}


async def test_an_error_in_an_items_place_is_classified_for_that_item(engine):
    errors = {"b": TerminalFailure(), "c": RetryableFailure(), "d": OSError(), "e": KeyError()}
    pay, _ = bank(lambda keys: [errors.get(k, k) for k in keys], 9, {"terminal": KeyError})

    answers = await send(engine, pay, KEYS[:5])

    assert answers == ["a", "DLQ", "FAILED_RETRYABLE", "AMBIGUOUS", "DLQ"]


@pytest.mark.parametrize(
    ("reply", "options", "state"),
    [
        (raising(ConnectionError()), {"single": {"retryable": ConnectionError}}, "AMBIGUOUS"),
        (raising(KeyError()), {"single": {"terminal": KeyError}}, "AMBIGUOUS"),
        (raising(ConnectionError()), {"retryable": ConnectionError}, "FAILED_RETRYABLE"),
        (raising(KeyError()), {"terminal": KeyError}, "DLQ"),
        (lambda keys: ["one too many", *keys], {}, "AMBIGUOUS"),
        (lambda keys: keys[1:], {}, "AMBIGUOUS"),
        (lambda keys: "abc", {}, "AMBIGUOUS"),
        (lambda keys: current_attempt(), {}, "AMBIGUOUS"),
    ],
)
async def test_a_whole_call_is_judged_only_by_the_batchs_own_promises(
    engine, reply, options, state
):
    pay, _ = bank(reply, **options)

    assert await send(engine, pay, KEYS[:3]) == [state] * 3


async def test_concurrency_counts_calls(engine):
    release, running, most = asyncio.Event(), set(), []

    async def reply(keys):
        running.add(keys[0])
        most.append(len(running))
        await release.wait()
        running.remove(keys[0])
        return keys

    pay, _ = bank(reply, size=2)
    sending = asyncio.create_task(send(engine, pay, KEYS, 2))
    await eventually(lambda: len(running) == 2)
    release.set()

    assert await sending == KEYS
    assert max(most) == 2


async def test_a_batch_that_overruns_is_unknown_until_it_returns(sqlite_url):
    release = asyncio.Event()
    pay, calls = bank(lambda keys: _after(release, keys))
    async with engine_on(sqlite_url) as engine:
        assert await send(engine, pay, KEYS[:3], timeout=1.5) == ["AMBIGUOUS"] * 3
        release.set()
        await engine.wait_for_tasks(30)

        assert await send(engine, pay, KEYS[:3]) == KEYS[:3]
    assert len(calls) == 1


async def _after(event, value):
    await event.wait()
    return value


def test_a_lost_reply_is_resent_under_the_same_keys_only_if_the_batch_declares_it():
    pay, calls = bank(single={"resend_within": DAY})
    with CommandTester() as tester:
        tester.fail_next(pay, ConnectionResetError(), after_call=True)
        answers = tester.run_many(pay, KEYS[:4], return_exceptions=True)
    assert [getattr(answer, "state", answer) for answer in answers] == [*["AMBIGUOUS"] * 3, "d"]

    pay, calls = bank(resend_within=DAY)
    with CommandTester() as tester:
        tester.fail_next(pay, ConnectionResetError(), after_call=True)
        assert tester.run_many(pay, KEYS[:3]) == KEYS[:3]
    assert calls[0] == {key: sent for call in calls[1:] for key, sent in call.items()}


def test_only_the_items_that_failed_are_tried_again():
    busy = {"b", "f"}

    def reply(keys):
        answers = [RetryableFailure() if key in busy else key for key in keys]
        busy.difference_update(keys)
        return answers

    pay, _ = bank(reply, single={"retry": Backoff(attempts=2)})
    with CommandTester() as tester:
        assert tester.run_many(pay, KEYS) == KEYS
        assert [call.args for call in tester.calls if call.attempt == 2] == [("b",), ("f",)]


@pytest.mark.parametrize(("point", "unknown"), [("after_call", 3), ("after_save", 0)])
def test_a_crash_leaves_only_one_batch_in_doubt(point, unknown):
    pay, calls = bank()
    with CommandTester() as tester:
        tester.crash_next(pay, point)
        answers = tester.run_many(pay, KEYS, return_exceptions=True)

    assert sum(isinstance(answer, CommandFailed) for answer in answers) == unknown
    assert sorted(key for call in calls for key in call) == KEYS


def test_a_sync_batch_method_gets_its_instance_and_a_tuple_for_each_item():
    class Bank:
        currency = "EUR"

        @command("transfer", key="ref")
        def transfer(self, ref: str, cents: int = 5) -> str:
            raise AssertionError

        @transfer.batch(size=10)
        def transfer_all(self, items: list[tuple[str, int]]) -> list[str]:
            return [f"{cents} {self.currency}" for _, cents in items]

    with CommandTester() as tester:
        assert tester.run_many(Bank().transfer, [("a", 1), ("b",)]) == ["1 EUR", "5 EUR"]


def test_the_tester_runs_a_list_of_a_command_that_has_no_batch():
    @command("note", key="key")
    async def note(key: str) -> str:
        return key

    with CommandTester() as tester:
        tester.fail_next(note, TerminalFailure())
        with pytest.raises(CommandFailed, match="note:a is DLQ"):
            tester.run_many(note, ["a", "b"])
        assert tester.state("note:b") == "SUCCEEDED"


@pytest.mark.parametrize(("window", "answer"), [(None, "AMBIGUOUS"), (DAY, "a")])
async def test_an_unknown_single_call_is_resent_in_a_batch_only_if_that_has_keys(
    sqlite_url, window, answer
):
    @command("pay", key="key", resend_within=DAY)
    async def single(key: str) -> str:
        raise ConnectionResetError

    pay, calls = bank(single={"resend_within": DAY}, resend_within=window)
    store = SkippingStore(sqlite_url)
    async with engine_on(store) as engine:
        assert await send(engine, single, ["a"]) == ["AMBIGUOUS"]
        store.ahead = 3600

        assert await send(engine, pay, ["a"]) == [answer]
    assert len(calls) == (window is not None)
