"""The findings as a table, which a full run of both sides writes into docs/guarantees.md."""

import os
import platform
from pathlib import Path

from benchmarks.chaos.report import scenario_table
from benchmarks.chaos.sagas.check import BAD, GOOD
from benchmarks.chaos.uptime.check import Findings

PAGE = Path(__file__).parents[3] / "docs" / "guarantees.md"
_BEGIN, _END = "<!-- make chaos: sagas -->", "<!-- make chaos: end -->"
_ROWS = (
    *("orders", "refused", "cancelled", "workers killed", "lost requests", "lost replies"),
    *("slow writes", *GOOD, *BAD, "listed for a person", "stalls"),
)


def table(sides: dict[str, Findings]) -> str:
    return scenario_table(sides, (*_ROWS, "seconds"))


def publish(sides: dict[str, Findings], seed: int, page: Path = PAGE) -> None:
    """Replace what stands between the two markers."""
    before, _, rest = page.read_text().partition(_BEGIN)
    after = rest[rest.index(_END) :]
    setting = f"Seed {seed}, on {os.cpu_count()} {platform.machine()} cores."
    page.write_text(f"{before}{_BEGIN}\n{scenario_table(sides, _ROWS)}\n\n{setting}\n{after}")
