"""Saves the first tries that have succeeded, and claims new ids, in one durable statement.

It decides nothing. Whatever it does not write is left to the rules for one record.
"""

import asyncio
import time
from bisect import bisect_left
from contextlib import suppress
from functools import cache
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from counterfoil.core.first_tries import shape_of
from counterfoil.core.record import Moment, Record
from counterfoil.store import rows
from counterfoil.store.row_forms import (
    COLUMNS,
    SAVED_COLUMNS,
    Exchange,
    Exchanged,
    FirstClaim,
    Forms,
    Row,
)
from counterfoil.store.sql.database import DURABLY, Database
from counterfoil.store.sql.group_commit import GroupCommit
from counterfoil.store.sql.records import Records
from counterfoil.store.sql.schema import Names
from counterfoil.store.sql.updates import OnCommit
from counterfoil.store.sql.versioned import LOCK_WAIT, Snapshot

# The most rows in one of SQLite's statements, which keeps it under 32,766 parameters.
_MAX_ROWS = 1900
# How far the database's clock may be past the time of a claim that was made with no read.
MAX_CLOCK_LAG = 0.25
# A reading of the clock is used for this long. An idle connection then starts with a read, too.
_CLOCK_SECONDS = 5.0
# SQLite's rows are padded to one of these sizes, since each size is a statement to compile.
_SIZES = (4, 16, 48, 96, 128, 192, 256, 384, 512, 1024, _MAX_ROWS)
# A statement of this many rows gains little from sharing its commit.
_LARGE = 128
_VERSION = COLUMNS.index("version")


class FirstTries:
    """Makes exchanges on a thread of its own. Those that queue meanwhile share a statement."""

    def __init__(self, database: Database, names: Names, on_commit: OnCommit) -> None:
        self._table = _Table(database, names)
        self._on_commit = on_commit
        self._last_read: tuple[Moment, float] | None = None
        self._queue: GroupCommit[Exchange, Exchanged] = GroupCommit(self._run, _share)

    def submit(self, exchange: Exchange) -> asyncio.Future[Exchanged]:
        """Queue an exchange. After an error, it may have been committed."""
        return self._queue.submit(exchange)

    def close(self) -> None:
        """Finish what is queued, and end the thread. This blocks."""
        queue, self._queue = self._queue, GroupCommit(self._run, _share)
        queue.stop()

    def _run(self, group: list[Exchange]) -> list[Exchanged]:
        try:
            with self._table.database.read(keep=True) as conn:
                return self._exchange(conn, group)
        except Exception:
            self._last_read = None
            raise

    def _exchange(self, conn: sa.Connection, part: list[Exchange]) -> list[Exchanged]:
        requests = [request for exchange in part for request in exchange.claims]
        saves = [save for exchange in part for save in exchange.saves]
        at = self._estimated_moment()
        found: dict[str, Record] = {}
        # One statement can write a row only once, and a damaged row is not to be touched.
        taken = {claim.id for claim in saves}
        lag = MAX_CLOCK_LAG
        if at is None or not all(exchange.expect_new or not exchange.claims for exchange in part):
            found, at, damaged = self._read(conn, [request.id for request in requests])
            taken.update(found, damaged)
            lag = 0.0
        claims = self._claims(requests, taken, at)
        written = [claim.saved_row(at.now) for claim in saves]
        written += [claim.claimed_row() for claim in claims if claim]
        saved = [True] * len(saves)
        if written and self._write(conn, written, at.now if lag else None) < len(written):
            # Counting is much quicker than returning ids, so only now is it asked which were lost.
            found |= self._read(conn, [row[0] for row in written]).rows
            saved = [_is_saved(found.get(c.id), c.token) for c in saves]
            claims = [c if c and _is_claimed(found.get(c.id), c) else None for c in claims]
        answers = [c or found.get(r.id) for c, r in zip(claims, requests, strict=True)]
        results = []
        for exchange in part:
            results.append(
                Exchanged(saved[: len(exchange.saves)], answers[: len(exchange.claims)], at, lag)
            )
            del saved[: len(exchange.saves)], answers[: len(exchange.claims)]
        return results

    def _claims(
        self, requests: list[FirstClaim], taken: set[str], at: Moment
    ) -> list[FirstClaim | None]:
        by_shape: dict[Any, Forms] = {}
        claims: list[FirstClaim | None] = []
        model = None
        for request in requests:
            if request.id in taken:
                claims.append(None)
                continue
            taken.add(request.id)
            if request.model is not model:
                model = request.model
                if (shape := shape_of(model)) not in by_shape:
                    by_shape[shape] = Forms(model, at, self._table.column_names)
                forms = by_shape[shape]
            request.use(forms)
            claims.append(request if forms.claimed else None)
        return claims

    def _read(self, conn: sa.Connection, ids: list[str]) -> Snapshot[Record]:
        snapshot = self._table.read_rows(conn, ids)
        self._last_read = snapshot.at, time.monotonic()
        return snapshot

    def _write(self, conn: sa.Connection, written: list[Row], guessed: float | None) -> int:
        began = time.perf_counter()
        if count := self._table.write(conn, written, guessed):
            with suppress(Exception):  # A broken hook must not make a commit look like a failure.
                self._on_commit(time.perf_counter() - began, count)
        return count

    def _estimated_moment(self) -> Moment | None:
        """The database's clock, from a recent reading. It is a little slow, if anything."""
        if self._last_read is None:
            return None
        at, then = self._last_read
        passed = time.monotonic() - then
        return Moment(at.now + passed) if passed < _CLOCK_SECONDS and at.hold is None else None


class _Table(Records):
    """The records table, with the statement that writes the rows of `row_forms`."""

    def __init__(self, database: Database, names: Names) -> None:
        super().__init__(database, names)
        self.column_names = self.table.c.keys()
        self._into = f"INSERT INTO {self._name(self.table)} AS r ({', '.join(COLUMNS)})"
        # A claim has version 1, so it never replaces a row. A save replaces only its own claim.
        assignments = ", ".join(f"{name} = excluded.{name}" for name in SAVED_COLUMNS)
        self._or_save = (
            f"ON CONFLICT (id) DO UPDATE SET {assignments} "
            "WHERE r.version = excluded.version - 1 AND r.created_at = excluded.created_at"
        )
        self._sqlite_statement = cache(self._for_sqlite)
        self._postgres_statement = self._for_postgres() if database.is_postgres else ""

    def write(self, conn: sa.Connection, written: list[Row], guessed: float | None) -> int:
        """How many rows were written. No claim is, under a hold or if `guessed` is not the time."""
        if self.database.is_postgres:
            # Every writer locks rows in the same order, so that none deadlocks.
            values = [rows.encode(sorted(written, key=itemgetter(0))), repr(guessed or 0.0)]
            [[count]] = self.database.fetch(conn, self._postgres_statement, values, prepare=True)
            return int(count)
        driver: Any = conn.connection.dbapi_connection
        count = 0
        for start in range(0, len(written), _MAX_ROWS):
            part = written[start : start + _MAX_ROWS]
            size = next(size for size in _SIZES if size >= len(part))
            padding = [0] * (len(COLUMNS) * (size - len(part)))
            parameters = (*chain.from_iterable(part), *padding, guessed or 0.0)
            count += driver.execute(self._sqlite_statement(size), parameters).rowcount
        return int(count)

    def _may_claim(self, parameter: str) -> str:
        # SQLite's clock counts whole milliseconds, so an estimate may be ahead of it by one.
        on_time = f"{self.database.now_sql} - guess BETWEEN -0.002 AND {MAX_CLOCK_LAG}"
        return (
            f"(SELECT {self._hold} IS NULL AND (guess = 0 OR {on_time}) "
            f"FROM (SELECT {parameter} AS guess) AS given)"
        )

    def _for_sqlite(self, size: int) -> str:
        values = ",".join([f"({','.join('?' * len(COLUMNS))})"] * size)
        version = f"column{_VERSION + 1}"
        return (
            f"{self._into} SELECT * FROM (VALUES {values}) WHERE {version} = 2 "
            f"OR ({version} = 1 AND {self._may_claim('?')}) {self._or_save}"
        )

    def _for_postgres(self) -> str:
        source = self._from_json([self.table.c[name] for name in COLUMNS])
        settings = f"{DURABLY} || (SELECT set_config('lock_timeout', '{LOCK_WAIT}', true))"
        may_claim = self._may_claim("CAST(%s AS double precision)")
        return (
            f"WITH won AS ({self._into} {source} WHERE {settings} IS NOT NULL "
            f"AND (e->>{_VERSION} = '2' OR {may_claim}) {self._or_save} RETURNING 1) "
            "SELECT count(*) FROM won"
        )


def _share(queued: list[Exchange]) -> int:
    """Large sets take turns, so that one makes its calls while the database writes another."""
    totals = list(accumulate(len(one.saves) + len(one.claims) for one in queued))
    enough = max([_LARGE, *(total // 3 for total in totals[-1:])])
    return min(bisect_left(totals, enough) + 1, len(queued))


def _is_saved(record: Record | None, token: str) -> bool:
    # A later version may have been changed by someone else, which the caller must learn.
    return record is not None and record.settled_by == token and record.version == 2


def _is_claimed(record: Record | None, claim: FirstClaim) -> bool:
    if record is None or record.claim is None:
        return False
    return record.claim.token == claim.token and record.version == 1
