"""Reads many records at once, for a reconciliation."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

import sqlalchemy as sa

from counterfoil.core.record import Moment, Record
from counterfoil.core.values import State
from counterfoil.store.protocol import Filter
from counterfoil.store.sql.store import SqlStore, conditions

_PAGE = 2000


class RecordScans:
    def __init__(self, store: SqlStore) -> None:
        self._store = store
        self._database = store.database
        self._table = store.tables.records

    async def read(self, ids: Collection[str]) -> tuple[dict[str, Record], Moment]:
        """The records that exist among `ids`, and the store's clock. Raises `DamagedRecord`."""
        found = await self._database.ask(lambda conn: self._store.records.read_rows(conn, ids))
        for error in found.damaged.values():
            raise error
        return found.rows, found.at

    async def ids_by(self, column: str, values: Collection[str]) -> list[tuple[str, str]]:
        """The value and the id of each record that has one of `values` in an indexed column."""
        wanted = self._table.c[column]
        query = sa.select(wanted, self._table.c.id).where(self._database.among(wanted, values))
        return await self._database.rows(query)

    async def ids_to_expect(
        self, command: str, since: float | None, until: float | None
    ) -> AsyncIterator[list[str]]:
        """Pages of the ids that a ledger of the period may lack. With none, those in doubt."""
        c = self._table.c
        where = Filter(states=[State.AMBIGUOUS], command=command)
        more = []
        if since is not None and until is not None:
            states = [State.SUCCEEDED, State.AMBIGUOUS, State.DISPATCHING, State.FAILED_RETRYABLE]
            where, more = (
                Filter(states=states, command=command, since=since),
                [c.created_at < until],
            )
        async for page in self._pages([c.id], [*conditions(self._store, where), *more]):
            yield [row[0] for row in page]

    async def with_several_generations(self, command: str) -> AsyncIterator[list[Record]]:
        where = [*conditions(self._store, Filter(command=command)), self._table.c.generation > 1]
        async for page in self._pages(list(self._table.c), where):
            yield [self._store.records.decode(row) for row in page]

    async def _pages(self, columns: list[Any], where: list[Any]) -> AsyncIterator[Sequence[Any]]:
        def fetch(query: Any) -> Sequence[Any]:
            # A page may pass over millions of rows that do not meet the conditions.
            with self._database.read(admin=True) as conn:
                return conn.execute(query).all()

        id = self._table.c.id
        after: list[Any] = []
        while True:
            # SQLite starts its scan at the first lower bound that it is given.
            query = sa.select(*columns).where(*after, *where).order_by(id).limit(_PAGE)
            if not (page := await asyncio.to_thread(fetch, query)):
                return
            yield page
            after = [id > page[-1][0]]
