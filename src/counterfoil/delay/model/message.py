"""Delayed messages, both as stored rows and as the values that the client returns."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from counterfoil.delay.model.ids import task_queue_of
from counterfoil.delay.model.times import from_seconds


class MessageState(StrEnum):
    """The state of a delayed message.

    Attributes:
        SCHEDULED: The message is waiting for its delivery time.
        RETRY_WAIT: The write has not been made, and will be tried again.
        PUBLISHING: The call to the destination is in progress.
        PUBLISHED: The write has been made.
        UNCERTAIN: It is not known whether the write was made.
        CANCELED: The message was cancelled, and will not be sent.
        SUPERSEDED: A reschedule replaced this generation. Only an `Event` has this state.
        EXPIRED: `expire_at` passed before the message could be sent.
        DEAD_LETTER: The message failed, and will not be retried automatically.
    """

    SCHEDULED = "SCHEDULED"
    RETRY_WAIT = "RETRY_WAIT"
    PUBLISHING = "PUBLISHING"
    PUBLISHED = "PUBLISHED"
    UNCERTAIN = "UNCERTAIN"
    CANCELED = "CANCELED"
    SUPERSEDED = "SUPERSEDED"
    EXPIRED = "EXPIRED"
    DEAD_LETTER = "DEAD_LETTER"


WAITING = frozenset({MessageState.SCHEDULED, MessageState.RETRY_WAIT})
IN_FLIGHT = frozenset({MessageState.PUBLISHING, MessageState.UNCERTAIN})
# Messages in these states count against quotas.
LIVE = WAITING | IN_FLIGHT
# A message never leaves these states, so its body is erased.
FINAL = frozenset({MessageState.PUBLISHED, MessageState.CANCELED, MessageState.EXPIRED})


class MessageRow(NamedTuple):
    """A message's row without its body. It is a tuple since shards create thousands a second."""

    message_id: str
    shard: str
    route: str
    tenant: str
    state: MessageState
    version: int
    generation: int
    deliver_at: float
    expire_at: float | None
    # The shard next looks at the message at this time, or never if it is None.
    wake_at: float | None
    updated_at: float
    effect_id: str | None = None
    # `state` reflects this version of the record.
    effect_version: int | None = None
    # This is the last of the record's attempts that this message made.
    attempt: int | None = None
    recorded: bool = False
    reason: str | None = None

    def view(self, evidence: Any = None) -> "Message":
        return Message(
            message_id=self.message_id,
            command=self.route,
            task_queue=task_queue_of(self.shard),
            tenant=self.tenant,
            state=self.state,
            version=self.version,
            generation=self.generation,
            deliver_at=from_seconds(self.deliver_at),
            expire_at=None if self.expire_at is None else from_seconds(self.expire_at),
            updated_at=from_seconds(self.updated_at),
            effect_id=self.effect_id,
            recorded=self.recorded,
            reason=self.reason,
            evidence=evidence,
        )


@dataclass(frozen=True, slots=True)
class Message:
    """A delayed message. It exists once a shard has applied the command that scheduled it.

    Attributes:
        message_id: The id with which to cancel, reschedule or look up the message.
        command: The name of the command that the message runs.
        task_queue: The task queue of the workers that have the command.
        tenant: The tenant whose quota the message counts against.
        state: The message's current state.
        version: Increases with every change. Pass it as `expected_version`.
        generation: Increases with every reschedule and replay.
        deliver_at: The earliest time at which the message is sent.
        expire_at: The time after which no call starts, if there is one.
        updated_at: When `version` last changed.
        effect_id: The id of the destination command's record, once the message has fallen due.
        recorded: Whether another caller had made the write, so that this message made no call.
        reason: Why the message failed or is held back, if it is.
        evidence: What the destination returned. Only `DelayClient.get` fills it in.
    """

    message_id: str
    command: str
    task_queue: str
    tenant: str
    state: MessageState
    version: int
    generation: int
    deliver_at: datetime
    expire_at: datetime | None
    updated_at: datetime
    effect_id: str | None
    recorded: bool
    reason: str | None
    evidence: Any = None


@dataclass(frozen=True, slots=True)
class Event:
    """One change in a message's audit trail.

    Attributes:
        at: When the change was made.
        version: The message's version after the change.
        generation: The generation that the change is about.
        state: The state of that generation after the change.
        deliver_at: The delivery time of that generation.
        command_id: The request that caused the change, or None if the shard made it while sending.
        by: Who made the request, if they said.
        reason: The request's reason, or the cause of a failure.
    """

    at: datetime
    version: int
    generation: int
    state: MessageState
    deliver_at: datetime
    command_id: str | None
    by: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class Quota:
    """A limit on the messages that are scheduled, awaiting a retry, being sent or uncertain.

    Attributes:
        scope: "tenant" or "route".
        name: The tenant's name, or `task_queue/command` for a route.
        limit: The most such messages that are allowed.
        used: How many there are.
    """

    scope: str
    name: str
    limit: int
    used: int


@dataclass(frozen=True, slots=True)
class Pruned:
    """What `DelayClient.prune` deleted.

    Attributes:
        results: The number of command results deleted from the log.
        messages: The number of finished messages deleted, each with its audit trail.
    """

    results: int
    messages: int
