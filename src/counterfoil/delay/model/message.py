"""Delayed messages: as the shard holds them, and as users see and count them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from counterfoil.delay.model.ids import task_queue_of
from counterfoil.delay.model.times import from_seconds


class MessageState(StrEnum):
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
# These count against quotas.
LIVE = WAITING | IN_FLIGHT
# Nothing follows these, so the body is dropped.
FINAL = frozenset({MessageState.PUBLISHED, MessageState.CANCELED, MessageState.EXPIRED})


class MessageRow(NamedTuple):
    """A message's row, less its body. A tuple, because a shard makes thousands a second."""

    message_id: str
    shard: str
    route: str
    tenant: str
    state: MessageState
    version: int
    generation: int
    deliver_at: float
    expire_at: float | None
    # When the shard next has work to do on it, if ever.
    wake_at: float | None
    updated_at: float
    effect_id: str | None = None
    # The version of the effect's record that `state` reflects.
    effect_version: int | None = None
    # The last attempt of the effect that this message made.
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
    """A message whose Schedule was applied.

    Attributes:
        version: Rises with every change. Give it as `expected_version`.
        generation: Rises with every reschedule and replay.
        effect_id: The destination command's own id, once the message has fallen due.
        recorded: The write had been made by another caller, so this message made no call.
        evidence: What the destination returned. Only `DelayClient.get` fills it.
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
    """One line of a message's audit trail. `command_id` is None for the shard's own steps."""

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
    """`scope` is "tenant" or "route". A route's name is `task_queue/command`."""

    scope: str
    name: str
    limit: int
    used: int


@dataclass(frozen=True, slots=True)
class Pruned:
    results: int
    messages: int
