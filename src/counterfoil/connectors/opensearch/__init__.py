"""The `opensearch` provider: index and delete documents, each by a deterministic id."""

from collections.abc import Sequence
from typing import Any

from counterfoil.connectors.framework.guarantees import Confirmation, Confirmed, Guarantees
from counterfoil.connectors.framework.provider import Call, operation
from counterfoil.connectors.opensearch.cluster import NO_INDEX, Cluster, Write, each
from counterfoil.connectors.opensearch.documents import (
    DeleteConfig,
    Document,
    DocumentResult,
    IndexConfig,
    Stored,
    as_deleted,
    as_indexed,
    same_json,
)
from counterfoil.connectors.support.http_client import (
    HttpConnection,
    HttpProvider,
    Reply,
    json_body,
)
from counterfoil.connectors.support.statuses import Verdict, require_success
from counterfoil.connectors.support.text import field_of
from counterfoil.core.outcomes import AmbiguousOutcome, NotFound, RetryableFailure, TerminalFailure

__all__ = ["DocumentResult", "OpenSearch"]

_BATCH_SIZE = 100

# A 403 is a missing permission or a write block on the index, and both can be lifted.
_STATUSES = {"403": Verdict.RETRYABLE}
# These 400s are about the cluster's state, and not about the document. Each error type maps to
# words that its reason must hold.
_TEMPORARY_400 = {
    "index_closed_exception": "",
    "validation_exception": "shards open",
    "illegal_argument_exception": "no write index is defined",
}

Result = Confirmed[DocumentResult]


def _guarantees(config: DeleteConfig) -> Guarantees:
    return Guarantees(
        resend_within=config.resend_within,
        lookup=True,
        settle=config.settle,
        confirmation=Confirmation.READ_AFTER_WRITE_VERIFIED
        if config.verify
        else Confirmation.PROVIDER_ACKNOWLEDGED,
    )


class OpenSearch(HttpProvider):
    """Documents in OpenSearch."""

    name = "opensearch"
    connection_type = HttpConnection
    requires = ("aiohttp",)
    install = "counterfoil[opensearch]"

    async def start(self) -> None:
        """Open the connection pool. No request is made."""
        await super().start()
        self._cluster = Cluster(self._http)

    @operation("index.document", proves=_guarantees)
    async def index(self, source: dict[str, Any], config: IndexConfig, call: Call) -> Result:
        """Store the input as a document."""
        return _only(await self._index_many([source], config, [call]))

    @index.batch(size=_BATCH_SIZE, keys_per_item=True)
    async def _index_many(
        self, sources: list[dict[str, Any]], config: IndexConfig, calls: list[Call]
    ) -> list[Result | Exception]:
        action = "create" if config.mode == "create" else "index"
        return await self._write_many(action, sources, config, calls, config.require_index)

    @index.lookup
    async def _find_indexed(
        self, source: dict[str, Any], config: IndexConfig, call: Call
    ) -> DocumentResult:
        document = Document(source, config, call)
        await self._cluster.resolve([document])
        stored = await self._cluster.get(document)
        if result := as_indexed(document, source, stored):
            return result
        if stored is None or (document.version or 0) > stored["_version"]:
            raise NotFound("the index does not hold this document")
        raise AmbiguousOutcome(
            "the id holds another document, which may be older or newer; "
            "version_field lets a lookup tell"
        )

    @operation("delete.document", proves=_guarantees)
    async def delete(self, value: dict[str, Any], config: DeleteConfig, call: Call) -> Result:
        """Delete the document that the input names."""
        return _only(await self._delete_many([value], config, [call]))

    @delete.batch(size=_BATCH_SIZE, keys_per_item=True)
    async def _delete_many(
        self, values: list[dict[str, Any]], config: DeleteConfig, calls: list[Call]
    ) -> list[Result | Exception]:
        return await self._write_many("delete", values, config, calls)

    @delete.lookup
    async def _find_deleted(
        self, value: dict[str, Any], config: DeleteConfig, call: Call
    ) -> DocumentResult:
        document = Document(value, config, call)
        await self._cluster.resolve([document])
        if result := as_deleted(document, await self._cluster.get(document, index_needed=True)):
            return result
        raise NotFound("the document is still there")

    async def _write_many(
        self,
        action: str,
        values: Sequence[dict[str, Any]],
        config: DeleteConfig,
        calls: Sequence[Call],
        require_index: bool = False,
    ) -> list[Result | Exception]:
        """Read what is behind an alias, send the writes that are needed, and judge each reply."""
        results: dict[int, Result | Exception] = {}
        documents: dict[int, Document] = {}
        for at, (value, call) in enumerate(zip(values, calls, strict=True)):
            try:
                documents[at] = Document(value, config, call)
            except TerminalFailure as error:
                results[at] = error
        found = await self._read_before_write(list(documents.values()), require_index)
        writes: dict[int, Write] = {}
        for (at, document), stored in zip(documents.items(), found, strict=True):
            try:
                plan = _plan(action, document, stored)
            except (RetryableFailure, TerminalFailure) as error:
                results[at] = error
                continue
            if isinstance(plan, Write):
                writes[at] = plan
            else:
                results[at] = plan
        replies = await self._cluster.write(list(writes.values()), config.refresh)
        judged = await each(
            self._judge(write, reply, config.verify)
            for write, reply in zip(writes.values(), replies, strict=True)
        )
        results.update(zip(writes, judged, strict=True))
        return [results[at] for at in range(len(values))]

    async def _read_before_write(
        self, documents: Sequence[Document], require_index: bool
    ) -> Sequence[Stored | Exception | None]:
        """Find the documents behind an alias. OpenSearch would try only its write index."""
        if not documents:
            return []
        try:
            if not await self._cluster.resolve(documents) and require_index:
                raise RetryableFailure(f"nothing was sent: there is no index {documents[0].index}")
            if documents[0].backing:
                return await self._cluster.get_from_backing(documents)
        except (AmbiguousOutcome, RetryableFailure, TerminalFailure) as error:
            return [error] * len(documents)
        return [None] * len(documents)

    async def _judge(self, write: Write, reply: Reply | Exception, verify: bool) -> Result:
        if isinstance(reply, Exception):
            raise reply
        document, deletes = write.document, write.action == "delete"
        if reply.status == 409:
            stored = await self._get_after_conflict(document)
            if not deletes:
                return _already_indexed(document, stored)
            if result := as_deleted(document, stored):
                return _confirmed(result, verified=stored is None)
            raise TerminalFailure(f"the id holds this very version: {reply.describe()}")
        if not deletes and reply.status == 404 and reply.field("error.type") == NO_INDEX:
            raise RetryableFailure(f"{reply.describe()}. Create the index, then retry")
        expected = ("deleted", "not_found") if deletes else ("created", "updated")
        result = _result_of(document, reply, *expected)
        verified = verify and await self._holds(document, None if deletes else document.value)
        return _confirmed(result, verified=verified)

    async def _holds(self, document: Document, source: dict[str, Any] | None) -> bool:
        """Whether a read shows `source`, or for None no document. A failed read shows nothing."""
        try:
            stored = await self._cluster.get(document)
        except (AmbiguousOutcome, RetryableFailure, TerminalFailure):
            return False  # The write was acknowledged, so this failure must not become its outcome.
        return stored is None if source is None else same_json(field_of(stored, "_source"), source)

    async def _get_after_conflict(self, document: Document) -> Stored | None:
        try:
            return await self._cluster.get(document)
        except (AmbiguousOutcome, RetryableFailure, TerminalFailure):
            raise RetryableFailure(
                "HTTP 409, and the document in the way could not be read"
            ) from None


def _plan(action: str, document: Document, stored: Stored | Exception | None) -> Write | Result:
    """The write to send, or the result if `stored` shows that none is needed."""
    if isinstance(stored, AmbiguousOutcome):
        raise RetryableFailure(f"nothing was sent: {stored}")
    if isinstance(stored, Exception):
        raise stored
    if action == "create" and stored:
        return _already_indexed(document, stored)
    # A versioned delete is sent even for an absent document, to leave its tombstone.
    if action == "delete" and document.backing and stored is None and document.version is None:
        return _confirmed(document.result("not_found"), verified=True)
    source = None if action == "delete" else json_body(document.value)
    return Write(action, document, stored["_index"] if stored else document.index, source)


def _already_indexed(document: Document, stored: Stored | None) -> Result:
    """This attempt wrote nothing. The document in its way may be from an earlier attempt."""
    if earlier := as_indexed(document, document.value, stored):
        return _confirmed(earlier, verified=earlier.result == "present")
    raise TerminalFailure("the id holds another document, or was deleted at a higher version")


def _only(results: Sequence[Result | Exception]) -> Result:
    [result] = results
    if isinstance(result, Exception):
        raise result
    return result


def _result_of(document: Document, reply: Reply, *expected: str) -> DocumentResult:
    """The result of a write, if it is one of `expected`. Any other reply raises its outcome."""
    if reply.status in (200, 201, 404):
        body = reply.json()
        if field_of(body, "result") in expected:
            return document.result(body["result"], body)
    words = _TEMPORARY_400.get(str(reply.field("error.type")))
    if reply.status == 400 and words is not None and words in str(reply.field("error.reason")):
        raise RetryableFailure(reply.describe())
    require_success(reply, _STATUSES)
    raise AmbiguousOutcome(f"this is not OpenSearch's answer to a write: {reply.describe()}")


def _confirmed(result: DocumentResult, *, verified: bool) -> Result:
    if verified:
        return Confirmed(result, Confirmation.READ_AFTER_WRITE_VERIFIED)
    return Confirmed(result, Confirmation.PROVIDER_ACKNOWLEDGED)
