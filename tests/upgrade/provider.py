"""A provider with no idempotency keys, which counts every write that reaches its socket."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager

from aiohttp import web

from tests.support import free_port

BUSY, LOCKED, REPLY_LOST = 429, 403, 500


class Provider:
    """Its lookup finds a write only by the value that was written.

    Attributes:
        writes: The values that were written, by command id.
        fail_once: The status with which to answer the next call of a command id.
        held: A write of one of these ids gets no reply until its event is set.
        searched: The command ids that a lookup has asked about.
    """

    def __init__(self):
        self.writes = defaultdict(list)
        self.fail_once = {}
        self.held = {}
        self.searched = set()
        self.answers_lookups = True

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.add_routes([web.post("/write", self._write), web.post("/find", self._find)])
        runner, port = web.AppRunner(app, shutdown_timeout=0.1), free_port()
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            await runner.cleanup()

    def hold(self, command_id):
        return self.held.setdefault(command_id, asyncio.Event())

    def counts(self):
        return {command_id: len(values) for command_id, values in self.writes.items() if values}

    async def _write(self, request):
        body = await request.json()
        command_id = body["id"]
        status = self.fail_once.pop(command_id, 200)
        if status in (200, REPLY_LOST):
            self.writes[command_id].append(body["value"])
        if command_id in self.held:
            await self.held[command_id].wait()
        return web.Response(status=status, text=receipt(command_id))

    async def _find(self, request):
        if not self.answers_lookups:
            return web.Response(status=503)
        body = await request.json()
        self.searched.add(body["id"])
        found = body["value"] in self.writes[body["id"]]
        return web.Response(status=200 if found else 404, text=receipt(body["id"]))


def receipt(command_id):
    return f"receipt for {command_id}"
