"""A real HTTP server that records its writes. Only `/orders` honours Idempotency-Key."""

import inspect
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Seen:
    method: str
    target: str
    headers: object
    body: bytes


@dataclass
class Site:
    port: int = 0
    requests: list = field(default_factory=list)
    ledger: list = field(default_factory=list)
    answers: dict = field(default_factory=dict)
    answer: object = None  # Set it to a function of the request to take over.

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def writes(self, marker):
        return sum(marker in json.dumps(entry) for entry in self.ledger)

    async def handle(self, request):
        body = await request.read()
        self.requests.append(Seen(request.method, request.raw_path, request.headers, body))
        if self.answer:
            response = self.answer(request)
            return await response if inspect.isawaitable(response) else response
        if request.method == "GET":
            found = [entry for entry in self.ledger if entry.get("ref") == request.query["ref"]]
            return web.json_response({"data": found})
        key = request.headers.get("Idempotency-Key") or request.headers.get("webhook-id")
        if not request.path.startswith("/orders") or key not in self.answers:
            sent = json.loads(body) if body.startswith(b"{") else {"path": request.path}
            self.ledger.append({"number": len(self.ledger) + 1, **sent})
            self.answers[key] = self.ledger[-1]
        entry = self.answers[key]
        return web.json_response(entry, status=201, headers={"Location": f"/{entry['number']}"})


@asynccontextmanager
async def web_server(tls=None):
    site = Site()
    runner = web.ServerRunner(web.Server(site.handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    site.port = runner.addresses[0][1]
    try:
        yield site
    finally:
        await runner.cleanup()
