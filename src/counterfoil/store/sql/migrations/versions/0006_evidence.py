"""Evidence that no record has used yet, and an index of earlier generations' provider keys."""

import sqlalchemy as sa
from alembic.operations import Operations

from counterfoil.store.sql.schema import ID, Names

revision = "0006"
down_revision = "0005"


def upgrade(op: Operations, names: Names) -> None:
    op.create_table(
        names("evidence"),
        sa.Column("digest", ID, primary_key=True),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("command", sa.Text),
        sa.Column("command_id", sa.Text),
        sa.Column("provider_key", sa.Text),
        sa.Column("reference", sa.Text),
        sa.Column("receipt", sa.Text),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("output", sa.Text),
        sa.Column("observed_at", sa.Double, nullable=False),
        schema=names.schema,
    )
    for column in ("command_id", "provider_key", "reference"):
        where = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            names(f"evidence_{column}"),
            names("evidence"),
            [column],
            schema=names.schema,
            sqlite_where=where,
            postgresql_where=where,
        )
    waited_for = sa.text("waiters IS NOT NULL AND state <> 'DISPATCHING'")
    for name, table, column, only in (
        ("attempts_provider_key", "attempts", "provider_key", None),
        # A search by workflow also finds the records that it only waits for.
        ("records_waited_for", "records", "id", waited_for),
    ):
        # The owner of a large store may have built an index beforehand, without blocking writes.
        op.create_index(
            names(name),
            names(table),
            [column],
            schema=names.schema,
            if_not_exists=True,
            sqlite_where=only,
            postgresql_where=only,
        )
