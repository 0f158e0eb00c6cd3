"""Limits, breakers and pauses."""

import sqlalchemy as sa
from alembic.operations import Operations

from counterfoil.store.sql.schema import ID, Names

revision = "0005"
down_revision = "0004"


def upgrade(op: Operations, names: Names) -> None:
    op.create_table(
        names("gates"),
        sa.Column("id", ID, primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("holds_until", sa.Double, nullable=False),
        sa.Column("delete_at", sa.Double, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        schema=names.schema,
    )
