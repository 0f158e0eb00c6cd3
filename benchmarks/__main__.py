"""Runs the benchmarks on servers of its own. It rewrites their figures in docs/performance.md.

It exits with 1 if a ratio falls short of what is required of it.
"""

import argparse
import asyncio
import sys
import tempfile
import time
import uuid
from importlib import import_module
from pathlib import Path

import psycopg

from benchmarks import report
from benchmarks.measure import Bench, Findings
from benchmarks.pages import DOCS, replace_figures
from tests.support.postgres import PostgresServer
from tests.support.temporal import TemporalServer

SECTIONS = (
    "activities",
    "batches",
    "over_http",
    "limits",
    "alone",
    "effects",
    "large_store",
    "console",
    "long_file",
    "capacity",
    "delay",
    "reconciling",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="measure only these sections")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="only check that the code runs")
    args = parser.parse_args()
    misses: list[str] = []
    for section in args.only or SECTIONS:
        began = time.monotonic()
        print(section, file=sys.stderr)
        found, server = _measure(section, 1 if args.quick else args.rounds, args.quick)
        found.facts["Measured on"] = report.setting(server)
        print(report.markdown(found), end="\n\n", flush=True)
        if not args.quick:
            replace_figures(DOCS / "performance.md", "bench", section, report.markdown(found))
            misses += filter(None, (comparison.miss for comparison in found.comparisons))
        print(f"{section} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    for miss in misses:
        print(f"MISSED {miss}")
    return int(bool(misses))


def _measure(section: str, rounds: int, quick: bool) -> tuple[Findings, str]:
    """A section's findings, and PostgreSQL's version."""
    # New servers each time: Temporal's histories only grow, and PostgreSQL goes on vacuuming.
    with (
        PostgresServer(durable=True) as postgres,
        TemporalServer(ui=False) as temporal,
        tempfile.TemporaryDirectory() as scratch,
    ):
        stores = {
            "SQLite": lambda: f"sqlite:///{scratch}/{uuid.uuid4()}.db",
            "PostgreSQL": postgres.create_database,
        }
        servers = {"Temporal": temporal.pid, "PostgreSQL": postgres.pid}
        bench = Bench(temporal.address, stores, Path(scratch), rounds, quick, servers)
        found: Findings = asyncio.run(import_module(f"benchmarks.{section}").measure(bench))
        with psycopg.connect(postgres.url) as conn:
            return found, (conn.info.parameter_status("server_version") or "").split()[0]


if __name__ == "__main__":
    sys.exit(main())
