"""The results of submitting, applying and querying a command, with one type for each."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Literal

from counterfoil.core.errors import InvalidCommand
from counterfoil.delay.model.ids import shard_of
from counterfoil.delay.model.prepared import Mechanism


class Outcome(StrEnum):
    """The result of applying a command to its message.

    Attributes:
        SCHEDULED: The message was created.
        CANCELED: The message was cancelled, and will never be sent.
        RESCHEDULED: The message has its new delivery time.
        REPLAYED: The dead letter will be sent again.
        UNCHANGED: A custom operation chose to leave the message as it is.
        VERSION_CONFLICT: `expected_version`, or a replay's `generation`, is out of date.
        TOO_LATE: The message is being sent, was sent, may have been sent or has expired.
            Rescheduling a dead letter also has this outcome.
        NOT_FOUND: There is no such message.
        ALREADY_CANCELED: The message was cancelled earlier.
        NOT_DEAD_LETTER: A replay named a message that is not a dead letter.
        NEEDS_RESOLUTION: An operator must first resolve or restore the message or its record.
        COMMAND_ID_CONFLICT: A different command already has this command id.
        DELAY_MESSAGE_ID_CONFLICT: A message already has this message id.
        COMMAND_RETRY_WINDOW_EXPIRED: The command was enqueued after its `retry_until`.
        INVALID_DELIVERY_WINDOW: The message would expire before its new delivery time.
        TENANT_QUOTA_EXCEEDED: The tenant has reached its quota.
        ROUTE_QUOTA_EXCEEDED: The route has reached its quota.
        UNSUPPORTED_OPERATION: The worker has no custom operation with this name.
        INVALID_COMMAND: The log entry is damaged, or a custom operation's function failed.
    """

    SCHEDULED = "SCHEDULED"
    CANCELED = "CANCELED"
    RESCHEDULED = "RESCHEDULED"
    REPLAYED = "REPLAYED"
    # The next outcomes have the status APPLIED, but leave the message unchanged.
    UNCHANGED = "UNCHANGED"
    VERSION_CONFLICT = "VERSION_CONFLICT"
    TOO_LATE = "TOO_LATE"
    NOT_FOUND = "NOT_FOUND"
    ALREADY_CANCELED = "ALREADY_CANCELED"
    NOT_DEAD_LETTER = "NOT_DEAD_LETTER"
    NEEDS_RESOLUTION = "NEEDS_RESOLUTION"
    # The remaining outcomes have the status REJECTED.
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
        """Whether the command created or changed its message."""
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
    """Proof that a command is in the log. Its shard may still reject it.

    Attributes:
        command_id: The id of the schedule, cancel or other request.
        message_id: The id of the message that the command is about.
        hash: The SHA-256 hash of the prepared command.
        position: The command's position in its shard's log.
        log_id: Identifies the store that issued the receipt.
        incarnation: Changes when a hold is set, so that a query can detect a restored backup.
    """

    command_id: str
    message_id: str
    hash: str
    position: int
    log_id: str
    incarnation: str

    @property
    def status(self) -> Literal["QUEUED"]:
        """The status, which is always `QUEUED`."""
        return "QUEUED"

    def to_json(self) -> str:
        """Return the receipt as JSON text, which `from_json` reads back."""
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> "CommandQueuedReceipt":
        """Read a saved receipt.

        Args:
            text: What `to_json` returned.

        Raises:
            InvalidCommand: The text is not a receipt, or is damaged.
        """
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
    """The result that a shard recorded for a command.

    Attributes:
        command_id: The id of the schedule, cancel or other request.
        message_id: The id of the message that the command is about.
        position: The command's position in its shard's log.
        outcome: What the command did, or why it did nothing.
        version: The message's version afterwards. It is None if the command was rejected, or if the
            message is missing or damaged.
        generation: The message's generation afterwards. It is None whenever `version` is.
    """

    command_id: str
    message_id: str
    position: int
    outcome: Outcome
    version: int | None
    generation: int | None

    @property
    def status(self) -> Literal["APPLIED", "REJECTED"]:
        """`APPLIED` or `REJECTED`. To learn whether anything changed, see `outcome.took_effect`."""
        return "REJECTED" if self.outcome in REJECTIONS else "APPLIED"


@dataclass(frozen=True, slots=True)
class NativeReceipt:
    """Proof that Temporal or the broker has accepted a native delivery.

    Attributes:
        command_id: The id of the request.
        message_id: The id of the delivery, which cannot be cancelled or rescheduled.
        mechanism: Whether Temporal or Pulsar holds the delivery until it is due.
        reference: The id of the Temporal workflow that runs the command.
    """

    command_id: str
    message_id: str
    mechanism: Mechanism
    reference: str

    @property
    def status(self) -> Literal["NATIVE_ACCEPTED"]:
        """The status, which is always `NATIVE_ACCEPTED`."""
        return "NATIVE_ACCEPTED"


@dataclass(frozen=True, slots=True)
class NotQueued:
    """This submit queued nothing, though an earlier submit of the same bytes may have.

    Attributes:
        command_id: The id of the request, or None if the bytes could not be read.
        message_id: The id of its message, or None if the bytes could not be read.
        reason: Why nothing was queued.
    """

    command_id: str | None
    message_id: str | None
    reason: str

    @property
    def status(self) -> Literal["DEFINITELY_NOT_QUEUED"]:
        """The status, which is always `DEFINITELY_NOT_QUEUED`."""
        return "DEFINITELY_NOT_QUEUED"


@dataclass(frozen=True, slots=True)
class SubmitUncertain:
    """The command may have been accepted. It is safe to submit the same bytes again.

    Attributes:
        command_id: The id of the schedule, cancel or other request.
        message_id: The id of the message that the command is about.
        reason: Why the result is unknown.
        native: Whether the command is a native delivery.
    """

    command_id: str
    message_id: str
    reason: str
    native: bool = False

    @property
    def status(self) -> Literal["ENQUEUE_UNCERTAIN", "NATIVE_UNCERTAIN"]:
        """`NATIVE_UNCERTAIN` for a native delivery, and otherwise `ENQUEUE_UNCERTAIN`."""
        return "NATIVE_UNCERTAIN" if self.native else "ENQUEUE_UNCERTAIN"


Submitted = CommandQueuedReceipt | NativeReceipt | NotQueued | SubmitUncertain


class QueryStatus(StrEnum):
    """What `DelayClient.query` found out about a command.

    Attributes:
        PENDING: The command is queued, and its shard has not applied it yet.
        APPLIED: The shard applied the command.
        REJECTED: The shard rejected the command.
        UNKNOWN: Nothing was found, which does not prove that the command was never queued.
        RESULT_EXPIRED: The result has been pruned.
        RECEIPT_MISMATCH: This store did not issue the receipt.
        BEFORE_RESTORE: A hold was set after the receipt was issued, so the store may have forgotten
            the command.
        NOT_APPLICABLE: The command is a native delivery, which is not in the log.
    """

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
    """The answer of `DelayClient.query`.

    Attributes:
        status: What is known about the command.
        applied: The shard's result, if the store has one.
    """

    status: QueryStatus
    applied: CommandAppliedReceipt | None = None
