"""Console."""

from alembic.operations import Operations

from counterfoil.store.sql.schema import Names

revision = "0010"
down_revision = "0009"


def upgrade(op: Operations, names: Names) -> None:
    pass
