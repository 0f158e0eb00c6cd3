"""The format of an export, and a reader that checks each row against its table."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from counterfoil.core.record import Cause
from counterfoil.core.values import State
from counterfoil.store import rows
from counterfoil.store.sql import migrations
from counterfoil.store.sql.catalog import all_tables
from counterfoil.store.sql.schema import SERIAL, Names

HEADER = "counterfoil_export"
FORMAT = 1
HISTORY = ("attempts", "decisions")
# A setting that says which delayed commands this store has imported. It is not exported.
IMPORTED = "imported:"
_MAX_ROW_CHARS = 512 * 1024 * 1024
_AGAIN = "Export the store again, and import the file as it is."


class BadExport(Exception):
    """The file is not a whole, valid export."""


class Entry(NamedTuple):
    """One row of an export, with a record's attempts and decisions, and its size in characters."""

    table: str
    row: dict[str, Any]
    history: dict[str, list[dict[str, Any]]]
    size: int


def exported_columns(table: sa.Table) -> list[sa.Column[Any]]:
    """All but serial numbers, which only keep rows in order, and which an import makes anew."""
    return [column for column in table.columns if column.type is not SERIAL]


def is_header(value: Any) -> bool:
    return isinstance(value, dict) and HEADER in value


def entries(lines: Iterable[tuple[int, Any]]) -> Iterator[Entry]:
    """The rows among numbered JSON values. Raises `BadExport`, at the latest after the last."""
    readers = {name: _RowReader(table) for name, table in all_tables(Names()).items()}
    source = _join_parts(lines)
    _check_header(next(source, (0, None))[1])
    for count, (line, value) in enumerate(source):
        if isinstance(value, dict) and value.keys() == {"end"}:
            if value["end"] != count:
                raise BadExport(
                    f"It has {count:,} rows, which is not what line {line} says. {_AGAIN}"
                )
            if (extra := next(source, None)) is not None:
                raise BadExport(f"Line {extra[0]} follows its end. Import one export at a time.")
            return
        try:
            entry = _entry(value, readers)
        except ValueError as error:
            raise BadExport(f"On line {line}, {error}. {_AGAIN}") from None
        yield entry
    raise BadExport(f"It is cut short: its last line is missing. {_AGAIN}")


def _check_header(value: Any) -> None:
    if not is_header(value):
        raise BadExport(f"Its first line is missing. {_AGAIN}")
    if value[HEADER] != FORMAT or value.get("revision") not in migrations.revisions():
        raise BadExport("It was written by a newer Counterfoil. Upgrade this one.")


def _join_parts(lines: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    parts: list[str] = []
    size = 0
    for line, value in lines:
        if not (isinstance(value, dict) and isinstance(value.get("part"), str)):
            yield line, value
            continue
        parts.append(value["part"])
        if (size := size + len(parts[-1])) > _MAX_ROW_CHARS:
            raise BadExport(f"The row on line {line} is over {_MAX_ROW_CHARS >> 20} MB.")
        if value.get("last"):
            try:
                whole = json.loads("".join(parts))
            except (ValueError, RecursionError):
                raise BadExport(f"The row that ends on line {line} is damaged. {_AGAIN}") from None
            parts, size = [], 0
            yield line, whole


class _RowReader:
    def __init__(self, table: sa.Table) -> None:
        self._columns = {
            c.name: (
                c.type.python_type,
                c.nullable,
                63 if isinstance(c.type, sa.BigInteger) else 31,
            )
            for c in exported_columns(table)
        }

    def read(self, given: dict[str, Any]) -> dict[str, Any]:
        if given.keys() != self._columns.keys():
            odd = min(given.keys() ^ self._columns.keys())
            raise ValueError(f"{odd[:40]!r} is {'not a column' if odd in given else 'missing'}")
        row = {}
        for name, (kind, nullable, bits) in self._columns.items():
            value = given[name]
            if kind is float and isinstance(value, float | int) and abs(value) < 1e300:
                value = float(value)
            if value is None:
                fits = bool(nullable)
            elif type(value) is not kind:
                fits = False
            elif kind is float:
                fits = math.isfinite(value)
            else:
                fits = kind is not int or value.bit_length() <= bits
            if not fits:
                raise ValueError(f"{name} does not fit its column")
            row[name] = value
        return row


def _entry(value: Any, readers: dict[str, _RowReader]) -> Entry:
    given = dict(value) if isinstance(value, dict) else {}
    table = given.pop("table", None)
    if not isinstance(table, str) or table not in readers or table in HISTORY:
        raise ValueError("the row names no table of the store")
    nested = {kind: given.pop(kind, None) for kind in HISTORY} if table == "records" else {}
    if table == "records":
        # An export of release 0.1 lacks these columns.
        given = dict.fromkeys(rows.ADDED_COLUMNS) | given
    row, history = readers[table].read(given), {}
    for kind, items in nested.items():
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise ValueError(f"{kind} is not a list of rows")
        history[kind] = [readers[kind].read(item | {"id": row["id"]}) for item in items]
    if table == "records":
        try:
            rows.from_row(list(row.values()))
            for attempt in history["attempts"]:
                State(attempt["state"]), Cause(attempt["cause"])
        except rows.DECODE_ERRORS:
            raise ValueError("the record is damaged") from None
    every = [row, *(item for items in history.values() for item in items)]
    size = sum(len(text) for item in every for text in item.values() if type(text) is str)
    return Entry(table, row, history, size)
