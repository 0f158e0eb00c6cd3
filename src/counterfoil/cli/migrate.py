"""`counterfoil migrate`."""

import os
from typing import TYPE_CHECKING

import click

from counterfoil.cli.errors import BadInput
from counterfoil.cli.options import StoreChoice, json_option, store_options
from counterfoil.cli.output import emit, note, say

if TYPE_CHECKING:
    from counterfoil.store.sql.store import SqlStore


@click.command()
@click.option("--sql", is_flag=True, help="Print the statements, and change nothing.")
@click.option(
    "--from",
    "start",
    metavar="REVISION",
    help="With --sql: start at this revision, or at `none`, and do not connect.",
)
@store_options
@json_option
def migrate(sql: bool, start: str | None, store: StoreChoice, as_json: bool) -> None:
    """Create or upgrade the store's tables."""
    from counterfoil.store.sql import migrations

    known = migrations.revisions()
    if start is not None and not sql:
        raise BadInput("--from goes with --sql. Without it, the store's own revision is used.")
    if start is not None and start.lower() not in ("none", *known):
        raise BadInput(f"--from takes none or a revision: {', '.join(known)}.")
    target = store.build(create=True)
    try:
        if start is None:
            start, has_schema = _schema_status(target)
        else:
            start = start if start in known else None
            has_schema = start is not None
        if not sql:
            migrations.upgrade(target.database, target.names)
    finally:
        target.database.dispose()
    current, text = start == known[-1], ""
    if sql and not current:
        dialect = target.database.engine.dialect.name
        text = migrations.upgrade_sql(dialect, target.names, start, create_schema=not has_schema)
    if as_json:
        emit({"from": start, "to": known[-1]} | ({"sql": text} if sql else {}))
    elif current:
        (note if sql else say)(f"The store is at revision {start}, the latest.")
    elif sql:
        click.echo(text, nl=False)
    else:
        did = "Created the tables" if start is None else f"Upgraded from revision {start}"
        say(f"{did}: {target.database.name} is at revision {known[-1]}.")


def _schema_status(store: "SqlStore") -> tuple[str | None, bool]:
    """The store's revision, and whether its schema exists."""
    import sqlalchemy as sa

    from counterfoil.store.sql.migrations import stored_revision

    database, schema = store.database, store.names.schema
    if not database.is_postgres and not os.path.exists(database.engine.url.database or ""):
        return None, True  # Connecting would make the file.
    with database.read() as conn:
        has_schema = schema is None or sa.inspect(conn).has_schema(schema)
        return stored_revision(conn, store.names), has_schema
