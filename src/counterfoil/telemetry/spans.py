"""Spans for attempts and repeats. Workflow code emits none, so a replay emits none."""

import time
from collections.abc import Collection
from contextlib import AbstractContextManager

from opentelemetry import trace
from opentelemetry.context import Context, attach, detach
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.engine.observer import LARGE_SET, Observer, Repeat
from counterfoil.telemetry.providers import SCOPE

_NOT_SAVED = "the outcome was not saved"


class _Current(AbstractContextManager[str | None]):
    """Makes a span the current one, gives its `traceparent`, and ends it with no error's text."""

    def __init__(self, span: trace.Span) -> None:
        self._span = span

    def __enter__(self) -> str | None:
        self._token = attach(trace.set_span_in_context(self._span))
        return _traceparent(self._span)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self._span.set_status(trace.StatusCode.ERROR, _NOT_SAVED)
        detach(self._token)
        self._span.end()


class _SharedSpan:
    """One span for the attempts of a large set. It ends with the last of them."""

    def __init__(self, tracer: trace.Tracer, first: Record, ids: Collection[str]) -> None:
        self._tracer, self._began, self._open = tracer, time.time_ns(), len(ids)
        attributes = {"counterfoil.command": first.command, "counterfoil.command_ids": list(ids)}
        self.span = tracer.start_span(f"Attempts:{first.command}", attributes=attributes)
        self.context = trace.set_span_in_context(self.span)
        self.traceparent = _traceparent(self.span)

    def span_for(self, record: Record) -> trace.Span:
        """A span of its own, for an attempt that has not simply succeeded."""
        return self._tracer.start_span(
            f"Attempt:{record.command}",
            context=self.context,
            attributes=_attributes(record, recorded=False),
            start_time=self._began,
        )

    def attempt_ended(self) -> None:
        self._open -= 1
        if not self._open:
            self.span.end()


class _InSharedSpan(AbstractContextManager[str | None]):
    def __init__(self, shared: _SharedSpan, claimed: Record) -> None:
        self._shared, self._claimed = shared, claimed

    def __enter__(self) -> str | None:
        self._token = attach(self._shared.context)
        return self._shared.traceparent

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            span = self._shared.span_for(self._claimed)
            span.set_status(trace.StatusCode.ERROR, _NOT_SAVED)
            span.end()
        detach(self._token)
        self._shared.attempt_ended()


class Spans(Observer):
    def __init__(self, provider: trace.TracerProvider) -> None:
        self._tracer = provider.get_tracer(SCOPE)
        self._w3c = TraceContextTextMapPropagator()

    def attempting(self, claimed: Record) -> AbstractContextManager[str | None]:
        if (large := LARGE_SET.get()) is not None and claimed.id in large.ids:
            large.shared = large.shared or _SharedSpan(self._tracer, claimed, large.ids)
            return _InSharedSpan(large.shared, claimed)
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
        large = LARGE_SET.get()
        if large is None or record.id not in large.ids:
            _note_outcome(trace.get_current_span(), record)
        elif record.state is not State.SUCCEEDED or record.flag is not None:
            _note_outcome(span := large.shared.span_for(record), record)
            span.end()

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


def _note_outcome(span: trace.Span, record: Record) -> None:
    span.set_attribute("counterfoil.state", record.state.value)
    if record.flag is not None:
        span.set_attribute("counterfoil.flag", record.flag.value)
    if record.state is not State.SUCCEEDED:
        span.set_status(trace.StatusCode.ERROR, record.state.value)


def _traceparent(span: trace.Span) -> str | None:
    if not span.is_recording():
        return None
    ids = span.get_span_context()
    return f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"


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
