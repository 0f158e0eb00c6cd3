"""Columns that a worker of release 0.1 leaves alone, and indexes by which to find a record."""

import sqlalchemy as sa
from alembic.operations import Operations

from counterfoil.store.sql.schema import Names

revision = "0004"
down_revision = "0003"


def upgrade(op: Operations, names: Names) -> None:
    for column in ("extra_detail", "extra_flags", "reference"):
        op.add_column(names("records"), sa.Column(column, sa.Text), schema=names.schema)
    for name, column, where in (
        ("records_flagged", "id", sa.text("(flag IS NOT NULL OR extra_flags IS NOT NULL)")),
        ("records_reference", "reference", sa.text("reference IS NOT NULL")),
        ("records_provider_key", "provider_key", None),
        ("records_workflow", "workflow_id", None),
    ):
        # The owner of a large store may have built an index beforehand, without blocking writes.
        op.create_index(
            names(name),
            names("records"),
            [column],
            schema=names.schema,
            if_not_exists=True,
            sqlite_where=where,
            postgresql_where=where,
        )
