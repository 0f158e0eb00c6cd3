"""The outcome of each side and each scenario, as Markdown tables."""

from pathlib import Path

from benchmarks.chaos.plan import PROVIDERS, Fault
from benchmarks.chaos.run import Outcome
from benchmarks.chaos.uptime.check import Findings
from benchmarks.pages import CORES, DOCS, replace_figures

GUARANTEES = DOCS / "guarantees.md"
_COUNTS = (
    "writes",
    "duplicates",
    "frozen duplicates",
    "frozen duplicates flagged",
    "false alarms",
    "lost",
    "contradicted",
    "unanswered",
    "left for a person",
    "doctored ledgers judged rightly",
    "reconciled: happened",
    "reconciled: not_happened",
    "left after reconciling",
    "duplicates after reconciling",
)
_FAULTS = (
    *Fault,
    "faults with a call in flight",
    "lost requests",
    "lost replies",
    "late replies",
    "refusals",
    "batch calls",
    "refused items",
    "batches broken half-way",
    "lost batch replies",
    "short batch replies",
)
_SCENARIO_COUNTS = (
    "writes",
    "workers",
    "faults",
    "calls in flight",
    "duplicates",
    "lost",
    "unknown",
    "contradicted",
    "unanswered",
    "stalls",
    "bad exits",
    "seconds to recover",
    "seconds",
)


def tables(outcomes: dict[str, Outcome]) -> str:
    sides = outcomes.values()
    writes = [
        [name, *(side.verdict.counts[p][name] for side in sides for p in PROVIDERS)]
        for name in _COUNTS
    ]
    faults = [[name, *(side.faults[name] for side in sides)] for name in _FAULTS]
    faults.append(["seconds", *(round(side.seconds) for side in sides)])
    columns = [f"{side}: {provider}" for side in outcomes for provider in PROVIDERS]
    return f"{_table(list(outcomes), faults)}\n\n{_table(columns, writes)}"


def scenario_table(
    scenarios: dict[str, Findings], counts: tuple[str, ...] = _SCENARIO_COUNTS
) -> str:
    rows = [[name, *(f.counts[name] for f in scenarios.values())] for name in counts]
    return _table(list(scenarios), rows)


def publish_table(section: str, table: str, seed: int, page: Path = GUARANTEES) -> None:
    """Put the counts of a full run in docs/guarantees.md."""
    figures = f"{table}\n\nSeed {seed}, on {CORES}."
    replace_figures(page, "chaos", section, figures)


def _table(columns: list[str], rows: list[list[object]]) -> str:
    cells = [["", *columns], *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[i]) for row in cells) for i in range(len(cells[0]))]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
