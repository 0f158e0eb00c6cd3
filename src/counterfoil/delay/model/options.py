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
    """Give it to the plugin, as `CounterfoilPlugin(store, delay=DelayOptions(...))`.

    Args:
        concurrency: How many calls one shard makes at once on each route.
        timeout: The limit on one call to a destination.
        idle: A shard ends once it has had no work for this long, and has none due within it.
        takeover: How long Temporal waits for a heartbeat before it moves a shard. A shard sends
            one for each four fifths of this.
        operations: Further operations, by name.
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
