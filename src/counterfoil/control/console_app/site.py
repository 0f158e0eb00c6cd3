"""What the pages of one console share."""

from urllib.parse import quote

from counterfoil.control.addresses import web_address
from counterfoil.control.console_app.requests import Requests
from counterfoil.control.console_app.uploads import Uploads
from counterfoil.control.control import Control, await_service, decider_of
from counterfoil.control.describing import OutputSchemas
from counterfoil.control.inbox import Inbox
from counterfoil.core.record import Moment, Record
from counterfoil.delay.client.client import DelayClient
from counterfoil.store.sql.store import SqlStore


class Site:
    def __init__(
        self, control: Control, uploads: Uploads, *, second_person: bool, temporal_ui: str | None
    ) -> None:
        service = await_service(control)
        if not isinstance(service.store, SqlStore):
            raise ValueError("The console needs the SQL store, on SQLite or PostgreSQL.")
        self.control = control
        self.uploads = uploads
        self.second_person = second_person
        self.store = service.store
        self.client = service.client
        self.codec = service.codec
        self.decider = decider_of(control)
        self.inbox = Inbox(self.store)
        self.requests = Requests(self.store)
        self.schemas = OutputSchemas(self.client, self.decider.commands)
        self._temporal_ui = temporal_ui and web_address("temporal_ui", temporal_ui).rstrip("/")

    def messages(self) -> DelayClient:
        return DelayClient(self.client, store=self.store, data_converter=self.codec.data_converter)

    async def read(self, ids: list[str]) -> tuple[dict[str, Record], Moment]:
        """The records that exist and can be read, and the store's clock."""
        c, database = self.store.tables.records.c, self.store.database
        at = (await database.ask(lambda conn: self.store.records.read_rows(conn, ()))).at
        found = await self.store.records.find([database.among(c.id, ids)], None, len(ids) or 1)
        return {record.id: record for record in found}, at

    def workflow_url(self, namespace: str | None, workflow_id: str) -> str | None:
        namespace = namespace or (self.client.namespace if self.client else None)
        if not self._temporal_ui or not namespace:
            return None
        place = f"namespaces/{quote(namespace, safe='')}/workflows/{quote(workflow_id, safe='')}"
        return f"{self._temporal_ui}/{place}"
