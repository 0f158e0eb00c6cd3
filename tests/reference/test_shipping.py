import asyncio
import os
import shlex
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import aiohttp
from temporalio.client import Client

from counterfoil import Control
from counterfoil.devserver.programs import find_temporal
from tests.reference.conftest import ROOT, documented
from tests.support import Child, eventually, free_port

COUNTERFOIL = Path(sys.executable).with_name("counterfoil")


async def test_an_approved_order_is_booked_delivered_and_invoiced_once(
    sandbox, sqlite_url, temporal_address, tmp_path
):
    port, queue = free_port(), "shipping-test"
    env = os.environ | sandbox.settings
    env |= {
        "TEMPORAL_ADDRESS": temporal_address,
        "TASK_QUEUE": queue,
        "COUNTERFOIL_STORE": sqlite_url,
        "COUNTERFOIL_RESUME_KEYS": "k" * 32,
        "COUNTERFOIL_CALLBACK_URL": f"http://127.0.0.1:{port}",
    }

    async def run(program, line):
        _, *arguments = shlex.split(line.replace("--task-queue orders", f"--task-queue {queue}"))
        process = await asyncio.create_subprocess_exec(program, *arguments, env=env)
        assert await process.wait() == 0

    start, approve = documented("temporal workflow start --type ShipOrder").strip().split("\n\n")
    client, serving = await Client.connect(temporal_address), tmp_path / "serve.log"
    async with Control(None, store=sqlite_url) as control:
        with ExitStack() as stack:
            for argv, log in [
                ([sys.executable, ROOT / "worker.py"], tmp_path / "worker.log"),
                ([COUNTERFOIL, "serve", f"--port={port}"], serving),
            ]:
                stack.callback(Child(argv, log, env=env, cwd=tmp_path).stop, signal.SIGKILL)
            await run(find_temporal(), start)
            await eventually(lambda: control.awaits(assignee="warehouse"))
            assert sandbox.ledger() == []
            await run(COUNTERFOIL, approve)

            [booking] = await eventually(sandbox.ledger)
            await eventually(lambda: "Listening" in serving.read_text())
            for status in (200, 409):
                url, delivery = booking["detail"]["callback_url"], {"signed_by": "the porter"}
                async with aiohttp.request("POST", url, json=delivery) as reply:
                    assert reply.status == status
            invoicing = await client.get_workflow_handle("ship-C-3001").result()
            await client.get_workflow_handle(invoicing).result()

            again = await client.execute_workflow(
                "ShipOrder",
                {"order_id": "C-3001", "email": "buyer@example.com", "item": "Ink"},
                id="ship-C-3001-again",
                task_queue=queue,
            )
    assert again == invoicing == "handoff:InvoiceOrder:C-3001"
    assert sandbox.outcomes() == ["booked", "delivered"]
    assert "the porter" in sandbox.ledger()[-1]["detail"]["text"]
