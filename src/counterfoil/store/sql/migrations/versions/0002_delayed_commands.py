"""Delayed commands: the log and its outbox, shards, messages, their audit trail, and quotas."""

import sqlalchemy as sa
from alembic.operations import Operations

from counterfoil.store.sql.schema import ID, SERIAL, Names

revision = "0002"
down_revision = "0001"


def upgrade(op: Operations, names: Names) -> None:
    op.create_table(
        names("delay_partitions"),
        sa.Column("shard", ID, primary_key=True),
        sa.Column("head", sa.BigInteger, nullable=False),
        schema=names.schema,
    )
    op.create_table(
        names("delay_shards"),
        sa.Column("shard", ID, primary_key=True),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("checkpoint", sa.BigInteger, nullable=False),
        sa.Column("wake_at", sa.Double),
        sa.Column("lease_until", sa.Double, nullable=False),
        schema=names.schema,
    )
    op.create_table(
        names("delay_log"),
        sa.Column("shard", ID, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("command_id", ID, nullable=False),
        sa.Column("message_id", ID, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("queued_at", sa.Double, nullable=False),
        sa.Column("retry_until", sa.Double, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("prepared", sa.Text),
        sa.Column("outcome", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("generation", sa.Integer),
        schema=names.schema,
    )
    op.create_table(
        names("delay_outbox"),
        sa.Column("number", SERIAL, primary_key=True),
        sa.Column("shard", ID, nullable=False),
        sa.Column("command_id", ID, nullable=False),
        sa.Column("message_id", ID, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("queued_at", sa.Double, nullable=False),
        sa.Column("retry_until", sa.Double, nullable=False),
        sa.Column("prepared", sa.Text, nullable=False),
        schema=names.schema,
    )
    op.create_table(
        names("delay_messages"),
        sa.Column("message_id", ID, primary_key=True),
        sa.Column("shard", ID, nullable=False),
        sa.Column("route", ID, nullable=False),
        sa.Column("tenant", ID, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("deliver_at", sa.Double, nullable=False),
        sa.Column("expire_at", sa.Double),
        sa.Column("wake_at", sa.Double),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("effect_id", ID),
        sa.Column("effect_version", sa.BigInteger),
        sa.Column("attempt", sa.Integer),
        sa.Column("recorded", sa.Boolean, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("body", sa.Text),
        schema=names.schema,
    )
    op.create_table(
        names("delay_events"),
        sa.Column("message_id", ID, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("generation", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("happened_at", sa.Double, nullable=False),
        sa.Column("deliver_at", sa.Double, nullable=False),
        sa.Column("command_id", sa.Text),
        sa.Column("asked_by", sa.Text),
        sa.Column("reason", sa.Text),
        schema=names.schema,
    )
    op.create_table(
        names("delay_usage"),
        sa.Column("scope", ID, primary_key=True),
        sa.Column("name", ID, primary_key=True),
        sa.Column("shard", ID, primary_key=True),
        sa.Column("messages", sa.BigInteger, nullable=False),
        schema=names.schema,
    )
    op.create_table(
        names("delay_quotas"),
        sa.Column("scope", ID, primary_key=True),
        sa.Column("name", ID, primary_key=True),
        sa.Column("maximum", sa.BigInteger, nullable=False),
        schema=names.schema,
    )
    awake = sa.text("wake_at IS NOT NULL")
    unsettled = sa.text("state IN ('RETRY_WAIT', 'PUBLISHING', 'UNCERTAIN', 'DEAD_LETTER')")
    for name, table, columns, where in (
        ("delay_log_command", "delay_log", ["command_id"], None),
        ("delay_outbox_shard", "delay_outbox", ["shard", "number"], None),
        ("delay_messages_due", "delay_messages", ["shard", "route", "wake_at"], awake),
        ("delay_messages_state", "delay_messages", ["state", "message_id"], unsettled),
    ):
        op.create_index(
            names(name),
            names(table),
            columns,
            schema=names.schema,
            sqlite_where=where,
            postgresql_where=where,
        )
