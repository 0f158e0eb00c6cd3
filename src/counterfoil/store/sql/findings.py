"""Keeps the findings of reconciliations, one for each command id and kind."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import sqlalchemy as sa

from counterfoil.common.text import trimmed
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.store.findings import StoredFinding
from counterfoil.store.protocol import EffectStore
from counterfoil.store.sql.finding_schema import FindingTables
from counterfoil.store.sql.store import SqlStore

T = TypeVar("T")


def sql_store(store: EffectStore) -> SqlStore:
    if not isinstance(store, SqlStore):
        raise Refused(
            "Reconciling needs the SQL store. With a store of your own, pass each row of the "
            "ledger to Control.observe.",
            code=RefusalCode.BAD_REQUEST,
        )
    return store


class FindingStore:
    """Reads and writes the findings table of an open store."""

    def __init__(self, store: SqlStore) -> None:
        self._database = store.database
        self._table = FindingTables(store.names).findings

    async def find(
        self,
        *,
        command: str | None = None,
        finding: str | None = None,
        id: str | None = None,
        dismissed: bool = False,
        after: tuple[str, str] | None = None,
        limit: int = 100,
    ) -> list[StoredFinding]:
        """A page of the open findings, or of the `dismissed` ones, in order of id and kind."""
        c = self._table.c
        wanted = ((c.command, command), (c.finding, finding), (c.subject, id))
        where = [column == value for column, value in wanted if value is not None]
        where.append(c.dismissed_at.is_not(None) if dismissed else c.dismissed_at.is_(None))
        if after is not None:
            where.append(sa.tuple_(c.subject, c.finding) > sa.tuple_(*map(sa.literal, after)))
        query = sa.select(self._table).where(*where).order_by(c.subject, c.finding).limit(limit)
        return list(map(_stored, await self._database.rows(query)))

    async def about(self, ids: Collection[str]) -> dict[tuple[str, str], StoredFinding]:
        """Every finding about `ids`, open or dismissed, by id and kind."""
        query = sa.select(self._table).where(self._database.among(self._table.c.subject, ids))
        return {(row[0], row[1]): _stored(row) for row in await self._database.rows(query)}

    async def count_open(self) -> dict[tuple[str, str], int]:
        """How many findings are open, by command and kind."""
        c = self._table.c
        query = sa.select(c.command, c.finding, sa.func.count()).where(c.dismissed_at.is_(None))
        counted = await self._database.rows(query.group_by(c.command, c.finding))
        return {(command, finding): count for command, finding, count in counted}

    async def add(self, command: str, findings: Sequence[tuple[str, str, str]]) -> None:
        """Keep each id, kind and detail. A dismissed one is opened again if its detail is new."""
        c, insert = self._table.c, self._database.insert(self._table)
        reopened = dict.fromkeys(("dismissed_at", "dismissed_by", "reason"))
        statement = insert.values(command=command, found_at=self._database.now)
        statement = statement.on_conflict_do_update(
            index_elements=[c.subject, c.finding],
            set_={"detail": insert.excluded.detail, **reopened},
            where=c.detail != insert.excluded.detail,
        )
        # Every writer locks rows in the same order, so that none deadlocks.
        rows = [
            dict(zip(("subject", "finding", "detail"), f, strict=True)) for f in sorted(findings)
        ]
        if rows:
            await self._write(lambda conn: conn.execute(statement, rows))

    async def remove(self, findings: Collection[tuple[str, str]]) -> None:
        """Delete the findings with these ids and kinds, which a later ledger has disproved."""
        c = self._table.c
        statement = self._table.delete().where(sa.tuple_(c.subject, c.finding).in_(list(findings)))
        if findings:
            await self._write(lambda conn: conn.execute(statement))

    async def dismiss(self, id: str, by: str, reason: str, finding: str | None = None) -> list[str]:
        """Mark the open findings about `id`, or the one kind, as dealt with. Returns the kinds."""
        c = self._table.c
        where = [c.subject == id, c.dismissed_at.is_(None)]
        where += [] if finding is None else [c.finding == str(finding)]
        marks = {"dismissed_by": trimmed(by, 200), "reason": trimmed(reason)}
        statement = self._table.update().where(*where)
        marking = statement.values(dismissed_at=self._database.now, **marks).returning(c.finding)
        return await self._write(lambda conn: sorted(conn.scalars(marking)))

    async def _write(self, work: Callable[[sa.Connection], T]) -> T:
        def write() -> T:
            with self._database.write(brief=True) as conn:
                return work(conn)

        return await asyncio.to_thread(write)


def _stored(row: Sequence[Any]) -> StoredFinding:
    id, finding, command, detail, found_at, dismissed_at, by, reason = row
    dismissed = None if dismissed_at is None else datetime.fromtimestamp(dismissed_at, UTC)
    found = datetime.fromtimestamp(found_at, UTC)
    return StoredFinding(id, finding, command, detail, found, dismissed, by, reason)
