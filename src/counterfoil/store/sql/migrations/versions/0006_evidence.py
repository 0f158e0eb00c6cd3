"""Evidence."""

from alembic.operations import Operations

from counterfoil.store.sql.schema import Names

revision = "0006"
down_revision = "0005"


def upgrade(op: Operations, names: Names) -> None:
    pass
