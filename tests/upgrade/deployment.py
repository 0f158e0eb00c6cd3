"""One store and one Temporal server, with workers of release 0.1 and of today's code."""

import asyncio
import os
import signal
import sqlite3
import sys
import uuid
from contextlib import asynccontextmanager, closing
from pathlib import Path

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetStickyTaskQueueRequest
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from counterfoil import Control
from tests.support import Child, eventually
from tests.support.rig import outcome
from tests.upgrade import shop, worker

ROOT = Path(__file__).parents[2]


class Deployment:
    """Both releases poll `queue`. Only 0.1 polls `old_queue`, and only today's code `new_queue`."""

    def __init__(self, client, store_url, old_source, provider, folder):
        self.client = client
        self.store_url = store_url
        self.provider = provider
        self.control = Control(client, commands=list(shop.COMMANDS.values()))
        self.queue = f"upgrade-{uuid.uuid4()}"
        self.old_queue, self.new_queue = f"{self.queue}-old", f"{self.queue}-new"
        self.old_identity, self.new_identity = str(old_source / "counterfoil"), worker.IDENTITY
        self._old_source = old_source
        self._log = folder / "old-worker.log"
        self._handles = []

    @asynccontextmanager
    async def old_worker(self, stop=signal.SIGKILL):
        """Release 0.1, in a process that gets the signal `stop` at the end."""
        address = self.client.service_client.config.target_host
        child = Child(
            [
                *(sys.executable, "-m", worker.__name__),
                *(address, self.store_url, self.queue, self.old_queue),
            ],
            self._log,
            cwd=ROOT,
            env=self._old_environment(),
        )
        try:
            first = await self.start(shop.Run, shop.Work("execute", "pay"), self.old_queue)

            async def has_begun():
                assert child.running, "the worker of release 0.1 has exited"
                return await self.identities(first)

            assert await eventually(has_begun) == {self.old_identity}
            yield
            assert child.running, "the worker of release 0.1 has exited"
        finally:
            child.stop(stop)
            print(child.last_output())

    def set_revision(self, revision):
        """Changes only the number, which a worker reads as it starts."""
        with closing(sqlite3.connect(self.store_url.removeprefix("sqlite:///"))) as db, db:
            db.execute("UPDATE counterfoil_version SET version_num = ?", [revision])

    def _old_environment(self):
        return os.environ | {"PYTHONPATH": str(self._old_source)}

    def new_worker(self):
        return worker.workers(self.client, self.queue, self.new_queue)

    async def cli(self, *args, old=False):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "counterfoil", *args, "--store", self.store_url),
            env=self._old_environment() if old else None,
        )
        assert await process.wait() == 0

    async def start(self, workflow, arg, queue=None):
        handle = await self.client.start_workflow(
            workflow.run, arg, id=str(uuid.uuid4()), task_queue=queue or self.queue
        )
        self._handles.append(handle)
        return handle

    async def run(self, work, queue=None):
        return await outcome(await self.start(shop.Run, work, queue))

    async def identities(self, handle):
        """The workers that have completed a task of this workflow."""
        events = (await handle.fetch_history()).events
        return {event.workflow_task_completed_event_attributes.identity for event in events} - {""}

    async def pass_between_releases(self, handle):
        """Cause workflow tasks that any worker may take, until each release has completed one."""
        execution = WorkflowExecution(workflow_id=handle.id)
        request = ResetStickyTaskQueueRequest(namespace=self.client.namespace, execution=execution)

        async def both_have_run_it():
            await self.client.workflow_service.reset_sticky_task_queue(request)
            await handle.signal(shop.Run.poke)
            return await self.identities(handle) == {self.old_identity, self.new_identity}

        await eventually(both_have_run_it, interval=0.2)

    async def replay_every_history(self):
        replayer = Replayer(
            workflows=shop.WORKFLOWS,
            plugins=self.client.config()["plugins"],
            data_converter=self.client.data_converter,
            workflow_runner=UnsandboxedWorkflowRunner(),
        )
        await replayer.replay_workflows(await handle.fetch_history() for handle in self._handles)
