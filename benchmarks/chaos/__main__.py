"""`make chaos`. It exits with 1 if Counterfoil breaks a guarantee."""

import argparse
import asyncio
import json
import signal
import subprocess
import sys
from collections.abc import Awaitable
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.chaos import plan
from benchmarks.chaos.report import publish_table, scenario_table, tables
from benchmarks.chaos.run import Outcome, run_side
from benchmarks.chaos.sagas import run as sagas
from benchmarks.chaos.uptime.check import Findings
from benchmarks.chaos.uptime.scenarios import SCENARIOS, run_scenario

T = TypeVar("T")

OURS, PLAIN, SHARDS, LIMITS = "counterfoil", "plain", "shards", "limits"
PARTS = (OURS, PLAIN, SHARDS, LIMITS, *sagas.SIDES, *SCENARIOS)
_SHOWN = 30


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="a small run, without the shards")
    parser.add_argument("--only", action="append", choices=PARTS, help="may be given again")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the counts here")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="keep the workers' output")
    options = parser.parse_args(argv)
    parts = options.only or [part for part in PARTS if not (options.short and part == SHARDS)]

    results: dict[str, dict[str, Any]] = {}
    if outcomes := _run(_sides([side for side in (OURS, PLAIN) if side in parts], options)):
        print(tables(outcomes), end="\n\n", flush=True)
    if len(outcomes) == 2 and not options.short:
        publish_table("crashes", tables(outcomes), options.seed)
    for side, o in outcomes.items():
        results[side] = {"faults": o.faults, "violations": o.verdict.violations, **o.verdict.counts}
    shards_failed = SHARDS in parts and _shards() != 0
    if sides := [side for side in sagas.SIDES if side in parts]:
        found = _run(sagas.run_sides(sides, options.short, options.seed, options.logs))
        results |= {side: {"violations": f.violations, **f.counts} for side, f in found.items()}
    limits_failed = LIMITS in parts and _limits(options) != 0
    if scenarios := _run(_scenarios([name for name in SCENARIOS if name in parts], options)):
        print(scenario_table(scenarios), end="\n\n")
    if len(scenarios) == len(SCENARIOS) and not options.short:
        publish_table("staying up", scenario_table(scenarios), options.seed)
    for name, findings in scenarios.items():
        results[name] = {"violations": findings.violations, **findings.counts}
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")

    baselines = (PLAIN, sagas.BY_HAND)
    judged = {part: one["violations"] for part, one in results.items() if part not in baselines}
    for part, violations in judged.items():
        for violation in violations[:_SHOWN]:
            print(f"FAILED {violation}")
        print(f"{part}, seed {options.seed}: {len(violations)} violations.", flush=True)
    return int(any(judged.values()) or shards_failed or limits_failed)


def _run(work: Awaitable[T]) -> T:
    """Either signal cancels `work`, so that its servers and folders are removed."""

    async def cancellable() -> T:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await task

    return asyncio.run(cancellable())


async def _scenarios(names: list[str], options: argparse.Namespace) -> dict[str, Findings]:
    findings = {}
    for name in names:
        print(f"Running {name}, seed {options.seed}", file=sys.stderr, flush=True)
        findings[name] = await run_scenario(name, options.short, options.seed, options.logs)
    return findings


async def _sides(sides: list[str], options: argparse.Namespace) -> dict[str, Outcome]:
    async def side(name: str) -> Outcome:
        print(f"Running {name}, seed {options.seed}", file=sys.stderr, flush=True)
        size = plan.SHORT if options.short else plan.FULL
        return await run_side(name == OURS, size, options.seed, options.logs)

    if options.short:
        async with asyncio.TaskGroup() as group:
            tasks = {name: group.create_task(side(name)) for name in sides}
        return {name: task.result() for name, task in tasks.items()}
    return {name: await side(name) for name in sides}


def _shards() -> int:
    print("Running shards", file=sys.stderr, flush=True)
    return subprocess.call([sys.executable, "-m", "benchmarks.chaos.shards"])


def _limits(options: argparse.Namespace) -> int:
    print("Running limits", file=sys.stderr, flush=True)
    argv = ["--short"] * options.short + (["--logs", options.logs / LIMITS] if options.logs else [])
    return subprocess.call([sys.executable, "-m", "benchmarks.chaos.limits", *argv])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (KeyboardInterrupt, asyncio.CancelledError):
        sys.exit(130)
