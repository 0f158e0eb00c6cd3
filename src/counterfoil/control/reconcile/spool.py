"""Keeps a ledger and its findings on disk, so that memory does not grow with their size."""

import asyncio
import pickle
import re
import sqlite3
import threading
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

from counterfoil.control.reconcile.report import Finding
from counterfoil.core.observations import Evidence
from counterfoil.core.reconciling import Line
from counterfoil.store.rows import encode

PAGE = 500
# More rows than this for one id show that the wrong column was named as the key.
MAX_ROWS_OF_ONE_ID = 10_000

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE given (id TEXT, line BLOB);
CREATE TABLE renamed (old TEXT PRIMARY KEY, new TEXT) WITHOUT ROWID;
CREATE TABLE lines (id TEXT, place INTEGER, line BLOB, PRIMARY KEY (id, place)) WITHOUT ROWID;
CREATE TABLE findings (id TEXT, planned BLOB);
CREATE TABLE disproved (id TEXT, finding TEXT, PRIMARY KEY (id, finding)) WITHOUT ROWID;
CREATE TABLE strangers (loose TEXT PRIMARY KEY) WITHOUT ROWID;
"""
_SORT = """
INSERT INTO lines SELECT coalesce(new, id), given.rowid, line
FROM given LEFT JOIN renamed ON old = id ORDER BY 1, 2
"""
_AMONG = "IN (SELECT value FROM json_each(?))"


class Planned(NamedTuple):
    """A finding, and what it takes to apply it.

    Attributes:
        summary: The finding in words that hold none of the user's data, to be stored.
        attempt: The record's attempt when it was compared.
        evidence: For `happened`, what the ledger says, unless the record has been told before.
    """

    finding: Finding
    summary: str = ""
    attempt: int = 0
    evidence: Evidence | None = None


class LedgerSpool:
    """A temporary database. Add every line, `sort`, and only then read."""

    def __init__(self) -> None:
        # A database with no name is a file that no other process can open, so pickle is safe.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        self._sorting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.interrupt()
        with self._sorting:
            self._db.close()

    def add(self, lines: Iterable[tuple[str, Line]]) -> None:
        """Keep each line under an id."""
        rows = [(id, pickle.dumps(tuple(line))) for id, line in lines]
        self._db.executemany("INSERT INTO given VALUES (?, ?)", rows)

    def rename(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Have `sort` put the lines that were added under each first id under the second."""
        self._db.executemany("INSERT OR IGNORE INTO renamed VALUES (?, ?)", pairs)

    async def sort(self) -> None:
        def sort() -> None:
            with self._sorting:
                self._db.execute(_SORT)

        await asyncio.to_thread(sort)

    def pages(self) -> Iterator[dict[str, list[Line]]]:
        """The lines by id, in order of id. One id gives at most `MAX_ROWS_OF_ONE_ID` and one."""
        page: dict[str, list[Line]] = {}
        size = 0
        rows = self._db.execute("SELECT id, line FROM lines ORDER BY id, place")
        for id, group in groupby(rows, itemgetter(0)):
            page[id] = [Line(*_load(row[1])) for row in islice(group, MAX_ROWS_OF_ONE_ID + 1)]
            if (size := size + len(page[id])) >= PAGE:
                yield page
                page, size = {}, 0
        if page:
            yield page

    def listed(self, ids: Collection[str]) -> set[str]:
        """Those of `ids` that have a line."""
        query = f"SELECT DISTINCT id FROM lines WHERE id {_AMONG}"
        return {row[0] for row in self._db.execute(query, [encode(list(ids))])}

    def note_stranger(self, id: str) -> None:
        """Remember an id that has no record, since it may be a damaged form of one that has."""
        self._db.execute("INSERT OR IGNORE INTO strangers VALUES (?)", [_loose(id)])

    def has_stranger_like(self, names: Iterable[str]) -> bool:
        """Whether a stranger is one of `names`, once that is respelt or has lost its end."""
        starts = [loose[:end] for loose in map(_loose, names) for end in range(1, len(loose) + 1)]
        query = f"SELECT 1 FROM strangers WHERE loose {_AMONG}"
        return self._db.execute(query, [encode(starts)]).fetchone() is not None

    def note_disproved(self, id: str, finding: str) -> None:
        """Remember that this ledger shows an earlier finding to be wrong."""
        self._db.execute("INSERT INTO disproved VALUES (?, ?)", [id, finding])

    def is_disproved(self, id: str, finding: str) -> bool:
        query = "SELECT 1 FROM disproved WHERE id = ? AND finding = ?"
        return self._db.execute(query, [id, finding]).fetchone() is not None

    def plan(self, planned: Planned) -> None:
        row = planned.finding.id, pickle.dumps(planned)
        self._db.execute("INSERT INTO findings VALUES (?, ?)", row)

    def planned(self) -> Iterator[list[Planned]]:
        """The findings in pages, in order of id."""
        rows = self._db.execute("SELECT planned FROM findings ORDER BY id, rowid")
        while page := rows.fetchmany(PAGE):
            yield [_load(row[0]) for row in page]


def _load(data: bytes) -> Any:
    return pickle.loads(data)


def _loose(id: str) -> str:
    """An id without what an export may change: case, marks, accents and leading zeros."""
    plain = unicodedata.normalize("NFKD", unquote(id)).casefold()
    return re.sub(r"[\W_]+|(?<![0-9])0+", "", plain)
