"""Findings."""

from alembic.operations import Operations

from counterfoil.store.sql.schema import Names

revision = "0007"
down_revision = "0006"


def upgrade(op: Operations, names: Names) -> None:
    pass
