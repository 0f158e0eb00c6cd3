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
    """How `prepare_schedule` may deliver a message.

    Attributes:
        MANAGED: The message is kept in the store, and can be cancelled, rescheduled and queried.
        AUTO_FAST: Temporal or Pulsar holds the message where possible. Such a native delivery
            cannot be cancelled, rescheduled or queried.
    """

    MANAGED = "MANAGED"
    AUTO_FAST = "AUTO_FAST"


class Mechanism(StrEnum):
    """The system that holds a native delivery until it is due."""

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
        """Return the command as one line of ASCII, which `load` and `submit` accept."""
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
    """A request whose ids and contents are fixed, so that it is safe to submit more than once.

    Create one with a `prepare` method of `DelayClient`, or with `load`.

    Attributes:
        command_id: The id of the schedule, cancel or other request.
        message_id: The id of the message that the command is about.
        retry_until: The time after which a submit no longer queues the command.
        by: Who made the request.
        reason: Why the request was made.
        hash: The SHA-256 hash of the command's contents.
        text: The result of `to_bytes`, as a string.
        operation: What to do to the message.
    """

    operation: Operation = field(repr=False)

    def __post_init__(self) -> None:
        self._encode(self.operation, None)


@dataclass(frozen=True, slots=True, kw_only=True)
class NativeDelivery(_Encoded):
    """A prepared message that bypasses the log, and that Temporal or Pulsar holds until it is due.

    `prepare_schedule(..., mode=Mode.AUTO_FAST)` returns one where that is possible.

    Attributes:
        command_id: The id of the schedule, cancel or other request.
        message_id: The id of the message that the command is about.
        retry_until: The time after which a submit no longer queues the command.
        by: Who made the request.
        reason: Why the request was made.
        hash: The SHA-256 hash of the command's contents.
        text: The result of `to_bytes`, as a string.
        operation: The destination command, its encoded arguments and the delivery time.
        mechanism: Whether Temporal or Pulsar holds the message.
    """

    operation: Schedule = field(repr=False)
    mechanism: Mechanism

    def __post_init__(self) -> None:
        if not isinstance(self.operation, Schedule):
            raise InvalidCommand("Only a schedule can be delivered natively.")
        self._encode(self.operation, self.mechanism)


Prepared = PreparedCommand | NativeDelivery


def load(data: bytes | str) -> Prepared:
    """Read a saved `PreparedCommand` or `NativeDelivery`.

    Args:
        data: The result of its `to_bytes`, or its `text`.

    Raises:
        InvalidCommand: The data is not a prepared command, is damaged, or has a newer format.
    """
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
    """The fields of a logged command that a shard needs in order to apply it."""

    command_id: str
    message_id: str
    operation: Operation
    by: str | None
    reason: str | None


def read_logged(text: str) -> Logged | None:
    """Parse a log entry, or return None if it is damaged. It was validated when it was queued."""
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
