import os
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

from temporalio.client import Client

from counterfoil import State
from counterfoil.control import Control
from tests.support import Child, eventually


def test_the_new_project_passes_its_own_tests(alone):
    alone("init", "my shop")
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:asyncio", "-p", "no:hypothesispytest"]
    done = subprocess.run(argv, cwd="my shop", capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stdout


async def test_its_worker_and_its_sample_file_run(cli, temporal_address, tmp_path):
    suggested = cli("init").stdout.splitlines()[-1].split()[2:]
    queue = str(uuid.uuid4())
    environment = os.environ | {"TASK_QUEUE": queue, "OTEL_TRACES_EXPORTER": "console"}
    worker = Child([sys.executable, "worker.py"], tmp_path / "log", env=environment)
    try:
        client = await Client.connect(temporal_address)
        order = {"order_id": "A-1", "cents": 1200}
        charge = await client.execute_workflow("Order", order, id=queue, task_queue=queue)
    finally:
        worker.stop()
    assert charge == {"id": "ch_1"}
    assert '"RunActivity:charge_card"' in (tmp_path / "log").read_text()
    argv = [sys.executable, "-m", "counterfoil", *suggested, "--json"]
    assert '"sent": 1, "recorded": 1' in subprocess.check_output(argv, text=True)


async def test_its_worker_records_the_call_in_flight_on_sigterm(
    cli, temporal_address, sqlite_url, tmp_path
):
    cli("init")
    queue = str(uuid.uuid4())
    environment = os.environ | {"TASK_QUEUE": queue, "COUNTERFOIL_STORE": sqlite_url}
    worker = Child([sys.executable, "worker.py"], tmp_path / "log", env=environment)
    try:
        client = await Client.connect(temporal_address)
        cli("migrate", "--store", sqlite_url)
        async with Control(None, store=sqlite_url) as control:
            with closing(sqlite3.connect("gateway.db")) as gateway:
                gateway.execute("BEGIN EXCLUSIVE")  # The charge waits for this lock.
                order = {"order_id": "A-1", "cents": 1200}
                await client.start_workflow("Order", order, id=queue, task_queue=queue)
                await eventually(lambda: control.list(state=State.DISPATCHING))
                worker.process.send_signal(signal.SIGTERM)
                await eventually(lambda: "Stopping" in worker.last_output())
            await eventually(lambda: not worker.running)
            charge = await control.get("charge-card:A-1")
    finally:
        worker.stop(signal.SIGKILL)
    assert (worker.process.returncode, charge.state, charge.attempts) == (0, State.SUCCEEDED, 1)
    with closing(sqlite3.connect("gateway.db")) as gateway:
        assert gateway.execute("SELECT order_id FROM charges").fetchall() == [("A-1",)]


def test_nothing_is_written_where_a_file_is_in_the_way(alone):
    for name in ("worker.py", "tests"):
        Path(name).write_text("mine")
    Path("pyproject.toml").symlink_to("elsewhere")
    assert "pyproject.toml, tests, worker.py" in alone("init", code=1).stderr
    assert len(list(Path().iterdir())) == 3
    assert Path("worker.py").read_text() == "mine"


def test_a_new_repository_keeps_its_readme(alone):
    Path("README.md").write_text("mine")
    assert {"path": "README.md", "written": False} in alone.json("init")
    assert Path("README.md").read_text() == "mine"
    assert ".counterfoil/" in Path(".gitignore").read_text()
