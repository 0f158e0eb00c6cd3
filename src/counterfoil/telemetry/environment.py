"""Reads the standard OTEL_* settings. With none of them, it loads nothing."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from counterfoil.common.logs import log
from counterfoil.telemetry.providers import is_set_up

if TYPE_CHECKING:
    from temporalio.client import Interceptor


@contextmanager
def from_environment(service_name: str) -> Iterator[None]:
    """Set up the process's OpenTelemetry SDK, and flush it at the end of the block.

    The standard `OTEL_*` variables choose the exporters. A setting that cannot be used is logged,
    and never stops the program.

    Args:
        service_name: The name of the service, unless `OTEL_SERVICE_NAME` is set.
    """
    traces, metrics = _exporters("TRACES"), _exporters("METRICS")
    with ExitStack() as stack:
        if traces or metrics:
            try:
                from counterfoil.telemetry import sdk
            except ImportError:
                log.warning("OTEL_* is ignored. Install Counterfoil with its `otel` extra.")
            else:
                sdk.install(stack, service_name, traces, metrics)
        yield


def tracing_interceptors() -> "list[Interceptor]":
    """The interceptors to give `Client.connect`: Temporal's own if tracing is set up, or none."""
    from opentelemetry import trace

    if not is_set_up(trace.get_tracer_provider()):
        return []
    from temporalio.contrib.opentelemetry import TracingInterceptor

    return [TracingInterceptor()]


def _exporters(signal: str) -> list[str]:
    """The names of the entry points of the exporters for TRACES or METRICS."""
    if _setting("OTEL_SDK_DISABLED") == "true":
        return []
    # The specification's default is OTLP to localhost, which would only log errors for most users.
    default = "otlp" if _otlp(signal, "ENDPOINT") else "none"
    names = (_setting(f"OTEL_{signal}_EXPORTER") or default).split(",")
    protocol = _otlp(signal, "PROTOCOL") or "http/protobuf"
    otlp = {
        "http/protobuf": "otlp_proto_http",
        "http/json": "otlp_json_http",
        "grpc": "otlp_proto_grpc",
    }.get(protocol, f"otlp over {protocol}")
    wanted = dict.fromkeys(name.strip() for name in names)
    return [otlp if name == "otlp" else name for name in wanted if name not in ("", "none")]


def _otlp(signal: str, what: str) -> str:
    return _setting(f"OTEL_EXPORTER_OTLP_{signal}_{what}") or _setting(f"OTEL_EXPORTER_OTLP_{what}")


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
