"""How a worker runs its shards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from counterfoil.delay.model.message import Message
from counterfoil.delay.model.operations import Cancel, Custom, Reschedule

CustomRule = Callable[[Message, Mapping[str, Any]], Cancel | Reschedule | None]
"""Turns a registered operation into a built-in one, or into nothing. It must be pure."""


@dataclass(frozen=True, kw_only=True)
class DelayOptions:
    """A worker's settings for delayed commands. Pass them as `CounterfoilPlugin(delay=...)`.

    Args:
        concurrency: How many calls one shard makes at once on each route.
        timeout: The time limit on one call to a destination.
        idle: A shard's workflow ends when it has had no work for this long, and no message is due
            within this long.
        takeover: The heartbeat timeout of a shard's activity, after which another worker takes the
            shard over. A heartbeat is sent every 80% of this time.
        operations: Custom operations, by name. Each is a pure function that takes the `Message` and
            the `Custom` operation's fields, and returns a `Cancel`, a `Reschedule` or None.

    Raises:
        ValueError: `concurrency` is not 1 to 10,000, or a duration is not positive.
        InvalidCommand: An operation's name is invalid or built in.
    """

    concurrency: int = 64
    timeout: timedelta = timedelta(seconds=60)
    idle: timedelta = timedelta(seconds=60)
    takeover: timedelta = timedelta(seconds=25)
    operations: Mapping[str, CustomRule] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if type(self.concurrency) is not int or not 1 <= self.concurrency <= 10_000:
            raise ValueError(f"concurrency must be 1 to 10,000, not {self.concurrency!r}")
        for name in ("timeout", "idle", "takeover"):
            value = getattr(self, name)
            if not isinstance(value, timedelta) or value <= timedelta(0):
                raise ValueError(f"{name} must be a positive timedelta, not {value!r}")
        for name in self.operations:
            Custom(name, {})
