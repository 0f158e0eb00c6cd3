"""Runs the program on real servers, and keeps its stores, histories and API under `releases/`."""

import asyncio
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.worker import Worker

from counterfoil import Control, CounterfoilPlugin
from tests.promises import api, app, app_0_2, drive_0_2
from tests.promises.contents import CODED, contents
from tests.support import eventually
from tests.support.postgres import PostgresServer
from tests.support.rig import parked
from tests.support.temporal import TemporalServer

RUNNING = WorkflowExecutionStatus.RUNNING
HERE = Path(__file__).parent
PIPELINES = [HERE / "pipeline.yaml", HERE / "subscriber.yaml"]
ATTRIBUTES = [f"--search-attribute=Counterfoil{name}=KeywordList" for name in ("State", "Command")]


async def drive(client, url):
    control = Control(client)

    def start(kind):
        return client.start_workflow(app.Steps.run, kind, id=kind, task_queue=app.QUEUE)

    async def start_parked(kind, state="FAILED_RETRYABLE"):
        handle = await start(kind)
        await parked(handle, state)
        return handle

    for kind in ("plain", "executed", "recovered", "given_up", "delayed"):
        await (await start(kind)).result()
    happened = {"command_id": "charge:lost-resolved", "outcome": "happened", "output": "by hand"}
    for kind, state, act in (
        ("retried", None, lambda handle: handle.signal("counterfoil.retry")),
        ("resolved", None, lambda handle: handle.signal("counterfoil.resolve", happened)),
        ("woken", None, lambda _: control.retry("charge:busy-woken", by="on call", reason="up")),
        ("many", None, lambda handle: handle.signal("counterfoil.retry")),
        ("awaited", "AWAITING", lambda _: answer_after_request(control)),
    ):
        handle = await start_parked(kind, state)
        await act(handle)
        await handle.result()
    await (await start_parked("cancelled")).cancel()
    await start_parked("still_waiting")
    await control.retry("charge:busy-orphan", by="on call")
    corrected = app.Payment("declined-2", 200)
    await control.redo("charge:declined-2", by="on call", reason="new card", input=corrected)
    # This one has no commands, so it asks a worker to check the output.
    remote = await Client.connect(client.service_client.config.target_host, identity="recorder")
    await Control(remote, store=url).resolve("charge:lost-3", "happened", output="x", by="on call")
    run = await client.start_workflow(
        "counterfoil.pipeline",
        {"pipeline": "promised", "input": {"order_id": "piped"}},
        id="pipeline",
        task_queue=app.QUEUE,
    )
    [check] = await eventually(lambda: control.awaits(step="check"))
    await control.complete(check.id, payload="checked", by="on call")
    await run.result()

    async def at_rest():
        running = [w async for w in client.list_workflows() if w.status is RUNNING]
        ours = {w.id for w in running if "shard" not in w.workflow_type}
        return ours == {"still_waiting"} and await control.get("charge:due")

    await eventually(at_rest)


async def answer_after_request(control):
    await eventually(lambda: control.get("charge:request"))
    await control.complete("approval", "answered", True, by="on call")


async def run_program(url):
    """Fills the store, and returns the histories by workflow id."""
    with (
        TemporalServer(ui=False, extra_args=ATTRIBUTES) as server,
        ThreadPoolExecutor(100) as threads,
    ):

        async def worker(**options):
            pipelines = [] if options else PIPELINES
            plugin = CounterfoilPlugin(url, pipelines=pipelines, search_attributes=True)
            client = await Client.connect(
                server.address, plugins=[plugin], identity="recorder", **options
            )
            commands = [app.charge, app.mend, *app_0_2.COMMANDS]
            workflows = [app.Steps, app.Next, app_0_2.AddedSteps]
            return client, Worker(
                client,
                task_queue=app.QUEUE,
                workflows=workflows,
                activities=commands,
                activity_executor=threads,
            )

        client, coded = await worker(data_converter=CODED)
        async with coded:
            await client.execute_workflow(app.Steps.run, "coded", id="coded", task_queue=app.QUEUE)
        client, plain = await worker()
        async with plain:
            await drive(client, url)
            await drive_0_2.drive(client, url)
            ids = {w.id async for w in client.list_workflows()} - {"coded"}
            return {i: await client.get_workflow_handle(i).fetch_history() for i in sorted(ids)}


def scrubbed(history):
    """Stack traces name the recording machine's paths, and replay does not read them."""
    return json.loads(
        history.to_json(), object_hook=lambda o: {k: v for k, v in o.items() if k != "stackTrace"}
    )


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as db:
        return "\n".join(db.iterdump()) + "\n"


def dump_postgres(url):
    dump = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.check_output(dump, text=True).splitlines()
    skipped = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")
    return "\n".join(line for line in lines if line and not line.startswith(skipped)) + "\n"


async def main(version):
    folder = HERE / "releases" / version
    files = {"api.txt": "\n".join(api.lines()) + "\n"}
    with tempfile.TemporaryDirectory() as scratch, PostgresServer(durable=False) as postgres:
        file, url = f"{scratch}/effects.db", postgres.create_database()
        await run_program(url)
        histories = await run_program(f"sqlite:///{file}")
        files["sqlite.sql"], files["postgresql.sql"] = dump_sqlite(file), dump_postgres(url)
        for name, store in (("sqlite", f"sqlite:///{file}"), ("postgresql", url)):
            files[f"{name}.json"] = json.dumps(await contents(store), indent=1) + "\n"
    for workflow_id, history in histories.items():
        name = re.sub(r"\W+", "-", workflow_id)[:40]
        kept = {"workflow_id": workflow_id, "history": scrubbed(history)}
        files[f"histories/{name}.json"] = json.dumps(kept) + "\n"
    (folder / "histories").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
