import pytest

from benchmarks.chaos.check import Stored, Verdict
from benchmarks.chaos.providers import Entry, Provider
from benchmarks.chaos.reconciling import check_reconciled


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
    check_reconciled(verdict, ["bare:1"], provider, {"bare:1": record})
    assert (list(verdict.counts["bare"]), len(verdict.violations)) == (counted, len(counted))
