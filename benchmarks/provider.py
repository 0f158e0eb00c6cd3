"""A provider on loopback, in a process of its own. It also takes OpenTelemetry's exports."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.measure import Bench
from tests.support import Child, eventually, free_port


@dataclass
class Provider:
    url: str

    async def counts(self) -> dict[str, int]:
        """The charges, and the attempts in spans, that it has got. It is empty as it starts."""
        try:
            async with aiohttp.request("GET", f"{self.url}/counts") as reply:
                return dict(await reply.json())
        except aiohttp.ClientConnectionError:
            return {}


@asynccontextmanager
async def provider(bench: Bench) -> AsyncIterator[Provider]:
    port = free_port()
    child = Child([sys.executable, "-m", __name__, str(port)], bench.scratch / "provider.log")
    try:
        started = Provider(f"http://127.0.0.1:{port}")
        await eventually(started.counts)
        yield started
    finally:
        child.stop()


def _attempts_in(span: Span) -> int:
    for attribute in span.attributes if span.name.startswith("Attempts:") else ():
        if attribute.key == "counterfoil.command_ids":
            return len(attribute.value.array_value.values)
    return int(span.name.startswith("Attempt:"))


def serve(port: int) -> None:
    counts, routes = {"charges": 0, "traced": 0}, web.RouteTableDef()

    @routes.post("/charge")
    async def charge(request: web.Request) -> web.Response:
        counts["charges"] += 1
        return web.json_response(f"ch_{(await request.json())['order_id']}")

    @routes.post("/charges")
    async def charges(request: web.Request) -> web.Response:
        payments = await request.json()
        counts["charges"] += len(payments)
        return web.json_response([f"ch_{payment['order_id']}" for payment in payments])

    @routes.post("/v1/{signal}")
    async def export(request: web.Request) -> web.Response:
        body = await request.read()
        if request.match_info["signal"] == "traces":
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans = (span for scope in resource.scope_spans for span in scope.spans)
                counts["traced"] += sum(map(_attempts_in, spans))
        return web.Response()

    @routes.get("/counts")
    async def report(_: web.Request) -> web.Response:
        return web.json_response(counts)

    app = web.Application()
    app.add_routes(routes)
    web.run_app(app, host="127.0.0.1", port=port, backlog=1024, access_log=None, print=None)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
