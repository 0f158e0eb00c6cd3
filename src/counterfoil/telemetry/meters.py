"""Counters and histograms of what this process does."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial

from opentelemetry.metrics import MeterProvider

from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.engine.observer import Observer, Repeat
from counterfoil.store import EffectStore
from counterfoil.telemetry.labels import LabelValues
from counterfoil.telemetry.providers import SCOPE

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_RECORDS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1000)

_Change = tuple[str, State | None, State]


class Meters(Observer):
    def __init__(self, provider: MeterProvider, labels: LabelValues) -> None:
        self._bounded = partial(labels.bounded, "command")
        self._changes: Counter[_Change] = Counter()
        self._lock = threading.Lock()
        meter = provider.get_meter(SCOPE)
        counter = meter.create_counter
        timer = partial(meter.create_histogram, explicit_bucket_boundaries_advisory=_SECONDS)
        self._transitions = counter("counterfoil.transitions", "{transition}", "Changes of state")
        self._repeats = counter("counterfoil.duplicates", "{repeat}", "Repeats that made no call")
        self._flags = counter("counterfoil.flags", "{record}", "Records flagged by a late worker")
        self._held = counter("counterfoil.held_back", "{answer}", "Callers told to ask again later")
        self._openings = counter("counterfoil.breaker.openings", "{opening}", "Breakers opened")
        self._calls = timer("counterfoil.call.duration", "s", "Time in a command's function")
        self._commit_times = timer("counterfoil.store.commit.duration", "s", "Time of one commit")
        self._lateness = timer("counterfoil.delivery.lateness", "s", "From due to published")
        self._commit_sizes = meter.create_histogram(
            "counterfoil.store.commit.size",
            "{record}",
            "Records in one commit",
            explicit_bucket_boundaries_advisory=_RECORDS,
        )

    def called(self, claimed: Record, seconds: float) -> None:
        self._calls.record(seconds, {"command": self._bounded(claimed.command)})

    def moved(self, before: Record | None, after: Record) -> None:
        change = after.command, before and before.state, after.state
        with self._lock:
            self._changes[change] += 1
            if self._changes[change] > 1:
                return
        # Adding to a counter takes as long as the rest of an item of a list. So all the changes of
        # one turn of the event loop are added together.
        asyncio.get_running_loop().call_soon(self._count, change)

    def _count(self, change: _Change) -> None:
        command, before, after = change
        with self._lock:
            count = self._changes.pop(change)
        states = {"from": str(before or "NONE"), "to": str(after)}
        self._transitions.add(count, {"command": self._bounded(command), **states})

    def repeated(self, how: Repeat, record: Record) -> None:
        self._repeats.add(1, {"command": self._bounded(record.command), "outcome": str(how)})

    def flagged(self, record: Record) -> None:
        for flag in record.flags:
            self._flags.add(1, {"command": self._bounded(record.command), "flag": str(flag)})

    def held_back(self, command: str, cause: str) -> None:
        self._held.add(1, {"command": self._bounded(command), "cause": str(cause)})

    def breaker_changed(self, name: str, is_open: bool) -> None:
        if is_open:
            self._openings.add(1, {"name": self._bounded(name)})

    def published(self, command: str, lateness: float) -> None:
        self._lateness.record(max(lateness, 0.0), {"command": self._bounded(command)})

    def time_commits(self, store: EffectStore) -> None:
        """Add to the store's `on_commit` hook, once however often a worker starts."""
        before = getattr(store, "on_commit", None)
        if before is not None and getattr(before, "func", None) != self._committed:
            store.on_commit = partial(self._committed, before)  # type: ignore[attr-defined]

    def _committed(
        self, before: Callable[[float, int], None], seconds: float, records: int
    ) -> None:
        before(seconds, records)
        self._commit_times.record(seconds)
        self._commit_sizes.record(records)
