"""Finds what needs a person, in a time that does not grow with the store.

A *pile* is the records of one command that are in one stopped state, or that are flagged. Each pile
is one range of an index, so it can be found, counted and sampled without reading the rest.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from counterfoil.control import gates
from counterfoil.control.gates import GateView
from counterfoil.core import evidence, shadow
from counterfoil.core.errors import DamagedRecord
from counterfoil.core.record import Record, never_made
from counterfoil.core.values import State
from counterfoil.store.sql.schema import FLAGGED, STOPPED
from counterfoil.store.sql.store import SqlStore

FLAGS = "flagged"
NEEDING_A_PERSON = (State.AMBIGUOUS, State.USER_ACTION_REQUIRED, State.FAILED_RETRYABLE, FLAGS)
KINDS = (*NEEDING_A_PERSON, State.DLQ)
# A pile is counted up to this size.
MAX_COUNT = 10_000
# A larger pile is known by its oldest and its newest records.
MAX_READ = 200
_EACH_END = 50
# No caller waits for a refused write, so it leaves the inbox by itself.
REFUSED_DAYS = 7
# An automatic retry or resend that is this many seconds late has probably lost its caller.
_OVERDUE = 300.0


class Pile(NamedTuple):
    """`records` are oldest first, and lack their inputs and outputs. They may be only a sample."""

    command: str
    kind: str
    size: int
    records: Sequence[Record]
    now: float
    held: bool = False

    @property
    def is_whole(self) -> bool:
        return len(self.records) >= self.size


def is_held(covering: Iterable[GateView]) -> bool:
    """Whether a pause, a breaker or a full limit explains why a command's retries are late."""
    return any(gate.holding or gate.kind == "breaker" for gate in covering)


def goes_on_by_itself(record: Record, now: float, held: bool = False) -> bool:
    """Whether a retry, a resend or a lookup is still to come without anybody's help."""
    overdue = math.inf if held else _OVERDUE
    if shadow.owns(record) and not record.waiters:
        return True  # Temporal retries it as if there were no record.
    if record.unwanted and never_made(record):
        return True
    if record.state is State.FAILED_RETRYABLE:
        return record.retry_at is not None and now < record.retry_at + overdue
    if record.confirmed:
        return False  # It waits for somebody to supply its output.
    if record.state is not State.AMBIGUOUS or (unknown := record.unknown) is None:
        return False
    if unknown.lookup_at is not None:
        return now < unknown.lookup_at + overdue
    if record.unwanted:
        return False
    may_resend = evidence.resend_at(record, now, record.timeout, record.terms.resend_within)
    return may_resend is not None and now < max(unknown.quiet_at, unknown.resend_after) + overdue


def needs_a_person(pile: Pile, record: Record) -> bool:
    """Whether `record` will stay in `pile` until somebody acts."""
    if pile.kind == FLAGS:
        return True
    return pile.kind != State.DLQ and not goes_on_by_itself(record, pile.now, pile.held)


class Inbox:
    """Reads the piles of an open store."""

    def __init__(self, store: SqlStore) -> None:
        self._store = store
        self._c = c = store.tables.records.c
        # A payload can be megabytes long. The empty text still tells that there is one.
        self._columns = [
            sa.case((column.is_not(None), "")) if column.name in ("input", "output") else column
            for column in c
        ]

    async def piles(self, kinds: Sequence[str] = KINDS, command: str | None = None) -> list[Pile]:
        """Each pile of these kinds, with all of its records or a sample of them."""

        def read(conn: sa.Connection) -> list[Pile]:
            now = conn.execute(sa.select(self._store.database.now)).scalar_one()
            return [
                self._sampled(conn, name, kind, now)
                for kind in kinds
                for name in ([command] if command else self._commands(conn, kind))
            ]

        return await self._marked([p for p in await self._store.database.ask(read) if p.records])

    async def pile(self, command: str, kind: str) -> Pile:
        """One pile, with up to `MAX_COUNT` of its oldest records."""

        def read(conn: sa.Connection) -> Pile:
            now = conn.execute(sa.select(self._store.database.now)).scalar_one()
            found = self._read(
                conn, self._within(command, kind, now), MAX_COUNT, self._c.updated_at
            )
            return Pile(command, kind, len(found), found, now)

        return (await self._marked([await self._store.database.ask(read)]))[0]

    async def search(self, text: str, limit: int) -> list[Record]:
        """The records that have `text` as a name, or at the start of their id or their key."""
        c = self._c

        def read(conn: sa.Connection) -> list[Record]:
            starts = [text, *(f"{command}:{text}" for command in self._every_command(conn))]
            ways = [[column == text] for column in (c.provider_key, c.reference, c.workflow_id)]
            ways += [[c.id >= start, c.id < f"{start}\U0010ffff"] for start in starts]
            found: dict[str, Record] = {}
            for where in ways:
                # Ordering the first three by id could make the planner walk the primary key.
                order = c.id if len(where) > 1 else None
                found |= {record.id: record for record in self._read(conn, where, limit, order)}
            return list(found.values())[:limit]

        return await self._store.database.ask(read)

    async def _marked(self, piles: list[Pile]) -> list[Pile]:
        every = await gates.views(self._store) if piles else []
        return [
            pile._replace(held=is_held(gate for gate in every if gate.covers(pile.command)))
            for pile in piles
        ]

    def _every_command(self, conn: sa.Connection) -> list[str]:
        """Each id begins with its command and a colon, and a semicolon sorts next after that."""
        names, after = [], ""
        first = sa.select(self._c.id).order_by(self._c.id).limit(1)
        while (found := conn.scalar(first.where(self._c.id > after))) is not None:
            names.append(found.partition(":")[0])
            after = max(found, f"{names[-1]};")
        return names

    def _of_kind(self, kind: str) -> list[Any]:
        if kind == FLAGS:
            return [sa.text(FLAGGED)]
        in_state = sa.text(f"state = '{State(kind)}'")
        # SQLite uses a partial index only if the query repeats its text. PostgreSQL would count
        # both conditions, expect few rows, and fetch and sort the whole pile.
        return [in_state] if self._store.database.is_postgres else [sa.text(STOPPED), in_state]

    def _within(self, command: str, kind: str, now: float) -> list[Any]:
        where = [*self._of_kind(kind), self._c.command == command]
        if kind == State.DLQ:
            where.append(self._c.updated_at > now - REFUSED_DAYS * 86400)
        return where

    def _commands(self, conn: sa.Connection, kind: str) -> list[str]:
        """Steps from each command to the next, where DISTINCT would read the whole index."""
        command, names = self._c.command, [""]
        following = sa.select(command).where(*self._of_kind(kind)).order_by(command).limit(1)
        while (name := conn.scalar(following.where(command > names[-1]))) is not None:
            names.append(name)
        return names[1:]

    def _sampled(self, conn: sa.Connection, command: str, kind: str, now: float) -> Pile:
        where, age = self._within(command, kind, now), self._c.updated_at
        counted = sa.select(age).where(*where).order_by(age).limit(MAX_COUNT).subquery()
        size = conn.execute(sa.select(sa.func.count()).select_from(counted)).scalar_one()
        if size <= MAX_READ:
            found = self._read(conn, where, MAX_READ, age)
            return Pile(command, kind, len(found), found, now)
        oldest, newest = (self._read(conn, where, _EACH_END, end) for end in (age, age.desc()))
        return Pile(command, kind, size, oldest + newest[::-1], now)

    def _read(self, conn: sa.Connection, where: list[Any], limit: int, order: Any) -> list[Record]:
        found = []
        for row in conn.execute(
            sa.select(*self._columns).where(*where).order_by(order).limit(limit)
        ):
            try:
                found.append(self._store.records.decode(row))
            except DamagedRecord:
                continue  # The store has logged it, and `doctor` lists it.
        return found
