"""Temporal's asynchronous completion, as an accepted write. A task token names its record."""

import hashlib
import json
import time
from contextvars import ContextVar
from typing import NamedTuple

from counterfoil.core.outcomes import Accepted
from counterfoil.core.record import Record
from counterfoil.engine.attempt import ACTIVE_CALL, current_attempt
from counterfoil.engine.unclaimed import UnclaimedCall

# The ids of the writes that the current activity has left to be completed.
LEFT_OPEN: ContextVar[list[str]] = ContextVar("counterfoil_left_open")

# A task token is a protobuf message. With this tag, what follows is a field that Temporal skips.
_UNKNOWN_FIELD = b"\xfa\xff\xff\xff\x0f"
_MARK = b"counterfoil:"
_LENGTH_BYTES = 3


class WriteName(NamedTuple):
    """The write that a task token was handed out for.

    Attributes:
        holds_activity: Whether the activity stays open until the write is completed. Otherwise its
            workflow waits for the record.
    """

    id: str
    provider_key: str
    reference: str
    holds_activity: bool

    @classmethod
    def of(cls, record: Record, holds_activity: bool) -> "WriteName":
        return cls(
            record.id, record.provider_key, _reference(record.id, record.attempt), holds_activity
        )


def as_accepted(signal: BaseException) -> BaseException:
    """What stands for `raise_complete_async()`. By default it has the rest of the call's time."""
    if isinstance(ACTIVE_CALL.get(), UnclaimedCall):
        return signal
    attempt = current_attempt()
    accepted = Accepted(_reference(attempt.command_id, attempt.number))
    accepted.default_within = max(attempt.deadline.timestamp() - time.time(), 1.0)
    LEFT_OPEN.get([]).append(attempt.command_id)
    return accepted


def with_name(token: bytes, name: WriteName) -> bytes:
    body = _MARK + json.dumps(name).encode()
    size = len(body)
    length = bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14])
    return token + _UNKNOWN_FIELD + length + body


def split(token: bytes) -> tuple[bytes, WriteName | None]:
    """Temporal's own token, and the write that it names, if a command handed it out."""
    own, found, rest = token.rpartition(_UNKNOWN_FIELD)
    body = rest[_LENGTH_BYTES:]
    if not found or not body.startswith(_MARK):
        return token, None
    try:
        return own, WriteName(*json.loads(body.removeprefix(_MARK)))
    except (ValueError, TypeError):
        raise ValueError("The task token is damaged. Store all of its bytes.") from None


def _reference(command_id: str, attempt: int) -> str:
    return "async-" + hashlib.sha256(f"{attempt}:{command_id}".encode()).hexdigest()[:32]
