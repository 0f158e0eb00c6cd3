"""What runs beside a worker, from its start to its end."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.client import Client
from temporalio.common import WorkerDeploymentVersion
from temporalio.service import RPCError
from temporalio.worker import (
    UnsandboxedWorkflowRunner,
    Worker,
    WorkerDeploymentConfig,
)

from counterfoil.awaits.service import AwaitService
from counterfoil.common.logs import log
from counterfoil.core.definition import definition_of
from counterfoil.engine.sweep import Sweep
from counterfoil.temporal import wire
from counterfoil.temporal.worker.operations import Operations
from counterfoil.temporal.worker.runtime import WorkerRuntime
from counterfoil.temporal.workflow.system_workflows import Convert, Send

if TYPE_CHECKING:
    from counterfoil.delay.model.options import DelayOptions
    from counterfoil.delay.service import DelayService

# How long a stopping worker waits for calls that their activities have given up on.
_DRAIN_SECONDS = 10.0


@dataclasses.dataclass(frozen=True)
class Background:
    runtime: WorkerRuntime
    operations: Operations
    desk: AwaitService
    delay: "DelayOptions | None"
    search_attributes: bool

    async def start(self, stack: AsyncExitStack) -> None:
        """Start each part, and leave its stopping to `stack`. The store must be open."""
        runtime = self.runtime
        for fn in runtime.commands.values():
            for lifespan in definition_of(fn).lifespans:
                await stack.enter_async_context(lifespan())
        for lifespan in runtime.lifespans:
            await stack.enter_async_context(lifespan())
        stack.push_async_callback(runtime.waker.finish)
        stack.push_async_callback(runtime.services.drain, _DRAIN_SECONDS)
        runtime.indexed = self.search_attributes and await _has_search_attributes(runtime.client)
        runtime.ready = True
        home = (runtime.client.namespace, runtime.task_queue)
        sweep = Sweep(runtime.services, runtime.commands, runtime.waker.deliver, home)
        await stack.enter_async_context(_in_background(sweep.run()))
        await stack.enter_async_context(_in_background(self.desk.sweep()))
        if runtime.commands.keys() - {wire.HANDOFF} or runtime.from_record:
            # Imported here, since it loads SQLAlchemy and workflow files import this module.
            from counterfoil.delay.service import service_for

            delay = service_for(runtime, self.delay)
            if delay is not None:
                await stack.enter_async_context(_in_background(delay.sweep()))
            side = _side_worker(runtime, self.operations, delay)
            await stack.enter_async_context(_in_background(side.run(), side.shutdown))


def _side_worker(
    runtime: WorkerRuntime, operations: Operations, delay: "DelayService | None"
) -> Worker:
    """Runs the library's own workflows, clear of the user's queue, slots and versioning."""
    config = runtime.client.config(active_config=True)
    config["plugins"] = []
    return Worker(
        Client(**config),
        task_queue=wire.system_queue(runtime.task_queue),
        workflows=[Send, Convert, *(delay.workflows if delay else ())],
        activities=[operations.send, operations.convert, *(delay.activities if delay else ())],
        interceptors=[delay] if delay else [],
        workflow_runner=UnsandboxedWorkflowRunner(),
        # The SDK refuses two workers of one queue and build, and a user may run two that need this.
        deployment_config=WorkerDeploymentConfig(
            WorkerDeploymentVersion("counterfoil", str(id(runtime))), use_worker_versioning=False
        ),
        max_cached_workflows=0,
        max_concurrent_workflow_task_polls=2,
        max_concurrent_activity_task_polls=1,
    )


@asynccontextmanager
async def _in_background(
    work: Awaitable[None], stop: Callable[[], Awaitable[None]] | None = None
) -> AsyncIterator[None]:
    def ended(task: asyncio.Future[None]) -> None:
        if not task.cancelled() and task.exception() is not None:
            log.error("A part of the worker stopped", exc_info=task.exception())

    task = asyncio.ensure_future(work)
    task.add_done_callback(ended)
    try:
        yield
    finally:
        if stop is None:
            task.cancel()
        else:
            await stop()
        await asyncio.wait([task])


async def _has_search_attributes(client: Client) -> bool:
    """Asked with a query, which needs no operator's rights. An unknown one stalls a workflow."""
    names = (wire.STATE_ATTRIBUTE, wire.COMMAND_ATTRIBUTE)
    try:
        await client.count_workflows(" AND ".join(f"{name} = 'none'" for name in names))
        usable = True
    except RPCError:
        usable = False
    # So does one of another type, which only those with the right to list them can see.
    with suppress(RPCError):
        request = ListSearchAttributesRequest(namespace=client.namespace)
        kinds = (await client.operator_service.list_search_attributes(request)).custom_attributes
        usable &= all(
            kinds.get(name) == IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD_LIST for name in names
        )
    if not usable:
        flags = " ".join(f"--name {name} --type KeywordList" for name in names)
        log.warning(
            "Parked workflows will not be listed by search attribute. Run this, then restart: "
            "temporal operator search-attribute create %s",
            flags,
        )
    return usable
