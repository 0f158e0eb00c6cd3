"""Writes the findings into docs/performance.md, where each section has two markers."""

import platform
import sqlite3
import statistics
import subprocess
from importlib.metadata import version

from benchmarks.measure import Findings
from benchmarks.pages import CORES


def setting(postgres: str) -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("temporalio", "dbos"))
    commit = subprocess.getoutput("git rev-parse --short HEAD 2>/dev/null") or "unknown"
    return (
        f"{CORES}, {platform.system()}, Python "
        f"{platform.python_version()}, SQLite {sqlite3.sqlite_version}, PostgreSQL {postgres}, "
        f"{packages}, at commit {commit}"
    )


def markdown(found: Findings) -> str:
    lines = [
        "| Work | Beside | Database | Medians | Ratio (lowest to highest) |",
        "|---|---|---|---|---|",
    ]
    order = list(dict.fromkeys((c.work, c.beside) for c in found.comparisons))
    for c in sorted(found.comparisons, key=lambda c: order.index((c.work, c.beside))):
        ours, theirs = (_number(statistics.median(side)) for side in (c.ours, c.theirs))
        spread = f"{_number(min(c.ratios))} to {_number(max(c.ratios))}"
        lines.append(
            f"| {c.work} | {c.beside} | {c.database} | {ours} and {theirs} {c.unit} "
            f"| **{_number(c.ratio)}** ({spread}) |"
        )
    return "\n".join([*lines, "", *(f"- {name}: {fact}." for name, fact in found.facts.items())])


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2f}"
