"""What `Control` refuses, and what it returns. None of it needs a Temporal server."""

import re
from functools import partial

import pytest

from counterfoil import Control, State
from counterfoil.control import Refused
from counterfoil.core import reports
from counterfoil.core.admission import Caller
from counterfoil.core.record import BackoffSchedule, CallGuarantees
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
    assert "again by itself" in (await control.resolve("a:1", "not_happened")).message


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
