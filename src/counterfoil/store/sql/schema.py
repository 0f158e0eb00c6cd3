"""The tables of records and settings, as they are after the last migration."""

import re
from dataclasses import dataclass

import sqlalchemy as sa

# Ids sort by their bytes on every database, so that pages and prefix ranges agree.
ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
UNSUCCESSFUL = "state <> 'SUCCEEDED'"
FLAGGED = "(flag IS NOT NULL OR extra_flags IS NOT NULL)"
STOPPED = "state IN ('AMBIGUOUS', 'DLQ', 'FAILED_RETRYABLE', 'USER_ACTION_REQUIRED')"
# Nearly every claim has a waiter, and it is found more cheaply by its state.
WAITED_FOR = "waiters IS NOT NULL AND state <> 'DISPATCHING'"
# The setting that says since when the store has been on hold.
HOLD = "hold"


@dataclass(frozen=True)
class Names:
    """The prefix and schema of a store's tables. Call it to add the prefix to a name."""

    prefix: str = "counterfoil_"
    schema: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([a-z_][a-z0-9_]{0,29})?", self.prefix):
            raise ValueError("A table prefix takes up to 30 small letters, digits and underscores.")
        if self.schema is not None and not re.fullmatch(r"[A-Za-z_][\w-]{0,62}", self.schema, re.A):
            raise ValueError("A schema name takes up to 63 letters, digits, '_' and '-'.")

    def __call__(self, name: str) -> str:
        return self.prefix + name


class Tables:
    def __init__(self, names: Names) -> None:
        self.metadata = sa.MetaData(schema=names.schema)
        self.records = sa.Table(
            names("records"),
            self.metadata,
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
            sa.Column("extra_detail", sa.Text),
            sa.Column("extra_flags", sa.Text),
            sa.Column("reference", sa.Text),
            partial_index(names("records_state"), UNSUCCESSFUL, "state", "id"),
            partial_index(names("records_due"), "due_at IS NOT NULL", "due_at"),
            partial_index(names("records_flagged"), FLAGGED, "id"),
            partial_index(names("records_reference"), "reference IS NOT NULL", "reference"),
            partial_index(names("records_stopped"), STOPPED, "state", "command", "updated_at"),
            partial_index(names("records_flagged_age"), FLAGGED, "command", "updated_at"),
            sa.Index(names("records_provider_key"), "provider_key"),
            sa.Index(names("records_workflow"), "workflow_id"),
            partial_index(names("records_waited_for"), WAITED_FOR, "id"),
        )
        self.attempts = sa.Table(
            names("attempts"),
            self.metadata,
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
            sa.Index(names("attempts_provider_key"), "provider_key"),
        )
        self.decisions = sa.Table(
            names("decisions"),
            self.metadata,
            sa.Column("id", ID, nullable=False),
            sa.Column("attempt", sa.Integer, nullable=False),
            sa.Column("kind", sa.Text, nullable=False),
            sa.Column("decided_by", sa.Text, nullable=False),
            sa.Column("decided_at", sa.Double, nullable=False),
            sa.Column("reason", sa.Text, nullable=False),
            sa.Column("data", sa.Text),
            sa.Column("position", SERIAL, primary_key=True),
            sa.Index(names("decisions_id"), "id"),
        )
        self.settings = sa.Table(
            names("settings"),
            self.metadata,
            sa.Column("name", sa.Text, primary_key=True),
            sa.Column("value", sa.Text, nullable=False),
        )


def partial_index(name: str, where: str, *columns: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
