"""What is proven about a command. Each level of proof is its own type."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Literal

from counterfoil.core.errors import InvalidCommand
from counterfoil.delay.model.ids import shard_of
from counterfoil.delay.model.prepared import Mechanism


class Outcome(StrEnum):
    """What a shard made of a command."""

    SCHEDULED = "SCHEDULED"
    CANCELED = "CANCELED"
    RESCHEDULED = "RESCHEDULED"
    REPLAYED = "REPLAYED"
    # Applied, and the message is as it was.
    UNCHANGED = "UNCHANGED"
    VERSION_CONFLICT = "VERSION_CONFLICT"
    TOO_LATE = "TOO_LATE"
    NOT_FOUND = "NOT_FOUND"
    ALREADY_CANCELED = "ALREADY_CANCELED"
    NOT_DEAD_LETTER = "NOT_DEAD_LETTER"
    NEEDS_RESOLUTION = "NEEDS_RESOLUTION"
    # Rejected.
    COMMAND_ID_CONFLICT = "COMMAND_ID_CONFLICT"
    DELAY_MESSAGE_ID_CONFLICT = "DELAY_MESSAGE_ID_CONFLICT"
    COMMAND_RETRY_WINDOW_EXPIRED = "COMMAND_RETRY_WINDOW_EXPIRED"
    INVALID_DELIVERY_WINDOW = "INVALID_DELIVERY_WINDOW"
    TENANT_QUOTA_EXCEEDED = "TENANT_QUOTA_EXCEEDED"
    ROUTE_QUOTA_EXCEEDED = "ROUTE_QUOTA_EXCEEDED"
    UNSUPPORTED_OPERATION = "UNSUPPORTED_OPERATION"
    INVALID_COMMAND = "INVALID_COMMAND"

    @property
    def took_effect(self) -> bool:
        return self in {"SCHEDULED", "CANCELED", "RESCHEDULED", "REPLAYED"}


REJECTIONS = frozenset(
    {
        Outcome.COMMAND_ID_CONFLICT,
        Outcome.DELAY_MESSAGE_ID_CONFLICT,
        Outcome.COMMAND_RETRY_WINDOW_EXPIRED,
        Outcome.INVALID_DELIVERY_WINDOW,
        Outcome.TENANT_QUOTA_EXCEEDED,
        Outcome.ROUTE_QUOTA_EXCEEDED,
        Outcome.UNSUPPORTED_OPERATION,
        Outcome.INVALID_COMMAND,
    }
)


@dataclass(frozen=True, slots=True)
class CommandQueuedReceipt:
    """The log has the command. It may still be rejected, and no message exists yet."""

    command_id: str
    message_id: str
    hash: str
    position: int
    log_id: str
    incarnation: str

    @property
    def status(self) -> Literal["QUEUED"]:
        return "QUEUED"

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> "CommandQueuedReceipt":
        try:
            fields = json.loads(text)
            receipt = cls(**fields)
        except (ValueError, TypeError, RecursionError):
            raise InvalidCommand("This is not a receipt that `to_json` wrote.") from None
        position = fields.pop("position")
        if not (type(position) is int and 0 < position < 2**63) or not all(
            isinstance(value, str) for value in fields.values()
        ):
            raise InvalidCommand("The receipt is damaged.")
        shard_of(receipt.command_id)
        return receipt


@dataclass(frozen=True, slots=True)
class CommandAppliedReceipt:
    """The shard has recorded its result. `version` and `generation` are the message's, after."""

    command_id: str
    message_id: str
    position: int
    outcome: Outcome
    version: int | None
    generation: int | None

    @property
    def status(self) -> Literal["APPLIED", "REJECTED"]:
        return "REJECTED" if self.outcome in REJECTIONS else "APPLIED"


@dataclass(frozen=True, slots=True)
class NativeReceipt:
    """Temporal, or the broker, has the delivery. `reference` is the Temporal workflow's id."""

    command_id: str
    message_id: str
    mechanism: Mechanism
    reference: str

    @property
    def status(self) -> Literal["NATIVE_ACCEPTED"]:
        return "NATIVE_ACCEPTED"


@dataclass(frozen=True, slots=True)
class NotQueued:
    """This submit queued nothing. That says nothing of an earlier submit of the same bytes.

    The ids are None when the bytes could not be read.
    """

    command_id: str | None
    message_id: str | None
    reason: str

    @property
    def status(self) -> Literal["DEFINITELY_NOT_QUEUED"]:
        return "DEFINITELY_NOT_QUEUED"


@dataclass(frozen=True, slots=True)
class SubmitUncertain:
    """The command may have been accepted. Submit the same bytes again."""

    command_id: str
    message_id: str
    reason: str
    native: bool = False

    @property
    def status(self) -> Literal["ENQUEUE_UNCERTAIN", "NATIVE_UNCERTAIN"]:
        return "NATIVE_UNCERTAIN" if self.native else "ENQUEUE_UNCERTAIN"


Submitted = CommandQueuedReceipt | NativeReceipt | NotQueued | SubmitUncertain


class QueryStatus(StrEnum):
    PENDING = "PENDING"
    APPLIED = "APPLIED"
    REJECTED = "REJECTED"
    UNKNOWN = "UNKNOWN"
    RESULT_EXPIRED = "RESULT_EXPIRED"
    RECEIPT_MISMATCH = "RECEIPT_MISMATCH"
    BEFORE_RESTORE = "BEFORE_RESTORE"
    NOT_APPLICABLE = "NOT_APPLICABLE"


@dataclass(frozen=True, slots=True)
class QueryResult:
    status: QueryStatus
    applied: CommandAppliedReceipt | None = None
