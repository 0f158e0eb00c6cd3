"""Runs the benchmarks on servers of its own. A whole run rewrites docs/performance.md."""

import argparse
import asyncio
import sys
import tempfile
import uuid
from importlib import import_module
from pathlib import Path

from benchmarks import report
from benchmarks.measure import Bench, Findings
from counterfoil.store import SqlStore
from tests.support.postgres import PostgresServer
from tests.support.temporal import TemporalServer

SECTIONS = ("activities", "batches", "alone", "large_store", "long_file", "capacity", "delay")
ROOT = Path(__file__).parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, help="print these, and write nothing"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="only check that the code runs")
    args = parser.parse_args()
    found = Findings()
    with PostgresServer(durable=True) as postgres, tempfile.TemporaryDirectory() as scratch:
        stores = {
            "SQLite": lambda: f"sqlite:///{scratch}/{uuid.uuid4()}.db",
            "PostgreSQL": postgres.create_database,
        }
        for section in args.only or SECTIONS:
            print(section, file=sys.stderr)
            # A new server each time, since its in-memory histories only grow.
            with TemporalServer(ui=False) as temporal:
                rounds = 1 if args.quick else args.rounds
                servers = {"Temporal": temporal.pid, "PostgreSQL": postgres.pid}
                bench = Bench(temporal.address, stores, Path(scratch), rounds, args.quick, servers)
                part: Findings = asyncio.run(import_module(f"benchmarks.{section}").measure(bench))
            found.comparisons += part.comparisons
            found.facts |= part.facts
            print(report.markdown(part), file=sys.stderr)
        database = SqlStore(postgres.url).database
        with database.read() as conn:
            server = conn.exec_driver_sql("SHOW server_version").scalar_one().split()[0]
        database.dispose()
    found.facts["Measured on"] = f"{report.setting(server)}; {rounds} rounds"
    print(report.markdown(found))
    if not args.only and not args.quick:
        report.publish(found, ROOT / "docs" / "performance.md")


if __name__ == "__main__":
    main()
