"""Cases in which a ledger lacks an unknown write, and sending it again could still pay twice."""

import os
from datetime import timedelta
from functools import partial

import pytest

from counterfoil import State
from counterfoil.core import ids, reports
from counterfoil.core.record import Change
from counterfoil.core.shadow_tally import SHADOW
from tests.reconcile.billing import MID_MARCH, UNTIL, Payment, found, row


@pytest.fixture
async def books(books):
    await books.succeed("A")
    return books


async def retried(books, ledger=(), **options):
    report = await books.reconcile([row("A"), *ledger], apply=True, retry=True, **options)
    return [finding.id for finding in report.findings if finding.result == "retried"]


async def test_a_file_says_nothing_of_calls_made_after_it_was_saved(books, tmp_path):
    path = tmp_path / "march.csv"
    path.write_text("id,order,amount,status\nch_A,A,1250,paid\n")
    os.utime(path, ((UNTIL - timedelta(hours=7)).timestamp(),) * 2)
    await books.fail("before")
    await books.fail("after", at=UNTIL - timedelta(hours=6))
    report = await books.reconcile(path)
    assert (found(report), report.undecided) == ([("before", "not_happened")], 1)
    assert "last changed before --until" in report.notes[0]


@pytest.mark.parametrize("change", [{"status": "pending"}, {"amount": 1}])
async def test_a_write_that_an_earlier_ledger_had_is_not_absent_even_once_dismissed(books, change):
    await books.fail("seen")
    await books.fail("lost")
    assert await retried(books, [row("seen", **change)]) == ["charge:lost"]
    assert await retried(books) == []
    await books.control.dismiss("charge:seen")
    assert await retried(books) == []


async def test_a_write_that_was_found_absent_and_turns_up_as_pending_is_not_retried(books):
    await books.fail("slow")
    await books.reconcile([row("A")], apply=True)
    report = await books.reconcile([row("A"), row("slow", status="pending")], apply=True)
    assert found(report) == [("slow", "excluded")]
    assert await retried(books) == []


async def test_a_call_that_turns_out_to_be_running_still_is_unknown_again(books):
    claimed = await books.claim(Payment("frozen", 1250))
    assert found(await books.reconcile([row("A")], apply=True)) == [("frozen", "not_happened")]
    record = await books.apply(claimed.id, partial(reports.still_running, claimed), UNTIL)
    assert record.state is State.AMBIGUOUS
    assert await retried(books) == []


async def test_a_try_in_shadow_mode_may_have_been_followed_by_unseen_ones(books):
    def in_shadow(record, _):
        return Change(record._replace(claim=record.claim._replace(token=f"{SHADOW}1")))

    await books.apply((await books.fail("shadowed")).id, in_shadow)
    await books.fail("lost")
    assert await retried(books) == ["charge:lost"]


async def test_a_webhook_that_may_be_about_this_generation_rules_absence_out(books):
    for order in ("reported", "lost"):
        await books.redo(await books.succeed(order, MID_MARCH - timedelta(days=40)))
        await books.fail(order)
    await books.control.observe("happened", id="charge:reported", output="ch_2")
    assert await retried(books) == ["charge:lost"]


async def test_a_garbled_provider_key_is_not_taken_for_an_earlier_generations(books):
    await books.redo(await books.succeed("R", MID_MARCH - timedelta(days=40)))
    sent = (await books.fail("R")).provider_key
    assert await retried(books, [row("R", sent=sent[:9])], provider_key="sent") == []


@pytest.mark.parametrize("key", ["order", None])
async def test_a_row_that_has_the_start_of_the_provider_key_may_be_the_write(books, key):
    sent = (await books.fail("made")).provider_key
    await books.fail("lost")
    ledger = [row("A", sent=ids.provider_key("charge:A", 1)), row("other", sent=sent[:18].upper())]
    report = await books.reconcile(ledger, key=key, provider_key="sent")
    assert [f.id for f in report.findings if f.finding == "not_happened"] == ["charge:lost"]
    assert "may be the write: 1" in report.notes[0]
