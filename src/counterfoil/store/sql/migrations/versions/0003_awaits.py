"""Awaits."""

import sqlalchemy as sa
from alembic.operations import Operations

from counterfoil.store.sql.schema import ID, Names

revision = "0003"
down_revision = "0002"


def upgrade(op: Operations, names: Names) -> None:
    op.create_table(
        names("awaits"),
        sa.Column("id", ID, primary_key=True),
        sa.Column("step", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("deadline", sa.Double),
        sa.Column("assignee", sa.Text),
        sa.Column("tenant", sa.Text),
        sa.Column("payload", sa.Text),
        sa.Column("ticket", sa.Text),
        sa.Column("answer", sa.Text),
        sa.Column("reserve", sa.Text),
        sa.Column("wake_at", sa.Double),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("waiters", sa.Text),
        sa.Column("detail", sa.Text, nullable=False),
        schema=names.schema,
    )
    for name, column, where in (
        ("awaits_open", "id", "state = 'OPEN'"),
        ("awaits_wake", "wake_at", "wake_at IS NOT NULL"),
    ):
        op.create_index(
            names(name),
            names("awaits"),
            [column],
            schema=names.schema,
            sqlite_where=sa.text(where),
            postgresql_where=sa.text(where),
        )
