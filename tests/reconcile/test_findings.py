"""What each ledger, true or doctored, does to the store."""

import os
import random
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.converter import DataConverter

from counterfoil import LedgerEntry, State, command
from counterfoil.control import Refused
from counterfoil.control.reconcile import reconciler
from counterfoil.core import ids
from counterfoil.files import BadFile
from counterfoil.store.admin.pruning import Pruner
from counterfoil.store.protocol import read
from counterfoil.temporal.command import derive
from tests.cli.shop import Reversing
from tests.reconcile.billing import (
    MARCH,
    MID_MARCH,
    SINCE,
    TIMEOUT,
    UNTIL,
    Books,
    Payment,
    charge,
    found,
    row,
)

TRUE = [row("A"), row("B"), row("made"), row("C")]
SETTLING = [("lost", "not_happened"), ("made", "happened")]
BEFORE = dict.fromkeys("ABC", "SUCCEEDED") | {"made": "AMBIGUOUS", "lost": "AMBIGUOUS"}
SETTLED = {"made": "SUCCEEDED", "lost": "FAILED_RETRYABLE"}
ALL_MISSING = [(order, "missing") for order in "ABC"]


async def fill(books):
    for order in "ABC":
        await books.succeed(order)
    await books.fail("made")
    await books.fail("lost")


DOCTORED = {
    "true": (TRUE, SETTLING, SETTLED),
    "a row dropped": (
        TRUE[1:],
        [("A", "missing"), ("made", "happened")],
        {"A": "SUCCEEDED missing", "made": "SUCCEEDED"},
    ),
    "a row doubled": (
        [*TRUE, row("B", id="ch_2")],
        [("B", "doubled"), *SETTLING],
        SETTLED | {"B": "SUCCEEDED doubled"},
    ),
    "an unknown row doubled": (
        [*TRUE, row("made", id="ch_2")],
        [("made", "doubled"), *SETTLING],
        SETTLED | {"made": "SUCCEEDED doubled"},
    ),
    "one write listed twice": ([*TRUE, row("B")], SETTLING, SETTLED),
    "a row changed": (
        [row("A", amount=1205), *TRUE[1:]],
        [("A", "different"), *SETTLING],
        SETTLED | {"A": "SUCCEEDED different"},
    ),
    "an unknown row changed": (
        [*TRUE, row("lost", amount=1)],
        [("lost", "different"), ("made", "happened")],
        {"made": "SUCCEEDED", "lost": "AMBIGUOUS different"},
    ),
    "a row added": ([*TRUE, row("Z")], [("Z", "extra"), *SETTLING], SETTLED),
    "a row pending": (
        [*TRUE, row("lost", status="pending"), row("Z", status="failed")],
        [("lost", "excluded"), ("made", "happened")],
        {"made": "SUCCEEDED"},
    ),
    "a success failed": (
        [row("A", status="failed"), *TRUE[1:]],
        [("A", "missing"), ("made", "happened")],
        {"A": "SUCCEEDED missing", "made": "SUCCEEDED"},
    ),
    "a key in another case": (
        [*TRUE, row("LOST")],
        [("LOST", "extra"), ("made", "happened")],
        {"made": "SUCCEEDED"},
    ),
    "a key cut short": (
        [*TRUE, row("lo")],
        [("lo", "extra"), ("made", "happened")],
        {"made": "SUCCEEDED"},
    ),
    "a key with an accent": (
        [*TRUE, row("löst")],
        [("löst", "extra"), ("made", "happened")],
        {"made": "SUCCEEDED"},
    ),
    "a key wiped": (
        [*TRUE, row("", id="ch_9")],
        [("charge/receipt=ch_9", "extra"), ("made", "happened")],
        {"made": "SUCCEEDED"},
    ),
    "a row with no key and another amount": (
        [*TRUE, row("", id="ch_9", amount=40)],
        [("charge/receipt=ch_9", "extra"), *SETTLING],
        SETTLED,
    ),
    "cut short": (TRUE[:2], [("C", "missing")], {"C": "SUCCEEDED missing"}),
    "empty": ([], ALL_MISSING, {}),
    "of another period": ([row("Z")], [*ALL_MISSING, ("Z", "extra")], {}),
}


@pytest.mark.parametrize("case", DOCTORED)
async def test_each_doctored_ledger_gives_its_finding_and_a_second_run_changes_nothing(books, case):
    ledger, findings, changes = DOCTORED[case]
    await fill(books)
    untouched = await books.snapshot()
    dry = await books.reconcile(ledger)
    assert found(dry) == sorted(findings)
    assert await books.snapshot() == untouched

    report = await books.reconcile(ledger, apply=True)
    assert found(report) == sorted(findings)
    assert await books.states() == BEFORE | changes
    assert report.ok == (case in ("true", "one write listed twice", "a row pending"))
    assert bool(report.doubt) == (
        case in ("a row dropped", "a success failed", "cut short", "empty", "of another period")
    )

    applied = await books.snapshot()
    again = await books.reconcile(ledger, apply=True)
    assert "applied" not in again.results
    assert await books.snapshot() == applied


async def test_findings_are_kept_until_they_are_dealt_with(any_books):
    books, control = any_books, any_books.control
    await fill(books)
    ledger = [row("B", amount=1), row("made"), row("C"), row("Z"), row("", id="ch_0", amount=5)]
    await books.reconcile(ledger, apply=True, by="night")
    assert (await control.get("charge:made")).output == "ch_made"
    kept = await control.findings()
    assert [(f.id, f.finding) for f in kept] == [
        ("charge/receipt=ch_0", "extra"),
        ("charge:A", "missing"),
        ("charge:B", "different"),
        ("charge:Z", "extra"),
    ]
    assert kept[2].detail == "the ledger has another cents"
    assert await control.findings(after=("charge:A", "missing"), limit=1) == kept[2:3]
    for finding in kept:
        await control.dismiss(finding.id, by="kim", reason="checked")
    with pytest.raises(Refused):
        await control.dismiss("charge:Z")

    report = await books.reconcile(ledger, apply=True)
    assert report.ok and report.results == {"dismissed": 4, "applied": 1}
    assert await books.states() == BEFORE | SETTLED
    assert await control.findings() == []
    assert {f.dismissed_by for f in await control.findings(dismissed=True)} == {"kim"}
    Pruner(books.store, forget=True).erase("charge:B")
    assert await control.findings(dismissed=True, finding="different") == []
    Pruner(books.store, forget=True).prune(time.time() + 1)
    assert await control.findings(dismissed=True) == []


async def test_a_write_that_one_ledger_has_with_another_value_is_not_absent_from_the_next(books):
    await fill(books)
    await books.reconcile([*TRUE, row("lost", amount=1)], apply=True)
    assert "--flag different" in (await books.control.get("charge:lost")).next_step
    assert (await books.reconcile(TRUE, apply=True, retry=True)).findings == []


async def test_a_write_that_is_no_longer_wanted_is_not_retried(books):
    cmd = derive(charge)

    @cmd.undo
    async def refund(payment: Payment, charge: str) -> None: ...

    books = Books(books.store, cmd)
    await fill(books)
    for order in ("made", "lost"):
        await books.control.undo(f"charge:{order}", reason="cancelled")
    report = await books.reconcile(TRUE, apply=True, retry=True)
    assert (found(report), report.results) == (SETTLING, {"applied": 2})
    made, lost = [await read(books.store, f"charge:{order}") for order in ("made", "lost")]
    assert (made.state, made.unwanted, lost.attempt) == (State.SUCCEEDED, True, 1)


async def test_a_whole_ledger_clears_what_a_cut_one_flagged(any_books):
    await fill(any_books)
    await any_books.reconcile([row("A", amount=1), row("made", status="pending")], apply=True)
    assert len(await any_books.control.findings()) == 4
    await any_books.reconcile([row("A")], compare={}, complete=False, apply=True)
    assert len(await any_books.control.findings()) == 4
    assert (await any_books.reconcile(TRUE, apply=True)).ok
    assert await any_books.states() == BEFORE | SETTLED
    assert await any_books.control.findings() == []


async def test_a_ledger_that_lacks_too_much_flags_nothing_and_leaves_one_finding(
    books, monkeypatch
):
    monkeypatch.setattr(reconciler, "_MAX_KEPT", 1)
    await fill(books)
    assert (await books.reconcile(TRUE[:1], apply=True)).results == {"withheld": 2}
    assert await books.states() == BEFORE
    assert [finding.id for finding in await books.control.findings()] == ["charge/ledger"]
    report = await books.reconcile(TRUE, apply=True, apply_absence=False)
    assert [finding.result for finding in report.findings] == ["withheld", "applied"]
    assert await books.states() == BEFORE | {"made": "SUCCEEDED"}
    assert await books.control.findings() == []


async def test_a_row_with_no_key_is_known_by_its_cells_and_not_by_its_place(books):
    nameless = row("", id="", amount=5)
    [finding] = (await books.reconcile([nameless], apply=True)).findings
    await books.control.dismiss(finding.id)
    report = await books.reconcile([row("", id="", amount=6), nameless])
    assert {f.lines: f.result for f in report.findings} == {(1,): "found", (2,): "dismissed"}


async def test_no_ledger_lets_a_caller_write_without_retry(books):
    await fill(books)
    await books.fail("refused", State.DLQ)
    orders, dice = [*BEFORE, "refused"], random.Random(1)
    for turn in range(30):
        rows = [row(order) for order in "ABC"] if turn % 3 == 2 else []
        for order in dice.choices(orders if turn > 10 else "ABCZ", k=dice.randrange(6)):
            rows.append(row(order, status=dice.choice(["paid", "pending"]), id=dice.choice("xy")))
        await books.reconcile(rows, apply=True)
        for order in orders:
            # The command has a Backoff, which would send a plain FAILED_RETRYABLE record again.
            record = await books.claim(Payment(order, 1250), datetime.now(UTC))
            assert record.attempt == 1 and record.state is not State.DISPATCHING
        if turn == 10:
            assert (await books.states())["lost"] == "FAILED_RETRYABLE"


async def test_retry_opens_one_attempt_even_after_a_run_without_it(books):
    await fill(books)
    await books.reconcile(TRUE, apply=True)
    assert (await books.reconcile(TRUE, apply=True, retry=True, orphans=False)).results == {
        "unchanged": 1
    }
    assert (await books.reconcile(TRUE, apply=True, retry=True)).results == {"retried": 1}
    await books.fail("lost", at=UNTIL + timedelta(days=1))
    assert (await books.reconcile(TRUE, apply=True, retry=True)).findings == []
    record = await read(books.store, "charge:lost")
    assert (record.state, record.attempt) == (State.AMBIGUOUS, 2)


@pytest.mark.parametrize(
    ("seconds", "counts"),
    [
        ((SINCE, -5), False),
        ((SINCE, 0.5), False),
        ((SINCE, 1), True),
        ((UNTIL, -TIMEOUT - 60), True),
        ((UNTIL, -TIMEOUT - 59), False),
        ((UNTIL, 5), False),
    ],
)
async def test_absence_counts_only_if_the_call_and_its_settling_lie_inside(books, seconds, counts):
    await books.succeed("A")
    await books.fail("lost", at=seconds[0] + timedelta(seconds=seconds[1]))
    assert found(await books.reconcile([row("A")])) == [("lost", "not_happened")] * counts


async def test_absence_never_counts_for_calls_whose_time_is_not_known(books):
    await books.succeed("A")
    await books.claim(Payment("adopted", 1), predates=True)
    await books.fail("later", may_finish_later=True)
    await books.fail("confirmed")
    await books.control.observe("happened", id="charge:confirmed")
    await books.claim(Payment("crashed", 1))
    assert found(await books.reconcile([row("A")])) == [("crashed", "not_happened")]
    await books.store.hold()
    await books.claim(Payment("held", 1))
    await books.store.lift_hold()
    report = await books.reconcile([row("A")], apply=True)
    assert (found(report), report.undecided) == ([("crashed", "not_happened")], 4)
    await books.fail("restored")
    await books.store.hold()
    assert found(await books.reconcile([row("A")])) == []


async def test_a_resend_counts_from_its_first_call(books):
    books = Books(books.store, derive(charge, resend_within=3600.0))
    await books.succeed("A")
    await books.fail("lost", at=SINCE - timedelta(seconds=60))
    assert (await books.fail("lost", at=SINCE + timedelta(seconds=60))).attempt == 2
    assert found(await books.reconcile([row("A")])) == []
    wider = await books.reconcile([row("A")], since=SINCE - timedelta(hours=1))
    assert found(wider) == [("lost", "not_happened")]


async def test_absence_needs_complete_and_a_row_of_the_period(books):
    await books.succeed("february", SINCE - timedelta(days=9))
    await books.fail("lost")
    report = await books.reconcile([row("february")], apply=True)
    assert (report.findings, report.ok, report.undecided) == ([], False, 1)
    assert "No row matches a write of the period" in report.doubt
    await books.succeed("A")
    await books.succeed("B")
    report = await books.reconcile([row("A")], apply=True, complete=False)
    assert (report.findings, report.ok, report.undecided) == ([], True, 1)


async def test_a_ledger_cannot_vouch_for_the_future(books, tmp_path):
    now = datetime.now(UTC)
    await books.succeed("A")
    path = tmp_path / "old.csv"
    path.write_text("id,order,amount,status\nch_A,A,1250,paid\n")
    os.utime(path, (MID_MARCH.timestamp() + 3600,) * 2)
    await books.fail("before")
    await books.fail("after", at=now - timedelta(hours=1))
    report = await books.reconcile(path, until=now + timedelta(days=1))
    assert found(report) == [("before", "not_happened")]
    with pytest.raises(ValueError, match="in the future"):
        await books.reconcile([row("A")], until=now + timedelta(days=1))


async def test_an_earlier_generation_does_not_vouch_for_this_one(any_books):
    books = any_books
    await books.succeed("A")
    await books.redo(await books.succeed("R"))
    first, second = ids.provider_key("charge:R", 1), (await books.fail("R")).provider_key
    by_key = await books.reconcile([row("A"), row("R")], apply=True)
    assert found(by_key) == [("R", "excluded")]

    async def by_provider_key(*keys):
        keys = [ids.provider_key("charge:A", 1), *keys]
        rows = [row("", id=f"ch_{n}", sent=key) for n, key in enumerate(keys)]
        return found(await books.reconcile(rows, key=None, provider_key="sent"))

    assert await by_provider_key(first) == [("R", "not_happened")]
    assert await by_provider_key(first, second) == [("R", "happened")]
    assert await by_provider_key(second, second) == [("R", "doubled"), ("R", "happened")]
    assert ("charge/provider_key=odd", "extra") in await by_provider_key("odd")


async def test_two_generations_explain_two_rows_only_if_both_wrote(books):
    await books.redo(await books.succeed("R"))
    await books.succeed("R")
    await books.fail("D", State.FAILED_RETRYABLE, new_key=True)
    assert (await books.succeed("D")).generation == 2
    rows = [row(order, id=f"{order}{n}") for order in "RD" for n in (1, 2)]
    assert found(await books.reconcile(rows)) == [("D", "doubled")]
    assert ("R", "doubled") in found(await books.reconcile([*rows, row("R")]))


async def test_a_ledger_of_references_says_nothing_of_a_write_that_got_none(books):
    await books.fail("accepted")
    await books.control.observe("happened", id="charge:accepted", reference="T-1")
    await books.succeed("A")
    await books.fail("lost")
    report = await books.reconcile([row("", ref="T-1")], key=None, reference="ref", apply=True)
    assert (found(report), report.ok) == ([("accepted", "happened")], True)


async def test_a_refused_write_that_happened_is_flagged_and_one_with_no_output_waits(books):
    await books.fail("refused", State.DLQ)
    await books.fail("made")
    report = await books.reconcile([row("made")], output=None, apply=True)
    assert report.results == {"needs_output": 1}
    waiting = await books.snapshot()
    assert (await books.reconcile([row("made")], output=None, apply=True)).results == report.results
    assert await books.snapshot() == waiting
    await books.reconcile([row("made"), row("refused")], apply=True)
    assert await books.states() == {"made": "SUCCEEDED", "refused": "SUCCEEDED late-success"}


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        (row("C", amount="much"), "line 4, field amount: 'much' is not a number"),
        (row("C", amount="12.50"), "add --scale cents=100"),
        (row("C", id="8.8153E+15"), "rounded by a spreadsheet"),
        (row("lost", id=""), "line 4, field id: it is empty"),
        (row("C\0"), "control character"),
        ("C", "must be an object"),
    ],
)
async def test_a_bad_last_row_changes_nothing(books, last, problem):
    await fill(books)
    untouched = await books.snapshot()
    with pytest.raises(BadFile, match=problem):
        await books.reconcile([*TRUE[:3], last], apply=True)
    assert await books.snapshot() == untouched


async def test_a_ledger_that_breaks_off_changes_nothing(books):
    async def breaking():
        for given in TRUE:
            yield given
        raise ConnectionResetError

    await fill(books)
    with pytest.raises(ConnectionResetError):
        await books.reconcile(breaking(), apply=True)
    assert await books.states() == BEFORE


async def test_inputs_are_read_and_outputs_stored_through_the_codec(books):
    coded = Books(books.store, converter=replace(DataConverter.default, payload_codec=Reversing()))
    await fill(coded)
    with pytest.raises(Refused, match="--converter"):
        await books.reconcile(TRUE, apply=True)
    assert found(await coded.reconcile(TRUE, apply=True)) == SETTLING
    assert (await read(books.store, "charge:made")).output.startswith("#")
    assert (await coded.control.get("charge:made")).output == "ch_made"


async def test_a_command_reads_its_own_ledger(books):
    class Billing:
        asked = None

        @command("charge", key="order")
        async def charge(self, payment: Payment) -> str: ...

        @charge.ledger
        async def charges(self, since, until):
            self.asked = since, until
            for order in ("A", "B", "made"):
                yield LedgerEntry(key=order, output=f"ch_{order}", fields={"cents": 1250})
            yield LedgerEntry(provider_key=ids.provider_key("charge:C", 1), fields={"cents": 1})

    await fill(books)
    billing = Billing()
    report = await books.control.reconcile(billing.charge, **MARCH, apply=True)
    assert found(report) == [("C", "different"), *SETTLING]
    assert billing.asked == (SINCE, UNTIL)
    assert (await books.control.get("charge:made")).output == "ch_made"
    with pytest.raises(TypeError, match="async generator"):
        derive(charge).ledger(lambda since, until: [])


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"since": datetime(2021, 3, 1)}, "needs a time zone"),
        ({"until": None}, "--since and --until"),
        ({"since": UNTIL}, "before --until"),
        ({"retry": True}, "needs --complete and --apply"),
        ({"key": None}, "--key, --provider-key or --reference"),
        ({"compare": {"amount": "amount"}}, "no field 'amount'"),
        ({"scale": {"cents": "x"}}, "--scale takes a number"),
        ({"scale": {"cent": 100}}, "--scale names 'cent'"),
    ],
)
async def test_options_that_make_no_sense_are_refused(books, options, problem):
    await fill(books)
    with pytest.raises(ValueError, match=problem):
        await books.reconcile(TRUE, **options)


async def test_a_ledger_that_matches_no_record_leaves_one_finding_and_not_one_a_row(books):
    await fill(books)
    report = await books.reconcile([row(f"Z{n}") for n in range(101)], complete=False, apply=True)
    assert (report.results, report.ok) == ({"withheld": 101}, False)
    assert [finding.id for finding in await books.control.findings()] == ["charge/ledger"]


async def test_a_few_wrong_rows_do_not_hide_that_the_others_are_in_another_unit(books):
    await fill(books)
    with pytest.raises(BadFile, match="--scale cents=-1"):
        await books.reconcile([row("A", amount=-1250), row("B", amount=-1250), row("C", amount=-9)])


async def test_an_extra_row_stays_listed_if_the_write_is_made_again_afterwards(books):
    await books.reconcile([row("again"), row("raced")], apply=True, complete=False)
    await books.succeed("again", datetime.now(UTC) + timedelta(seconds=1))
    await books.succeed("raced")
    await books.reconcile([], apply=True, complete=False)
    assert [finding.id for finding in await books.control.findings()] == ["charge:again"]


async def test_a_write_that_only_a_webhook_has_reported_is_extra_until_it_is_asked_for(books):
    await books.control.observe("happened", id="charge:Z", output="ch_Z")
    for _ in range(2):
        report = await books.reconcile([row("Z")], apply=True, complete=False)
        assert (found(report), report.matched) == ([("Z", "extra")], 0)
        assert len(await books.control.findings()) == 1
    await books.claim(Payment("Z", 1250))
    assert (await books.reconcile([row("Z")], apply=True, complete=False)).matched == 1
    assert await books.control.findings() == []


async def test_findings_beyond_a_page_are_all_reported(books):
    seen, control = [], books.control
    await books.succeed("Z0")
    rows = (row(f"Z{n}") for n in range(1201))
    report = await control.reconcile(
        "charge", rows, key="order", apply=True, on_finding=seen.append
    )
    assert (report.counts, len(report.findings)) == ({"extra": 1200}, 1000)
    assert len({finding.id for finding in seen}) == 1200 == len(await control.findings(limit=2000))
