"""Keeps checked rows on disk, so that what is used is what was checked, in constant memory."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple, Self

_MARKS = 1 << 21
_WRITE_BYTES = 100_000


class SpooledRow(NamedTuple):
    """A checked row. Two rows with one id and one `digest` hold the same values."""

    line: int
    id: str
    digest: str
    data: bytes


class Spool:
    """A temporary list of rows."""

    def __init__(self) -> None:
        self.count = 0
        self._unwritten: list[SpooledRow] = []
        self._unwritten_bytes = 0
        # A mark at the hash of each id. Most ids are new, and finding no mark saves a query.
        self._marks = bytearray(_MARKS)
        # A database with no name is a temporary file that no other process can open.
        self._db = sqlite3.connect("")
        self._db.executescript(
            """
            PRAGMA journal_mode = OFF;
            CREATE TABLE rows (line INTEGER, id TEXT, digest TEXT, data BLOB);
            CREATE INDEX by_id ON rows (id);
            """
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def add(self, row: SpooledRow) -> None:
        self._unwritten.append(row)
        self._unwritten_bytes += len(row.data) + 100
        if self._unwritten_bytes > _WRITE_BYTES:
            self._write()
        self._marks[hash(row.id) % _MARKS] = 1
        self.count += 1

    def first(self, command_id: str) -> SpooledRow | None:
        """The first row that was added with this id."""
        if not self._marks[hash(command_id) % _MARKS]:
            return None
        self._write()
        query = "SELECT * FROM rows WHERE id = ? ORDER BY rowid LIMIT 1"
        found = self._db.execute(query, (command_id,)).fetchone()
        return SpooledRow(*found) if found else None

    def rows(self, *, by_id: bool = False) -> Iterator[SpooledRow]:
        """What was added, in the file's order or else in order of id."""
        self._write()
        query = f"SELECT * FROM rows ORDER BY {'id' if by_id else 'rowid'}"
        return map(SpooledRow._make, self._db.execute(query))

    def _write(self) -> None:
        self._db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", self._unwritten)
        self._unwritten, self._unwritten_bytes = [], 0
