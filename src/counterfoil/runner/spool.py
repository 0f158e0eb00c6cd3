"""The first pass. Checked rows wait on disk, so what is sent is what was checked."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

from temporalio.api.common.v1 import Payload, Payloads

from counterfoil.cli.errors import BadInput
from counterfoil.cli.output import counted, note
from counterfoil.files import BadRow, Row
from counterfoil.files.arguments import Arguments, Checked
from counterfoil.temporal.workflow.chunks import CHUNK_BYTES, CHUNK_ITEMS

_MAX_PROBLEMS = 20


class Item(NamedTuple):
    line: int
    id: str
    payloads: list[Payload]


class Spool:
    def __init__(self) -> None:
        self.rows = 0
        # A database with no name is a temporary file that no other process can open.
        self._db = sqlite3.connect("")
        self._db.executescript(
            """
            PRAGMA journal_mode = OFF;
            CREATE TABLE keys (id TEXT PRIMARY KEY, fingerprint TEXT, line INTEGER) WITHOUT ROWID;
            CREATE TABLE items (line INTEGER, id TEXT, payloads BLOB);
            """
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def fill(
        self,
        name: str,
        rows: Iterable[Row | BadRow],
        arguments: Arguments,
        each: Callable[[Row, Checked], None],
    ) -> None:
        """Check and keep every row, or report the bad ones and raise `BadInput`."""
        problems: dict[tuple[str | None, str], tuple[str, int]] = {}
        for row in rows:
            try:
                if isinstance(row, BadRow):
                    raise row
                checked = arguments.check(row)
                self._add(row.line, checked)
                each(row, checked)
            except BadRow as bad:
                # A wrong header would otherwise be reported once for each row.
                first, count = problems.get((bad.field, bad.problem), (str(bad), 0))
                problems[bad.field, bad.problem] = (first, count + 1)
                if len(problems) == _MAX_PROBLEMS:
                    break
        for first, count in problems.values():
            note(f"{name}, {first}" + f" (and {counted(count - 1, 'more row')})" * (count > 1))
        if problems:
            total = counted(sum(count for _, count in problems.values()), "bad row")
            more = " or more" * (len(problems) == _MAX_PROBLEMS)
            raise BadInput(f"{name} has {total}{more}. Nothing was sent.")

    def _add(self, line: int, checked: Checked) -> None:
        key = (checked.id, checked.fingerprint, line)
        if not self._db.execute("INSERT OR IGNORE INTO keys VALUES (?, ?, ?)", key).rowcount:
            query = "SELECT fingerprint, line FROM keys WHERE id = ?"
            fingerprint, first = self._db.execute(query, key[:1]).fetchone()
            if fingerprint != checked.fingerprint:
                raise BadRow(
                    line,
                    f"line {first} has the same key, {checked.id}, with another input. One key is "
                    "one write: remove a row, or give it its own key",
                )
        data = Payloads(payloads=checked.payloads).SerializeToString()
        self._db.execute("INSERT INTO items VALUES (?, ?, ?)", (line, checked.id, data))
        self.rows += 1

    def slices(self) -> Iterator[list[Item]]:
        """The rows in order, as many at a time as one activity takes."""
        items: list[Item] = []
        size = 0
        for line, command_id, data in self._db.execute("SELECT * FROM items ORDER BY rowid"):
            if items and (len(items) == CHUNK_ITEMS or size + len(data) > CHUNK_BYTES):
                yield items
                items, size = [], 0
            items.append(Item(line, command_id, list(Payloads.FromString(data).payloads)))
            size += len(data)
        if items:
            yield items
