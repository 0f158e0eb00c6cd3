"""The table of the tries that shadow mode could not put on any record."""

import sqlalchemy as sa

from counterfoil.store.sql.schema import ID, Names


class ShadowTables:
    def __init__(self, names: Names) -> None:
        self.metadata = sa.MetaData(schema=names.schema)
        self.misses = sa.Table(
            names("shadow_misses"),
            self.metadata,
            sa.Column("command", ID, primary_key=True),
            sa.Column("kind", ID, primary_key=True),
            sa.Column("tries", sa.BigInteger, nullable=False),
        )
