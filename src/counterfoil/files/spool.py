"""Keeps checked rows on disk, so that what is used is what was checked, in constant memory."""

import sqlite3
from collections.abc import Iterator
from typing import Self


class Spool:
    """A temporary list of rows, each with its line, its command id and its encoded values."""

    def __init__(self) -> None:
        self.count = 0
        # A database with no name is a temporary file that no other process can open.
        self._db = sqlite3.connect("")
        self._db.executescript(
            """
            PRAGMA journal_mode = OFF;
            CREATE TABLE ids (id TEXT PRIMARY KEY, digest TEXT, line INTEGER) WITHOUT ROWID;
            CREATE TABLE rows (line INTEGER, id TEXT, data BLOB);
            """
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def earlier_use(self, command_id: str, digest: str, line: int) -> tuple[str, int] | None:
        """The digest and line of an earlier row with this id. If there is none, note this row's."""
        entry = (command_id, digest, line)
        if self._db.execute("INSERT OR IGNORE INTO ids VALUES (?, ?, ?)", entry).rowcount:
            return None
        query = "SELECT digest, line FROM ids WHERE id = ?"
        first: tuple[str, int] = self._db.execute(query, (command_id,)).fetchone()
        return first

    def add(self, line: int, command_id: str, data: bytes) -> None:
        self._db.execute("INSERT INTO rows VALUES (?, ?, ?)", (line, command_id, data))
        self.count += 1

    def rows(self, *, by_id: bool = False) -> Iterator[tuple[int, str, bytes]]:
        """What was added, in the file's order or else in order of id."""
        return self._db.execute(f"SELECT * FROM rows ORDER BY {'id' if by_id else 'rowid'}")
