"""The short form of `make chaos`'s limits, and its counts on evidence that breaks each bound."""

import gc
import shutil
from collections import Counter

from benchmarks.chaos.limits import report
from benchmarks.chaos.limits.provider import Account, Call
from benchmarks.chaos.limits.scenarios import CASES, run_cases
from benchmarks.chaos.uptime.check import Findings
from benchmarks.chaos.uptime.deployment import ROOT


async def test_three_workers_keep_every_bound(temporal_address, postgres_url, tmp_path):
    # The provider is a thread of this process. A full collection of all that earlier tests have
    # left would stop it, and the calls of that time would then seem to come at once.
    gc.freeze()
    try:
        results = await run_cases(temporal_address, postgres_url, tmp_path, CASES, short=True)
    finally:
        gc.unfreeze()

    assert [(name, found.violations) for name, found in results.items() if found.violations] == []
    assert results["slots"].counts["their calls in flight"] > 0
    assert results["it fails, with neither"].counts["for a person"] > 0
    assert results["it hangs, with plain activities"].counts["written twice"] > 0


def test_the_provider_counts_any_second_and_a_dead_workers_call_until_its_deadline():
    across_two_seconds = [Call("", 1, began, 9, began) for began in (0.8, 0.9, 1.1, 1.2, 2.5)]
    assert Account(calls=across_two_seconds).busiest_second() == 4
    never_ended = Call("", 1, 0, deadline=5)
    assert Account(calls=[never_ended, Call("", 2, 4, 9, 4.5)]).most_in_flight() == 2
    assert Account(calls=[never_ended, Call("", 2, 6, 9, 6.5)]).most_in_flight() == 1


def test_a_run_rewrites_only_the_tables_whose_cases_it_ran(tmp_path):
    docs = shutil.copytree(ROOT / "docs", tmp_path / "docs")
    counts = Counter({"calls while down": 4321, "written twice": 7})
    report.publish({"it hangs, with plain activities": Findings(counts), "rate": Findings()}, docs)
    how_to = (docs / "how-to" / "surviving-an-outage.md").read_text()
    assert "| it hangs, with plain activities | 4,321 | - | 7 |\n" in how_to
    assert (docs / "rate-limits.md").read_text() == (ROOT / "docs" / "rate-limits.md").read_text()
