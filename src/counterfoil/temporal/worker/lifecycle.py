"""Starts what runs beside a worker, and stops it all without cutting off a call."""

import asyncio
import signal
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from temporalio.client import Client
from temporalio.common import WorkerDeploymentVersion
from temporalio.worker import UnsandboxedWorkflowRunner, Worker, WorkerDeploymentConfig

from counterfoil.common.logs import log
from counterfoil.core.definition import definition_of
from counterfoil.engine import holding
from counterfoil.engine.shadow import ShadowSweep
from counterfoil.engine.sweep import Sweep
from counterfoil.temporal import sdk_internals, wire
from counterfoil.temporal.worker.features import WorkerParts
from counterfoil.temporal.worker.interceptor import CommandInterceptor
from counterfoil.temporal.worker.runtime import WorkerRuntime

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


async def run_worker(*workers: Worker) -> None:
    """Run workers until SIGTERM or Ctrl-C, then let their calls end before returning.

    Use it in place of `await worker.run()`, under which SIGTERM kills the process and leaves each
    call in flight unknown. After the signal no new work is taken, and each call may run until its
    own timeout. A second signal acts as it would without this function.

    Args:
        workers: One or more workers that have not been started. If one stops, so do the others.

    Raises:
        ValueError: No worker was given, or this is not the main thread.
        Exception: Whatever made a worker fail, such as a `StoreError` as it started.
    """
    if not workers:
        raise ValueError("run_worker needs a worker, as in: await run_worker(Worker(client, …))")
    loop = asyncio.get_running_loop()
    signalled: asyncio.Future[None] = loop.create_future()

    def restore_handlers() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def stop(*_: object) -> None:
        restore_handlers()
        loop.call_soon_threadsafe(signalled.cancel)

    handlers = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    runs = [asyncio.create_task(worker.run()) for worker in workers]
    try:
        await asyncio.wait([signalled, *runs], return_when=asyncio.FIRST_COMPLETED)
        log.info("Stopping once the calls in flight have ended.")
    finally:
        restore_handlers()
        stops = [asyncio.create_task(worker.shutdown()) for worker in workers]
        await asyncio.wait(runs)
        for task in stops:
            task.cancel()
    for run in runs:
        run.result()


async def start_parts(runtime: WorkerRuntime, parts: WorkerParts, stack: AsyncExitStack) -> None:
    """Start each part, and leave its stopping to `stack`. The store must be open."""
    commands = runtime.commands.values()
    for lifespan in [
        *(s for fn in commands for s in definition_of(fn).lifespans),
        *parts.lifespans,
    ]:
        await stack.enter_async_context(lifespan())
    stack.push_async_callback(runtime.engine.drain)
    holding.register(runtime.engine.gates, commands)
    runtime.engine.gates.most_waiting_chunks = runtime.max_waiting
    if not runtime.shadow:  # A shadow worker starts even if its store is down.
        await runtime.engine.gates.start_watching()
    runtime.ready = True
    home = (runtime.client.namespace, runtime.task_queue)
    kind = ShadowSweep if runtime.shadow else Sweep
    sweep = kind(runtime.engine, runtime.commands, home, parts.on_due)
    for loop in (sweep.run, runtime.engine.gates.watch, *parts.loops):
        await stack.enter_async_context(_in_background(loop))


async def run_until_drained(
    worker: Worker, run: Awaitable[None], runtime: WorkerRuntime, parts: WorkerParts
) -> None:
    """Await `run`, which runs `worker`, beside the system worker. Both stop at the same moment."""
    system = _system_worker(runtime, parts) if parts.system_workflows else None
    system_run = _logged(system.run()) if system else None
    running = asyncio.ensure_future(run)
    stop_asked = asyncio.create_task(sdk_internals.shutdown_event(worker).wait())
    try:
        await asyncio.wait([running, stop_asked], return_when=asyncio.FIRST_COMPLETED)
    finally:
        runtime.engine.stopping = True
        stop_asked.cancel()
        stops = [asyncio.create_task(one.shutdown()) for one in (worker, system) if one]
        await asyncio.wait([task for task in (running, system_run) if task])
        for task in stops:
            task.cancel()
    running.result()


def _system_worker(runtime: WorkerRuntime, parts: WorkerParts) -> Worker:
    """Runs the library's own workflows, clear of the user's queue, slots and versioning."""
    config = runtime.client.config(active_config=True)
    config["plugins"] = []
    # The SDK refuses two workers of one queue and build id, and two of the user's may need this.
    version = WorkerDeploymentVersion("counterfoil", uuid.uuid4().hex)
    return Worker(
        Client(**config),
        task_queue=wire.system_queue(runtime.task_queue),
        workflows=parts.system_workflows,
        activities=parts.system_activities,
        interceptors=[CommandInterceptor(runtime)],
        workflow_runner=UnsandboxedWorkflowRunner(),
        deployment_config=WorkerDeploymentConfig(version, use_worker_versioning=False),
        max_cached_workflows=0,
        max_concurrent_workflow_task_polls=2,
        max_concurrent_activity_task_polls=1,
    )


@asynccontextmanager
async def _in_background(loop: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    task = _logged(loop())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


def _logged(work: Awaitable[None]) -> asyncio.Future[None]:
    def ended(task: asyncio.Future[None]) -> None:
        if not task.cancelled() and task.exception() is not None:
            log.error("A part of the worker stopped", exc_info=task.exception())

    task = asyncio.ensure_future(work)
    task.add_done_callback(ended)
    return task
