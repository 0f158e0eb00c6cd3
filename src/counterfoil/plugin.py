"""The plugin: it lists the features, and installs them and the engine on each worker."""

import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING

from temporalio.client import ClientConfig
from temporalio.plugin import SimplePlugin
from temporalio.worker import ReplayerConfig, Worker, WorkerConfig

from counterfoil.agents.feature import AgentsFeature
from counterfoil.awaits.feature import AwaitsFeature
from counterfoil.awaits.tokens import Tokens
from counterfoil.control.describing import DescribingFeature
from counterfoil.control.incidents import IncidentsFeature, Webhook
from counterfoil.core.definition import definition_of
from counterfoil.core.limits import Breaker, check_options
from counterfoil.delay.feature import DelayFeature
from counterfoil.delay.model.options import DelayOptions
from counterfoil.engine.observer import Observer
from counterfoil.sagas.feature import SagasFeature
from counterfoil.store import EffectStore, as_store
from counterfoil.store.absent import NEEDS_A_STORE, NoStore
from counterfoil.telemetry.observer import Telemetry
from counterfoil.temporal.worker.features import Feature, WorkerParts
from counterfoil.temporal.worker.installation import PLUGIN_NAME, Installation
from counterfoil.temporal.worker.runtime import WorkerRuntime

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

    from counterfoil.pipeline import Pipeline


class CounterfoilPlugin(SimplePlugin):
    """Give it to `Client.connect`, and every worker of that client runs its commands safely.

    Args:
        store: A URL (`sqlite:///effects.db`, `postgresql://…`), a SQLAlchemy engine, or an
            `EffectStore`. Nothing connects to it until a worker runs. None is for a worker that
            only runs workflows, and uses neither `wait_for`, `hand_off` nor pipelines.
        pipelines: Pipeline files to run on each worker, as paths or as `Pipeline` objects.
        search_attributes: List parked workflows under `CounterfoilState` and `CounterfoilCommand`,
            if the cluster has those two keyword lists.
        adopted_at: When the last worker without the plugin stopped. An activity that was already
            being retried by then is ambiguous.
        max_payload_bytes: The largest payload that the cluster takes.
        observer: Told of each call and each change of state.
        breaker: Gives each command that declares none a breaker with these settings.
        delay: How this worker runs the shards of delayed commands.
        resume_keys: The first signs awaits' resume tokens, and all are accepted. They default to
            `COUNTERFOIL_RESUME_KEYS`.
        callback_url: Where callers reach the HTTP app of awaits. It defaults to
            `COUNTERFOIL_CALLBACK_URL`.
        notify: A `Webhook` that is told when something first needs a person, or a breaker opens.
        shadow: Record each try under `execute_activity`, and stop none. `counterfoil stats` then
            tells what enforcing would have done. It needs the SQL store.

    Raises:
        TypeError: `store` is none of the kinds above.
        ValueError: The store's URL, a resume key or the callback URL is not valid, or `adopted_at`
            has no time zone.
    """

    def __init__(
        self,
        store: "str | URL | Engine | EffectStore | None",
        *,
        pipelines: "Iterable[str | PathLike[str] | Pipeline]" = (),
        search_attributes: bool = False,
        adopted_at: datetime | None = None,
        max_payload_bytes: int = 2 * 1024 * 1024,
        observer: Observer | None = None,
        breaker: Breaker | None = None,
        delay: DelayOptions | None = None,
        resume_keys: str | Iterable[str] | None = None,
        callback_url: str | None = None,
        notify: Webhook | None = None,
        shadow: bool = False,
    ) -> None:
        super().__init__(PLUGIN_NAME)
        if adopted_at is not None and adopted_at.utcoffset() is None:
            raise ValueError("adopted_at needs a time zone, such as tzinfo=UTC")
        self.store: EffectStore = NoStore() if store is None else as_store(store)
        check_options(None, breaker)
        if shadow:
            from counterfoil.store.sql.store import SqlStore

            if not isinstance(self.store, SqlStore):
                raise ValueError("shadow=True needs the SQL store: give a URL or a SqlStore.")
        self.delay = delay
        self.tokens = Tokens(
            os.environ.get("COUNTERFOIL_RESUME_KEYS", "") if resume_keys is None else resume_keys,
            callback_url or os.environ.get("COUNTERFOIL_CALLBACK_URL"),
        )
        features: list[Feature] = [AwaitsFeature(self.tokens), DelayFeature(delay)]
        features.append(SagasFeature())
        features += [DescribingFeature(), IncidentsFeature(notify)]
        features.append(_ReconcileFeature())
        features.append(AgentsFeature())
        if files := [pipelines] if isinstance(pipelines, str | PathLike) else [*pipelines]:
            if store is None:
                raise ValueError(f"A pipeline's steps are commands. {NEEDS_A_STORE}")
            # It is slow to import, and comes first since the others need the commands that it adds.
            from counterfoil.pipeline.feature import PipelineFeature

            features.insert(0, PipelineFeature(files, self, signs_tokens=bool(self.tokens)))
        telemetry = Telemetry(self.store, observer)
        self.installation = Installation(
            self.store,
            features,
            telemetry.observer,
            nullcontext if store is None else telemetry.watching,
            search_attributes,
            adopted_at,
            max_payload_bytes,
            breaker=breaker,
            shadow=shadow,
        )

    @property
    def observer(self) -> Observer | None:
        """The user's own observer, together with OpenTelemetry's if an SDK is set up."""
        return self.installation.observer()

    def configure_client(self, config: ClientConfig) -> ClientConfig:
        # This loads `Control`, which a workflow file that imports the plugin has no use for.
        from counterfoil.control.async_completion import CompletionInterceptor

        # A client that is made from another's config already has one.
        given = config.get("interceptors", ())
        others = [one for one in given if not isinstance(one, CompletionInterceptor)]
        config["interceptors"] = [*others, CompletionInterceptor(self.installation)]
        return config

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        self.installation.configure_worker(config)
        return config

    def configure_replayer(self, config: ReplayerConfig) -> ReplayerConfig:
        self.installation.configure_replayer(config)
        return config

    async def run_worker(self, worker: Worker, next: Callable[[Worker], Awaitable[None]]) -> None:
        await self.installation.run_worker(worker, next)


class _ReconcileFeature(Feature):
    def add_to_worker(self, runtime: WorkerRuntime, parts: WorkerParts) -> None:
        if any(definition_of(fn).ledger for fn in runtime.commands.values()):
            # This loads the readers of files, which no other worker needs.
            from counterfoil.control.reconcile.feature import add_reconciling

            add_reconciling(runtime, parts)
