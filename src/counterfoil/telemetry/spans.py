"""A span for each attempt and each repeat. Workflow code emits none, so a replay emits none."""

from contextlib import AbstractContextManager

from opentelemetry import trace
from opentelemetry.context import Context, attach, detach
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.engine.observer import Observer, Repeat
from counterfoil.telemetry.providers import SCOPE


class _Current(AbstractContextManager[str | None]):
    """Makes a span the current one, gives its `traceparent`, and ends it with no error's text."""

    def __init__(self, span: trace.Span) -> None:
        self._span = span

    def __enter__(self) -> str | None:
        self._token = attach(trace.set_span_in_context(self._span))
        if not self._span.is_recording():
            return None
        ids = self._span.get_span_context()
        return f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self._span.set_status(trace.StatusCode.ERROR, "the outcome was not saved")
        detach(self._token)
        self._span.end()


class Spans(Observer):
    def __init__(self, provider: trace.TracerProvider) -> None:
        self._tracer = provider.get_tracer(SCOPE)
        self._w3c = TraceContextTextMapPropagator()

    def attempting(self, claimed: Record) -> AbstractContextManager[str | None]:
        # A shard's activity may last for months, so each of its attempts starts a trace.
        delayed = claimed.claim is not None and claimed.claim.step == claimed.managed_by
        span = self._tracer.start_span(
            f"Attempt:{claimed.command}",
            context=Context() if delayed else None,
            links=_link_to(trace.get_current_span()) if delayed else None,
            attributes=_attributes(claimed, recorded=False),
        )
        return _Current(span)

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
