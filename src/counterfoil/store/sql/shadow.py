"""Adds up what shadow mode has seen. Each function blocks."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from counterfoil.core.shadow_tally import Finding, Miss, ShadowCount, ShadowTally
from counterfoil.store.rows import DECODE_ERRORS
from counterfoil.store.sql.shadow_schema import ShadowTables
from counterfoil.store.sql.store import SqlStore

_PAGE = 5000
_TALLY = TypeAdapter(ShadowTally)


def add_misses(store: SqlStore, misses: Mapping[tuple[str, Miss], int]) -> None:
    table = ShadowTables(store.names).misses
    insert = store.database.insert(table)
    upsert = insert.on_conflict_do_update(
        index_elements=["command", "kind"], set_={"tries": table.c.tries + insert.excluded.tries}
    )
    rows = [{"command": c, "kind": str(k), "tries": n} for (c, k), n in sorted(misses.items())]
    with store.database.write(brief=True) as conn:
        conn.execute(upsert, rows)


def counts(store: SqlStore) -> list[ShadowCount]:
    """The totals of each command that has run in shadow mode."""
    c = store.tables.records.c
    # Most writes have the same tally, so this gives few rows however many records there are.
    tallies = (
        sa.select(c.command, c.extra_detail, sa.func.count())
        .where(_has_tally(store))
        .group_by(c.command, c.extra_detail)
    )
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    with store.database.read(admin=True) as conn:
        now = conn.execute(sa.select(store.database.now)).scalar_one()
        for command, detail, records in conn.execute(tallies):
            if (tally := _tally(detail)) is not None:
                totals[command].update(dict.fromkeys(("writes", *tally.findings(now)), records))
                totals[command]["tries"] += tally.tries * records
        for command, kind, tries in conn.execute(sa.select(ShadowTables(store.names).misses)):
            totals[command].update({kind: tries, "tries": tries})
    names = ShadowCount._fields[1:]
    return [ShadowCount(name, *map(totals[name].__getitem__, names)) for name in sorted(totals)]


def findings(store: SqlStore) -> Iterator[tuple[str, list[Finding]]]:
    """The id of each write that has findings, with them, in order of id."""
    c, after = store.tables.records.c, ""
    query = sa.select(c.id, c.extra_detail, store.database.now).where(_has_tally(store))
    while True:
        with store.database.read(admin=True) as conn:
            page = conn.execute(query.where(c.id > after).order_by(c.id).limit(_PAGE)).all()
        for id, detail, now in page:
            if (tally := _tally(detail)) is not None and (found := tally.findings(now)):
                yield id, found
        if len(page) < _PAGE:
            return
        after = page[-1].id


def _has_tally(store: SqlStore) -> Any:
    return store.tables.records.c.extra_detail.like('%"shadow":%')


def _tally(detail: str) -> ShadowTally | None:
    try:
        return _TALLY.validate_python(json.loads(detail)["shadow"])
    except DECODE_ERRORS:
        return None
