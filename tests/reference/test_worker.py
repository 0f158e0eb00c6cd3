import asyncio
import os
import shlex
import signal
import sys

import pytest
from temporalio.client import Client

from counterfoil import Control, State
from counterfoil.devserver.programs import find_temporal
from tests.reference.conftest import ROOT, documented
from tests.support import Child, eventually, free_port


@pytest.fixture
def start_worker(tmp_path, temporal_address):
    workers = []

    def start(**settings):
        env = os.environ | {"TEMPORAL_ADDRESS": temporal_address} | settings
        log = tmp_path / f"worker-{len(workers)}.log"
        workers.append(Child([sys.executable, ROOT / "worker.py"], log, env=env, cwd=tmp_path))
        return workers[-1]

    yield start
    for worker in workers:
        worker.stop(signal.SIGKILL)


async def test_sigterm_in_mid_charge_records_it_and_the_next_worker_goes_on(
    start_worker, sandbox, postgres_url, temporal_address
):
    settings = {"COUNTERFOIL_STORE": postgres_url, **sandbox.settings}
    sandbox.child.process.send_signal(signal.SIGSTOP)
    worker = start_worker(**settings)
    _, *arguments = shlex.split(documented("temporal workflow start --type FulfilOrder"))
    starter = await asyncio.create_subprocess_exec(
        find_temporal(), *arguments, "--address", temporal_address
    )
    assert await starter.wait() == 0

    async with Control(None, store=postgres_url) as control:
        await eventually(lambda: control.list(state=State.DISPATCHING))
        worker.process.send_signal(signal.SIGTERM)
        await eventually(lambda: "Stopping" in worker.last_output())
        assert worker.running
        sandbox.child.process.send_signal(signal.SIGCONT)
        await eventually(lambda: not worker.running)
        assert worker.process.returncode == 0
        charge = await control.get("charge-card:C-3001")
    assert (charge.state, charge.attempts, charge.decisions) == (State.SUCCEEDED, 1, ())

    start_worker(**settings)
    client = await Client.connect(temporal_address)
    result = await client.get_workflow_handle("order-C-3001").result()
    assert sandbox.outcomes() == ["charged", "picked", "created", "delivered"]
    assert result["charge_id"] == charge.output["id"]
    assert result["charge_id"] in sandbox.ledger()[-1]["detail"]["text"]


async def test_a_wrong_setting_stops_the_worker_and_is_named(start_worker):
    nobody = f"127.0.0.1:{free_port()}"
    workers = {
        "Set TEMPORAL_ADDRESS": start_worker(TEMPORAL_ADDRESS=nobody),
        "store": start_worker(COUNTERFOIL_STORE=f"postgresql://u:hunter2@{nobody}/db"),
        "gateway.connection.url": start_worker(GATEWAY_URL="no URL", TASK_QUEUE="wrong-url"),
    }
    await eventually(lambda: not any(worker.running for worker in workers.values()))
    for cause, worker in workers.items():
        said = worker.last_output()
        assert worker.process.returncode == 1
        assert cause in said.partition("The worker cannot run")[2]
        assert "Traceback" not in said
        assert "hunter2" not in said
