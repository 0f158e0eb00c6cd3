"""Workers in processes of their own, as they are deployed, and a way to load them."""

import asyncio
import os
import signal
import sys
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module

from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from benchmarks.app import Plan
from benchmarks.converters import CONVERTERS
from benchmarks.cpu import Meter
from benchmarks.measure import Bench, seconds
from counterfoil import CounterfoilPlugin
from counterfoil.telemetry import from_environment, tracing_interceptors
from tests.support import Child


@dataclass(frozen=True)
class Setup:
    """What the workers run: the module `app` of this package, under one of `CONVERTERS`."""

    app: str = "app"
    converter: str = "default"
    environment: Mapping[str, str] = field(default_factory=dict)
    warm_up: str = "command"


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
                    "Charges",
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
async def fleet(
    bench: Bench, store: str | None, processes: int = 1, setup: Setup | None = None
) -> AsyncIterator[Fleet]:
    """With no `store`, the workers are plain Temporal's, without the plugin."""
    queue, setup = str(uuid.uuid4()), setup or Setup()
    argv = [sys.executable, "-m", "benchmarks.workers", bench.temporal, queue, store or ""]
    argv += [setup.app, setup.converter]
    env = {**os.environ, **setup.environment}
    children = [Child(argv, bench.scratch / "workers.log", env=env) for _ in range(processes)]
    try:
        client = await Client.connect(bench.temporal, data_converter=CONVERTERS[setup.converter])
        started = Fleet(client, queue, [child.pid for child in children])
        async with asyncio.timeout(120):
            await started.rate(Plan(setup.warm_up if store else "loop", "", 3), 4 * processes)
        yield started
    finally:
        for child in children:
            child.stop(signal.SIGKILL)


async def serve(address: str, queue: str, store: str, app_name: str, converter: str) -> None:
    app = import_module(f"benchmarks.{app_name}")
    client = await Client.connect(
        address,
        plugins=[CounterfoilPlugin(store)] if store else [],
        data_converter=CONVERTERS[converter],
        interceptors=tracing_interceptors(),
    )
    # The sandbox loads this module again for each workflow. Its imports would slow both sides,
    # and the plain one more, which would hide what a command costs.
    restrictions = SandboxRestrictions.default.with_passthrough_modules(
        "benchmarks.cpu", "benchmarks.measure", "counterfoil", "tests"
    )
    await Worker(
        client,
        task_queue=queue,
        workflows=[app.Charges],
        workflow_runner=SandboxedWorkflowRunner(restrictions=restrictions),
        activities=app.COMMANDS if store else app.PLAIN,
    ).run()


if __name__ == "__main__":
    with from_environment("benchmark"):
        asyncio.run(serve(*sys.argv[1:]))
