"""Limits, breakers and pauses under load. It exits with 1 if a bound is broken.

Unless it is short, it rewrites its figures in the docs.
"""

import argparse
import asyncio
import logging
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.chaos.limits import report
from benchmarks.chaos.limits.scenarios import CASES, run_cases
from tests.support.postgres import PostgresServer
from tests.support.temporal import TemporalServer


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos.limits", description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES, help="may be given again")
    parser.add_argument("--short", action="store_true", help="a small run")
    parser.add_argument("--hold", type=float, default=45, metavar="SECONDS", help="of the pause")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="keep the workers' output")
    options = parser.parse_args()
    # `Effects` runs in this process, and would log each failure that the outages cause.
    logging.getLogger("counterfoil").setLevel(logging.ERROR)
    # SIGTERM then removes the servers and the workers, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with (
        PostgresServer(durable=True) as postgres,
        TemporalServer(ui=False) as temporal,
        tempfile.TemporaryDirectory(prefix="counterfoil-chaos-") as scratch,
    ):
        logs = options.logs or Path(scratch)
        logs.mkdir(parents=True, exist_ok=True)
        cases = options.only or CASES
        run = run_cases(temporal.address, postgres.url, logs, cases, options.short, options.hold)
        results = asyncio.run(run)
    print(report.tables(results), end="\n\n")
    if not options.short:
        report.publish(results)
    violations = [f"{name}: {text}" for name, found in results.items() for text in found.violations]
    for violation in violations:
        print(f"FAILED {violation}")
    print(f"limits: {len(violations)} violations.")
    return int(bool(violations))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
