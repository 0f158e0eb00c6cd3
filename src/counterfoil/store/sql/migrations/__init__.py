"""Brings a store's tables up to date, with Alembic revisions under the library's version table.

A revision is `versions/NNNN_name.py`, and its `upgrade` takes `op` and `names` as arguments, since
Alembic's own `op` is shared by the whole process.
"""

import io
import zlib
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from counterfoil.core.errors import StoreError
from counterfoil.store.sql.database import Database
from counterfoil.store.sql.schema import Names

_HERE = Path(__file__).parent


def revisions() -> list[str]:
    return sorted(path.name[:4] for path in _HERE.glob("versions/[0-9][0-9][0-9][0-9]_*.py"))


def stored_revision(conn: sa.Connection, names: Names) -> str | None:
    """The store's revision, or None if it has no tables. A newer one is refused."""
    if not sa.inspect(conn).has_table(names("version"), names.schema):
        return None
    table = sa.table(names("version"), sa.column("version_num"), schema=names.schema)
    found: str | None = conn.scalar(sa.select(table.c.version_num))
    if found is not None and found not in revisions():
        raise StoreError(
            f"The store is at revision {found}, and this Counterfoil knows only up to "
            f"{revisions()[-1]}. Upgrade Counterfoil."
        )
    return found


def is_current(database: Database, names: Names) -> bool:
    return database.query(lambda conn: stored_revision(conn, names)) == revisions()[-1]


def upgrade(database: Database, names: Names) -> bool:
    """Migrate under a lock, in one transaction. Returns whether there was anything to do."""
    if is_current(database, names):
        return False
    with database.write(admin=True) as conn:
        if database.is_postgres:
            lock = zlib.crc32(f"{names.schema}.{names('version')}".encode())
            conn.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(lock, sa.BigInteger))))
            if names.schema and not sa.inspect(conn).has_schema(names.schema):
                conn.execute(sa.schema.CreateSchema(names.schema))
        if stored_revision(conn, names) == revisions()[-1]:
            return False
        _run(names, {}, connection=conn)
    return True


def upgrade_sql(
    dialect: str, names: Names, start: str | None, *, create_schema: bool = False
) -> str:
    """The statements that take a store from revision `start` to the latest."""
    text = io.StringIO()
    if create_schema and names.schema:
        text.write(f'CREATE SCHEMA IF NOT EXISTS "{names.schema}";\n\n')
    options = {"as_sql": True, "output_buffer": text, "starting_rev": start, "literal_binds": True}
    _run(names, options, dialect_name=dialect)
    return f"BEGIN;\n\n{text.getvalue()}COMMIT;\n"


def _run(names: Names, options: dict[str, Any], **target: Any) -> None:
    # Alembic is slow to load, and most starts have nothing to migrate.
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext, MigrationStep
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(_HERE))

    def steps(heads: tuple[str, ...], _context: Any) -> list[Any]:
        pending = scripts.iterate_revisions("head", heads[0] if heads else "base")
        return [MigrationStep.upgrade_from_script(scripts.revision_map, s) for s in pending][::-1]

    options |= {
        "fn": steps,
        "version_table": names("version"),
        "version_table_schema": names.schema,
        "transactional_ddl": False,  # The caller's transaction covers every revision.
    }
    context = MigrationContext.configure(opts=options, **target)
    context.run_migrations(op=Operations(context), names=names)
