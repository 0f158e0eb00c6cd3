"""Commands as activities and local activities, beside plain activities."""

from contextlib import AsyncExitStack
from functools import partial

from benchmarks.app import Plan
from benchmarks.measure import Bench, Comparison, Findings, Side, in_turns
from benchmarks.workers import Fleet, Setup, fleet

PLAIN = "plain activities"
BARE = "Worker CPU for a plain activity that makes two bare commits"


async def measure(bench: Bench) -> Findings:
    workflows, steps = bench.size(30, 2), bench.size(20, 2)
    found = Findings()

    def side(workers: Fleet, how: str, prefix: str = "", latency: float = 0.0) -> Side:
        return partial(workers.rate, Plan(how, prefix, steps, latency=latency), workflows)

    async with AsyncExitStack() as stack:
        plain = await stack.enter_async_context(fleet(bench, None))
        ours = {
            database: await stack.enter_async_context(fleet(bench, new_store()))
            for database, new_store in bench.stores.items()
        }
        first, second = ours
        bare = {
            f"two bare commits on {database}": await stack.enter_async_context(
                fleet(bench, None, setup=Setup("app_commits", environment={"BARE_STORE": new()}))
            )
            for database, new in bench.stores.items()
        }
        # The plain side comes between the two databases, so that it is close in time to both.
        fleets = {first: ours[first], PLAIN: plain, second: ours[second]}
        every = fleets | bare
        how = {name: "command" if name in ours else "plain" for name in every}
        meters = {name: workers.meter(bench, name) for name, workers in every.items()}
        for workers in (plain, *bare.values()):
            await workers.rate(Plan("plain", "", 3), 4)
        metered = {
            name: meters[name].around(side(workers, how[name]), workflows * steps)
            for name, workers in every.items()
        }
        rates = await in_turns(metered, bench.rounds)
        slow = await in_turns({n: side(w, how[n], latency=0.05) for n, w in fleets.items()}, 1)
        local = await in_turns({name: side(w, "local", "seen") for name, w in ours.items()}, 1)
        repeat = await in_turns({name: side(w, "command", "seen") for name, w in ours.items()}, 1)
    for name in fleets:
        found.facts[f"CPU ms for each step, with {name}"] = str(meters[name])
    for database in ours:
        cpu = {name: meter.ms["worker"] for name, meter in meters.items()}
        found.comparisons += [
            Comparison(work, "a plain activity", database, "ms", ms, cpu[PLAIN], at_most=most)
            for work, ms, most in (
                ("Worker CPU for a command", cpu[database], 1.2),
                (BARE, cpu[f"two bare commits on {database}"], None),
            )
        ]
        found.comparisons += [
            Comparison(work, beside, database, "/s", a, b[-len(a) :])
            for work, beside, a, b in (
                ("Commands as activities", PLAIN, rates[database], rates[PLAIN]),
                ("With a 50 ms provider", PLAIN, slow[database], slow[PLAIN]),
                ("`execute(local=True)`", PLAIN, local[database], rates[PLAIN]),
                ("A repeat", "a first run", repeat[database], rates[database]),
            )
        ]
    return found
