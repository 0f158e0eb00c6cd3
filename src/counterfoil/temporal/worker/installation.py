"""Puts the engine and the features on a worker. `CounterfoilPlugin` hands its work to this."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.worker import Interceptor, ReplayerConfig, Worker, WorkerConfig
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from counterfoil.core.definition import Lifespan, commands_among, definition_of, find_definition
from counterfoil.core.limits import Breaker
from counterfoil.engine import transactional
from counterfoil.engine.engine import Engine
from counterfoil.engine.observer import Observer
from counterfoil.engine.shadow import ShadowRecorder
from counterfoil.store.absent import NEEDS_A_STORE, NoStore
from counterfoil.store.protocol import EffectStore
from counterfoil.temporal import sdk_internals, wire
from counterfoil.temporal.worker.async_completion import AsyncCompletionInterceptor
from counterfoil.temporal.worker.batch import BatchActivity
from counterfoil.temporal.worker.features import Feature, WorkerParts
from counterfoil.temporal.worker.handoff import Handoffs
from counterfoil.temporal.worker.interceptor import CommandInterceptor
from counterfoil.temporal.worker.lifecycle import run_until_drained, start_parts
from counterfoil.temporal.worker.notifier import WorkflowNotifier
from counterfoil.temporal.worker.operations import OperatorActivities
from counterfoil.temporal.worker.payloads import NotingClient, forget_conversions
from counterfoil.temporal.worker.plugin_order import after_all_plugins
from counterfoil.temporal.worker.runtime import Command, WorkerRuntime
from counterfoil.temporal.worker.search_attributes import has_search_attributes
from counterfoil.temporal.worker.shadow import say_what_is_enforced
from counterfoil.temporal.workflow.interceptor import StepsInterceptor
from counterfoil.temporal.workflow.system_workflows import Convert, Send

F = TypeVar("F", bound=Feature)

PLUGIN_NAME = "counterfoil.CounterfoilPlugin"

# The sandbox would otherwise import these afresh for each workflow run.
_PASSED_THROUGH = (
    "counterfoil",
    "pydantic",
    "pydantic_core",
    "annotated_types",
    "typing_inspection",
)
# Temporal's limit on a payload also counts what it wraps the payload in.
_ENVELOPE_BYTES = 4096
_DEFAULT_SLOTS = 100
_DEFAULT_PLUGIN_SHUTDOWN = timedelta(seconds=60)
_OUT_OF_ORDER = (
    "Another plugin added activities that CounterfoilPlugin could not see, or removed its "
    "interceptors. Put CounterfoilPlugin last among the plugins, and not inside another."
)


@dataclass(eq=False)
class Installation:
    """One plugin's store, features and settings. Most fields are the plugin's own arguments.

    Attributes:
        observer: Gives the observer, which may change when an OpenTelemetry SDK is set up.
        telemetry: Surrounds each worker's run, while the store is open.
        home_queue: The task queue that new records name, if not the worker's own.
        on_dev_server: Whether the workers use a dev server, while the store may serve a cluster.
        on_call: As `Engine.on_call`.
        commands: Those of all its workers, so that a `Control` in this process can check types.
    """

    store: EffectStore
    features: Sequence[Feature]
    observer: Callable[[], Observer | None]
    telemetry: Lifespan
    search_attributes: bool
    adopted_at: datetime | None
    max_payload_bytes: int
    breaker: Breaker | None = None
    home_queue: str | None = None
    on_dev_server: bool = False
    shadow: bool = False
    on_call: Callable[[str], None] | None = None
    commands: dict[str, Command] = field(default_factory=dict)

    @staticmethod
    def of(client: Client | None) -> "Installation | None":
        """That of the client's `CounterfoilPlugin`, if it has one."""
        found = (
            getattr(p, "installation", None) for p in (client.config()["plugins"] if client else ())
        )
        return next((one for one in found if isinstance(one, Installation)), None)

    def feature(self, kind: type[F]) -> F:
        return next(feature for feature in self.features if isinstance(feature, kind))

    def engine(self, client: Client) -> Engine:
        only_queue = self.home_queue if self.on_dev_server else None
        notifier = WorkflowNotifier(client, only_queue=only_queue)
        engine = Engine(self.store, client.data_converter, self.observer(), notifier)
        engine.gates.default_breaker = self.breaker
        engine.on_call = self.on_call
        return engine

    def configure_worker(self, config: WorkerConfig) -> None:
        """Install once every other plugin has run, since any of them may add activities."""
        if (installed := _Installed.among(config)) is not None:
            if installed.installation is not self:
                raise ValueError("This worker has two CounterfoilPlugins. Keep only the client's.")
            return
        installed = _Installed(self)
        config["interceptors"] = [*config.get("interceptors", ()), installed]
        after_all_plugins(
            config,
            lambda plugin: getattr(plugin, "installation", None) is self,
            partial(self._install, installed=installed),
        )

    def _install(self, config: WorkerConfig, installed: "_Installed") -> None:
        runtime, parts = self._runtime(config), installed.parts
        installed.runtime = runtime
        runtime.shadow = ShadowRecorder(runtime.engine) if self.shadow else None
        has_store = not isinstance(self.store, NoStore)
        if runtime.commands and not has_store:
            raise ValueError(
                f"This worker has the command {min(runtime.commands)}. {NEEDS_A_STORE}"
            )
        for feature in self.features:
            feature.add_to_worker(runtime, parts)
        operator = OperatorActivities(runtime)
        if runtime.commands or runtime.command_from_record:
            parts.system_workflows += [Send, Convert]
            parts.system_activities += [operator.send, operator.convert]
        runtime.commands[wire.HANDOFF] = handoff = Handoffs(runtime.client).start
        self.commands |= runtime.commands
        activities = [*(config.get("activities") or ()), *parts.activities]
        if not activities:
            # Our own activities must not make a workflow-only worker take those of other workers.
            config["no_remote_activities"] = True
        ours: list[Command] = [handoff, *parts.local_activities]
        if has_store:
            ours += [BatchActivity(runtime).run, operator.decide]
        config["activities"] = [*activities, *ours]
        installed.activities = None if activities else len(ours)
        parts.interceptors.append(AsyncCompletionInterceptor())
        parts.interceptors.append(CommandInterceptor(runtime))
        self._add_workflow_code(config, installed)
        if runtime.engine.codec.is_portable:
            config["client"] = NotingClient(runtime.client)
        if config.get("plugin_shutdown_timeout") == _DEFAULT_PLUGIN_SHUTDOWN:
            # Draining ends by itself at the calls' deadlines, which may be further off than this.
            config["plugin_shutdown_timeout"] = None

    def configure_replayer(self, config: ReplayerConfig) -> None:
        if _Installed.among(config) is None:
            self._add_workflow_code(config, _Installed(self))

    async def run_worker(self, worker: Worker, run: Callable[[Worker], Awaitable[None]]) -> None:
        config = worker.config(active_config=True)
        installed = _Installed.among(config)
        # A plugin that was given to both the client and the worker gets here twice.
        if installed is not None and installed.runtime is not None and installed.runtime.ready:
            return await run(worker)
        forget_conversions()
        async with AsyncExitStack() as last, AsyncExitStack() as stack:
            try:
                if installed is None or (runtime := installed.runtime_for(config)) is None:
                    raise ValueError(_OUT_OF_ORDER)
                if runtime.shadow:
                    say_what_is_enforced(runtime)
                    await stack.enter_async_context(runtime.shadow.store_opened())
                else:
                    await self.store.open()
                    stack.push_async_callback(self.store.close)
                # An OpenTelemetry SDK may have been set up since the worker was made.
                runtime.engine.observe_with(self.observer())
                await stack.enter_async_context(self.telemetry())
                if self.search_attributes:
                    runtime.indexed = await has_search_attributes(runtime.client)
                await start_parts(runtime, installed.parts, stack)
            except BaseException:
                # `async with Worker(…)` would wait for ever on a worker that never ran.
                await asyncio.gather(worker.shutdown(), run(worker), return_exceptions=True)
                raise
            last.enter_context(sdk_internals.awaited_at_exit(worker))
            await run_until_drained(worker, run(worker), runtime, installed.parts)

    def _runtime(self, config: WorkerConfig) -> WorkerRuntime:
        client, commands = config["client"], commands_among(config.get("activities") or ())
        for fn in commands.values():
            if problem := transactional.unsupported(definition_of(fn), self.store):
                raise ValueError(problem)
        plain = [fn for fn in config.get("activities") or () if find_definition(fn) is None]
        executor = config.get("activity_executor")
        if executor is not None and not isinstance(executor, ThreadPoolExecutor):
            for name, fn in commands.items():
                if not definition_of(fn).is_async:
                    raise ValueError(f"{name} is a sync command, and needs a ThreadPoolExecutor.")
        return WorkerRuntime(
            client,
            self.engine(client),
            self.home_queue or config["task_queue"],
            commands,
            self.adopted_at,
            self._max_output_bytes(client.data_converter),
            max_waiting=(config.get("max_concurrent_activities") or _DEFAULT_SLOTS) // 4,
            plain_activities=set(filter(None, map(sdk_internals.activity_type_of, plain))),
        )

    def _max_output_bytes(self, converter: DataConverter) -> int | None:
        return None if converter.external_storage else self.max_payload_bytes - _ENVELOPE_BYTES

    def _add_workflow_code(
        self, config: WorkerConfig | ReplayerConfig, installed: "_Installed"
    ) -> None:
        parts = installed.parts
        for feature in self.features:
            feature.add_workflow_code(parts)
        commands = installed.runtime.commands.values() if installed.runtime else ()
        steps = StepsInterceptor(map(definition_of, commands), shadow=self.shadow)
        # Ours keep the plugin's own place among the interceptors of other plugins.
        others = list(config.get("interceptors", ()))
        place = others.index(installed) if installed in others else len(others)
        others[place : place + 1] = [installed, steps, *parts.interceptors]
        config["interceptors"] = others
        if parts.workflows:
            config["workflows"] = [*(config.get("workflows") or ()), *parts.workflows]
        runner = config["workflow_runner"]
        if isinstance(runner, SandboxedWorkflowRunner):
            restrictions = runner.restrictions.with_passthrough_modules(*_PASSED_THROUGH)
            config["workflow_runner"] = dataclasses.replace(runner, restrictions=restrictions)


@dataclass(eq=False)
class _Installed(Interceptor):
    """Intercepts nothing. It keeps what was installed in the worker's config until that runs.

    Attributes:
        activities: For a worker that is set to poll for no activities, the number of local ones.
    """

    installation: Installation
    runtime: WorkerRuntime | None = None
    parts: WorkerParts = field(default_factory=WorkerParts)
    activities: int | None = None

    def runtime_for(self, config: WorkerConfig) -> WorkerRuntime | None:
        """The runtime, unless the worker was given activities that it would never run properly."""
        activities = config.get("activities") or ()
        if self.runtime is None or self.activities not in (None, len(activities)):
            return None
        known = commands_among(activities).keys() <= self.runtime.commands.keys()
        return self.runtime if known else None

    @staticmethod
    def among(config: WorkerConfig | ReplayerConfig) -> "_Installed | None":
        return next((i for i in config.get("interceptors", ()) if isinstance(i, _Installed)), None)
