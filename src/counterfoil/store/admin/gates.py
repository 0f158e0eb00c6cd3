"""The check of `doctor` for pauses and open breakers, under which writes wait without a record."""

from collections.abc import Iterator

import sqlalchemy as sa

from counterfoil.common.findings import Finding
from counterfoil.store.sql.gate_schema import GateTables
from counterfoil.store.sql.store import SqlStore


def check_gates(store: SqlStore, conn: sa.Connection, now: float, flags: str) -> Iterator[Finding]:
    c = GateTables(store.names).gates.c
    holding = sa.select(c.id).where(c.holds_until > now).order_by(c.id)
    for id in conn.scalars(holding.where(c.id.startswith("pause:") | c.id.startswith("breaker:"))):
        kind, name = id.split(":")
        if kind == "pause":
            fix = f"To end it, run: counterfoil resume {name}{flags}"
            yield Finding("pause", "warning", f"{name} is paused, so its writes wait.", fix)
        else:
            fix = f"Check the provider. For the next trial's time, run: counterfoil stats{flags}"
            yield Finding("breaker", "warning", f"The breaker of {name} is open.", fix)
