"""Whole processes, set up by OTEL_* alone, that export over real sockets."""

import asyncio
import json
import os
import subprocess
import sys
import urllib.request
import uuid

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from temporalio.client import Client

from counterfoil.telemetry.environment import _exporters
from tests.reference.conftest import Sandbox
from tests.support import Child, eventually, free_port
from tests.support.programs import conda_program
from tests.telemetry.conftest import CARD, ROOT


def fetch(url):
    try:
        with urllib.request.urlopen(url, timeout=30) as reply:
            return reply.read().decode()
    except OSError:
        return ""


@pytest.fixture
def jaeger(tmp_path):
    """The URLs of its query API and of its Zipkin intake: this release has no OTLP intake."""
    program = conda_program("jaeger-all-in-one", "jaeger-all-in-one")
    listeners = (
        *("query.http-server", "collector.zipkin", "query.grpc-server", "admin.http"),
        *("collector.grpc-server", "collector.http-server", "http-server"),
    )
    ports = {f"{name}.host-port": free_port() for name in listeners}
    for agent in ("jaeger-binary", "jaeger-compact", "zipkin-compact"):
        ports[f"processor.{agent}.server-host-port"] = free_port()
    query, zipkin, *_ = (f"http://127.0.0.1:{port}" for port in ports.values())
    flags = [f"--{name}=127.0.0.1:{port}" for name, port in ports.items()]
    child = Child([program, *flags], tmp_path / "jaeger.log", env={"JAEGER_DISABLED": "true"})
    yield query, zipkin
    child.stop(timeout=0)


async def test_the_reference_workers_trace_reaches_jaeger_and_its_metrics_can_be_scraped(
    jaeger, tmp_path, temporal_address, sqlite_url
):
    (query, zipkin), port, queue = jaeger, free_port(), str(uuid.uuid4())
    sandbox = Sandbox(tmp_path)
    await sandbox.start()
    settings = sandbox.settings | {
        "TEMPORAL_ADDRESS": temporal_address,
        "TASK_QUEUE": queue,
        "COUNTERFOIL_STORE": sqlite_url,
        "OTEL_TRACES_EXPORTER": "zipkin_json",
        "OTEL_EXPORTER_ZIPKIN_ENDPOINT": f"{zipkin}/api/v2/spans",
        "OTEL_BSP_SCHEDULE_DELAY": "100",
        "OTEL_METRICS_EXPORTER": "prometheus",
        "OTEL_EXPORTER_PROMETHEUS_HOST": "127.0.0.1",
        "OTEL_EXPORTER_PROMETHEUS_PORT": str(port),
    }
    argv = [sys.executable, ROOT / "worker.py"]
    worker = Child(argv, tmp_path / "worker.log", env=os.environ | settings, cwd=tmp_path)
    try:
        await eventually(lambda: fetch(f"{query}/api/services"))
        order = json.loads((ROOT / "samples/orders.jsonl").read_text().splitlines()[0])
        client = await Client.connect(temporal_address)
        await client.start_workflow("FulfilOrder", order, id=queue, task_queue=queue)

        def arrived():
            url = f"{query}/api/traces?service=orders&operation=Attempt:charge-card"
            traces = json.loads(fetch(url) or "{}").get("data") or [{"spans": []}]
            found = {span["operationName"]: span for span in traces[0]["spans"]}
            return "RunActivity:charge-card" in found and found

        spans = await eventually(arrived)
        attempt = spans["Attempt:charge-card"]
        assert attempt["references"][0]["spanID"] == spans["RunActivity:charge-card"]["spanID"]
        assert {"key": "counterfoil.state", "type": "string", "value": "SUCCEEDED"} in attempt[
            "tags"
        ]
        assert "counterfoil_transitions_total{" in fetch(f"http://127.0.0.1:{port}/metrics")
    finally:
        worker.stop(timeout=0)
        sandbox.child.stop(timeout=0)


async def test_the_cli_flushes_over_otlp_with_no_payload_or_error_text(
    tmp_path, temporal_address, sqlite_url
):
    received = {"traces": [], "metrics": []}

    async def collect(request):
        received[request.match_info["signal"]].append(await request.read())
        return web.Response(content_type="application/x-protobuf")

    app = web.Application()
    app.router.add_post("/v1/{signal}", collect)
    runner, port = web.AppRunner(app), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    (tmp_path / "shop.py").write_text(
        "from counterfoil import command\n"
        "@command('refund', key='order')\n"
        "async def refund(order: str, card: str) -> str:\n"
        "    raise OSError(card)\n"
    )
    (tmp_path / "in.jsonl").write_text(json.dumps({"order": "a", "card": CARD}))
    settings = {
        "TEMPORAL_ADDRESS": temporal_address,
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
        "OTEL_SERVICE_NAME": "backfill",
    }
    try:
        done = await asyncio.to_thread(
            subprocess.run,
            [sys.executable, "-m", "counterfoil", "run", "shop:refund", "in.jsonl"],
            env=os.environ | settings | {"COUNTERFOIL_STORE": sqlite_url},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    finally:
        await runner.cleanup()
    assert done.returncode == 3, done.stderr
    traces, metrics = (b"".join(received[signal]) for signal in ("traces", "metrics"))
    names = {
        span.name
        for resource in ExportTraceServiceRequest.FromString(traces).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    }
    assert {"Attempt:refund", "RunActivity:counterfoil.batch"} <= names
    assert b"backfill" in traces and b"counterfoil.transitions" in metrics
    assert CARD.encode() not in traces + metrics


def test_the_documented_set_up_keeps_error_text_out_of_temporals_spans(
    temporal_address, sqlite_url
):
    [sample] = [
        block.removeprefix("python")
        for block in (ROOT / "docs/telemetry.md").read_text().split("```")
        if block.startswith("python")
    ]
    program = f"""
import asyncio, contextlib, signal
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from counterfoil import CommandFailed
from tests.support.rig import Rig
from tests.telemetry.conftest import CARD, refund

async def refund_and_stop(rig):
    try:
        with contextlib.suppress(CommandFailed):
            await rig.execute(refund, "a", CARD)
    finally:
        signal.raise_signal(signal.SIGTERM)

def make_worker(client):
    rig = Rig(client)
    rig.task = asyncio.create_task(refund_and_stop(rig))
    return Worker(
        client,
        task_queue=rig.queue,
        workflows=[rig.workflow],
        activities=[refund],
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
{sample.replace("localhost:7233", temporal_address).replace("sqlite:///effects.db", sqlite_url)}
"""
    settings = {"OTEL_TRACES_EXPORTER": " Console, zipkn", "OTEL_METRICS_EXPORTER": "none"}
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | settings,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert '"RunActivity:refund"' in done.stdout and "errors.CommandFailed" in done.stdout
    assert CARD not in done.stdout
    assert "There is no exporter 'zipkn' for traces" in done.stderr


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, []),
        ({"SERVICE_NAME": "orders"}, []),
        ({"EXPORTER_OTLP_ENDPOINT": "x"}, ["otlp_proto_http"]),
        ({"EXPORTER_OTLP_METRICS_ENDPOINT": "x"}, []),
        ({"EXPORTER_OTLP_ENDPOINT": "x", "TRACES_EXPORTER": "none"}, []),
        ({"EXPORTER_OTLP_ENDPOINT": "x", "SDK_DISABLED": "TRUE"}, []),
        ({"TRACES_EXPORTER": "otlp", "EXPORTER_OTLP_PROTOCOL": "grpc"}, ["otlp_proto_grpc"]),
    ],
)
def test_nothing_is_exported_until_a_setting_says_where(monkeypatch, settings, expected):
    for name, value in settings.items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    assert _exporters("TRACES") == expected


def test_the_compose_profile_adds_jaeger_and_prometheus_on_loopback():
    program = conda_program("docker-compose", "docker-compose")
    argv = [program, "--profile", "telemetry", "config", "--format", "json"]
    settings = {"PATH": os.defpath, "OTEL_SDK_DISABLED": "false"}
    services = json.loads(subprocess.check_output(argv, cwd=ROOT, env=settings))["services"]
    assert services["worker"]["environment"]["OTEL_SDK_DISABLED"] == "false"
    assert services["prometheus"]["volumes"][0]["source"] == str(ROOT / "monitoring")
    ports = services["jaeger"]["ports"] + services["prometheus"]["ports"]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
