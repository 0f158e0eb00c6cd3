"""Findings."""

import sqlalchemy as sa
from alembic.operations import Operations

from counterfoil.store.sql.schema import ID, Names

revision = "0007"
down_revision = "0006"


def upgrade(op: Operations, names: Names) -> None:
    op.create_table(
        names("findings"),
        sa.Column("subject", ID, primary_key=True),
        sa.Column("finding", ID, primary_key=True),
        sa.Column("command", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("found_at", sa.Double, nullable=False),
        sa.Column("dismissed_at", sa.Double),
        sa.Column("dismissed_by", sa.Text),
        sa.Column("reason", sa.Text),
        schema=names.schema,
    )
    op.create_index(
        names("findings_open"),
        names("findings"),
        ["command", "finding"],
        schema=names.schema,
        sqlite_where=sa.text("dismissed_at IS NULL"),
        postgresql_where=sa.text("dismissed_at IS NULL"),
    )
