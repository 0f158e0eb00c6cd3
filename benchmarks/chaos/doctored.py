"""Damaged copies of the bare provider's ledger, each held against the store that a run has left."""

import csv
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.chaos.application import Commands
from benchmarks.chaos.check import Verdict
from benchmarks.chaos.plan import BARE
from benchmarks.chaos.providers import Provider
from counterfoil import Control, State
from counterfoil.control import Finding


class Row(NamedTuple):
    """`echo` repeats the key, which is all the input that there is to compare."""

    receipt: str
    key: str
    echo: str
    status: str = "made"


def rows_of(provider: Provider) -> list[Row]:
    keyed = [(write.partition(":")[2], entries) for write, entries in provider.ledger.items()]
    return [Row(entry.receipt, key, key) for key, entries in keyed for entry in entries]


def save(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([Row._fields, *rows])


async def check_doctored(
    control: Control, provider: Provider, path: Path, since: datetime, verdict: Verdict
) -> None:
    """Each copy must give exactly its own findings. Nothing is applied."""
    states = {
        r.id.partition(":")[2]: r.state for r in await control.list(command=BARE, limit=10**5)
    }
    true = rows_of(provider)
    for name, rows, expected in _copies(true, states):
        save(path, rows)
        findings: list[Finding] = []
        await control.reconcile(
            Commands.bare,
            path,
            key="key",
            receipt="receipt",
            where={"status": "made"},
            compare={"key": "echo"},
            output="receipt",
            since=since,
            until=datetime.now(UTC),
            complete=True,
            on_finding=findings.append,
        )
        found = {(f.finding, f.id.partition(":")[2]) for f in findings}
        # These two are right of any write that the provider has made, or has not.
        right = {("happened", row.key) for row in true}
        if not any(kind == "missing" for kind, _ in expected):
            right |= {("not_happened", key) for key in states.keys() - {row.key for row in true}}
        if wrong := (found - right) ^ expected:
            verdict.violations.append(f"With {name}, findings are wrong: {sorted(wrong)[:5]}")
        else:
            verdict.count(BARE, "doctored ledgers judged rightly")


def _copies(
    true: list[Row], states: dict[str, State]
) -> Iterator[tuple[str, list[Row], set[tuple[str, str]]]]:
    """The name and the rows of each copy, and the findings that its damage should give."""
    known = [row for row in true if states.get(row.key) is State.SUCCEEDED]
    one, others = known[0], [row for row in true if row != known[0]]
    half = true[: len(true) // 2]

    def missing(kept: list[Row]) -> set[tuple[str, str]]:
        return {("missing", row.key) for row in set(known) - set(kept)}

    yield "a row dropped", others, missing(others)
    yield "a row doubled", [*true, one._replace(receipt="second")], {("doubled", one.key)}
    yield "a row changed", [*others, one._replace(echo="other")], {("different", one.key)}
    yield "a row added", [*true, Row("added", "unasked", "unasked")], {("extra", "unasked")}
    yield "a file cut short", half, missing(half)
    yield "an empty file", [], missing([])
    yield "another period", [Row("old", "old", "old")], {("extra", "old"), *missing([])}
    if unknown := next((key for key, state in states.items() if state is State.AMBIGUOUS), None):
        rest = [row for row in true if row.key != unknown]
        pending = Row("pending", unknown, unknown, "pending")
        yield "a row pending", [*rest, pending], {("excluded", unknown)}
