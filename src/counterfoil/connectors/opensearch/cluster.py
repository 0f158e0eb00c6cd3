"""The requests that read and write documents, one or many at a time."""

import asyncio
import time
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from counterfoil.connectors.opensearch.documents import Document, Stored
from counterfoil.connectors.support.http_client import HttpClient, Reply, json_body, segment
from counterfoil.connectors.support.statuses import require_success
from counterfoil.connectors.support.text import field_of
from counterfoil.core.outcomes import AmbiguousOutcome

T = TypeVar("T")

NO_INDEX = "index_not_found_exception"
_INDEX_CHECK_SECONDS = 1.0
# Reads go to the primary shard, since a replica may lag behind an unacknowledged write.
_FROM_PRIMARY = {"preference": "_primary"}
# OpenSearch or a proxy gives these for a whole `_bulk` request before any of it has run. The cause
# may be one document, the total size or a missing permission, so each write is then sent alone.
_BULK_REFUSED = (400, 403, 404, 405, 413)
_REQUESTS_AT_ONCE = 8


class Write(NamedTuple):
    """An `index`, `create` or `delete` of a document. A delete has no `source`."""

    action: str
    document: Document
    index_name: str
    source: bytes | None


async def each(requests: Iterable[Awaitable[T]]) -> list[T | Exception]:
    """The result or the error of each request. Only a few run at once."""
    slots = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    async def run(request: Awaitable[T]) -> T | Exception:
        async with slots:
            try:
                return await request
            except Exception as error:
                return error

    return await asyncio.gather(*map(run, requests))


class Cluster:
    """Makes the requests. The documents that a method is given all name the same index."""

    def __init__(self, http: HttpClient) -> None:
        self._http = http
        self._plain_until: dict[str, float] = {}

    async def resolve(self, documents: Sequence[Document]) -> bool:
        """Fill in each document's `backing`. Return False if the index is known to be missing."""
        first = documents[0]
        name = first.index
        if time.monotonic() < self._plain_until.get(name, 0):
            return True
        # The uuid keeps an index with no aliases from being filtered out of the reply.
        query = {"filter_path": "error.type,*.aliases,*.settings.index.uuid"}
        reply = await self._http.request("GET", f"/{segment(name)}", first.call, query=query)
        if reply.field("error.type") == NO_INDEX:
            return False
        if reply.status == 200 and isinstance(indexes := reply.json(), dict):
            for index, about in indexes.items():
                if index != name and field_of(about, "settings"):
                    alias = about.get("aliases", {}).get(name, {})
                    for document in documents:
                        document.backing[index] = alias.get("index_routing", document.routing)
        elif reply.status == 403:
            # Without the permission, a get still shows whether the name has several indexes.
            if (await self._get_one(first)).status == 400:
                raise AmbiguousOutcome(f"grant indices:admin/get on {name}, to resolve it")
        elif reply.status not in (404, 405):
            raise AmbiguousOutcome(f"cannot resolve {name}: {reply.describe()}")
        if not first.backing:
            self._plain_until[name] = time.monotonic() + _INDEX_CHECK_SECONDS
        return True

    async def get(self, document: Document, *, index_needed: bool = False) -> Stored | None:
        """The stored document, or None if it is proven to be absent."""
        if document.backing:
            [stored] = await self.get_from_backing([document])
            if isinstance(stored, Exception):
                raise stored
            return stored
        reply = await self._get_one(document)
        body = reply.json()
        if reply.status == 200 and field_of(body, "found") is True:
            return dict(body)
        # A get by a data stream's name also answers that there is no index.
        no_index = field_of(body, "error.type") == NO_INDEX and "excluded_ds" not in body["error"]
        absent = field_of(body, "found") is False or (no_index and not index_needed)
        if reply.status == 404 and absent:
            return None
        raise AmbiguousOutcome(f"cannot read the document: {reply.describe()}")

    async def get_from_backing(
        self, documents: Sequence[Document]
    ) -> list[Stored | AmbiguousOutcome | None]:
        """Each document from whichever index behind the alias has it, or why that is unknown."""
        wanted = [
            {"_index": index, "_id": document.id, **document.routing_in(index)}
            for document in documents
            for index in document.backing
        ]
        reply = await self._http.request(
            "POST", "/_mget", documents[0].call, query=_FROM_PRIMARY, json={"docs": wanted}
        )
        answers, count = reply.field("docs") or [], len(documents[0].backing)
        if len(answers) != len(wanted):
            answers = []
        return [
            _only_copy(document, answers[at * count : (at + 1) * count], reply.status)
            for at, document in enumerate(documents)
        ]

    async def write(self, writes: Sequence[Write], refresh: bool) -> Sequence[Reply | Exception]:
        """The reply to each write, in the form that it would have had if it were sent alone."""
        query = {"refresh": "wait_for"} if refresh else {}
        if len(writes) > 1:
            try:
                reply = await self._bulk(writes, query)
                if reply.status not in _BULK_REFUSED:
                    return _replies_in(reply, writes)
            except Exception as error:
                return [error] * len(writes)
        return await each(self._write_one(write, query) for write in writes)

    async def _write_one(self, write: Write, query: dict[str, str]) -> Reply:
        action, document, index, source = write
        settings = document.routing_in(index) | query | document.versioning
        return await self._http.request(
            "DELETE" if action == "delete" else "PUT",
            document.path(index, "_create" if action == "create" else "_doc"),
            document.call,
            query={name: str(value) for name, value in settings.items()},
            headers=None if source is None else {"Content-Type": "application/json"},
            body=source,
        )

    async def _bulk(self, writes: Sequence[Write], query: dict[str, str]) -> Reply:
        lines = []
        for action, document, index, source in writes:
            target = {"_index": index, "_id": document.id, **document.routing_in(index)}
            lines.append(json_body({action: target | document.versioning}))
            if source is not None:
                lines.append(source)
        return await self._http.request(
            "POST",
            "/_bulk",
            writes[0].document.call,
            query=query,
            headers={"Content-Type": "application/x-ndjson"},
            body=b"\n".join(lines) + b"\n",
        )

    async def _get_one(self, document: Document) -> Reply:
        query = document.routing_in(document.index) | _FROM_PRIMARY
        path = document.path(document.index)
        return await self._http.request("GET", path, document.call, query=query)


def _only_copy(
    document: Document, answers: list[Any], status: int
) -> Stored | AmbiguousOutcome | None:
    if sum("found" in answer for answer in answers) != len(document.backing):
        causes = {field_of(answer, "error.type") for answer in answers} - {None}
        return AmbiguousOutcome(
            f"cannot read every index behind {document.index}: "
            + (", ".join(sorted(causes)) or f"HTTP {status}")
        )
    found: list[Stored] = [answer for answer in answers if answer["found"]]
    if len(found) > 1:
        indexes = ", ".join(copy["_index"] for copy in found)
        return AmbiguousOutcome(f"the id is in several indexes ({indexes}); keep one copy")
    return found[0] if found else None


def _replies_in(reply: Reply, writes: Sequence[Write]) -> list[Reply]:
    """The items of a reply to `_bulk`. They must be about `writes`, in the same order."""
    require_success(reply, {})
    items = reply.field("items")
    if isinstance(items, list) and len(items) == len(writes):
        answers = [field_of(item, write.action) for item, write in zip(items, writes, strict=True)]
        if all(
            field_of(answer, "_id") == write.document.id and type(answer.get("status")) is int
            for answer, write in zip(answers, writes, strict=True)
        ):
            return [replace(reply, status=a["status"], body=json_body(a)) for a in answers]
    # The body is not quoted, since it may hold the documents of other commands.
    raise AmbiguousOutcome(f"HTTP {reply.status}, without OpenSearch's answer for each document")
