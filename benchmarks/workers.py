"""Workers in processes of their own, as they are deployed, and a way to load them."""

import asyncio
import signal
import sys
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from benchmarks.app import Charges, Plan, charge, limited, plain_charge, plain_loop
from benchmarks.cpu import Meter
from benchmarks.measure import Bench, seconds
from counterfoil import CounterfoilPlugin
from tests.support import Child


@dataclass
class Fleet:
    client: Client
    queue: str
    pids: list[int]

    async def rate(self, plan: Plan, workflows: int = 1) -> float:
        """Writes a second. A plan with no prefix makes new writes."""
        prefix = plan.prefix or uuid.uuid4().hex[:12]
        runs = asyncio.gather(
            *(
                self.client.execute_workflow(
                    Charges.run,
                    replace(plan, prefix=f"{prefix}-{n}"),
                    id=str(uuid.uuid4()),
                    task_queue=self.queue,
                )
                for n in range(workflows)
            )
        )
        took = await seconds(runs)
        if runs.result() != [plan.steps] * workflows:
            raise RuntimeError(f"{plan} lost outputs")
        return plan.steps * workflows / took

    def meter(self, bench: Bench, database: str = "") -> Meter:
        servers = {n: [pid] for n, pid in bench.servers.items() if n in ("Temporal", database)}
        return Meter({"worker": self.pids} | servers)


@asynccontextmanager
async def fleet(bench: Bench, store: str | None, processes: int = 1) -> AsyncIterator[Fleet]:
    """With no `store`, the workers are plain Temporal's, without the plugin."""
    queue = str(uuid.uuid4())
    argv = [sys.executable, "-m", "benchmarks.workers", bench.temporal, queue, store or ""]
    children = [Child(argv, bench.scratch / "workers.log") for _ in range(processes)]
    try:
        started = Fleet(await Client.connect(bench.temporal), queue, [c.pid for c in children])
        async with asyncio.timeout(120):
            await started.rate(Plan("command" if store else "plain", "", 3), 10 * processes)
        yield started
    finally:
        for child in children:
            child.stop(signal.SIGKILL)


async def serve(address: str, queue: str, store: str) -> None:
    client = await Client.connect(address, plugins=[CounterfoilPlugin(store)] if store else [])
    # The sandbox loads this module again for each workflow. Its imports would slow both sides,
    # and the plain one more, which would hide what a command costs.
    restrictions = SandboxRestrictions.default.with_passthrough_modules(
        "benchmarks.cpu", "benchmarks.measure", "counterfoil", "tests"
    )
    await Worker(
        client,
        task_queue=queue,
        workflows=[Charges],
        workflow_runner=SandboxedWorkflowRunner(restrictions=restrictions),
        activities=[charge, limited] if store else [plain_charge, plain_loop],
    ).run()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
