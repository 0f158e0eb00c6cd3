"""Saves the first tries that have succeeded, and claims new ids, in one durable statement.

It decides nothing. Whatever it does not write is left to the rules for one record.
"""

import asyncio
import time
from bisect import bisect_left
from contextlib import suppress
from itertools import accumulate
from typing import Any

import sqlalchemy as sa

from counterfoil.core.first_tries import shape_of
from counterfoil.core.record import Moment, Record
from counterfoil.store.row_forms import (
    Exchange,
    Exchanged,
    FirstClaim,
    Forms,
    claimed_rows,
    saved_rows,
)
from counterfoil.store.sql.database import Database
from counterfoil.store.sql.group_commit import GroupCommit
from counterfoil.store.sql.records import MAX_CLOCK_LAG
from counterfoil.store.sql.schema import Names
from counterfoil.store.sql.set_statements import PostgresSets, SqliteSets
from counterfoil.store.sql.updates import OnCommit
from counterfoil.store.sql.versioned import Snapshot

# A reading of the clock is used for this long. An idle connection then starts with a read, too.
_CLOCK_SECONDS = 5.0
# A statement of this many rows gains little from sharing its commit.
_LARGE = 128


class FirstTries:
    """Makes exchanges on a thread of its own. Those that queue meanwhile share a statement.

    Attributes:
        found_new: Whether the last ids to be claimed were all new, as the next are likely to be.
    """

    def __init__(self, database: Database, names: Names, on_commit: OnCommit) -> None:
        self._table = (PostgresSets if database.is_postgres else SqliteSets)(database, names)
        self._on_commit = on_commit
        self.found_new = False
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
        made, saved = list(filter(None, claims)), [True] * len(saves)
        if (saves or made) and not self._write_all(conn, saves, made, at, guessed=bool(lag)):
            # Counting is much quicker than returning ids, so only now is it asked which were lost.
            found |= self._read(conn, [claim.id for claim in (*saves, *made)]).rows
            saved = [_is_saved(found.get(c.id), c.token) for c in saves]
            claims = [c if c and _is_claimed(found.get(c.id), c) else None for c in claims]
        answers = [c or found.get(r.id) for c, r in zip(claims, requests, strict=True)]
        if claims:
            self.found_new = all(claims)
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
            request.forms = forms
            claims.append(request if forms.claimed else None)
        return claims

    def _read(self, conn: sa.Connection, ids: list[str]) -> Snapshot[Record]:
        snapshot = self._table.read_rows(conn, ids)
        self._last_read = snapshot.at, time.monotonic()
        return snapshot

    def _write_all(
        self,
        conn: sa.Connection,
        saves: list[FirstClaim],
        claims: list[FirstClaim],
        at: Moment,
        guessed: bool,
    ) -> bool:
        written = saved_rows(saves, at.now), claimed_rows(claims)
        began = time.perf_counter()
        if count := self._table.write(conn, *written, at.now if guessed else 0.0):
            with suppress(Exception):  # A broken hook must not make a commit look like a failure.
                self._on_commit(time.perf_counter() - began, count)
        return count == len(saves) + len(claims)

    def _estimated_moment(self) -> Moment | None:
        """The database's clock, from a recent reading. It is a little slow, if anything."""
        if self._last_read is None:
            return None
        at, then = self._last_read
        passed = time.monotonic() - then
        return Moment(at.now + passed) if passed < _CLOCK_SECONDS and at.hold is None else None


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
