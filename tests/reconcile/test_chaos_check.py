from functools import partial

import pytest

from benchmarks.chaos.application import Commands
from benchmarks.chaos.check import Stored, Verdict
from benchmarks.chaos.doctored import check_doctored
from benchmarks.chaos.providers import Entry, Provider
from benchmarks.chaos.reconciling import check_reconciled
from counterfoil.core import reconciling, reports
from counterfoil.core.reports import CallFailure, CallSuccess
from counterfoil.core.values import State
from tests.reconcile.billing import SINCE, Books


@pytest.mark.parametrize(
    ("receipts", "record", "counted"),
    [
        ("a", Stored("SUCCEEDED", "a"), []),
        ("ab", Stored("SUCCEEDED", "a"), ["duplicates after reconciling"]),
        ("a", Stored("AMBIGUOUS"), ["left after reconciling"]),
        ("", Stored("FAILED_RETRYABLE"), ["left after reconciling"]),
        ("", Stored("SUCCEEDED", "a"), ["contradicted"]),
    ],
)
def test_the_check_after_reconciling_sees_each_kind_of_violation(receipts, record, counted):
    provider, verdict = Provider("bare", 1), Verdict()
    provider.ledger["bare:1"] = [Entry(receipt, 0, 0, 0, 0) for receipt in receipts]
    check_reconciled(verdict, ["bare:1"], provider, {"bare:1": record}, {"bare:1": "a"})
    assert (list(verdict.counts["bare"]), len(verdict.violations)) == (counted, len(counted))


@pytest.mark.parametrize(
    ("flag", "answer", "violations"),
    [("late-success", None, 0), ("late-success", "a", 1), ("possible-duplicate", None, 1)],
)
def test_only_a_success_that_no_workflow_got_may_be_flagged(flag, answer, violations):
    provider, verdict = Provider("bare", 1), Verdict()
    provider.ledger["bare:1"] = [Entry("a", 0, 0, 0, 0)]
    records = {"bare:1": Stored("SUCCEEDED", "a", flag)}
    check_reconciled(verdict, ["bare:1"], provider, records, {"bare:1": answer})
    assert len(verdict.violations) == violations


async def test_the_check_of_doctored_ledgers_sees_a_broken_rule(books, tmp_path, monkeypatch):
    books, provider = Books(books.store, Commands.bare), Provider("bare", 1)
    for key in ("made", "A", "B", "C", "lost"):
        claimed = await books.claim(key)
        rule = partial(reports.succeeded, claimed, CallSuccess(f'"r{key}"'))
        if key in ("made", "lost"):
            rule = partial(reports.failed, claimed, CallFailure(State.AMBIGUOUS))
        await books.apply(claimed.id, rule)
        if key != "lost":
            provider.ledger[claimed.id] = [Entry(f"r{key}", 0, 0, 0, 0)]

    async def judged():
        verdict = Verdict()
        await check_doctored(books.control, provider, tmp_path / "ledger.csv", SINCE, verdict)
        return verdict.counts["bare"]["doctored ledgers judged rightly"], len(verdict.violations)

    assert await judged() == (8, 0)
    monkeypatch.setattr(reconciling, "must_be_listed", lambda *_: False)
    assert await judged() == (4, 4)
