"""The one piece of wiring."""

import asyncio
import dataclasses
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING, Any

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.client import Client
from temporalio.common import WorkerDeploymentVersion
from temporalio.plugin import SimplePlugin
from temporalio.service import RPCError
from temporalio.worker import (
    ActivityInboundInterceptor,
    Interceptor,
    ReplayerConfig,
    UnsandboxedWorkflowRunner,
    Worker,
    WorkerConfig,
    WorkerDeploymentConfig,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowRunner,
)
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from counterfoil.activities.awaiting import Awaiting
from counterfoil.activities.batch import Batches
from counterfoil.activities.desk import Desk
from counterfoil.activities.handoff import Handoffs
from counterfoil.activities.interceptor import CommandInterceptor
from counterfoil.activities.operations import Operations
from counterfoil.activities.runtime import Runtime, commands_among
from counterfoil.core import wire
from counterfoil.core.definition import definition_of
from counterfoil.core.tokens import Tokens
from counterfoil.dispatch.observer import Observer
from counterfoil.dispatch.services import log
from counterfoil.dispatch.sweep import Sweep
from counterfoil.store import EffectStore, as_store
from counterfoil.telemetry.observer import Telemetry
from counterfoil.workflows.interceptor import interceptor_class
from counterfoil.workflows.side import Convert, Send

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

    from counterfoil.delay.options import DelayOptions
    from counterfoil.delay.service import DelayService
    from counterfoil.pipeline import Pipeline

# How long a stopping worker waits for calls that their activities have given up on.
_DRAIN_SECONDS = 10.0
_PASSED_THROUGH = (
    "counterfoil",
    "pydantic",
    "pydantic_core",
    "annotated_types",
    "typing_inspection",
)


class CounterfoilPlugin(SimplePlugin):
    """Give it to `Client.connect`, and every worker of that client runs its commands safely.

    Args:
        store: A URL (`sqlite:///effects.db`, `postgresql://…`), a SQLAlchemy engine, or an
            `EffectStore`. Nothing connects to it until a worker runs.
        pipelines: Pipeline files to run on each worker, as paths or as `Pipeline` objects.
        search_attributes: List parked workflows under `CounterfoilState` and `CounterfoilCommand`,
            if the cluster has those two keyword lists.
        adopted_at: When the last worker without the plugin stopped. An activity that was already
            being retried by then is ambiguous.
        max_payload_bytes: The largest payload that the cluster takes.
        observer: Told of each call and each change of state.
        delay: How this worker runs the shards of delayed commands.
        resume_keys: The first signs awaits' resume tokens, and all are accepted. They default to
            `COUNTERFOIL_RESUME_KEYS`.
        callback_url: Where callers reach the HTTP app of awaits. It defaults to
            `COUNTERFOIL_CALLBACK_URL`.
    """

    def __init__(
        self,
        store: "str | URL | Engine | EffectStore",
        *,
        pipelines: "Iterable[str | PathLike[str] | Pipeline]" = (),
        search_attributes: bool = False,
        adopted_at: datetime | None = None,
        max_payload_bytes: int = 2 * 1024 * 1024,
        observer: Observer | None = None,
        delay: "DelayOptions | None" = None,
        resume_keys: str | Iterable[str] | None = None,
        callback_url: str | None = None,
    ) -> None:
        super().__init__("counterfoil.CounterfoilPlugin")
        if adopted_at is not None and adopted_at.utcoffset() is None:
            raise ValueError("adopted_at needs a time zone, such as tzinfo=UTC")
        self.store = as_store(store)
        self._telemetry = Telemetry(self.store, observer)
        self.delay = delay
        self.tokens = Tokens(
            os.environ.get("COUNTERFOIL_RESUME_KEYS", "") if resume_keys is None else resume_keys,
            callback_url or os.environ.get("COUNTERFOIL_CALLBACK_URL"),
        )
        # Those of this plugin's workers, so that a `Control` in the same process can check types.
        self.commands: dict[str, Callable[..., Any]] = {}
        self._pipelines = [pipelines] if isinstance(pipelines, str | PathLike) else [*pipelines]
        self._search_attributes = search_attributes
        self._adopted_at = adopted_at
        self._max_payload_bytes = max_payload_bytes

    @property
    def observer(self) -> Observer | None:
        """The user's own, together with OpenTelemetry's if an SDK is set up."""
        return self._telemetry.observer()

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        if (installed := _installed(config)) is not None:
            if installed.plugin is not self:
                raise ValueError("This worker has two CounterfoilPlugins. Keep only the client's.")
            return config
        activities = list(config.get("activities") or ())
        commands = commands_among(activities)
        executor = config.get("activity_executor")
        if executor is not None and not isinstance(executor, ThreadPoolExecutor):
            for name, fn in commands.items():
                if not definition_of(fn).is_async:
                    raise ValueError(f"{name} is a sync command, and needs a ThreadPoolExecutor.")
        runtime = self._runtime(config["client"], config["task_queue"], commands)
        if self._pipelines:
            from counterfoil.pipeline.hosting import host

            workflows, steps = host(self._pipelines, runtime, self, signs_tokens=bool(self.tokens))
            config["workflows"] = [*(config.get("workflows") or ()), *workflows]
            activities += steps
        commands[wire.HANDOFF] = handoff = Handoffs(runtime.client).start
        self.commands |= commands
        if not activities:
            # Ours must not make a workflow-only worker take the activities of other workers.
            config["no_remote_activities"] = True
        config["activities"] = [*activities, Batches(runtime).run, Operations(runtime).decide]
        config["activities"] = [*config["activities"], handoff, Awaiting(self._desk(runtime)).visit]
        config["interceptors"] = [*config.get("interceptors", ()), _Interceptor(self, runtime)]
        config["workflow_runner"] = _passing_through(config["workflow_runner"])
        return config

    def configure_replayer(self, config: ReplayerConfig) -> ReplayerConfig:
        if _installed(config) is None:
            config["interceptors"] = [*config.get("interceptors", ()), _Interceptor(self, None)]
            if self._pipelines:
                from counterfoil.pipeline.workflow import PipelineWorkflow

                config["workflows"] = [*(config.get("workflows") or ()), PipelineWorkflow]
            config["workflow_runner"] = _passing_through(config["workflow_runner"])
        return config

    async def run_worker(self, worker: Worker, next: Callable[[Worker], Awaitable[None]]) -> None:
        installed = _installed(worker.config(active_config=True))
        if installed is None or installed.runtime is None or installed.runtime.ready:
            return await next(worker)
        async with AsyncExitStack() as stack:
            try:
                await self._start(installed.runtime, stack)
            except BaseException:
                # `async with Worker(…)` waits for ever on a worker that never ran.
                await asyncio.gather(worker.shutdown(), next(worker), return_exceptions=True)
                raise
            await next(worker)

    def _runtime(
        self, client: Client, task_queue: str, commands: dict[str, Callable[..., Any]]
    ) -> Runtime:
        """The command line's own worker overrides this and `_desk`."""
        return Runtime(
            client,
            task_queue,
            self.store,
            commands,
            observer=self.observer,
            adopted_at=self._adopted_at,
            max_payload_bytes=self._max_payload_bytes,
        )

    def _desk(self, runtime: Runtime) -> Desk:
        return Desk(runtime.client, self.store, runtime.services.sealer, self.tokens)

    async def _start(self, runtime: Runtime, stack: AsyncExitStack) -> None:
        await self.store.open()
        stack.push_async_callback(self.store.close)
        # Asked again, since an SDK may have been set up after the worker was made.
        runtime.services.observer = self.observer or runtime.services.observer
        await stack.enter_async_context(self._telemetry.watching())
        for fn in runtime.commands.values():
            for lifespan in definition_of(fn).lifespans:
                await stack.enter_async_context(lifespan())
        for lifespan in runtime.lifespans:
            await stack.enter_async_context(lifespan())
        stack.push_async_callback(runtime.waker.finish)
        stack.push_async_callback(runtime.services.drain, _DRAIN_SECONDS)
        runtime.indexed = self._search_attributes and await _has_search_attributes(runtime.client)
        runtime.ready = True
        home = (runtime.client.namespace, runtime.task_queue)
        sweep = Sweep(runtime.services, runtime.commands, runtime.waker.deliver, home)
        await stack.enter_async_context(_in_background(sweep.run()))
        await stack.enter_async_context(_in_background(self._desk(runtime).sweep()))
        if runtime.commands.keys() - {wire.HANDOFF} or runtime.from_record:
            # Imported here, since it loads SQLAlchemy and workflow files import this module.
            from counterfoil.delay.service import service_for

            delay = service_for(runtime, self.delay)
            if delay is not None:
                await stack.enter_async_context(_in_background(delay.sweep()))
            side = _side_worker(runtime, delay)
            await stack.enter_async_context(_in_background(side.run(), side.shutdown))


class _Interceptor(Interceptor):
    def __init__(self, plugin: CounterfoilPlugin, runtime: Runtime | None) -> None:
        self.plugin = plugin
        self.runtime = runtime
        definitions = map(definition_of, runtime.commands.values()) if runtime else ()
        self._workflows = interceptor_class({d.activity_name: d for d in definitions})

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return next if self.runtime is None else CommandInterceptor(next, self.runtime)

    def workflow_interceptor_class(
        self, input: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        return self._workflows


def _installed(config: WorkerConfig | ReplayerConfig) -> _Interceptor | None:
    return next((i for i in config.get("interceptors", ()) if isinstance(i, _Interceptor)), None)


def _passing_through(runner: WorkflowRunner) -> WorkflowRunner:
    if not isinstance(runner, SandboxedWorkflowRunner):
        return runner
    restrictions = runner.restrictions.with_passthrough_modules(*_PASSED_THROUGH)
    return dataclasses.replace(runner, restrictions=restrictions)


def _side_worker(runtime: Runtime, delay: "DelayService | None") -> Worker:
    """Runs the library's own workflows, clear of the user's queue, slots and versioning."""
    config = runtime.client.config(active_config=True)
    config["plugins"] = []
    operations = Operations(runtime)
    return Worker(
        Client(**config),
        task_queue=wire.side_queue(runtime.task_queue),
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
