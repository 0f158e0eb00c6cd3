"""`execute_many` and a batch function over real HTTP, beside a loop that records nothing."""

from contextlib import AsyncExitStack
from functools import partial

from benchmarks.app import Plan
from benchmarks.measure import Bench, Comparison, Findings, Side, in_turns
from benchmarks.provider import provider
from benchmarks.workers import Setup, fleet

LOOP = "one activity that loops and records nothing"
WORKS = {
    "many": ("`execute_many` over HTTP", 256, 0.8),
    "batched": ("`@cmd.batch(size=100)` over HTTP", 16, 3),
}


async def measure(bench: Bench) -> Findings:
    items, found = bench.size(8000, 300), Findings()
    async with AsyncExitStack() as stack:
        server = await stack.enter_async_context(provider(bench))
        setup = Setup("app_http", environment={"PROVIDER": server.url}, warm_up="many")

        async def counted(side: Side) -> float:
            before = (await server.counts())["charges"]
            rate = await side()
            if (made := (await server.counts())["charges"] - before) != items:
                raise RuntimeError(f"The provider counted {made} charges for {items} items")
            return rate

        plain = await stack.enter_async_context(fleet(bench, None, setup=setup))
        sides: dict[str, Side] = {}
        for database, new_store in bench.stores.items():
            ours = await stack.enter_async_context(fleet(bench, new_store(), setup=setup))
            for how, (_, at_once, _) in WORKS.items():
                sides[f"{how} {database}"] = partial(ours.rate, Plan(how, "", items, at_once))
            # The loop comes between the two databases, so that it is close in time to both.
            sides.setdefault("loop", partial(plain.rate, Plan("loop", "", items, 256)))
        rates = await in_turns({n: partial(counted, s) for n, s in sides.items()}, bench.rounds)
    found.comparisons += [
        Comparison(work, LOOP, database, "/s", rates[f"{how} {database}"], rates["loop"], least)
        for how, (work, _, least) in WORKS.items()
        for database in bench.stores
    ]
    return found
