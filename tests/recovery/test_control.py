"""What `Control` refuses, and what it returns. None of it needs a Temporal server."""

import asyncio
import os
import pty
import re
import sys
from functools import partial
from subprocess import DEVNULL, PIPE

import pytest

from counterfoil import Control, State, command
from counterfoil.control import Refused
from counterfoil.core import reports
from counterfoil.core.admission import Caller
from counterfoil.core.errors import RecordLocked, RefusalCode
from counterfoil.core.record import BackoffSchedule, CallGuarantees, Change
from counterfoil.store import SqlStore
from counterfoil.testing.store_suite import claimed, ended
from tests.cli.program import ROOT


@pytest.fixture
async def store(sqlite_url):
    async with SqlStore(sqlite_url) as opened:
        yield opened


@pytest.fixture
def control(store):
    return Control(None, store=store)


async def test_a_bulk_redo_of_failures_spares_one_that_succeeds_meanwhile(store, control):
    calls = [await claimed(store, id, timeout=-1.0) for id in ("a:1", "a:2")]
    for call in calls:
        await store.update(call.id, partial(reports.failed, call, reports.CallFailure(State.DLQ)))
    job = control.redo_all(command="a", state="dlq", reason="mended", orphans=True)
    assert (await anext(job)).result == "applied"
    await store.update("a:2", partial(reports.succeeded, calls[1], reports.CallSuccess("2")))
    [report] = [report async for report in job]
    assert (report.result, "from DLQ to SUCCEEDED" in report.message) == ("refused", True)
    assert (await control.get("a:2")).state is State.SUCCEEDED


async def test_a_named_redo_that_is_run_again_does_not_write_again(store, control):
    await ended(store, "a:1", State.SUCCEEDED)
    await control.redo("a:1", reason="bug")
    await ended(store, "a:1", State.SUCCEEDED)
    with pytest.raises(Refused, match="already had a redo for this reason"):
        await control.redo("a:1", reason="bug")
    assert (await control.redo("a:1", reason="another bug", dry_run=True)).attempts == 3
    assert (await control.redo("a:1", reason="bug", attempt=2)).attempts == 3


@pytest.mark.parametrize("filters", [{"command": "a"}, {"state": "dlq"}])
def test_a_bulk_redo_has_no_default_command_or_state(control, filters):
    with pytest.raises(Refused, match="needs command= and state="):
        control.redo_all(reason="bug", **filters)


@pytest.mark.parametrize("state", [[], iter(()), ""])
def test_an_empty_filter_does_not_widen_a_decision(control, state):
    with pytest.raises(ValueError, match=r"(?i)state"):
        control.resolve_all("abandon", state=state)


async def test_not_happened_says_when_a_backoff_will_send_it(store, control):
    terms = CallGuarantees(backoff=BackoffSchedule(3, 1.0, 2.0, 9.0))
    await ended(store, "a:1", State.AMBIGUOUS, timeout=-1.0, terms=terms)
    assert "No workflow is waiting" in (await control.resolve("a:1", "not_happened")).message
    caller = Caller("default", "q", "w", "s", waits=True)
    await ended(store, "a:2", State.AMBIGUOUS, timeout=-1.0, terms=terms)
    await claimed(store, "a:2", caller=caller, terms=terms)
    assert "again by itself" in (await control.resolve("a:2", "not_happened")).message


async def test_with_no_client_an_unchecked_output_is_not_blamed_on_the_workers(store, control):
    await ended(store, "a:1", State.AMBIGUOUS)
    with pytest.raises(Refused, match=r"Set TEMPORAL_ADDRESS, or .* --import"):
        await control.resolve("a:1", "happened", output=1)


async def test_the_runbook_lists_the_fields_of_a_records_parts(store, control):
    await ended(store, "a:1", State.FAILED_RETRYABLE)
    await claimed(store, "a:1", caller=Caller("default", "q", "w", "s", waits=True))
    await control.retry("a:1")
    record, page = await control.get("a:1"), (ROOT / "docs/operations.md").read_text()
    for part in ("history", "decisions", "waiters"):
        listed = re.search(rf"^\| `{part}` \|(.*)", page, re.M)[1]
        assert re.findall(r"\w+", listed) == list(vars(getattr(record, part)[0]))


@command("a", key="n")
async def a(n: int) -> int:
    return n


@pytest.fixture
def typed(store):
    return Control(None, store=store, commands=[a])


async def unknown(store, command_id):
    """An ambiguous record whose stored input can be decoded."""
    call = await claimed(store, command_id, timeout=-1.0)
    lost = partial(reports.failed, call, reports.CallFailure(State.AMBIGUOUS))
    await store.update(command_id, lost)
    await store.update(command_id, lambda record, _: Change(record._replace(input="")))


async def code_of(decision):
    with pytest.raises(Refused) as caught:
        await decision
    return caught.value.code


async def test_an_abandoned_write_that_is_found_later_is_accepted_and_flagged(store, typed):
    await unknown(store, "a:1")
    assert "could make it twice" in (await typed.resolve("a:1", "abandon")).message
    await typed.resolve("a:1", "happened", output=7)
    record = await typed.get("a:1")
    assert (record.state, record.flag, record.output) == (State.SUCCEEDED, "late-success", 7)
    assert "reverse the write" in record.next_step


async def test_a_redo_warns_until_the_outcome_is_known(store, control):
    await ended(store, "a:1", State.AMBIGUOUS, timeout=-1.0)
    await control.resolve("a:1", "abandon")
    assert "a second time" in (await control.redo("a:1", reason="r", dry_run=True)).warning
    assert (await control.resolve("a:1", "not_happened")).state is State.DLQ
    assert (await control.redo("a:1", reason="r")).warning == ""


async def test_one_output_for_several_records_is_warned_of(store, typed):
    await unknown(store, "a:1")
    [only] = [r async for r in typed.resolve_all("happened", output=1, dry_run=True)]
    assert only.warning == ""
    await unknown(store, "a:2")
    warned = ["same output" in r.warning async for r in typed.resolve_all("happened", output=1)]
    assert warned == [True, True]


async def test_a_code_tells_a_repeat_from_a_contradiction(store, typed):
    await unknown(store, "a:1")
    assert await code_of(typed.retry("a:9")) == "not_found"
    assert await code_of(typed.retry("a:1")) == "wrong_state"
    assert await code_of(typed.resolve("a:1", "happened", output="x")) == "bad_value"
    assert (await typed.resolve("a:1", "happened", output=1)).code == "applied"
    assert await code_of(typed.resolve("a:1", "happened", output=1)) == "already_applied"
    assert await code_of(typed.resolve("a:1", "happened", output=2)) == "contradiction"
    assert await code_of(typed.resolve("a:1", "not_happened")) == "contradiction"
    await ended(store, "a:2", State.FAILED_RETRYABLE)
    await typed.retry("a:2")
    assert await code_of(typed.retry("a:2", attempt=1)) == "already_applied"
    assert await code_of(typed.resolve("a:2", "abandon", attempt=1)) == "stale_attempt"


def test_the_runbook_lists_every_code():
    page = (ROOT / "docs/operations.md").read_text()
    assert [code for code in RefusalCode if f"| `{code}` |" not in page] == []


async def test_a_locked_record_is_reported_and_holds_up_no_other(store, control, monkeypatch):
    for n in range(4):
        await ended(store, f"a:{n}", State.FAILED_RETRYABLE)
    update, others_done = store.update, asyncio.Event()

    # SQLite has no row locks, so the wait for one is imitated.
    async def locking(command_id, *rest):
        if command_id == "a:0":
            await others_done.wait()
            raise RecordLocked("a:0 is locked")
        return await update(command_id, *rest)

    monkeypatch.setattr(store, "update", locking)
    codes = {}
    async for report in control.retry_all(orphans=True, rate=None):
        codes[report.id] = report.code
        if len(codes) == 3:
            others_done.set()
    assert codes == {"a:0": "locked", "a:1": "applied", "a:2": "applied", "a:3": "applied"}


async def test_a_risky_redo_asks_only_on_a_terminal(store, control, sqlite_url):
    await ended(store, "a:1", State.AMBIGUOUS, timeout=-1.0)
    await control.resolve("a:1", "abandon")
    redo = [sys.executable, "-m", "counterfoil", "redo", "a:1", "--reason=r", "--store", sqlite_url]

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    asked = await asyncio.create_subprocess_exec(*redo, stdin=terminal, stderr=terminal)
    assert await asked.wait() == 1
    assert b"a second time" in os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)
    assert (await control.get("a:1")).state is State.DLQ

    script = await asyncio.create_subprocess_exec(*redo, stdin=DEVNULL, stderr=PIPE)
    _, said = await script.communicate()
    assert (script.returncode, b"a second time" in said) == (0, True)
    assert (await control.get("a:1")).state is State.PENDING
