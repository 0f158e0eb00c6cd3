"""Runs the how-to's own programs under uvicorn and Celery's prefork pool, beside a workflow."""

import asyncio
import json
import os
import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from celery import Celery

from tests.effects.shop import Payment, charge_card
from tests.support import Child, eventually
from tests.support.rig import Rig
from tests.test_manual import blocks

# A store that is used before the fork leaves the children a thread and connections to inherit.
CELERY = """
from tasks import app, charge
app.conf.update({settings!r})
charge("before-fork", 5)
app.worker_main(["worker", "--pool=prefork", "--concurrency=2", "--without-mingle"])
"""


class Gateway:
    """Takes no idempotency key. It holds each call until the test lets that order through."""

    def __init__(self):
        self.calls, self.held = [], {}

    async def charge(self, request):
        self.calls.append(call := json.loads(await request.read()))
        receipt = f"ch_{len(self.calls)}"
        if call[0] in self.held:
            await self.held[call[0]].wait()
        return web.Response(text=receipt)

    def callers(self, order):
        return [pid for one, pid in self.calls if one == order]


async def test_fastapi_celery_and_a_workflow_make_one_write(
    temporal_address, postgres_url, tmp_path, monkeypatch
):
    rig = await Rig.connect(temporal_address, postgres_url)
    for block in blocks("docs/how-to/effects.md"):
        (tmp_path / block.split()[1]).write_text(block)
    shutil.copy(Path(__file__).with_name("shop.py"), tmp_path)
    queue, unsent = tmp_path / "queue", tmp_path / "unsent"
    folders = {"data_folder_in": str(queue), "data_folder_out": str(unsent)}
    for folder in (queue, unsent, tmp_path / "results"):
        folder.mkdir()
    settings = {
        "broker_url": "filesystem://",
        "broker_transport_options": folders
        | {"control_folder": str(tmp_path / "control"), "polling_interval": 0.01},
        "result_backend": f"file://{tmp_path}/results",
    }
    gateway, app, celery = Gateway(), web.Application(), Celery(set_as_current=False)
    app.router.add_post("/", gateway.charge)
    celery.conf.update(settings)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    async def from_web(order, cents=5):
        payment = {"order_id": order, "cents": cents}
        async with http.post(f"http://127.0.0.1:{port}/charges", json=payment) as reply:
            return await reply.json() if reply.ok else reply.status

    async def from_task(order):
        task = celery.send_task("tasks.charge", (order, 5))
        # This broker's worker would otherwise read a message that is only half written.
        for message in unsent.iterdir():
            message.rename(queue / message.name)
        await eventually(task.ready)
        return task.result

    def from_workflow(order):
        return rig.execute(charge_card, Payment(order, 5))

    async def web_is_up():
        assert all(child.running for child in children), [c.last_output() for c in children]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    ways = [from_web, from_task, from_workflow]
    async with Server(app) as server, aiohttp.ClientSession() as http, rig.worker(charge_card):
        monkeypatch.setenv("SHOP_GATEWAY", str(server.make_url("/")))
        monkeypatch.setenv("COUNTERFOIL_STORE", postgres_url)
        programs = {
            "web": ["-m", "uvicorn", "web:app", "--port", str(port)],
            "celery": ["-c", CELERY.format(settings=settings)],
        }
        with ExitStack() as stack:
            children = []
            for name, arguments in programs.items():
                log = tmp_path / f"{name}.log"
                children.append(Child([sys.executable, *arguments], log, cwd=tmp_path))
                stack.callback(children[-1].stop)
            await eventually(web_is_up)

            # Each way in wins once, and the others arrive while its call is held.
            for first in ways:
                order = first.__name__
                gateway.held[order] = asyncio.Event()
                winner = asyncio.create_task(first(order))
                await eventually(lambda order=order: gateway.callers(order))
                others = asyncio.gather(*(way(order) for way in ways))
                await asyncio.wait([others], timeout=0.3)
                gateway.held[order].set()
                assert await others == [await winner] * 3

            orders = [f"race-{n}" for n in range(6)]
            races = (asyncio.gather(*(way(order) for way in ways * 2)) for order in orders)
            assert all(len(set(receipts)) == 1 for receipts in await asyncio.gather(*races))
            assert await from_web("race-0", cents=6) == 409

    assert all(len(gateway.callers(order)) == 1 for order, _ in gateway.calls)
    assert len(gateway.calls) == 1 + len(ways) + len(orders)
    winners = [gateway.callers(name)[0] for name in ("before-fork", *(w.__name__ for w in ways))]
    assert len(set(winners)) == 4 and winners[-1] == os.getpid()
