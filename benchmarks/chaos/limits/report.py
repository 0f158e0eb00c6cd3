"""The findings as tables, which a full run writes into the docs between two markers."""

from pathlib import Path

from benchmarks.chaos.limits.scenarios import CASES, OUTAGE, Results
from benchmarks.pages import CORES, DOCS, replace_figures

_OUTAGE_COUNTS = ("calls while down", "for a person", "written twice")


def tables(results: Results) -> str:
    return "\n\n".join(filter(None, (_outages(results), _others(results))))


def publish(results: Results, docs: Path = DOCS) -> None:
    """Replace each table whose cases have all been run."""
    if outages := _outages(results):
        _replace(docs / "how-to" / "surviving-an-outage.md", OUTAGE, outages)
    if results.keys() >= set(CASES) - {OUTAGE}:
        _replace(docs / "rate-limits.md", "limits", _others(results))


def _outages(results: Results) -> str:
    rows = [
        [name, *(f"{found.counts[c]:,}" if c in found.counts else "-" for c in _OUTAGE_COUNTS)]
        for name, found in results.items()
        if name not in CASES
    ]
    return _table(["The provider", "Calls while down", "For a person", "Written twice"], rows)


def _others(results: Results) -> str:
    rows = [
        [f"`{name}`", "; ".join(f"{what}: {n:,}" for what, n in found.counts.items())]
        for name, found in results.items()
        if name in CASES
    ]
    return _table(["Case", "Counted"], rows)


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows)]
    return "\n".join(lines) if rows else ""


def _replace(page: Path, section: str, table: str) -> None:
    replace_figures(page, "chaos", section, f"{table}\n\nMeasured on {CORES}.")
