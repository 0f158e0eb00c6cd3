"""Records, their attempts and decisions, and the store's settings."""

import sqlalchemy as sa
from alembic.operations import Operations

from counterfoil.store.sql.schema import ID, SERIAL, Names

revision = "0001"
down_revision = None


def upgrade(op: Operations, names: Names) -> None:
    op.create_table(
        names("records"),
        sa.Column("id", ID, primary_key=True),
        sa.Column("command", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("provider_key", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("input", sa.Text),
        sa.Column("output", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("flag", sa.Text),
        sa.Column("workflow_id", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("waiters", sa.Text),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("due_at", sa.Double),
        schema=names.schema,
    )
    for name, columns, where in (
        ("records_state", ["state", "id"], sa.text("state <> 'SUCCEEDED'")),
        ("records_due", ["due_at"], sa.text("due_at IS NOT NULL")),
    ):
        op.create_index(
            names(name),
            names("records"),
            columns,
            schema=names.schema,
            sqlite_where=where,
            postgresql_where=where,
        )
    op.create_table(
        names("attempts"),
        sa.Column("id", ID, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("provider_key", sa.Text, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("ended_at", sa.Double),
        sa.Column("reason", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("output", sa.Text),
        schema=names.schema,
    )
    op.create_table(
        names("decisions"),
        sa.Column("id", ID, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("decided_by", sa.Text, nullable=False),
        sa.Column("decided_at", sa.Double, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("data", sa.Text),
        sa.Column("position", SERIAL, primary_key=True),
        schema=names.schema,
    )
    op.create_index(names("decisions_id"), names("decisions"), ["id"], schema=names.schema)
    op.create_table(
        names("settings"),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
        schema=names.schema,
    )
