"""The `opensearch` provider: index and delete one document, by a deterministic id."""

import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from counterfoil.connectors.framework.config import Config
from counterfoil.connectors.framework.guarantees import Confirmation, Confirmed, Guarantees
from counterfoil.connectors.framework.provider import Call, Provider, operation
from counterfoil.connectors.support.http_client import HttpClient, HttpConnection, Reply, segment
from counterfoil.connectors.support.statuses import Verdict, lower, require_success
from counterfoil.connectors.support.wire import field_of, field_text
from counterfoil.core.outcomes import AmbiguousOutcome, NotFound, RetryableFailure, TerminalFailure

__all__ = ["DocumentResult", "OpenSearch"]

MAX_ID_BYTES = 512

# A 403 is a missing permission or a write block on the index, and both can be lifted.
_STATUSES = {"403": Verdict.RETRYABLE}


@dataclass(frozen=True)
class DocumentResult:
    """`result` is created, updated, deleted, not_found, present or superseded."""

    index: str
    id: str
    result: str
    version: int | None = None


class DeleteConfig(Config):
    _tuning = (*Config._tuning, "refresh", "verify")

    index: str = Field(description="An index, or an alias with one write index")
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
    mode: Annotated[Literal["overwrite", "create"], BeforeValidator(lower)] = Field(
        "overwrite", description="create refuses to replace another document"
    )

    @model_validator(mode="after")
    def _create_has_no_version(self) -> Self:
        if self.mode == "create" and self.version_field:
            raise ValueError("mode create cannot be used with version_field")
        return self


def _proves(config: DeleteConfig) -> Guarantees:
    return Guarantees(
        resend_within=config.resend_within,
        lookup=True,
        settle=config.settle,
        confirmation=Confirmation.READ_AFTER_WRITE_VERIFIED
        if config.verify
        else Confirmation.PROVIDER_ACKNOWLEDGED,
    )


class _Target:
    """The document that an input names."""

    def __init__(self, value: dict[str, Any], config: DeleteConfig, call: Call) -> None:
        self.index = config.index
        self.id = field_text(value, config.id_field) if config.id_field else call.key
        self._segment = segment(self.id)
        if len(self.id.encode()) > MAX_ID_BYTES:
            raise TerminalFailure(f"nothing was sent: the id is over {MAX_ID_BYTES} bytes")
        self.read_query = {}
        if config.routing_field:
            self.read_query["routing"] = field_text(value, config.routing_field)
        self.write_query = {
            **self.read_query,
            **({"refresh": "wait_for"} if config.refresh else {}),
        }
        self.version: int | None = None
        if config.version_field:
            self.version = field_of(value, config.version_field)
            if type(self.version) is not int or not 0 <= self.version < 2**63:
                raise TerminalFailure(
                    f"nothing was sent: the input's field {config.version_field!r} "
                    "must be a whole number from 0 to 2^63 - 1"
                )
            self.write_query |= {"version": str(self.version), "version_type": "external"}

    def path(self, endpoint: str = "_doc") -> str:
        return f"/{segment(self.index)}/{endpoint}/{self._segment}"

    def result(self, result: str, body: Any = None) -> DocumentResult:
        return DocumentResult(self.index, self.id, result, field_of(body, "_version"))


class OpenSearch(Provider):
    """Documents in OpenSearch."""

    name = "opensearch"
    connection_type = HttpConnection
    requires = ("aiohttp",)
    install = "counterfoil[opensearch]"

    async def start(self) -> None:
        self._client = HttpClient(self.connection)
        await self._client.start()

    async def close(self) -> None:
        await self._client.close()

    @operation("index.document", proves=_proves)
    async def index(
        self, document: dict[str, Any], config: IndexConfig, call: Call
    ) -> Confirmed[DocumentResult]:
        """Store the input as a document."""
        target = _Target(document, config, call)
        path = target.path("_create" if config.mode == "create" else "_doc")
        reply = await self._client.request(
            "PUT", path, call, query=target.write_query, json=document
        )
        if reply.status == 409:
            # This attempt wrote nothing. What is there may be our own earlier write.
            stored = await self._get_after_conflict(target, call)
            if result := _as_indexed(target, document, stored):
                return _acknowledged(result, verified=result.result == "present")
            raise TerminalFailure(f"the id holds or held another document: {reply.describe()}")
        result = _written(target, reply, "created", "updated")
        verified = False
        if config.verify:
            read, stored = await self._try_get(target, call)
            verified = read and stored is not None and _same(stored.get("_source"), document)
        return _acknowledged(result, verified=verified)

    @index.lookup
    async def _find_indexed(
        self, document: dict[str, Any], config: IndexConfig, call: Call
    ) -> DocumentResult:
        target = _Target(document, config, call)
        stored = await self._get(target, call)
        if result := _as_indexed(target, document, stored):
            return result
        if stored is None or (target.version is not None and stored["_version"] < target.version):
            raise NotFound("the index does not hold this document")
        raise AmbiguousOutcome(
            "the id holds another document, which may be older or newer; "
            "version_field lets a lookup tell"
        )

    @operation("delete.document", proves=_proves)
    async def delete(
        self, value: dict[str, Any], config: DeleteConfig, call: Call
    ) -> Confirmed[DocumentResult]:
        """Delete the document that the input names."""
        target = _Target(value, config, call)
        reply = await self._client.request("DELETE", target.path(), call, query=target.write_query)
        if reply.status == 409:
            stored = await self._get_after_conflict(target, call)
            if result := _as_deleted(target, stored):
                return _acknowledged(result, verified=stored is None)
            raise TerminalFailure(f"the id holds this very version: {reply.describe()}")
        result = _written(target, reply, "deleted", "not_found")
        verified = config.verify and await self._try_get(target, call) == (True, None)
        return _acknowledged(result, verified=verified)

    @delete.lookup
    async def _find_deleted(
        self, value: dict[str, Any], config: DeleteConfig, call: Call
    ) -> DocumentResult:
        target = _Target(value, config, call)
        if result := _as_deleted(target, await self._get(target, call, index_needed=True)):
            return result
        raise NotFound("the document is still there")

    async def _get(
        self, target: _Target, call: Call, *, index_needed: bool = False
    ) -> dict[str, Any] | None:
        # A replica may lag behind a write that is still unacknowledged.
        query = {**target.read_query, "preference": "_primary"}
        reply = await self._client.request("GET", target.path(), call, query=query)
        body = reply.json()
        if reply.status == 200 and field_of(body, "found") is True:
            return dict(body)
        no_index = field_of(body, "error.type") == "index_not_found_exception"
        absent = field_of(body, "found") is False or (no_index and not index_needed)
        if reply.status == 404 and absent:
            return None
        raise AmbiguousOutcome(f"cannot read the document: {reply.describe()}")

    async def _try_get(self, target: _Target, call: Call) -> tuple[bool, dict[str, Any] | None]:
        """A read's failure says nothing of the write before it, so it must not escape."""
        try:
            return True, await self._get(target, call)
        except (AmbiguousOutcome, RetryableFailure, TerminalFailure):
            return False, None

    async def _get_after_conflict(self, target: _Target, call: Call) -> dict[str, Any] | None:
        read, stored = await self._try_get(target, call)
        if not read:
            raise RetryableFailure("HTTP 409, and the document in the way could not be read")
        return stored


def _written(target: _Target, reply: Reply, *results: str) -> DocumentResult:
    if reply.status in (200, 201, 404):
        body = reply.json()
        if field_of(body, "result") in results:
            return target.result(body["result"], body)
    require_success(reply, _STATUSES)
    raise AmbiguousOutcome(f"this is not OpenSearch's answer to a write: {reply.describe()}")


def _acknowledged(result: DocumentResult, *, verified: bool) -> Confirmed[DocumentResult]:
    if verified:
        return Confirmed(result, Confirmation.READ_AFTER_WRITE_VERIFIED)
    return Confirmed(result, Confirmation.PROVIDER_ACKNOWLEDGED)


def _same(stored: Any, document: Any) -> bool:
    # As text, because in Python True == 1.
    return json.dumps(stored, sort_keys=True) == json.dumps(document, sort_keys=True)


def _as_indexed(
    target: _Target, document: dict[str, Any], stored: dict[str, Any] | None
) -> DocumentResult | None:
    if stored is None:
        return None
    if target.version is not None and stored["_version"] > target.version:
        return target.result("superseded", stored)
    if target.version in (None, stored["_version"]) and _same(stored.get("_source"), document):
        return target.result("present", stored)
    return None


def _as_deleted(target: _Target, stored: dict[str, Any] | None) -> DocumentResult | None:
    if stored is None:
        return target.result("not_found")
    if target.version is not None and stored["_version"] > target.version:
        return target.result("superseded", stored)
    return None
