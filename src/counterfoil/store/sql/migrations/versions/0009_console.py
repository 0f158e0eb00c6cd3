"""The console's requests, incidents, and the indexes of the inbox."""

import sqlalchemy as sa
from alembic.operations import Operations

from counterfoil.store.sql.schema import ID, Names

revision = "0009"
down_revision = "0008"


def upgrade(op: Operations, names: Names) -> None:
    op.create_table(
        names("requests"),
        sa.Column("request_id", ID, primary_key=True),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("asked_by", sa.Text, nullable=False),
        sa.Column("asked_at", sa.Double, nullable=False),
        sa.Column("needs_approval", sa.Boolean, nullable=False),
        sa.Column("orphans", sa.Boolean, nullable=False),
        sa.Column("answered_by", sa.Text),
        sa.Column("lease_until", sa.Double),
        schema=names.schema,
    )
    op.create_table(
        names("request_items"),
        sa.Column("request_id", ID, primary_key=True),
        sa.Column("subject", ID, primary_key=True),
        sa.Column("seen", sa.Text, nullable=False),
        sa.Column("result", sa.Text, nullable=False),
        sa.Column("value", sa.Text),
        schema=names.schema,
    )
    op.create_index(
        names("request_items_subject"), names("request_items"), ["subject"], schema=names.schema
    )
    op.create_table(
        names("incidents"),
        sa.Column("webhook", ID, primary_key=True),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("lease_until", sa.Double, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        schema=names.schema,
    )
    stopped = "state IN ('AMBIGUOUS', 'DLQ', 'FAILED_RETRYABLE', 'USER_ACTION_REQUIRED')"
    flagged = "(flag IS NOT NULL OR extra_flags IS NOT NULL)"
    for name, columns, where in (
        ("records_stopped", ["state", "command", "updated_at"], stopped),
        ("records_flagged_age", ["command", "updated_at"], flagged),
    ):
        # The owner of a large store may have built an index beforehand, without blocking writes.
        op.create_index(
            names(name),
            names("records"),
            columns,
            schema=names.schema,
            if_not_exists=True,
            sqlite_where=sa.text(where),
            postgresql_where=sa.text(where),
        )
