"""The tables of delayed commands, as they are after the last migration."""

import sqlalchemy as sa

from counterfoil.store.sql.schema import ID, SERIAL, Names, partial_index

# These are names of settings. The log gets its id with its first command, and each hold gives
# it a new incarnation.
LOG_ID = "log_id"
INCARNATION = "incarnation"

AWAKE = "wake_at IS NOT NULL"
UNSETTLED = "state IN ('RETRY_WAIT', 'PUBLISHING', 'UNCERTAIN', 'DEAD_LETTER')"


class DelayTables:
    def __init__(self, names: Names) -> None:
        self.metadata = sa.MetaData(schema=names.schema)
        # Writers lock a partition's row and its owner locks the shard's, so neither waits for
        # the other.
        self.partitions = sa.Table(
            names("delay_partitions"),
            self.metadata,
            sa.Column("shard", ID, primary_key=True),
            sa.Column("head", sa.BigInteger, nullable=False),
        )
        self.shards = sa.Table(
            names("delay_shards"),
            self.metadata,
            sa.Column("shard", ID, primary_key=True),
            sa.Column("epoch", sa.BigInteger, nullable=False),
            sa.Column("checkpoint", sa.BigInteger, nullable=False),
            sa.Column("wake_at", sa.Double),
            sa.Column("lease_until", sa.Double, nullable=False),
        )
        self.log = sa.Table(
            names("delay_log"),
            self.metadata,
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
            sa.Index(names("delay_log_command"), "command_id"),
        )
        self.outbox = sa.Table(
            names("delay_outbox"),
            self.metadata,
            sa.Column("number", SERIAL, primary_key=True),
            sa.Column("shard", ID, nullable=False),
            sa.Column("command_id", ID, nullable=False),
            sa.Column("message_id", ID, nullable=False),
            sa.Column("hash", sa.Text, nullable=False),
            sa.Column("queued_at", sa.Double, nullable=False),
            sa.Column("retry_until", sa.Double, nullable=False),
            sa.Column("prepared", sa.Text, nullable=False),
            sa.Index(names("delay_outbox_shard"), "shard", "number"),
        )
        self.messages = sa.Table(
            names("delay_messages"),
            self.metadata,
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
            partial_index(names("delay_messages_due"), AWAKE, "shard", "route", "wake_at"),
            partial_index(names("delay_messages_state"), UNSETTLED, "state", "message_id"),
        )
        self.events = sa.Table(
            names("delay_events"),
            self.metadata,
            sa.Column("message_id", ID, primary_key=True),
            sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
            sa.Column("generation", sa.Integer, primary_key=True, autoincrement=False),
            sa.Column("state", sa.Text, nullable=False),
            sa.Column("happened_at", sa.Double, nullable=False),
            sa.Column("deliver_at", sa.Double, nullable=False),
            sa.Column("command_id", sa.Text),
            sa.Column("asked_by", sa.Text),
            sa.Column("reason", sa.Text),
        )
        # This counts the live messages of each tenant and each route in each shard.
        self.usage = sa.Table(
            names("delay_usage"),
            self.metadata,
            sa.Column("scope", ID, primary_key=True),
            sa.Column("name", ID, primary_key=True),
            sa.Column("shard", ID, primary_key=True),
            sa.Column("messages", sa.BigInteger, nullable=False),
        )
        self.quotas = sa.Table(
            names("delay_quotas"),
            self.metadata,
            sa.Column("scope", ID, primary_key=True),
            sa.Column("name", ID, primary_key=True),
            sa.Column("maximum", sa.BigInteger, nullable=False),
        )
