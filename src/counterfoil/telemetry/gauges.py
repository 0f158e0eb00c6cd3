"""Levels that are read from the whole store, so that any one worker can report them all."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from types import MappingProxyType
from weakref import WeakKeyDictionary

from opentelemetry.metrics import CallbackOptions, MeterProvider, Observation

from counterfoil.common.loops import poll_forever
from counterfoil.core.values import PARKED, State
from counterfoil.store import EffectStore
from counterfoil.telemetry.labels import LabelValues
from counterfoil.telemetry.providers import SCOPE

POLL_SECONDS = 15.0

_GAUGES = MappingProxyType(
    {
        "parked.records": ("{record}", "Records that wait for evidence, a retry or a person"),
        "parked.oldest_age": ("s", "How long the oldest parked record has been in its state"),
        "accepted.records": ("{record}", "Writes that a provider has accepted and not finished"),
        "evidence.kept": ("{report}", "Reports from providers that no record has used"),
        "awaits.open": ("{await}", "Awaits that can still be answered"),
        "findings.open": ("{finding}", "What reconciliations found, and nobody has dealt with"),
        "shard.lag": ("{command}", "Delayed commands that are queued and not yet applied"),
        "shard.oldest_age": ("s", "How long the oldest queued command or due message has waited"),
        "gate.holding": ("", "1 while a limit, a breaker or a pause holds writes back"),
        "gate.age": ("s", "How long a breaker has been open, or a pause has lasted"),
        "gate.wait": ("s", "How long until a limit or a breaker lets the next call through"),
        "store.up": ("", "1 if the other gauges could be read"),
    }
)

Labels = tuple[tuple[str, str], ...]
Levels = dict[tuple[str, Labels], float]

# The SDK keeps only the first callback of an instrument, so a provider's plugins share one list.
_running: "WeakKeyDictionary[MeterProvider, list[Gauges]]" = WeakKeyDictionary()


class Gauges:
    """Polls one store for its levels, while any worker of its plugin runs."""

    def __init__(self, provider: MeterProvider, store: EffectStore, labels: LabelValues) -> None:
        self.store = store
        self._labels = labels
        self._workers = 0
        self._last_read: Levels = {}
        self._poller: asyncio.Task[None] | None = None
        # The SDK's thread reads this, so it is replaced and never changed.
        self.levels: Levels = {}
        if provider not in _running:
            _create_instruments(provider, _running.setdefault(provider, []))
        self._running = _running[provider]

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """The workers of one plugin share one poller."""
        if self._workers == 0:
            self._poller = asyncio.create_task(
                poll_forever("Reading the gauges from the store", self._refresh, POLL_SECONDS)
            )
            self._running.append(self)
        self._workers += 1
        try:
            yield
        finally:
            self._workers -= 1
            if self._workers == 0 and self._poller is not None:
                self._running.remove(self)
                self._poller.cancel()
                await asyncio.wait([self._poller])

    async def _refresh(self) -> None:
        up = ("store.up", ())
        try:
            async with asyncio.timeout(30):
                counted = await self._count()
        except Exception:
            self.levels = {up: 0}
            raise
        # A series that has ended is set to zero, or it would show its last value for minutes.
        self.levels = self._last_read = dict.fromkeys(self._last_read, 0.0) | counted | {up: 1}

    async def _count(self) -> Levels:
        # These load SQLAlchemy, which workflow files that import the plugin must not do.
        from counterfoil.awaits.table import AwaitStore
        from counterfoil.control import gates
        from counterfoil.delay.sql.backlog import backlogs
        from counterfoil.store.sql.findings import FindingStore
        from counterfoil.store.sql.store import SqlStore

        levels: Levels = {}

        def note(gauge: str, value: float, **given: str) -> None:
            labels = tuple((label, self._labels.bounded(label, given[label])) for label in given)
            combine = max if gauge.endswith("oldest_age") else sum
            levels[gauge, labels] = combine([levels.get((gauge, labels), 0), value])

        for command, state, records, age in await self.store.counts(PARKED):
            note("parked.records", records, command=command, state=str(state))
            note("parked.oldest_age", age, command=command, state=str(state))
        now = datetime.now(UTC)
        for gate in await gates.views(self.store):
            if gate.holding:
                cause = gate.state if gate.kind == "limit" else gate.kind
                note("gate.holding", 1, name=gate.name, cause=cause)
                for gauge, moment in (("gate.age", gate.since), ("gate.wait", gate.until)):
                    if moment is not None:
                        note(
                            gauge, abs((now - moment).total_seconds()), name=gate.name, cause=cause
                        )
        for command, _, records, _ in await self.store.counts([State.ACCEPTED]):
            note("accepted.records", records, command=command)
        if isinstance(self.store, SqlStore):
            if kept := await self.store.kept_evidence.count():
                note("evidence.kept", kept)
            for step, number in (await AwaitStore(self.store).count_open()).items():
                note("awaits.open", number, step=step)
            for (command, kind), number in (await FindingStore(self.store).count_open()).items():
                note("findings.open", number, command=command, finding=kind)
            for shard, (lag, age) in (await backlogs(self.store)).items():
                note("shard.lag", lag, shard=shard)
                note("shard.oldest_age", age, shard=shard)
        return levels


def _create_instruments(provider: MeterProvider, running: list[Gauges]) -> None:
    meter = provider.get_meter(SCOPE)
    for gauge, (unit, description) in _GAUGES.items():
        callback = partial(_observe, running, gauge)
        meter.create_observable_gauge(f"counterfoil.{gauge}", [callback], unit, description)
    meter.create_observable_counter(
        "counterfoil.store.faults",
        [partial(_observe_faults, running)],
        "{fault}",
        "Times that the store could not do something",
    )


def _observe_faults(running: Iterable[Gauges], _: CallbackOptions) -> Iterator[Observation]:
    from counterfoil.store.sql.store import SqlStore

    counts: Counter[str] = Counter()
    for store in {g.store for g in list(running) if isinstance(g.store, SqlStore)}:
        counts.update(store.database.faults.counts)
    return (Observation(count, {"reason": str(fault)}) for fault, count in counts.items())


def _observe(running: Iterable[Gauges], gauge: str, _: CallbackOptions) -> Iterator[Observation]:
    worst = min if gauge == "store.up" else max
    values: dict[Labels, float] = {}
    for gauges in list(running):
        for (name, labels), value in gauges.levels.items():
            if name == gauge:
                values[labels] = worst(value, values.get(labels, value))
    return (Observation(value, dict(labels)) for labels, value in values.items())
