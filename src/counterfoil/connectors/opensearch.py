"""The `opensearch` provider: index and delete one document, by a deterministic id."""

import json
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from counterfoil.connectors.framework.config import Config
from counterfoil.connectors.framework.guarantees import Confirmation, Confirmed, Guarantees
from counterfoil.connectors.framework.provider import Call, operation
from counterfoil.connectors.support.http_client import HttpConnection, HttpProvider, Reply, segment
from counterfoil.connectors.support.statuses import Verdict, require_success
from counterfoil.connectors.support.text import field_of, field_text, lower_snake
from counterfoil.core.outcomes import AmbiguousOutcome, NotFound, RetryableFailure, TerminalFailure

__all__ = ["DocumentResult", "OpenSearch"]

_MAX_ID_BYTES = 512
_INDEX_CHECK_SECONDS = 1.0

# A 403 is a missing permission or a write block on the index, and both can be lifted.
_STATUSES = {"403": Verdict.RETRYABLE}
# These 400s are about the cluster's state, and not about the document. Each error type maps to
# words that its reason must hold.
_TEMPORARY_400 = {
    "index_closed_exception": "",
    "validation_exception": "shards open",
    "illegal_argument_exception": "no write index is defined",
}
_NO_INDEX = "index_not_found_exception"
# Reads go to the primary shard, since a replica may lag behind an unacknowledged write.
_FROM_PRIMARY = {"preference": "_primary"}

# A document as a get returns it, with `_index`, `_version` and `_source`.
_Stored = dict[str, Any]


@dataclass(frozen=True)
class DocumentResult:
    """What a write did to a document.

    Attributes:
        index: The config's index or alias.
        id: The document's id.
        result: `created`, `updated`, `deleted` or `not_found`, as OpenSearch reports them.
            `present` means that the id already held this document, and `superseded` that it
            holds a higher version.
        version: The document's version, if OpenSearch gave one.
    """

    index: str
    id: str
    result: str
    version: int | None = None


class DeleteConfig(Config):
    """The settings of `delete.document`, which `index.document` has too."""

    _tuning = (*Config._tuning, "refresh", "verify")

    index: str = Field(description="An index, an alias or a data stream")
    id_field: str | None = Field(None, description="Holds the id; by default the command's key")
    version_field: str | None = Field(None, description="Holds a number that rises with each edit")
    routing_field: str | None = Field(None, description="Holds the routing value")
    refresh: bool = Field(False, description="Wait until searches see the write")
    verify: bool = Field(False, description="Read the document back after the write")
    resend_within: timedelta | None = Field(
        None, gt=timedelta(0), description="How long a repeat cannot undo another write to the id"
    )
    settle: timedelta = Field(timedelta(seconds=90), ge=timedelta(0))

    @field_validator("index")
    @classmethod
    def _one_index(cls, name: str) -> str:
        if (
            name in ("", ".", "..")
            or name != name.lower()
            or name[0] in "_-+"
            or not name.isprintable()
            or set(name) & set(' \\/*?"<>|,#:')
            or len(name.encode()) > 255
        ):
            raise ValueError("name one index, in lower case, with no wildcard, space or slash")
        return name


class IndexConfig(DeleteConfig):
    """The settings of `index.document`."""

    _tuning = (*DeleteConfig._tuning, "require_index")

    mode: Annotated[Literal["overwrite", "create"], BeforeValidator(lower_snake)] = Field(
        "overwrite", description="create refuses to replace another document"
    )
    require_index: bool = Field(False, description="Never let the write create a missing index")

    @model_validator(mode="after")
    def _create_has_no_version(self) -> Self:
        if self.mode == "create" and self.version_field:
            raise ValueError("mode create cannot be used with version_field")
        return self


def _guarantees(config: DeleteConfig) -> Guarantees:
    return Guarantees(
        resend_within=config.resend_within,
        lookup=True,
        settle=config.settle,
        confirmation=Confirmation.READ_AFTER_WRITE_VERIFIED
        if config.verify
        else Confirmation.PROVIDER_ACKNOWLEDGED,
    )


class _Document:
    """The document that an input names.

    Attributes:
        backing: If the config names an alias or a data stream, each index behind it, with the
            routing value to use there. It is empty for a plain index.
    """

    def __init__(self, value: dict[str, Any], config: DeleteConfig, call: Call) -> None:
        self.index = config.index
        self.id = field_text(value, config.id_field) if config.id_field else call.key
        self._segment = segment(self.id)
        if len(self.id.encode()) > _MAX_ID_BYTES:
            raise TerminalFailure(f"nothing was sent: the id is over {_MAX_ID_BYTES} bytes")
        self.routing = field_text(value, config.routing_field) if config.routing_field else None
        self.backing: dict[str, str | None] = {}
        self.version: int | None = None
        self.write_query = {"refresh": "wait_for"} if config.refresh else {}
        if config.version_field:
            self.version = field_of(value, config.version_field)
            if type(self.version) is not int or not 0 <= self.version < 2**63:
                raise TerminalFailure(
                    f"nothing was sent: the input's field {config.version_field!r} "
                    "must be a whole number from 0 to 2^63 - 1"
                )
            self.write_query |= {"version": str(self.version), "version_type": "external"}

    def path(self, index: str, endpoint: str = "_doc") -> str:
        return f"/{segment(index)}/{endpoint}/{self._segment}"

    def routing_in(self, index: str) -> dict[str, str]:
        routing = self.backing.get(index, self.routing)
        return {} if routing is None else {"routing": routing}

    def result(self, result: str, body: Any = None) -> DocumentResult:
        return DocumentResult(self.index, self.id, result, field_of(body, "_version"))

    def is_superseded_by(self, stored: _Stored) -> bool:
        return self.version is not None and stored["_version"] > self.version


class OpenSearch(HttpProvider):
    """Documents in OpenSearch."""

    name = "opensearch"
    connection_type = HttpConnection
    requires = ("aiohttp",)
    install = "counterfoil[opensearch]"

    async def start(self) -> None:
        """Open the connection pool. No request is made."""
        self._plain_until: dict[str, float] = {}
        await super().start()

    @operation("index.document", proves=_guarantees)
    async def index(
        self, source: dict[str, Any], config: IndexConfig, call: Call
    ) -> Confirmed[DocumentResult]:
        """Store the input as a document."""
        document = _Document(source, config, call)
        stored = await self._read_before_write(document, call, config.require_index)
        if not (stored and config.mode == "create"):
            endpoint = "_create" if config.mode == "create" else "_doc"
            reply = await self._write("PUT", document, stored, call, endpoint, source)
            if reply.status == 404 and reply.field("error.type") == _NO_INDEX:
                raise RetryableFailure(f"{reply.describe()}. Create the index, then retry")
            if reply.status != 409:
                result = _result_of(document, reply, "created", "updated")
                verified = config.verify and await self._holds(document, source, call)
                return _confirmed(result, verified=verified)
            stored = await self._get_after_conflict(document, call)
        # This attempt wrote nothing. The document in its way may be from an earlier attempt.
        if earlier := _as_indexed(document, source, stored):
            return _confirmed(earlier, verified=earlier.result == "present")
        raise TerminalFailure("the id holds another document, or was deleted at a higher version")

    @index.lookup
    async def _find_indexed(
        self, source: dict[str, Any], config: IndexConfig, call: Call
    ) -> DocumentResult:
        document = _Document(source, config, call)
        await self._resolve(document, call)
        stored = await self._get(document, call)
        if result := _as_indexed(document, source, stored):
            return result
        if stored is None or (document.version or 0) > stored["_version"]:
            raise NotFound("the index does not hold this document")
        raise AmbiguousOutcome(
            "the id holds another document, which may be older or newer; "
            "version_field lets a lookup tell"
        )

    @operation("delete.document", proves=_guarantees)
    async def delete(
        self, value: dict[str, Any], config: DeleteConfig, call: Call
    ) -> Confirmed[DocumentResult]:
        """Delete the document that the input names."""
        document = _Document(value, config, call)
        stored = await self._read_before_write(document, call)
        # A versioned delete is sent even for an absent document, to leave its tombstone.
        if document.backing and stored is None and document.version is None:
            return _confirmed(document.result("not_found"), verified=True)
        reply = await self._write("DELETE", document, stored, call)
        if reply.status == 409:
            stored = await self._get_after_conflict(document, call)
            if result := _as_deleted(document, stored):
                return _confirmed(result, verified=stored is None)
            raise TerminalFailure(f"the id holds this very version: {reply.describe()}")
        result = _result_of(document, reply, "deleted", "not_found")
        verified = config.verify and await self._holds(document, None, call)
        return _confirmed(result, verified=verified)

    @delete.lookup
    async def _find_deleted(
        self, value: dict[str, Any], config: DeleteConfig, call: Call
    ) -> DocumentResult:
        document = _Document(value, config, call)
        await self._resolve(document, call)
        if result := _as_deleted(document, await self._get(document, call, index_needed=True)):
            return result
        raise NotFound("the document is still there")

    async def _read_before_write(
        self, document: _Document, call: Call, require_index: bool = False
    ) -> _Stored | None:
        """Find the document behind an alias. OpenSearch would try only the alias's write index."""
        try:
            if not await self._resolve(document, call) and require_index:
                raise RetryableFailure(f"nothing was sent: there is no index {document.index}")
            return await self._get(document, call) if document.backing else None
        except AmbiguousOutcome as error:
            raise RetryableFailure(f"nothing was sent: {error}") from None

    async def _resolve(self, document: _Document, call: Call) -> bool:
        """Fill in `document.backing`. Return False if the index is known to be missing."""
        name = document.index
        if time.monotonic() < self._plain_until.get(name, 0):
            return True
        # The uuid keeps an index with no aliases from being filtered out of the reply.
        query = {"filter_path": "error.type,*.aliases,*.settings.index.uuid"}
        reply = await self._http.request("GET", f"/{segment(name)}", call, query=query)
        if reply.field("error.type") == _NO_INDEX:
            return False
        if reply.status == 200 and isinstance(indexes := reply.json(), dict):
            for index, about in indexes.items():
                if index != name and field_of(about, "settings"):
                    alias = about.get("aliases", {}).get(name, {})
                    document.backing[index] = alias.get("index_routing", document.routing)
        elif reply.status == 403:
            # Without the permission, a get still shows whether the name has several indexes.
            if (await self._get_one(document, call)).status == 400:
                raise AmbiguousOutcome(f"grant indices:admin/get on {name}, to resolve it")
        elif reply.status not in (404, 405):
            raise AmbiguousOutcome(f"cannot resolve {name}: {reply.describe()}")
        if not document.backing:
            self._plain_until[name] = time.monotonic() + _INDEX_CHECK_SECONDS
        return True

    async def _write(
        self,
        method: str,
        document: _Document,
        stored: _Stored | None,
        call: Call,
        endpoint: str = "_doc",
        source: dict[str, Any] | None = None,
    ) -> Reply:
        """Write to the index that holds `stored`, or else to the name in the config."""
        index = stored["_index"] if stored else document.index
        query = document.routing_in(index) | document.write_query
        path = document.path(index, endpoint)
        return await self._http.request(method, path, call, query=query, json=source)

    async def _get(
        self, document: _Document, call: Call, *, index_needed: bool = False
    ) -> _Stored | None:
        """The stored document, or None if it is proven to be absent."""
        if document.backing:
            return await self._get_from_backing(document, call)
        reply = await self._get_one(document, call)
        body = reply.json()
        if reply.status == 200 and field_of(body, "found") is True:
            return dict(body)
        # A get by a data stream's name also answers that there is no index.
        no_index = field_of(body, "error.type") == _NO_INDEX and "excluded_ds" not in body["error"]
        absent = field_of(body, "found") is False or (no_index and not index_needed)
        if reply.status == 404 and absent:
            return None
        raise AmbiguousOutcome(f"cannot read the document: {reply.describe()}")

    async def _get_one(self, document: _Document, call: Call) -> Reply:
        query = document.routing_in(document.index) | _FROM_PRIMARY
        return await self._http.request("GET", document.path(document.index), call, query=query)

    async def _get_from_backing(self, document: _Document, call: Call) -> _Stored | None:
        wanted = [
            {"_index": index, "_id": document.id, **document.routing_in(index)}
            for index in document.backing
        ]
        reply = await self._http.request(
            "POST", "/_mget", call, query=_FROM_PRIMARY, json={"docs": wanted}
        )
        answers = reply.field("docs") or []
        if sum("found" in answer for answer in answers) != len(wanted):
            causes = {field_of(answer, "error.type") for answer in answers} - {None}
            raise AmbiguousOutcome(
                f"cannot read every index behind {document.index}: "
                + (", ".join(sorted(causes)) or f"HTTP {reply.status}")
            )
        found: list[_Stored] = [answer for answer in answers if answer["found"]]
        if len(found) > 1:
            indexes = ", ".join(each["_index"] for each in found)
            raise AmbiguousOutcome(f"the id is in several indexes ({indexes}); keep one copy")
        return found[0] if found else None

    async def _holds(self, document: _Document, source: dict[str, Any] | None, call: Call) -> bool:
        """Whether a read shows `source`, or for None no document. A failed read shows nothing."""
        try:
            stored = await self._get(document, call)
        except (AmbiguousOutcome, RetryableFailure, TerminalFailure):
            return False  # The write was acknowledged, so this failure must not become its outcome.
        return stored is None if source is None else _same(field_of(stored, "_source"), source)

    async def _get_after_conflict(self, document: _Document, call: Call) -> _Stored | None:
        try:
            return await self._get(document, call)
        except (AmbiguousOutcome, RetryableFailure, TerminalFailure):
            raise RetryableFailure(
                "HTTP 409, and the document in the way could not be read"
            ) from None


def _result_of(document: _Document, reply: Reply, *expected: str) -> DocumentResult:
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


def _confirmed(result: DocumentResult, *, verified: bool) -> Confirmed[DocumentResult]:
    if verified:
        return Confirmed(result, Confirmation.READ_AFTER_WRITE_VERIFIED)
    return Confirmed(result, Confirmation.PROVIDER_ACKNOWLEDGED)


def _same(first: Any, second: Any) -> bool:
    # They are compared as text, because in Python True equals 1.
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)


def _as_indexed(
    document: _Document, source: dict[str, Any], stored: _Stored | None
) -> DocumentResult | None:
    """The result of indexing `source`, if `stored` shows that no write is needed."""
    if stored is None:
        return None
    if document.is_superseded_by(stored):
        return document.result("superseded", stored)
    if document.version in (None, stored["_version"]) and _same(stored.get("_source"), source):
        return document.result("present", stored)
    return None


def _as_deleted(document: _Document, stored: _Stored | None) -> DocumentResult | None:
    """The result of a delete, if `stored` shows that no write is needed."""
    if stored is None:
        return document.result("not_found")
    return document.result("superseded", stored) if document.is_superseded_by(stored) else None
