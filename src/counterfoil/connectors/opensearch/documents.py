"""The settings of the operations, the document that an input names, and what it shows."""

import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from counterfoil.connectors.framework.config import Config
from counterfoil.connectors.framework.provider import Call
from counterfoil.connectors.support.http_client import segment
from counterfoil.connectors.support.text import field_of, field_text, lower_snake
from counterfoil.core.outcomes import TerminalFailure

_MAX_ID_BYTES = 512

# A document as a get returns it, with `_index`, `_version` and `_source`.
Stored = dict[str, Any]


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


class Document:
    """The document that an input names.

    Attributes:
        backing: If the config names an alias or a data stream, each index behind it, with the
            routing value to use there. It is empty for a plain index.
    """

    def __init__(self, value: dict[str, Any], config: DeleteConfig, call: Call) -> None:
        self.value, self.call = value, call
        self.index = config.index
        self.id = field_text(value, config.id_field) if config.id_field else call.key
        self._segment = segment(self.id)
        if len(self.id.encode()) > _MAX_ID_BYTES:
            raise TerminalFailure(f"nothing was sent: the id is over {_MAX_ID_BYTES} bytes")
        self.routing = field_text(value, config.routing_field) if config.routing_field else None
        self.backing: dict[str, str | None] = {}
        self.version: int | None = None
        self.versioning: dict[str, Any] = {}
        if config.version_field:
            self.version = field_of(value, config.version_field)
            if type(self.version) is not int or not 0 <= self.version < 2**63:
                raise TerminalFailure(
                    f"nothing was sent: the input's field {config.version_field!r} "
                    "must be a whole number from 0 to 2^63 - 1"
                )
            self.versioning = {"version": self.version, "version_type": "external"}

    def path(self, index: str, endpoint: str = "_doc") -> str:
        return f"/{segment(index)}/{endpoint}/{self._segment}"

    def routing_in(self, index: str) -> dict[str, str]:
        routing = self.backing.get(index, self.routing)
        return {} if routing is None else {"routing": routing}

    def result(self, result: str, body: Any = None) -> DocumentResult:
        return DocumentResult(self.index, self.id, result, field_of(body, "_version"))

    def is_superseded_by(self, stored: Stored) -> bool:
        return self.version is not None and stored["_version"] > self.version


def same_json(first: Any, second: Any) -> bool:
    # They are compared as text, because in Python True equals 1.
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)


def as_indexed(
    document: Document, source: dict[str, Any], stored: Stored | None
) -> DocumentResult | None:
    """The result of indexing `source`, if `stored` shows that no write is needed."""
    if stored is None:
        return None
    if document.is_superseded_by(stored):
        return document.result("superseded", stored)
    if document.version in (None, stored["_version"]) and same_json(stored.get("_source"), source):
        return document.result("present", stored)
    return None


def as_deleted(document: Document, stored: Stored | None) -> DocumentResult | None:
    """The result of a delete, if `stored` shows that no write is needed."""
    if stored is None:
        return document.result("not_found")
    return document.result("superseded", stored) if document.is_superseded_by(stored) else None
