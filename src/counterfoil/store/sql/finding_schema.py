"""The table of what reconciliation has found, as it is after the last migration."""

import sqlalchemy as sa

from counterfoil.store.sql.schema import ID, Names, partial_index


class FindingTables:
    def __init__(self, names: Names) -> None:
        self.metadata = sa.MetaData(schema=names.schema)
        self.findings = sa.Table(
            names("findings"),
            self.metadata,
            # This is a command id, which has no record if the finding is `extra`.
            sa.Column("subject", ID, primary_key=True),
            sa.Column("finding", ID, primary_key=True),
            sa.Column("command", sa.Text, nullable=False),
            sa.Column("detail", sa.Text, nullable=False),
            sa.Column("found_at", sa.Double, nullable=False),
            sa.Column("dismissed_at", sa.Double),
            sa.Column("dismissed_by", sa.Text),
            sa.Column("reason", sa.Text),
            partial_index(names("findings_open"), "dismissed_at IS NULL", "command", "finding"),
        )

    def forgetting(self, until: float, command: str | None) -> sa.Delete:
        """Deletes the findings that have no record, and were dealt with before `until`."""
        c = self.findings.c
        statement = self.findings.delete().where(c.finding == "extra", c.dismissed_at < until)
        return statement if command is None else statement.where(c.command == command)
