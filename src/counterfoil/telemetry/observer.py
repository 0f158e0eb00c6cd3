"""Turns what dispatch reports into spans and metrics. Workflow code emits nothing."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.engine.observer import CompositeObserver, Observer, Repeat
from counterfoil.store import EffectStore
from counterfoil.telemetry.gauges import Gauges
from counterfoil.telemetry.labels import Names
from counterfoil.telemetry.meters import SCOPE, Meters


def is_set_up(provider: object) -> bool:
    """The API's own providers only stand in for an SDK's."""
    api = ("opentelemetry.trace", "opentelemetry.metrics")
    return not type(provider).__module__.startswith(api)


class Telemetry:
    """One plugin's observers. A signal with no SDK adds none, so it costs a call nothing."""

    def __init__(self, store: EffectStore, own: Observer | None) -> None:
        self._store = store
        self._own = own
        self._meters: Meters | None = None
        self._gauges: Gauges | None = None

    def observer(self) -> Observer | None:
        """For the providers that are set up now."""
        observer = self._own
        if self._meters is None and is_set_up(meter_provider := metrics.get_meter_provider()):
            names = Names()
            self._meters = Meters(meter_provider, names)
            self._gauges = Gauges(meter_provider, self._store, names)
        tracer_provider = trace.get_tracer_provider()
        spans = Spans(tracer_provider) if is_set_up(tracer_provider) else None
        for ours in filter(None, (self._meters, spans)):
            observer = ours if observer is None else CompositeObserver(observer, ours)
        return observer

    def watching(self) -> AbstractAsyncContextManager[None]:
        """Surrounds a worker's run, while the store is open."""
        if self._meters is None or self._gauges is None:
            return nullcontext()
        self._meters.time_commits(self._store)
        return self._gauges.watching()


class Spans(Observer):
    def __init__(self, provider: trace.TracerProvider) -> None:
        self._tracer = provider.get_tracer(SCOPE)
        self._w3c = TraceContextTextMapPropagator()

    @contextmanager
    def attempting(self, claimed: Record) -> Iterator[str | None]:
        # A shard's activity may last for months, so each of its attempts starts a trace.
        delayed = claimed.claim is not None and claimed.claim.step == claimed.managed_by
        with self._tracer.start_as_current_span(
            f"Attempt:{claimed.command}",
            context=Context() if delayed else None,
            links=_link_to(trace.get_current_span()) if delayed else None,
            attributes=_attributes(claimed, recorded=False),
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            carrier: dict[str, str] = {}
            if span.is_recording():
                self._w3c.inject(carrier)
            try:
                yield carrier.get("traceparent")
            except BaseException:
                span.set_status(trace.StatusCode.ERROR, "the outcome was not saved")
                raise

    def saved(self, record: Record) -> None:
        span = trace.get_current_span()
        span.set_attribute("counterfoil.state", record.state.value)
        if record.flag is not None:
            span.set_attribute("counterfoil.flag", record.flag.value)
        if record.state is not State.SUCCEEDED:
            span.set_status(trace.StatusCode.ERROR, record.state.value)

    def repeated(self, how: Repeat, record: Record) -> None:
        if how is Repeat.IN_PROGRESS:
            return
        made_by = trace.get_current_span(self._w3c.extract({"traceparent": record.trace or ""}))
        returned = how is Repeat.RETURNED
        self._tracer.start_span(
            f"{'Recorded' if returned else 'Rejected'}:{record.command}",
            attributes=_attributes(record, recorded=returned),
            links=_link_to(made_by),
        ).end()


def _link_to(span: trace.Span) -> list[trace.Link]:
    context = span.get_span_context()
    return [trace.Link(context)] if context.is_valid else []


def _attributes(record: Record, *, recorded: bool) -> dict[str, str | int | bool]:
    return {
        "counterfoil.command": record.command,
        "counterfoil.command_id": record.id,
        "counterfoil.attempt": record.attempt,
        "counterfoil.generation": record.generation,
        "counterfoil.cause": str(record.cause),
        "counterfoil.state": str(record.state),
        "counterfoil.recorded": recorded,
    }
