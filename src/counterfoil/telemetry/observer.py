"""Gives a plugin its spans and metrics, for whichever SDK the process has set up."""

from contextlib import AbstractAsyncContextManager, nullcontext

from opentelemetry import metrics, trace

from counterfoil.engine.observer import CompositeObserver, Observer
from counterfoil.store import EffectStore
from counterfoil.telemetry.gauges import Gauges
from counterfoil.telemetry.labels import LabelValues
from counterfoil.telemetry.meters import Meters
from counterfoil.telemetry.providers import is_set_up
from counterfoil.telemetry.spans import Spans


class Telemetry:
    """One plugin's observers. Without an SDK there are none, and a call pays nothing."""

    def __init__(self, store: EffectStore, users_observer: Observer | None) -> None:
        self._store = store
        self._users_observer = users_observer
        self._meters: Meters | None = None
        self._gauges: Gauges | None = None

    def observer(self) -> Observer | None:
        """The user's own observer, together with ours for the providers that are set up now."""
        observer = self._users_observer
        if self._meters is None and is_set_up(meter_provider := metrics.get_meter_provider()):
            labels = LabelValues()
            self._meters = Meters(meter_provider, labels)
            self._gauges = Gauges(meter_provider, self._store, labels)
        tracer_provider = trace.get_tracer_provider()
        spans = Spans(tracer_provider) if is_set_up(tracer_provider) else None
        for ours in filter(None, (self._meters, spans)):
            observer = ours if observer is None else CompositeObserver(observer, ours)
        return observer

    def watching(self) -> AbstractAsyncContextManager[None]:
        """Measure the store for as long as a worker runs. The store must be open."""
        if self._meters is None or self._gauges is None:
            return nullcontext()
        self._meters.time_commits(self._store)
        return self._gauges.watching()
