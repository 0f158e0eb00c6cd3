"""The table of awaits, as it is after the last migration."""

import sqlalchemy as sa

from counterfoil.store.sql.schema import ID, Names, partial_index

# A query must repeat this text for the planner to use the partial index.
OPEN = "state = 'OPEN'"


class AwaitTables:
    def __init__(self, names: Names) -> None:
        self.metadata = sa.MetaData(schema=names.schema)
        self.awaits = sa.Table(
            names("awaits"),
            self.metadata,
            sa.Column("id", ID, primary_key=True),
            sa.Column("step", sa.Text, nullable=False),
            sa.Column("state", sa.Text, nullable=False),
            sa.Column("created_at", sa.Double, nullable=False),
            sa.Column("updated_at", sa.Double, nullable=False),
            sa.Column("deadline", sa.Double),
            sa.Column("assignee", sa.Text),
            sa.Column("tenant", sa.Text),
            sa.Column("payload", sa.Text),
            sa.Column("ticket", sa.Text),
            sa.Column("answer", sa.Text),
            sa.Column("reserve", sa.Text),
            sa.Column("wake_at", sa.Double),
            sa.Column("version", sa.BigInteger, nullable=False),
            sa.Column("waiters", sa.Text),
            sa.Column("detail", sa.Text, nullable=False),
            partial_index(names("awaits_open"), OPEN, "id"),
            partial_index(names("awaits_wake"), "wake_at IS NOT NULL", "wake_at"),
        )
