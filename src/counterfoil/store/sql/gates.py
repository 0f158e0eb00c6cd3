"""The rows of limits, breakers and pauses. They hold no data of a user's input.

An id is `limit:NAME`, `breaker:NAME` or `pause:NAME`. The counter for one value of a limit's `by`
is `group:NAME:HASH`.
"""

import asyncio
import json
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast

import sqlalchemy as sa

from counterfoil.core.breakers import Circuit
from counterfoil.core.counters import Counter, Share
from counterfoil.core.errors import DamagedRecord, StoreError
from counterfoil.core.limits import HoldCause, Pause
from counterfoil.core.record import Moment
from counterfoil.store.sql.database import Database
from counterfoil.store.sql.errors import Fault
from counterfoil.store.sql.gate_schema import GateTables
from counterfoil.store.sql.schema import Names
from counterfoil.store.sql.store import SqlStore
from counterfoil.store.sql.versioned import VersionedTable

Value = Counter | Circuit | Pause
V = TypeVar("V", Counter, Circuit, Pause)

_KINDS: dict[str, type[Value]] = {
    "limit": Counter,
    "group": Counter,
    "breaker": Circuit,
    "pause": Pause,
}
# A row is kept this long after its last use. One of a group goes soon, since there may be millions.
_KEPT = {"limit": 86400.0, "group": 5.0, "breaker": 86400.0, "pause": 0.0}
# JSON cannot hold infinity.
_NEVER = 1e12
_DELETED_AT_ONCE = 2000


class GateRow(NamedTuple):
    id: str
    version: int
    used_at: float
    value: Value

    @property
    def kind(self) -> str:
        return self.id.split(":")[0]

    @property
    def name(self) -> str:
        return self.id.split(":")[1]


class _GateRows(VersionedTable[GateRow, GateRow]):
    noun = "gate"
    restores_deleted = True

    def __init__(self, database: Database, names: Names) -> None:
        super().__init__(database, names, GateTables(names).gates)

    def from_row(self, row: Sequence[Any]) -> GateRow:
        kind, stored = _KINDS[row[0].split(":")[0]], json.loads(row[4])
        fields = {name: stored[name] for name in kind._fields if name in stored}
        if "commands" in fields:
            fields["commands"] = tuple(fields["commands"])
        if kind is Counter:
            size = len(Share._fields)
            fields["shares"] = {who: Share(*one[:size]) for who, one in fields["shares"].items()}
            fields["cause"] = fields["cause"] and HoldCause(fields["cause"])
        return GateRow(row[0], row[1], 0.0, kind(**fields))

    def to_row(self, change: GateRow) -> Sequence[Any]:
        value = change.value
        delete_at = max(value.needed_until, change.used_at) + _KEPT[change.kind]
        times = min(value.holds_until, _NEVER), min(delete_at, _NEVER)
        return [change.id, change.version, *times, json.dumps(value._asdict(), default=dict)]

    def stage(
        self, change: GateRow, stored: GateRow | None, earlier: GateRow | None
    ) -> tuple[GateRow, GateRow]:
        # A row that is deleted and made again must not have a version that a writer has read.
        new = change._replace(version=stored.version + 1 if stored else secrets.randbits(48))
        return new, new

    def damage_error(self, id: str) -> DamagedRecord:
        message = (
            f"The row {id} of the table {self.table.name} is damaged, so its writes wait. Delete "
            "that row: it holds no record of a write."
        )
        self.database.faults.add(Fault.DAMAGED, message)
        return DamagedRecord(message)


class GateStore:
    """The gates of a SQL store that is open. Each method raises `StoreError` if that fails."""

    def __init__(self, store: SqlStore) -> None:
        self._store = store
        self._database = store.database
        self._updater = store.updater(_GateRows)
        self._table = self._updater.table.table
        self._pauses = sa.select(self._table).where(self._of_kind("pause"), self._holding())

    async def apply(self, id: str, empty: V, rule: Callable[[V, float], V]) -> tuple[V, V, float]:
        """Apply `rule` to a row, or to `empty`. Returns both of its values and the store's time."""
        if not self._store.is_open:
            raise StoreError("The store is not open. Use it in a worker, or with `async with`.")
        ahead = self._store.ahead

        def change(row: GateRow | None, at: Moment) -> GateRow | None:
            before = cast(V, row.value) if row else empty
            after = rule(before, at.now + ahead)
            return None if after == before else GateRow(id, 0, at.now + ahead, after)

        before, after, now = await self._updater.update(id, change)
        values = [cast(V, row.value) if row else empty for row in (before, after)]
        return values[0], values[1], now + ahead

    async def pauses(self) -> dict[str, float]:
        """The age in seconds of each pause, by name. A row that cannot be read still pauses."""
        ages = {}
        for row in await self._database.rows(self._pauses.add_columns(self._database.now)):
            ages[name := row.id.split(":")[1]] = 0.0
            with suppress(DamagedRecord):
                pause = cast(Pause, self._updater.table.decode(row).value)
                ages[name] = row[-1] - (pause.since or row[-1])
        return ages

    async def listed(self) -> tuple[list[GateRow], float]:
        """The rows, without those of groups that hold nothing back, and the store's time."""
        where = ~self._of_kind("group") | self._holding()
        query = sa.select(self._table).where(where).order_by(self._table.c.id)
        rows = []
        for row in await self._database.rows(query):
            with suppress(DamagedRecord):
                rows.append(self._updater.table.decode(row))
        [(now,)] = await self._database.rows(sa.select(self._database.now))
        return rows, now

    async def delete_idle(self) -> int:
        """Delete the rows that nothing needs any more, and return how many there were."""
        c, count = self._table.c, 0
        is_idle = c.delete_at < self._database.now
        idle = sa.select(c.id).where(is_idle).limit(_DELETED_AT_ONCE)
        delete = self._table.delete().where(
            is_idle, c.id.in_(idle.with_for_update(skip_locked=True))
        )

        def delete_some() -> int:
            with self._database.write(brief=True) as conn:
                return conn.execute(delete).rowcount

        # Most looks find nothing, and a read takes no lock.
        while await self._database.rows(idle.limit(1)):
            count += (deleted := await asyncio.to_thread(delete_some))
            if deleted < _DELETED_AT_ONCE:
                break
        return count

    def _of_kind(self, kind: str) -> sa.ColumnElement[bool]:
        return (self._table.c.id > f"{kind}:") & (self._table.c.id < f"{kind};")

    def _holding(self) -> sa.ColumnElement[bool]:
        return self._table.c.holds_until > self._database.now


def gate_store(store: object) -> GateStore | None:
    """The gates of `store`, or None if it is not a SQL store and so has none."""
    return GateStore(store) if isinstance(store, SqlStore) else None
