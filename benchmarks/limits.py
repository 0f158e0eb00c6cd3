"""`execute_many` under a limit and a breaker that are never reached, beside the same with none."""

from functools import partial

from benchmarks.app import Plan
from benchmarks.measure import Bench, Comparison, Findings, in_turns
from benchmarks.workers import fleet


async def measure(bench: Bench) -> Findings:
    found = Findings()
    for database, new_store in bench.stores.items():
        async with fleet(bench, new_store()) as workers:
            for at_once, items in ((256, bench.size(8000, 300)), (16, bench.size(4000, 100))):
                sides = {
                    how: partial(workers.rate, Plan(how, "", items, at_once))
                    for how in ("limited", "many")
                }
                await workers.rate(Plan("limited", "", items // 4, at_once))
                # The two differ by less than one round differs from the next, so it takes many.
                rates = await in_turns(sides, 1 if bench.quick else 3 * bench.rounds)
                work = f"`execute_many` under a `Limit` and a `Breaker`, {at_once} in flight"
                ours, theirs = rates.values()
                found.comparisons.append(
                    Comparison(
                        work, "the same with neither", database, "/s", ours, theirs, at_least=0.9
                    )
                )
    return found
