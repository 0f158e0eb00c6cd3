"""Traces and metrics through OpenTelemetry. The plugin emits them once an SDK is set up."""

from counterfoil.engine.observer import Observer
from counterfoil.telemetry.environment import from_environment, tracing_interceptors

__all__ = ["Observer", "from_environment", "tracing_interceptors"]
