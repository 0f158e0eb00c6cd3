"""Builds the SDK's providers. It needs the `otel` extra."""

from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import entry_points
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from counterfoil.common.logs import log
from counterfoil.telemetry.providers import is_set_up


def install(stack: ExitStack, service_name: str, traces: list[str], meters: list[str]) -> None:
    """Set up providers for the named exporters, and shut them down when `stack` closes.

    A provider that is already set up, as under `opentelemetry-instrument`, is left alone.
    """
    named = SERVICE_NAME in OTELResourceDetector().detect().attributes
    resource = Resource.create({} if named else {SERVICE_NAME: service_name})
    if not is_set_up(metrics.get_meter_provider()) and (found := _load("metrics", meters)):
        readers = [
            it if isinstance(it, MetricReader) else PeriodicExportingMetricReader(it)
            for it in found
        ]
        meter_provider = MeterProvider(readers, resource, shutdown_on_exit=False)
        stack.callback(meter_provider.shutdown)
        metrics.set_meter_provider(meter_provider)
    if not is_set_up(trace.get_tracer_provider()) and (found := _load("traces", traces)):
        tracer_provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for exporter in found:
            tracer_provider.add_span_processor(BatchSpanProcessor(WithoutErrorText(exporter)))
        stack.callback(tracer_provider.shutdown)
        trace.set_tracer_provider(tracer_provider)


def _load(signal: str, names: list[str]) -> list[Any]:
    installed = entry_points(group=f"opentelemetry_{signal}_exporter")
    loaded = []
    for name in names:
        if name not in installed.names:
            log.warning(
                "There is no exporter %r for %s. Install its package, or set OTEL_%s_EXPORTER to "
                "one of: %s",
                *(name, signal, signal.upper(), ", ".join(sorted(installed.names))),
            )
            continue
        try:
            loaded.append(installed[name].load()())
        except Exception as error:
            # The exporter's own message is not logged, because it may quote a secret header.
            why = getattr(error, "strerror", None) or type(error).__name__
            log.warning("The exporter %r did not start (%s). Check OTEL_EXPORTER_*.", name, why)
    return loaded


class WithoutErrorText(SpanExporter):
    """Removes error messages from Temporal's spans, because they often quote a payload."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return self._exporter.export([_scrubbed(span) for span in spans])

    def shutdown(self) -> None:
        self._exporter.shutdown()

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return self._exporter.force_flush(timeout_millis)


def _scrubbed(span: ReadableSpan) -> ReadableSpan:
    scope = span.instrumentation_scope
    if scope is None or not scope.name.startswith("temporalio"):
        return span
    events = [
        Event(e.name, {k: v for k, v in e.attributes.items() if k == "exception.type"}, e.timestamp)
        if e.name == "exception" and e.attributes
        else e
        for e in span.events
    ]
    return ReadableSpan(
        name=span.name,
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes=span.attributes,
        events=events,
        links=span.links,
        kind=span.kind,
        status=trace.Status(span.status.status_code),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=scope,
    )
