"""Each database's one statement that writes the saves and the claims of a set.

A claim never replaces a row, and a save replaces only its own claim.
"""

import secrets
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from itertools import chain, islice

import sqlalchemy as sa

from counterfoil.store.row_forms import COLUMNS, SAVED_COLUMNS, Rows
from counterfoil.store.sql.database import Database
from counterfoil.store.sql.records import MAX_CLOCK_LAG, Records
from counterfoil.store.sql.schema import Names
from counterfoil.store.sql.versioned import LOCK_WAIT, with_settings

# The most rows in one of SQLite's statements, which keeps it under 32,766 parameters.
_MAX_ROWS = 1900
# SQLite's rows are padded to one of these sizes, since each size is a statement to compile.
_SIZES = (4, 16, 48, 96, 128, 192, 256, 384, 512, 1024, _MAX_ROWS)
# With fewer rows than this, PostgreSQL may plan to scan the table, and that plan must not be kept.
_ROWS_BEFORE_PREPARING = 5000
_TO_SAVE = ("id", "created_at", *SAVED_COLUMNS)


class _Sets(Records):
    def __init__(self, database: Database, names: Names) -> None:
        super().__init__(database, names)
        self.column_names = self.table.c.keys()
        self._into = f"INSERT INTO {self._name(self.table)} AS r ({', '.join(COLUMNS)})"

    @abstractmethod
    def write(
        self, conn: sa.Connection, saves: list[Rows], claims: list[Rows], guess: float
    ) -> int:
        """How many rows were written.

        No claim is written under a hold, or if `guess` is neither 0 nor the database's time.
        """

    def _may_claim(self, parameter: str) -> str:
        # SQLite's clock counts whole milliseconds, so an estimate may be ahead of it by one.
        on_time = f"{self.database.now_sql} - guess BETWEEN -0.002 AND {MAX_CLOCK_LAG}"
        return (
            f"(SELECT {self._hold} IS NULL AND (guess = 0 OR {on_time}) "
            f"FROM (SELECT {parameter} AS guess) AS given)"
        )


class SqliteSets(_Sets):
    def __init__(self, database: Database, names: Names) -> None:
        super().__init__(database, names)
        self._statement = cache(self._statement_for)

    def write(
        self, conn: sa.Connection, saves: list[Rows], claims: list[Rows], guess: float
    ) -> int:
        driver = conn.connection.dbapi_connection
        rows, count = chain.from_iterable(map(Rows.tuples, (*saves, *claims))), 0
        while values := list(chain.from_iterable(islice(rows, _MAX_ROWS))):
            size = next(size for size in _SIZES if size * len(COLUMNS) >= len(values))
            values += [0] * (size * len(COLUMNS) - len(values))
            values.append(guess)
            count += driver.execute(self._statement(size), values).rowcount  # type: ignore[union-attr]
        return count

    def _statement_for(self, size: int) -> str:
        values = ",".join([f"({','.join('?' * len(COLUMNS))})"] * size)
        version = f"column{COLUMNS.index('version') + 1}"
        return (
            f"{self._into} SELECT * FROM (VALUES {values}) WHERE {version} = 2 "
            f"OR ({version} = 1 AND {self._may_claim('?')}) "
            f"ON CONFLICT (id) DO UPDATE {_save_from('excluded')}"
        )


class PostgresSets(_Sets):
    """Sends each column as one text, which the server splits much faster than it reads JSON."""

    def __init__(self, database: Database, names: Names) -> None:
        super().__init__(database, names)
        # These are random and never stored, so that no text of a user's can be taken for one.
        self._between, self._null = f"|{secrets.token_hex(8)}", f"~{secrets.token_hex(8)}"
        self._written = 0
        # All writers insert in the order of the ids, and a set locks its own claims last. So two
        # sets never wait for each other in a circle. A set and a group of single updates can, if
        # they share two ids. The lock timeout ends that, and the items then go on one by one.
        self._statement = (
            f"WITH claimed AS ({self._into} SELECT * FROM {self._rows(COLUMNS)} "
            f"WHERE id IS NOT NULL AND {self._may_claim('CAST(%s AS double precision)')} "
            'ORDER BY id COLLATE "C" ON CONFLICT (id) DO NOTHING RETURNING 1), '
            f"saved AS (UPDATE {self._name(self.table)} AS r "
            f"{_save_from('e', f'FROM {self._rows(_TO_SAVE)}')} AND r.id = e.id RETURNING 1) "
            "SELECT (SELECT count(*) FROM claimed) + (SELECT count(*) FROM saved) "
            f"WHERE {with_settings(LOCK_WAIT)}"
        )

    def write(
        self, conn: sa.Connection, saves: list[Rows], claims: list[Rows], guess: float
    ) -> int:
        values = [*self._texts(claims, COLUMNS), repr(guess), *self._texts(saves, _TO_SAVE)]
        prepare = self._written >= _ROWS_BEFORE_PREPARING
        [[count]] = self.database.fetch(conn, self._statement, values, prepare)
        self._written += count
        return int(count)

    def _rows(self, names: Sequence[str]) -> str:
        values = f"unnest(string_to_array(%s, '{self._between}', '{self._null}'))"
        columns = [f"{self._typed(values, self.table.c[name])} AS {name}" for name in names]
        return f"(SELECT {', '.join(columns)}) AS e"

    def _texts(self, groups: list[Rows], names: Sequence[str]) -> list[str]:
        texts = []
        for name in names:
            values = [self._null]  # Without this row, one empty value would be read as none.
            for size, columns in groups:
                if type(value := columns[name]) is not list:
                    value = [self._null if value is None else str(value)] * size
                values += value
            texts.append(text := self._between.join(values))
            if "\0" in text:  # The driver would drop the rest of the text.
                raise ValueError("PostgreSQL cannot store a null character.")
        return texts


def _save_from(new: str, source: str = "") -> str:
    assignments = ", ".join(f"{name} = {new}.{name}" for name in SAVED_COLUMNS)
    return (
        f"SET {assignments} {source} "
        f"WHERE r.version = {new}.version - 1 AND r.created_at = {new}.created_at"
    )
