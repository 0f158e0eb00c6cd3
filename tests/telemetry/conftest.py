from pathlib import Path

import pytest
from opentelemetry import metrics, trace
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from temporalio.contrib.opentelemetry import create_tracer_provider

from counterfoil import OnDuplicate, RetryableFailure, command

ROOT = Path(__file__).parents[2]
CARD = "4242-secret-card"


@command("pay", key="order")
async def pay(order: str, card: str = CARD) -> str:
    return f"charged {card}"


@command("ship", key="order", on_duplicate=OnDuplicate.FAIL)
def ship(order: str) -> str:
    with trace.get_tracer("carrier").start_as_current_span("POST /labels"):
        return "shipped"


@command("refund", key="order")
async def refund(order: str, card: str = CARD) -> str:
    raise RetryableFailure(f"no refund for {card}")


@pytest.fixture
def spans(monkeypatch):
    """The real SDK. The API lets a process set its provider only once, so that is patched."""
    exporter, provider = InMemorySpanExporter(), create_tracer_provider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return exporter.get_finished_spans


class Scrape:
    """What Prometheus would read."""

    def text(self):
        return generate_latest().decode()

    def samples(self):
        families = text_string_to_metric_families(self.text())
        return [s for f in families for s in f.samples if s.name.startswith("counterfoil_")]

    def __call__(self, name, **labels):
        values = [
            s.value
            for s in self.samples()
            if s.name == f"counterfoil_{name}" and labels.items() <= s.labels.items()
        ]
        return sum(values) if values else None


@pytest.fixture
def scrape(monkeypatch):
    provider = MeterProvider([PrometheusMetricReader()], shutdown_on_exit=False)
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: provider)
    monkeypatch.setattr("counterfoil.telemetry.gauges.POLL_SECONDS", 0.05)
    yield Scrape()
    provider.shutdown()
