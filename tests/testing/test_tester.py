import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta

import pytest
from temporalio import activity

from counterfoil import (
    Backoff,
    CommandConflict,
    CommandFailed,
    DuplicateCommand,
    OnDuplicate,
    RetryableFailure,
    State,
    TerminalFailure,
    UserActionRequired,
    command,
)
from counterfoil.core.errors import InvalidCommand
from counterfoil.temporal.command import derive
from counterfoil.testing import CommandTester

HOUR = timedelta(hours=1)


@dataclass
class Note:
    id: str
    text: str = "hello"


def declare(**options):
    @command("send", key="id", **options)
    async def send(note: Note) -> Note:
        activity.heartbeat()
        return note

    return send


def test_a_repeat_is_answered_from_the_record_and_another_input_conflicts(command_tester):
    send = declare()
    assert command_tester.run(send, {"id": "a"}) == command_tester.run(send, Note("a")) == Note("a")
    with pytest.raises(CommandConflict):
        command_tester.run(send, Note("a", "goodbye"))
    [call] = command_tester.calls
    assert (call.command_id, call.attempt, call.args) == ("send:a", 1, (Note("a"),))
    assert call.provider_key == command_tester.record("send:a").provider_key


async def test_an_async_test_awaits_and_shares_its_loop(command_tester):
    @command("where", key="id")
    async def where(id: str) -> bool:
        return asyncio.get_running_loop() is loop

    @command("sync", key="id")
    def sync(id: str, times: int = 2) -> str:
        return activity.info().activity_type * times

    loop = asyncio.get_running_loop()
    assert await command_tester.run(where, "a") is True
    assert await command_tester.run(sync, "a") == "syncsync"
    assert command_tester.state("sync:a") is State.SUCCEEDED


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (RetryableFailure(), State.FAILED_RETRYABLE),
        (ConnectionRefusedError(), State.FAILED_RETRYABLE),
        (TerminalFailure(), State.DLQ),
        (UserActionRequired(), State.USER_ACTION_REQUIRED),
        (TimeoutError(), State.AMBIGUOUS),
    ],
)
def test_a_forced_failure_is_classified_as_a_real_one(command_tester, error, state):
    send = declare(retryable=(ConnectionRefusedError,))
    command_tester.fail_next(send, error)
    with pytest.raises(CommandFailed) as failure:
        command_tester.run(send, Note("a"))
    assert failure.value.state is command_tester.state("send:a") is state
    assert command_tester.calls == []


def test_hours_of_backoff_are_skipped(command_tester):
    send = declare(retry=Backoff(attempts=3, initial=HOUR, maximum=9 * HOUR))
    for _ in range(2):
        command_tester.fail_next(send, RetryableFailure())
    command_tester.run(send, Note("a"))
    first, _, last = command_tester.record("send:a").history
    assert last.started_at - first.started_at >= 3 * HOUR
    assert [call.attempt for call in command_tester.calls] == [3]


@pytest.mark.parametrize(
    ("point", "calls", "state"),
    [
        ("before_claim", 1, State.SUCCEEDED),
        ("after_claim", 0, State.AMBIGUOUS),
        ("after_call", 1, State.AMBIGUOUS),
        ("after_save", 1, State.SUCCEEDED),
    ],
)
def test_each_crash_leaves_what_a_real_one_would(command_tester, caplog, point, calls, state):
    send = declare(on_duplicate=OnDuplicate.FAIL)
    command_tester.crash_next(send, point)
    with pytest.raises(CommandFailed) if state is State.AMBIGUOUS else nullcontext():
        command_tester.run(send, Note("a"))
    assert (len(command_tester.calls), command_tester.state("send:a")) == (calls, state)
    assert not caplog.records


def test_a_resend_keeps_its_key_and_a_long_outage_rules_it_out(command_tester):
    send = declare(resend_within=HOUR)
    command_tester.fail_next(send, TimeoutError(), after_call=True)
    command_tester.run(send, Note("a"))
    first, second = command_tester.calls
    assert first.provider_key == second.provider_key
    command_tester.crash_next(send, "after_call", down_for=2 * HOUR)
    with pytest.raises(CommandFailed, match="AMBIGUOUS"):
        command_tester.run(send, Note("b"))
    assert len(command_tester.calls) == 3


def test_an_operators_decisions_let_the_parked_step_go_on(command_tester):
    send = declare(on_duplicate=OnDuplicate.FAIL)
    for id in "ab":
        command_tester.fail_next(send, TimeoutError())
        with pytest.raises(CommandFailed):
            command_tester.run(send, Note(id))
    command_tester.resolve("send:a", "happened", output=Note("a", "by hand"))
    assert command_tester.run(send, Note("a")).text == "by hand"
    command_tester.resolve("send:b", "not_happened")
    command_tester.retry("send:b")
    command_tester.run(send, Note("b"))
    with pytest.raises(DuplicateCommand):
        command_tester.run(send, Note("b"))
    assert [call[:2] for call in command_tester.calls] == [("send:b", 2)]


def test_not_happened_waits_out_the_calls_own_timeout(command_tester):
    send = declare()
    command_tester.fail_next(send, TimeoutError())
    with pytest.raises(CommandFailed):
        command_tester.run(send, Note("a"), timeout=HOUR)
    command_tester.run(send, Note("b"))
    command_tester.resolve("send:a", "not_happened")
    assert command_tester.state("send:a") is State.FAILED_RETRYABLE


async def test_a_tester_that_is_not_open_says_so():
    with pytest.raises(RuntimeError, match=r"with CommandTester\(\)"):
        await CommandTester().run(declare(), Note("a"))


def test_a_binding_is_held_for_the_run(command_tester):
    send, events = declare(), []

    @asynccontextmanager
    async def lifespan():
        events.append(len(command_tester.calls))
        yield
        events.append(len(command_tester.calls))

    command_tester.run(derive(send, lifespans=(lifespan,)), Note("a"))
    assert events == [0, 1]


def test_mistakes_in_a_test_or_a_command_are_named(command_tester):
    @command("wrong", key="id")
    async def wrong(id: str) -> Note:
        return "not a note"

    with pytest.raises(AssertionError, match="No workflow can read the output of wrong:a"):
        command_tester.run(wrong, "a")
    with pytest.raises(AssertionError, match=r"no record wrong:b\. The store has: wrong:a"):
        command_tester.state("wrong:b")
    with pytest.raises(InvalidCommand, match="not a command"):
        command_tester.run(print, "a")
    with pytest.raises(InvalidCommand, match="its input is wrong"):
        command_tester.run(declare(), {"text": "no id"})


def test_the_plugin_loads_nothing_until_a_test_asks():
    script = (
        "import sys, pytest; before = set(sys.modules); import counterfoil.testing.fixtures; "
        "print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert loaded == ["counterfoil", "counterfoil.testing", "counterfoil.testing.fixtures"]
