"""Counts the recent outcomes of each command by the hour, and lays them out as stacked bars."""

from collections import Counter, defaultdict
from typing import NamedTuple

import sqlalchemy as sa

from counterfoil.core.values import State
from counterfoil.store.sql.store import SqlStore

HOURS = 24
HEIGHT = 100
# From the bottom of a bar to its top. Each is a tone of the stylesheet.
SERIES = {"good": "Made", "warn": "Unknown", "bad": "Failed", "plain": "Undone"}
_TONES = {
    State.SUCCEEDED: "good",
    State.AMBIGUOUS: "warn",
    State.USER_ACTION_REQUIRED: "warn",
    State.FAILED_RETRYABLE: "bad",
    State.DLQ: "bad",
    State.UNDONE: "plain",
}
# One failure among thousands of successes must still be visible.
_MIN_HEIGHT = 2.0


class Block(NamedTuple):
    column: int
    top: float
    height: float
    tone: str
    size: int
    hour: float


class Chart(NamedTuple):
    blocks: list[Block]
    totals: Counter[str]
    peak: int


async def recent_outcomes(store: SqlStore, now: float) -> dict[str, Chart]:
    """By command. A record counts once, under its present state, in the hour that it got there."""
    c, start = store.tables.records.c, (int(now // 3600) - HOURS + 1) * 3600
    hours = (c.updated_at - start) / 3600
    # PostgreSQL rounds in a cast, and SQLite may have been built without floor().
    column = sa.cast(sa.func.floor(hours) if store.database.is_postgres else hours, sa.Integer)
    recent = sa.select(c.command, c.state, column.label("hour")).where(c.updated_at >= start)
    rows = recent.subquery()
    query = sa.select(*rows.c, sa.func.count()).group_by(*rows.c)
    counts: dict[str, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for command, state, hour, size in await store.database.rows(query):
        if state in _TONES:
            counts[command][min(hour, HOURS - 1)][_TONES[state]] += size
    return {command: _laid_out(columns, start) for command, columns in counts.items()}


def _laid_out(columns: dict[int, Counter[str]], start: float) -> Chart:
    peak, blocks = max(sizes.total() for sizes in columns.values()), []
    room = HEIGHT - _MIN_HEIGHT * len(SERIES)
    for column, sizes in sorted(columns.items()):
        top = float(HEIGHT)
        for tone in filter(sizes.get, SERIES):
            height = round(max(room * sizes[tone] / peak, _MIN_HEIGHT), 2)
            top = round(top - height, 2)
            blocks.append(Block(column, top, height, tone, sizes[tone], start + column * 3600))
    return Chart(blocks, sum(columns.values(), Counter()), peak)
