"""Tells whether the process has set up an OpenTelemetry SDK."""

# This names our tracer and our meter.
SCOPE = "counterfoil"


def is_set_up(provider: object) -> bool:
    """Whether `provider` is an SDK's, and not the placeholder that the API has until then."""
    api = ("opentelemetry.trace", "opentelemetry.metrics")
    return not type(provider).__module__.startswith(api)
