"""`counterfoil run` on 100,000 rows, beside 10,000."""

import asyncio
import json
import os
import subprocess
import sys
import time
from functools import partial

from benchmarks.measure import Bench, Comparison, Findings, in_turns

# A process's peak memory starts at its parent's, so the parent is a small one.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


async def measure(bench: Bench) -> Findings:
    found = Findings()
    sizes = (bench.size(100_000, 20), bench.size(10_000, 2))
    for size in sizes:
        rows = (json.dumps({"order_id": f"A-{n}", "cents": n}) + "\n" for n in range(size))
        (bench.scratch / f"{size}.jsonl").write_text("".join(rows))
    for database in bench.stores:
        peaks: dict[int, list[float]] = {size: [] for size in sizes}
        sides = {
            str(size): partial(asyncio.to_thread, _run, bench, database, size, peaks[size])
            for size in sizes
        }
        long, short = (await in_turns(sides, max(bench.rounds // 3, 1))).values()
        work, beside = f"`counterfoil run`, {sizes[0]:,} rows", f"{sizes[1]:,} rows"
        memory = peaks[sizes[0]], peaks[sizes[1]]
        found.comparisons += [
            Comparison(f"{work}, time", beside, database, "s", long, short),
            Comparison(f"{work}, peak memory", beside, database, "MB", *memory),
        ]
    return found


def _run(bench: Bench, database: str, size: int, peaks: list[float]) -> float:
    argv = [sys.executable, "-m", "counterfoil", "run", "benchmarks.app:charge"]
    argv += [str(bench.scratch / f"{size}.jsonl"), "--store", bench.stores[database]()]
    env = os.environ | {"TEMPORAL_ADDRESS": bench.temporal}
    began = time.perf_counter()
    launch = [sys.executable, "-S", "-c", LAUNCHER, *argv, "--concurrency=256"]
    done = subprocess.run(launch, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    peaks.append(int(done.stdout.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10))
    return time.perf_counter() - began
