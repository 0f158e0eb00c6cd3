"""The tables of the console's requests and of incidents, as they are after the last migration."""

import sqlalchemy as sa

from counterfoil.store.sql.schema import ID, Names


class ConsoleTables:
    def __init__(self, names: Names) -> None:
        self.metadata = sa.MetaData(schema=names.schema)
        # A request is a decision that waits for its author's confirmation or for a second person.
        self.requests = sa.Table(
            names("requests"),
            self.metadata,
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
        )
        self.request_items = sa.Table(
            names("request_items"),
            self.metadata,
            sa.Column("request_id", ID, primary_key=True),
            sa.Column("subject", ID, primary_key=True),
            sa.Column("seen", sa.Text, nullable=False),
            sa.Column("result", sa.Text, nullable=False),
            sa.Column("value", sa.Text),
            sa.Index(names("request_items_subject"), "subject"),
        )
        # Each webhook has one row, which holds its open incidents as JSON.
        self.incidents = sa.Table(
            names("incidents"),
            self.metadata,
            sa.Column("webhook", ID, primary_key=True),
            sa.Column("holder", sa.Text, nullable=False),
            sa.Column("lease_until", sa.Double, nullable=False),
            sa.Column("detail", sa.Text, nullable=False),
        )

    def erasing(self, ids: list[str]) -> sa.Update:
        """Removes the corrected inputs that wait for approval, for records that are erased."""
        items = self.request_items
        return items.update().where(items.c.subject.in_(ids)).values(value=None)
