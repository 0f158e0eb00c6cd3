"""Commands as activities and local activities, beside plain activities."""

from functools import partial

from benchmarks.app import Plan
from benchmarks.measure import Bench, Comparison, Findings, Side, in_turns
from benchmarks.workers import fleet


async def measure(bench: Bench) -> Findings:
    workflows, steps = bench.size(30, 2), bench.size(20, 2)
    found = Findings()
    for database, new_store in bench.stores.items():
        async with fleet(bench, None) as plain, fleet(bench, new_store()) as ours:
            # In this order, each side runs right beside the one that it is compared with.
            plans = {
                "repeat": (ours, Plan("command", "seen", steps)),
                "command": (ours, Plan("command", "", steps)),
                "plain": (plain, Plan("plain", "", steps)),
                "local": (ours, Plan("local", "", steps)),
                "slow plain": (plain, Plan("plain", "", steps, latency=0.05)),
                "slow command": (ours, Plan("command", "", steps, latency=0.05)),
            }
            sides: dict[str, Side] = {
                name: partial(workers.rate, plan, workflows)
                for name, (workers, plan) in plans.items()
            }
            await sides["repeat"]()
            await sides["plain"]()
            meters = {"plain": plain.meter(bench), "command": ours.meter(bench, database)}
            for name, meter in meters.items():
                sides[name] = meter.around(sides[name], workflows * steps)
            # These ratios are close to 1, and one turn differs from the next by more than that.
            rates = await in_turns(sides, bench.size(2 * bench.rounds + 1, 1))
        found.facts[f"CPU ms for each step, beside {database}"] = (
            f"plain, {meters['plain']}; as a command, {meters['command']}"
        )
        found.comparisons += [
            Comparison(work, beside, database, "/s", rates[a], rates[b])
            for work, beside, a, b in (
                ("Commands as activities", "plain activities", "command", "plain"),
                ("With a 50 ms provider", "plain activities", "slow command", "slow plain"),
                ("`execute(local=True)`", "plain activities", "local", "plain"),
                ("A repeat", "a first run", "repeat", "command"),
            )
        ]
    return found
