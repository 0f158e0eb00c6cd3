"""The table of evidence that no record has used yet."""

import asyncio
from typing import Any

import sqlalchemy as sa

from counterfoil.core.record import Record
from counterfoil.core.values import FINAL
from counterfoil.store.evidence import KeptEvidence
from counterfoil.store.sql.database import Database
from counterfoil.store.sql.schema import ID, Names, Tables, partial_index

# A key or a reference should name one record. This many are enough to say that it does not.
_MAX_NAMED = 20


class EvidenceTables:
    def __init__(self, names: Names) -> None:
        self.metadata = sa.MetaData(schema=names.schema)
        self.evidence = sa.Table(
            names("evidence"),
            self.metadata,
            sa.Column("digest", ID, primary_key=True),
            sa.Column("outcome", sa.Text, nullable=False),
            sa.Column("command", sa.Text),
            sa.Column("command_id", sa.Text),
            sa.Column("provider_key", sa.Text),
            sa.Column("reference", sa.Text),
            sa.Column("receipt", sa.Text),
            sa.Column("source", sa.Text, nullable=False),
            sa.Column("output", sa.Text),
            sa.Column("observed_at", sa.Double, nullable=False),
            *(
                partial_index(names(f"evidence_{column}"), f"{column} IS NOT NULL", column)
                for column in ("command_id", "provider_key", "reference")
            ),
        )


def has_had_key(tables: Tables, provider_key: str) -> Any:
    """The condition that a record has `provider_key`, or had it in an earlier generation."""
    halves = (
        sa.select(table.c.id).where(table.c.provider_key == provider_key).correlate(None)
        for table in (tables.records, tables.attempts)
    )
    return tables.records.c.id.in_(sa.union_all(*halves))


class SqlEvidence:
    """An `EvidenceStore` in the database of a `SqlStore`."""

    def __init__(self, database: Database, names: Names, tables: Tables) -> None:
        self._database = database
        self._tables = tables
        self._table = EvidenceTables(names).evidence

    async def keep(self, evidence: KeptEvidence) -> None:
        row = evidence._asdict() | {"digest": evidence.digest, "observed_at": self._database.now}
        insert = self._database.insert(self._table).values(row)
        output = sa.func.coalesce(insert.excluded.output, self._table.c.output)
        await self._write(
            insert.on_conflict_do_update(index_elements=["digest"], set_={"output": output})
        )

    async def drop(self, digest: str) -> bool:
        return await self._write(self._table.delete().where(self._table.c.digest == digest))

    async def about(self, record: Record) -> list[KeptEvidence]:
        query = sa.select(self._table).where(self._about(record))
        return await self._read(query.order_by(self._table.c.observed_at))

    async def count(self) -> int:
        query = sa.select(sa.func.count()).select_from(self._table)
        return int((await self._database.rows(query))[0][0])

    def erase(self, conn: sa.Connection, record: Record) -> None:
        conn.execute(self._table.delete().where(self._about(record)))

    def prune(
        self, conn: sa.Connection, until: float, command: str | None, *, forget: bool
    ) -> None:
        """Erase the outputs of old evidence, or delete it. What an open record needs is spared."""
        c, records = self._table.c, self._tables.records.c
        named = (records.id == c.command_id) | (records.reference == c.reference)
        named |= records.provider_key == c.provider_key
        where = [
            c.observed_at < until,
            ~sa.exists().where(named, records.state.not_in([*map(str, FINAL)])),
        ]
        if command is not None:
            where.append((c.command == command) | _of_command(c.command_id, command))
        change = self._table.delete() if forget else self._table.update().values(output=None)
        conn.execute(change.where(*where))

    def _about(self, record: Record) -> Any:
        c = self._table.c
        names = [c.provider_key == record.provider_key]
        if record.reference is not None:
            names.append(c.reference == record.reference)
        unnamed = c.command_id.is_(None) & (c.command.is_(None) | (c.command == record.command))
        return sa.or_(c.command_id == record.id, *(name & unnamed for name in names))

    async def page(self, after: str | None, limit: int) -> list[KeptEvidence]:
        digest = self._table.c.digest
        query = sa.select(self._table).where(digest > (after or "")).order_by(digest)
        return await self._read(query.limit(limit))

    async def ids_named(self, evidence: KeptEvidence) -> list[str]:
        c = self._tables.records.c
        query = sa.select(c.id, c.reference).limit(_MAX_NAMED)
        if evidence.provider_key is None:
            query = query.where(c.reference == evidence.reference)
        else:
            query = query.where(has_had_key(self._tables, evidence.provider_key))
        if evidence.command is not None:
            query = query.where(_of_command(c.id, evidence.command))
        found = await self._database.rows(query)
        exact = [row for row in found if evidence.reference in (None, row.reference)]
        return sorted(row.id for row in exact or found)

    async def _read(self, query: Any) -> list[KeptEvidence]:
        return [KeptEvidence(*row[1:]) for row in await self._database.rows(query)]

    async def _write(self, statement: Any) -> bool:
        def write() -> bool:
            with self._database.write(brief=True) as conn:
                return bool(conn.execute(statement).rowcount)

        return await asyncio.to_thread(write)


def _of_command(command_id: Any, command: str) -> Any:
    # SQLite's LIKE ignores case, and names do not.
    return sa.func.substr(command_id, 1, len(command) + 1) == f"{command}:"
