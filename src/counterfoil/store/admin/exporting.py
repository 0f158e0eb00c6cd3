"""Writes a whole store as JSON Lines, with encoded values as they are stored.

A header comes first and a count last. Between them is one line for each row, and a record's line
holds its attempts and decisions. The format must stay readable for ever.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from counterfoil.store.admin.export_format import (
    FORMAT,
    HEADER,
    HISTORY,
    IMPORTED,
    exported_columns,
)
from counterfoil.store.rows import encode
from counterfoil.store.sql import migrations
from counterfoil.store.sql.catalog import all_tables
from counterfoil.store.sql.database import Database
from counterfoil.store.sql.store import SqlStore

# A longer line is written in parts, each of which can at most double when it is escaped again.
_PART = 400_000
_PAGE = 200


def export(store: SqlStore) -> Generator[str, None, None]:
    """The lines of one snapshot of the store. Workers are not held up."""
    tables, count = all_tables(store.names), 0
    with _snapshot(store.database) as conn:
        revision = migrations.stored_revision(conn, store.names)
        yield encode({HEADER: FORMAT, "revision": revision})
        for name, table in tables.items():
            for page in () if name in HISTORY else _pages(conn, table):
                if name == "records":
                    for kind in HISTORY:
                        _attach(conn, page, kind, tables[kind])
                for row in page:
                    if not (name == "settings" and row["name"].startswith(IMPORTED)):
                        count += 1
                        yield from _in_parts(encode({"table": name, **row}))
    yield encode({"end": count})


@contextmanager
def _snapshot(database: Database) -> Iterator[sa.Connection]:
    with database.read(admin=True) as conn:
        isolation = " ISOLATION LEVEL REPEATABLE READ READ ONLY" if database.is_postgres else ""
        conn.exec_driver_sql(f"BEGIN{isolation}")
        try:
            yield conn
        finally:
            if not conn.invalidated:
                conn.connection.rollback()


def _pages(conn: sa.Connection, table: sa.Table) -> Iterator[list[dict[str, Any]]]:
    key, names = list(table.primary_key), [column.name for column in exported_columns(table)]
    query = first = sa.select(table).order_by(*key).limit(_PAGE)
    while rows := conn.execute(query).mappings().all():
        yield [{name: row[name] for name in names} for row in rows]
        last = [sa.literal(rows[-1][column.name]) for column in key]
        query = first.where(sa.tuple_(*key) > sa.tuple_(*last))


def _attach(conn: sa.Connection, page: list[dict[str, Any]], kind: str, table: sa.Table) -> None:
    # PostgreSQL refuses a parameter that has a collation in BETWEEN.
    on_the_page = (table.c.id >= page[0]["id"]) & (table.c.id <= page[-1]["id"])
    query = sa.select(*exported_columns(table)).where(on_the_page)
    found = defaultdict(list)
    for row in map(dict, conn.execute(query.order_by(*table.primary_key)).mappings()):
        found[row.pop("id")].append(row)
    for record in page:
        record[kind] = found[record["id"]]


def _in_parts(line: str) -> Iterator[str]:
    if len(line) <= _PART:
        yield line
        return
    for start in range(0, len(line), _PART):
        yield encode({"part": line[start : start + _PART], "last": start + _PART >= len(line)})
