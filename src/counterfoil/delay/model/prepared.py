"""Prepared commands and their bytes: `cfd1.<SHA-256 of the JSON>.<canonical JSON>`.

The format is stored by users and in the log, so version 1 never changes.
"""

import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from counterfoil.core.errors import InvalidCommand
from counterfoil.delay.model.ids import NATIVE, check_name, split_id
from counterfoil.delay.model.operations import Operation, Schedule, from_fields, to_fields
from counterfoil.delay.model.times import check_time, from_micros, to_micros

MAX_BYTES = 1024 * 1024
MAX_REASON = 1000

_FRAME = re.compile(r"cfd([0-9]{1,9})\.")
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class Mode(StrEnum):
    MANAGED = "MANAGED"
    AUTO_FAST = "AUTO_FAST"


class Mechanism(StrEnum):
    """Who does the waiting for a native delivery."""

    TEMPORAL = "temporal"
    PULSAR = "pulsar"


@dataclass(frozen=True, slots=True, kw_only=True)
class _Encoded:
    command_id: str
    message_id: str
    retry_until: datetime
    by: str | None = None
    reason: str | None = None
    hash: str = field(init=False)
    text: str = field(init=False, repr=False)

    def to_bytes(self) -> bytes:
        """One line of ASCII. `load` reads it back."""
        return self.text.encode()

    def _encode(self, operation: Operation, native: Mechanism | None) -> None:
        shard = split_id(self.message_id)
        if split_id(self.command_id) != shard:
            raise InvalidCommand("The command id and the message id name different shards.")
        if (shard[1] == NATIVE) != (native is not None):
            raise InvalidCommand("The ids of a native delivery, and no others, say `native`.")
        if self.by is not None:
            check_name("by", self.by)
        if self.reason is not None and not (
            isinstance(self.reason, str) and len(self.reason) <= MAX_REASON
        ):
            raise InvalidCommand(f"reason must be text of at most {MAX_REASON} characters")
        document = {
            "command_id": self.command_id,
            "message_id": self.message_id,
            "retry_until": to_micros(check_time("retry_until", self.retry_until)),
            "operation": operation.name,
            "fields": to_fields(operation),
        }
        for key, value in (("native", native), ("by", self.by), ("reason", self.reason)):
            if value is not None:
                document[key] = value
        canonical = _encode(document)
        digest = hashlib.sha256(canonical.encode()).hexdigest()
        text = f"cfd1.{digest}.{canonical}"
        if len(text) > MAX_BYTES:
            raise InvalidCommand(
                f"The command takes {len(text):,} bytes and the limit is {MAX_BYTES:,}."
                " Store large data elsewhere and schedule a reference to it."
            )
        object.__setattr__(self, "hash", digest)
        object.__setattr__(self, "text", text)


@dataclass(frozen=True, slots=True, kw_only=True)
class PreparedCommand(_Encoded):
    """A command for the log, with everything about it fixed. Every retry submits this."""

    operation: Operation = field(repr=False)

    def __post_init__(self) -> None:
        self._encode(self.operation, None)


@dataclass(frozen=True, slots=True, kw_only=True)
class NativeDelivery(_Encoded):
    """What `AUTO_FAST` prepares when Temporal or the broker can do the waiting."""

    operation: Schedule = field(repr=False)
    mechanism: Mechanism

    def __post_init__(self) -> None:
        if not isinstance(self.operation, Schedule):
            raise InvalidCommand("Only a schedule can be delivered natively.")
        self._encode(self.operation, self.mechanism)


Prepared = PreparedCommand | NativeDelivery


def load(data: bytes | str) -> Prepared:
    """Read what `to_bytes` wrote. Raises `InvalidCommand` for anything else."""
    if not isinstance(data, bytes | bytearray | memoryview | str):
        raise InvalidCommand(f"A prepared command is bytes or text, not {type(data).__name__}.")
    if len(data) > MAX_BYTES + 64:
        raise InvalidCommand(f"A prepared command has at most {MAX_BYTES:,} bytes.")
    text = data if isinstance(data, str) else bytes(data).decode(errors="replace")
    # An editor or a shell may have added a byte order mark or a line ending.
    text = text.removeprefix("\ufeff").strip(" \t\r\n")
    frame = _FRAME.match(text)
    if frame is None:
        raise InvalidCommand("These bytes are not a prepared command, which starts with `cfd1.`")
    if frame[1] != "1":
        raise InvalidCommand(
            f"This prepared command has version {frame[1]}, and this release reads version 1."
            " Upgrade counterfoil."
        )
    digest, _, canonical = text[frame.end() :].partition(".")
    if not text.isascii() or hashlib.sha256(canonical.encode()).hexdigest() != digest:
        raise InvalidCommand("The prepared command is damaged: it does not match its hash.")
    try:
        prepared = _build(json.loads(canonical))
    except InvalidCommand as error:
        raise InvalidCommand(f"The prepared command is malformed: {error.message}") from None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InvalidCommand(f"The prepared command is malformed: {error!s:.200}") from None
    if prepared.text != text:
        raise InvalidCommand("The prepared command is malformed: it is not in canonical form.")
    return prepared


class Logged(NamedTuple):
    """What a shard needs of a command."""

    command_id: str
    message_id: str
    operation: Operation
    by: str | None
    reason: str | None


def read_logged(text: str) -> Logged | None:
    """None if the entry is damaged. Its form was checked before it was queued, and is not again."""
    _, digest, canonical = (*text.split(".", 2), "", "")[:3]
    if hashlib.sha256(canonical.encode()).hexdigest() != digest:
        return None
    try:
        document = json.loads(canonical)
        operation = from_fields(document["operation"], document["fields"])
        ids = document["command_id"], document["message_id"]
    except (InvalidCommand, ValueError, TypeError, KeyError):
        return None
    return Logged(*ids, operation, document.get("by"), document.get("reason"))


def _build(document: dict[str, Any]) -> Prepared:
    common: dict[str, Any] = {
        "command_id": document["command_id"],
        "message_id": document["message_id"],
        "retry_until": from_micros(document["retry_until"]),
        "operation": from_fields(document["operation"], document["fields"]),
        "by": document.get("by"),
        "reason": document.get("reason"),
    }
    if "native" in document:
        return NativeDelivery(mechanism=Mechanism(document["native"]), **common)
    return PreparedCommand(**common)
