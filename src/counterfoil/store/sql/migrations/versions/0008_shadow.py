"""Shadow mode."""

import sqlalchemy as sa
from alembic.operations import Operations

from counterfoil.store.sql.schema import ID, Names

revision = "0008"
down_revision = "0007"


def upgrade(op: Operations, names: Names) -> None:
    op.create_table(
        names("shadow_misses"),
        sa.Column("command", ID, primary_key=True),
        sa.Column("kind", ID, primary_key=True),
        sa.Column("tries", sa.BigInteger, nullable=False),
        schema=names.schema,
    )
