"""`counterfoil run` on 100,000 rows, beside `execute_many`, and beside 10,000 rows for memory."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time

from benchmarks.app import Plan
from benchmarks.measure import Bench, Comparison, Findings
from benchmarks.workers import Setup, fleet

# A process's peak memory starts at its parent's, so the parent is a small one.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


async def measure(bench: Bench) -> Findings:
    found, many = Findings(), Plan("many", "", bench.size(8000, 300), 256)
    long, short = bench.size(100_000, 20), bench.size(10_000, 2)
    for size in (long, short):
        rows = (json.dumps({"order_id": f"A-{n}", "cents": n}) + "\n" for n in range(size))
        (bench.scratch / f"{size}.jsonl").write_text("".join(rows))
    for database, new_store in bench.stores.items():
        _, short_peak = await asyncio.to_thread(_run, bench, new_store(), short)
        async with fleet(bench, new_store(), setup=Setup(warm_up="many")) as workers:
            # The file takes many times as long, so the baseline is read before it and after it.
            rates = [await workers.rate(many) for _ in range(bench.rounds)]
            rate, peak = await asyncio.to_thread(_run, bench, new_store(), long)
            rates += [await workers.rate(many) for _ in range(bench.rounds)]
        work, theirs = f"`counterfoil run`, {long:,} rows", statistics.median(rates)
        found.comparisons += [
            Comparison(work, "`execute_many`", database, "/s", [rate], [theirs], at_least=0.5),
            Comparison("Its peak memory", f"{short:,} rows", database, "MB", [peak], [short_peak]),
        ]
    return found


def _run(bench: Bench, store: str, size: int) -> tuple[float, float]:
    """The rows a second, from the start of the process to its end, and its peak memory in MB."""
    argv = [sys.executable, "-m", "counterfoil", "run", "benchmarks.app:charge"]
    argv += [str(bench.scratch / f"{size}.jsonl"), "--store", store, "--concurrency=256"]
    env = os.environ | {"TEMPORAL_ADDRESS": bench.temporal}
    began = time.perf_counter()
    launch = [sys.executable, "-S", "-c", LAUNCHER, *argv]
    done = subprocess.run(launch, env=env, capture_output=True, text=True)
    rate, words = size / (time.perf_counter() - began), done.stdout.split()
    if done.returncode or words[:2] != ["sent", f"{size:,}"]:
        raise RuntimeError(done.stdout + done.stderr)
    return rate, int(words[-1]) / (2**20 if sys.platform == "darwin" else 2**10)
