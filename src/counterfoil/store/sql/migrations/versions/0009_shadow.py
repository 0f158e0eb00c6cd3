"""Shadow."""

from alembic.operations import Operations

from counterfoil.store.sql.schema import Names

revision = "0009"
down_revision = "0008"


def upgrade(op: Operations, names: Names) -> None:
    pass
