"""The short form of `make chaos`'s limits, and its counts on evidence that breaks each bound."""

from benchmarks.chaos.limits.provider import Account, Call
from benchmarks.chaos.limits.scenarios import CASES, run_cases


async def test_three_workers_keep_every_bound(temporal_address, postgres_url, tmp_path):
    results = await run_cases(temporal_address, postgres_url, tmp_path, CASES, short=True)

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
