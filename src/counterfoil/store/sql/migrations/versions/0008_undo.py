"""Changes nothing: what an undo needs is kept in the column `extra_detail` of its record."""

from alembic.operations import Operations

from counterfoil.store.sql.schema import Names

revision = "0008"
down_revision = "0007"


def upgrade(op: Operations, names: Names) -> None:
    pass
