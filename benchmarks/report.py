"""Writes the findings into docs/performance.md, between its two markers, and draws the chart."""

import os
import platform
import sqlite3
import statistics
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from benchmarks.measure import Comparison, Findings

BEGIN, END = "<!-- make bench: begin -->", "<!-- make bench: end -->"


def setting(postgres: str) -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("temporalio", "dbos"))
    return (
        f"{os.cpu_count()} {platform.machine()} cores, {platform.system()}, Python "
        f"{platform.python_version()}, SQLite {sqlite3.sqlite_version}, PostgreSQL {postgres}, "
        f"{packages}"
    )


def markdown(found: Findings) -> str:
    lines = [
        "| Work | Beside | Database | Medians | Ratio (lowest to highest) | Target |",
        "|---|---|---|---|---|---|",
    ]
    order = list(dict.fromkeys((c.work, c.beside) for c in found.comparisons))
    for c in sorted(found.comparisons, key=lambda c: order.index((c.work, c.beside))):
        ours, theirs = (_number(statistics.median(side)) for side in (c.ours, c.theirs))
        spread = f"{_number(min(c.ratios))} to {_number(max(c.ratios))}"
        lines.append(
            f"| {c.work} | {c.beside} | {c.database} | {ours} and {theirs} {c.unit} "
            f"| **{_ratio(c)}** ({spread}) | {_verdict(c)} |"
        )
    return "\n".join([*lines, "", *(f"- {name}: {fact}." for name, fact in found.facts.items())])


def publish(found: Findings, page: Path) -> None:
    text = page.read_text()
    before, after = text[: text.index(BEGIN)], text[text.index(END) :]
    page.write_text(f"{before}{BEGIN}\n{markdown(found)}\n{after}")
    _chart([c for c in found.comparisons if c.margin is not None], page.with_suffix(".png"))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2f}"


def _ratio(c: Comparison) -> str:
    """Never rounded onto a target that it misses."""
    text, target = _number(c.ratio), c.at_least or c.at_most
    if c.margin is None or c.margin >= 1 or float(text.replace(",", "")) != target:
        return text
    return f"{target + (-0.01 if c.at_least else 0.01):.2f}"


def _verdict(c: Comparison) -> str:
    if c.margin is None:
        return "none"
    target = f"≥ {c.at_least:g}" if c.at_least is not None else f"≤ {c.at_most:g}"
    return f"{target}: {'met' if c.margin >= 1 else '**missed**'}"


def _chart(comparisons: Sequence[Comparison], path: Path) -> None:
    from matplotlib.figure import Figure

    labels = [f"{c.work} / {c.beside}".replace("`", "") for c in comparisons]
    rows = list(dict.fromkeys(labels))
    figure = Figure(figsize=(10, 0.36 * len(rows) + 1.2), layout="constrained")
    axes = figure.subplots()
    for database, shift in (("SQLite", -0.15), ("PostgreSQL", 0.15)):
        points = [
            (c.margin or 0.0, rows.index(label) + shift)
            for c, label in zip(comparisons, labels, strict=True)
            if c.database == database
        ]
        axes.plot([x for x, _ in points], [y for _, y in points], "o", label=database)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(rows)), rows, fontsize=8)
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    axes.set_xlabel("Median as a multiple of the target: right of the line is met")
    axes.legend()
    figure.savefig(path, dpi=100)
