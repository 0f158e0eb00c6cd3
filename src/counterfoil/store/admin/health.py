"""Checks that a store can be trusted with a write. It changes nothing."""

import shutil
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime

import sqlalchemy as sa

from counterfoil.common.findings import Finding
from counterfoil.core.errors import StoreError
from counterfoil.store.admin.gates import check_gates
from counterfoil.store.admin.undos import check_undos
from counterfoil.store.sql import migrations
from counterfoil.store.sql.catalog import all_tables
from counterfoil.store.sql.store import SqlStore

_RESTORE = "Stop every worker, restore a backup, then run: counterfoil hold set"
_FIRST_WITH_RETURNING = (3, 35)
# The first release with the fix, by series. Series between these never got it.
_WAL_RESET_FIXES: dict[tuple[int, ...], tuple[int, ...]] = {
    (3, 44): (3, 44, 6),
    (3, 50): (3, 50, 7),
    (3, 51): (3, 51, 3),
}
_LOW_SPACE = 64 << 20
_RIGHTS = ("SELECT", "INSERT", "UPDATE", "DELETE")


def examine(store: SqlStore, flags: str = "") -> Iterator[Finding]:
    """Run each check in turn. `flags` are added to each command that a fix suggests."""
    database = store.database
    try:
        with database.read() as conn:
            version = ".".join(map(str, conn.dialect.server_version_info or ()))
            kind = "PostgreSQL" if database.is_postgres else "SQLite"
            revision, latest = migrations.stored_revision(conn, store.names), migrations.revisions()
            yield Finding("store", "ok", f"{database.name}, {kind} {version}")
            yield from _postgres(conn) if database.is_postgres else _sqlite(conn)
            yield (tables := _tables(conn, store, revision, latest[-1], flags))
            if tables.level == "failed":
                return
            if database.is_postgres:
                yield _rights(conn, store)
            at = store.records.read_rows(conn, ()).at
            yield _hold(at.hold, flags)
            if revision == latest[-1]:
                yield from check_undos(store, conn, at.now, flags)
                yield from check_gates(store, conn, at.now, flags)
        if not database.is_postgres:
            with database.write() as conn:
                conn.execute(store.tables.settings.delete().where(sa.false()))
            yield Finding("rights", "ok", "The file can be written.")
    except StoreError as error:
        yield Finding("store", "failed", error.message.removesuffix(" Run: counterfoil doctor"))
    finally:
        database.dispose()


def check_sqlite_version(version: tuple[int, ...]) -> Finding:
    """Whether the SQLite library that Python uses can run the store, and run it safely."""
    name = f"SQLite {'.'.join(map(str, version))}"
    fix = "Use a Python that has SQLite 3.51.3 or later, or use PostgreSQL."
    if version < _FIRST_WITH_RETURNING:
        message = f"{name} has no RETURNING, which came in 3.35, so no record can be written."
        return Finding("sqlite", "failed", message, fix)
    if version < _WAL_RESET_FIXES.get(version[:2], max(_WAL_RESET_FIXES.values())):
        message = (
            f"{name} has the WAL-reset bug: in a rare race, two connections that write at once "
            "can damage the file. It is fixed in 3.44.6, 3.50.7 and 3.51.3."
        )
        return Finding("sqlite", "warning", message, fix)
    return Finding("sqlite", "ok", f"{name} has RETURNING, and the fix for the WAL-reset bug.")


def _sqlite(conn: sa.Connection) -> Iterator[Finding]:
    yield check_sqlite_version(sqlite3.sqlite_version_info)
    result = conn.exec_driver_sql("PRAGMA quick_check(1)").scalar_one()
    if result == "ok":
        yield Finding("integrity", "ok", "Every page can be read.")
    else:
        yield Finding("integrity", "failed", f"It is damaged: {' '.join(result.split())}", _RESTORE)
    if conn.exec_driver_sql("PRAGMA journal_mode").scalar_one() == "wal":
        yield Finding("durability", "ok", "Write-ahead log, with a full sync of each commit.")
    else:
        message = "The file's system does not allow a write-ahead log."
        yield Finding("durability", "warning", message, "Keep the store on a local disk.")
    free = shutil.disk_usage(conn.engine.url.database or ".").free
    message = f"Its disk has {free >> 20:,} MB free."
    if free >= _LOW_SPACE:
        yield Finding("space", "ok", message)
    else:
        fix = "Free some space. No call starts while the disk is full."
        yield Finding("space", "warning" if free >> 20 else "failed", message, fix)


def _postgres(conn: sa.Connection) -> Iterator[Finding]:
    def setting(name: str) -> str:
        return str(conn.scalar(sa.select(sa.func.current_setting(name))))

    if setting("fsync") == "off":
        message = "fsync is off, so a crash can forget what the store had confirmed."
        yield Finding("durability", "failed", message, "Set fsync = on for the server.")
    elif setting("full_page_writes") == "off":
        message = "full_page_writes is off, so a crash can damage the store."
        fix = "Turn it on, unless the storage writes whole pages."
        yield Finding("durability", "warning", message, fix)
    elif setting("synchronous_commit") == "off":
        message = (
            "synchronous_commit: off. Counterfoil turns it on for its own commits, but a crash "
            "can lose a delayed command that was enqueued in a transaction of yours."
        )
        yield Finding("durability", "warning", message, "Set it to on for the roles that enqueue.")
    else:
        yield Finding("durability", "ok", "Each commit is on disk before it is confirmed.")
    if setting("transaction_read_only") == "on":
        fix = "Point the URL at the primary, or turn default_transaction_read_only off."
        yield Finding("primary", "failed", "This connection is read-only.", fix)
    elif conn.scalar(sa.text("SELECT count(*) FROM pg_stat_replication")) and (
        not setting("synchronous_standby_names") or setting("synchronous_commit") == "local"
    ):
        message = "Replication is asynchronous, so a failover can forget writes."
        fix = "Set synchronous_standby_names, or run `counterfoil hold set` after each failover."
        yield Finding("replication", "warning", message, fix)


def _tables(
    conn: sa.Connection, store: SqlStore, revision: str | None, latest: str, flags: str
) -> Finding:
    inspector, schema = sa.inspect(conn), store.names.schema
    there = set(inspector.get_table_names(schema))
    if revision is None and store.tables.records.name in there:
        return Finding("tables", "failed", "The store has lost its revision number.", _RESTORE)
    if revision != latest:
        message = f"The tables are at revision {revision}, and this Counterfoil needs {latest}."
        if revision is None:
            message = "There are no tables. Check --schema and --prefix, if you use them."
        return Finding("tables", "failed", message, f"Run: counterfoil migrate{flags}")
    missing = []
    for table in all_tables(store.names).values():
        if table.name not in there:
            missing.append(table.name)
            continue
        columns = {column["name"] for column in inspector.get_columns(table.name, schema)}
        missing += [f"{table.name}.{c.name}" for c in table.columns if c.name not in columns]
    if missing:
        return Finding("tables", "failed", f"Missing: {', '.join(missing)}.", _RESTORE)
    return Finding("tables", "ok", f"Revision {revision}, the latest.")


def _rights(conn: sa.Connection, store: SqlStore) -> Finding:
    preparer = conn.dialect.identifier_preparer
    role = preparer.quote(str(conn.scalar(sa.text("SELECT current_user"))))
    tables, sequences = [], []
    for table in all_tables(store.names).values():
        name = preparer.format_table(table)
        asked = [sa.func.has_table_privilege(name, right) for right in _RIGHTS]
        if not all(conn.execute(sa.select(*asked)).one()):
            tables.append(name)
        if (serial := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(name, serial.name)
            usable = sa.func.has_sequence_privilege(sequence, "USAGE")
            found, allowed = conn.execute(sa.select(sequence, usable)).one()
            sequences += [found] if found and not allowed else []
    grants = [f"GRANT {', '.join(_RIGHTS)} ON {', '.join(tables)} TO {role};"] if tables else []
    grants += [f"GRANT USAGE ON SEQUENCE {', '.join(sequences)} TO {role};"] if sequences else []
    if grants:
        return Finding("rights", "failed", f"The role {role} lacks rights.", " ".join(grants))
    return Finding("rights", "ok", f"The role {role} can read and write every table.")


def _hold(since: float | None, flags: str) -> Finding:
    if since is None:
        return Finding("hold", "ok", "There is none.")
    return Finding(
        "hold",
        "warning",
        f"On hold since {datetime.fromtimestamp(since, UTC):%Y-%m-%d %H:%M}Z: every new id parks.",
        f"Once the forgotten writes are accounted for, run: counterfoil hold lift{flags}",
    )
