"""Limits."""

from alembic.operations import Operations

from counterfoil.store.sql.schema import Names

revision = "0005"
down_revision = "0004"


def upgrade(op: Operations, names: Names) -> None:
    pass
