"""The table of limits, breakers and pauses, as it is after the last migration."""

import sqlalchemy as sa

from counterfoil.store.sql.schema import ID, Names


class GateTables:
    def __init__(self, names: Names) -> None:
        self.metadata = sa.MetaData(schema=names.schema)
        self.gates = sa.Table(
            names("gates"),
            self.metadata,
            sa.Column("id", ID, primary_key=True),
            sa.Column("version", sa.BigInteger, nullable=False),
            sa.Column("holds_until", sa.Double, nullable=False),
            sa.Column("delete_at", sa.Double, nullable=False),
            sa.Column("detail", sa.Text, nullable=False),
        )
