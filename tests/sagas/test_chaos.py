"""The short form of the saga scenario of `make chaos`, and its judge."""

from collections import Counter

import pytest

from benchmarks.chaos.sagas import report, run
from benchmarks.chaos.sagas.check import check
from benchmarks.chaos.uptime.check import Findings


@pytest.mark.timeout(300)
async def test_each_order_ends_paid_and_shipped_or_neither(temporal_address, sqlite_url, tmp_path):
    found = await run.play(temporal_address, sqlite_url, run.SHORT, 1, tmp_path)
    assert found.violations == []
    assert found.counts["paid and shipped"] + found.counts["neither"] == run.SHORT.orders
    assert found.counts["neither"] >= found.counts["refused"] > 0 < found.counts["cancelled"]


def test_a_run_replaces_only_its_own_table_in_the_docs(tmp_path):
    page, findings = tmp_path / "page.md", Findings()
    page.write_text(report.GUARANTEES.read_text())
    findings.counts["orders"] = 987654
    report.publish({run.OURS: findings}, 1, page)
    old, new = report.GUARANTEES.read_text(), page.read_text()
    assert "987654" in new and new.count("| workers killed") == 1
    assert new.split("### Staying up")[1] == old.split("### Staying up")[1]


@pytest.mark.parametrize(
    ("writes", "completed", "listed", "violations"),
    [
        ("reserve charge ship", True, False, []),
        ("reserve charge ship", False, True, []),
        ("reserve charge refund release", False, False, []),
        ("reserve charge release", False, False, ["paid, not shipped"]),
        ("reserve charge ship refund", False, True, ["shipped, not paid"]),
        ("reserve", False, False, ["stock wrong"]),
        ("reserve charge ship ship", True, False, ["written twice"]),
        ("reserve charge ship", False, False, ["misreported"]),
        ("", True, False, ["misreported"]),
    ],
)
def test_the_judge_finds_each_wrong_ending(writes, completed, listed, violations):
    findings = Findings()
    made = Counter((kind, "A") for kind in writes.split())
    check({"A": completed}, made, ["A"] * listed, findings)
    assert [violation.partition(":")[0] for violation in findings.violations] == violations
