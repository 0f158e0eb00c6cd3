"""Levels that are read from the whole store, so that any one worker can report them all."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from types import MappingProxyType

from opentelemetry.metrics import CallbackOptions, MeterProvider, Observation

from counterfoil.common.logs import describe, log
from counterfoil.core.values import PARKED
from counterfoil.store import EffectStore
from counterfoil.telemetry.labels import Names
from counterfoil.telemetry.meters import SCOPE

POLL_SECONDS = 15.0

_GAUGES = MappingProxyType(
    {
        "parked.records": ("{record}", "Records that wait for evidence, a retry or a person"),
        "parked.oldest_age": ("s", "How long the oldest parked record has been in its state"),
        "awaits.open": ("{await}", "Awaits that can still be answered"),
        "shard.lag": ("{command}", "Delayed commands that are queued and not yet applied"),
        "shard.oldest_age": ("s", "How long the oldest queued command or due message has waited"),
        "store.up": ("", "1 if the other gauges could be read"),
    }
)

Labels = tuple[tuple[str, str], ...]
Levels = dict[tuple[str, Labels], float]


class Gauges:
    def __init__(self, provider: MeterProvider, store: EffectStore, names: Names) -> None:
        self._store = store
        self._names = names
        self._workers = 0
        self._poller: asyncio.Task[None] | None = None
        # Replaced whole, since the SDK's thread reads it.
        self.levels: Levels = {}
        # The SDK keeps only the first callback of a gauge, so a provider's plugins share one.
        self._watched: list[Gauges] = vars(provider).setdefault("_counterfoil_watched", [])
        if not vars(provider).get("_counterfoil_gauges"):
            vars(provider)["_counterfoil_gauges"] = [
                provider.get_meter(SCOPE).create_observable_gauge(
                    f"counterfoil.{gauge}", [partial(_observe, self._watched, gauge)], *about
                )
                for gauge, about in _GAUGES.items()
            ]

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """The workers of one plugin share one poller."""
        if self._workers == 0:
            self._poller = asyncio.create_task(self._poll())
            self._watched.append(self)
        self._workers += 1
        try:
            yield
        finally:
            self._workers -= 1
            if self._workers == 0 and self._poller is not None:
                self._watched.remove(self)
                self._poller.cancel()
                await asyncio.wait([self._poller])

    async def _poll(self) -> None:
        up = ("store.up", ())
        seen: Levels = {}
        while True:
            try:
                async with asyncio.timeout(30):
                    counted = await self._count()
            except Exception as error:
                if self.levels.get(up) != 0:
                    log.warning("The gauges cannot be read from the store: %s", describe(error))
                self.levels = {up: 0}
            else:
                # A series that only stopped would show its last value for minutes.
                seen = self.levels = dict.fromkeys(seen, 0.0) | counted | {up: 1}
            await asyncio.sleep(POLL_SECONDS)

    async def _count(self) -> Levels:
        # Imported here, since they load SQLAlchemy.
        from counterfoil.awaits.table import AwaitStore
        from counterfoil.delay.sql.backlog import backlogs
        from counterfoil.store.sql import SqlStore

        levels: Levels = {}

        def note(gauge: str, value: float, **given: str) -> None:
            labels = tuple((label, self._names.bounded(label, given[label])) for label in given)
            combine = max if gauge.endswith("oldest_age") else sum
            levels[gauge, labels] = combine([levels.get((gauge, labels), 0), value])

        for command, state, records, age in await self._store.counts(PARKED):
            note("parked.records", records, command=command, state=str(state))
            note("parked.oldest_age", age, command=command, state=str(state))
        if isinstance(self._store, SqlStore):
            for step, number in (await AwaitStore(self._store).count_open()).items():
                note("awaits.open", number, step=step)
            for shard, (lag, age) in (await backlogs(self._store)).items():
                note("shard.lag", lag, shard=shard)
                note("shard.oldest_age", age, shard=shard)
        return levels


def _observe(watched: Iterable[Gauges], gauge: str, _: CallbackOptions) -> Iterator[Observation]:
    worst = min if gauge == "store.up" else max
    values: dict[Labels, float] = {}
    for gauges in list(watched):
        for (name, labels), value in gauges.levels.items():
            if name == gauge:
                values[labels] = worst(value, values.get(labels, value))
    return (Observation(value, dict(labels)) for labels, value in values.items())
