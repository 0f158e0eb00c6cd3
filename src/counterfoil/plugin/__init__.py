"""The one piece of wiring."""

import asyncio
import dataclasses
import os
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING, Any

from temporalio.client import Client
from temporalio.plugin import SimplePlugin
from temporalio.worker import (
    ActivityInboundInterceptor,
    Interceptor,
    ReplayerConfig,
    Worker,
    WorkerConfig,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowRunner,
)
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from counterfoil.awaits.activity import Awaiting
from counterfoil.awaits.service import AwaitService
from counterfoil.awaits.tokens import Tokens
from counterfoil.core.definition import definition_of
from counterfoil.engine.observer import Observer
from counterfoil.store import EffectStore, as_store
from counterfoil.telemetry.observer import Telemetry
from counterfoil.temporal import wire
from counterfoil.temporal.worker.background import Background
from counterfoil.temporal.worker.batch import Batches
from counterfoil.temporal.worker.handoff import Handoffs
from counterfoil.temporal.worker.interceptor import CommandInterceptor
from counterfoil.temporal.worker.operations import Operations
from counterfoil.temporal.worker.runtime import WorkerRuntime, commands_among
from counterfoil.temporal.workflow.interceptor import interceptor_class

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

    from counterfoil.delay.model.options import DelayOptions
    from counterfoil.pipeline import Pipeline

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
            from counterfoil.pipeline.run.hosting import host

            workflows, steps = host(self._pipelines, runtime, self, signs_tokens=bool(self.tokens))
            config["workflows"] = [*(config.get("workflows") or ()), *workflows]
            activities += steps
        commands[wire.HANDOFF] = handoff = Handoffs(runtime.client).start
        self.commands |= commands
        if not activities:
            # Ours must not make a workflow-only worker take the activities of other workers.
            config["no_remote_activities"] = True
        operations, desk = Operations(runtime), self._desk(runtime)
        activities += [Batches(runtime).run, operations.decide, handoff, Awaiting(desk).visit]
        config["activities"] = activities
        background = Background(runtime, operations, desk, self.delay, self._search_attributes)
        config["interceptors"] = [*config.get("interceptors", ()), _Interceptor(self, background)]
        config["workflow_runner"] = _passing_through(config["workflow_runner"])
        return config

    def configure_replayer(self, config: ReplayerConfig) -> ReplayerConfig:
        if _installed(config) is None:
            config["interceptors"] = [*config.get("interceptors", ()), _Interceptor(self, None)]
            if self._pipelines:
                from counterfoil.pipeline.run.workflow import PipelineWorkflow

                config["workflows"] = [*(config.get("workflows") or ()), PipelineWorkflow]
            config["workflow_runner"] = _passing_through(config["workflow_runner"])
        return config

    async def run_worker(self, worker: Worker, next: Callable[[Worker], Awaitable[None]]) -> None:
        installed = _installed(worker.config(active_config=True))
        background = installed.background if installed else None
        if background is None or background.runtime.ready:
            return await next(worker)
        async with AsyncExitStack() as stack:
            try:
                await self._start(background, stack)
            except BaseException:
                # `async with Worker(…)` waits for ever on a worker that never ran.
                await asyncio.gather(worker.shutdown(), next(worker), return_exceptions=True)
                raise
            await next(worker)

    def _runtime(
        self, client: Client, task_queue: str, commands: dict[str, Callable[..., Any]]
    ) -> WorkerRuntime:
        """The command line's own worker overrides this and `_desk`."""
        return WorkerRuntime(
            client,
            task_queue,
            self.store,
            commands,
            observer=self.observer,
            adopted_at=self._adopted_at,
            max_payload_bytes=self._max_payload_bytes,
        )

    def _desk(self, runtime: WorkerRuntime) -> AwaitService:
        return AwaitService(runtime.client, self.store, runtime.services.codec, self.tokens)

    async def _start(self, background: Background, stack: AsyncExitStack) -> None:
        await self.store.open()
        stack.push_async_callback(self.store.close)
        services = background.runtime.services
        # Asked again, since an SDK may have been set up after the worker was made.
        services.observer = self.observer or services.observer
        await stack.enter_async_context(self._telemetry.watching())
        await background.start(stack)


class _Interceptor(Interceptor):
    def __init__(self, plugin: CounterfoilPlugin, background: Background | None) -> None:
        self.plugin = plugin
        self.background = background
        self.runtime = runtime = background.runtime if background else None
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
