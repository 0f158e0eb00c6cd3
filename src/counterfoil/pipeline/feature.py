"""Adds the pipelines' workflow, activities and commands to a worker."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import Any

from temporalio.client import Client, Plugin

from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import definition_of
from counterfoil.core.record import Record
from counterfoil.engine.codec import StorageCodec
from counterfoil.pipeline.catalog import commands_in, load_all
from counterfoil.pipeline.check.bindings import breaker_of, limit_of
from counterfoil.pipeline.check.scope import Command
from counterfoil.pipeline.check.transports import ReplyTopic
from counterfoil.pipeline.loading import File, Loaded, Pipeline
from counterfoil.pipeline.plan import OperationPlan
from counterfoil.pipeline.run.activities import PipelineActivities
from counterfoil.pipeline.run.operations import PLAN_KEY, OperationCommands
from counterfoil.pipeline.run.trust import Trust
from counterfoil.pipeline.run.workflow import PipelineWorkflow
from counterfoil.temporal.worker.features import Feature, WorkerParts
from counterfoil.temporal.worker.runtime import WorkerRuntime


class PipelineFeature(Feature):
    """Registers the plugin's pipelines on each of its workers."""

    def __init__(
        self, given: Iterable[Pipeline | File], plugin: Plugin, *, signs_tokens: bool
    ) -> None:
        self._pipelines = [p if isinstance(p, Pipeline) else Pipeline(p) for p in given]
        self._plugin = plugin
        self._signs_tokens = signs_tokens

    def add_workflow_code(self, parts: WorkerParts) -> None:
        parts.workflows.append(PipelineWorkflow)

    def add_to_worker(self, runtime: WorkerRuntime, parts: WorkerParts) -> None:
        """Load the pipelines, and raise `PipelineError` if one of them cannot run."""
        pipelines = load_all(
            self._pipelines, runtime.task_queue, runtime.commands, signs_tokens=self._signs_tokens
        )
        if not pipelines:
            return
        trust = _trust(pipelines.values())
        operations = OperationCommands(
            partial(_connections, pipelines), trust.require, partial(_gates, pipelines)
        )
        for fn in _commands(pipelines.values(), operations):
            runtime.commands.setdefault(definition_of(fn).name, fn)
        runtime.command_from_record = partial(
            _command_from_record, runtime.engine.codec, operations
        )
        parts.lifespans.append(operations.lifespan)
        topics = {
            replies: loaded for loaded in pipelines.values() for replies in loaded.planned.replies
        }
        for replies, loaded in topics.items():
            parts.lifespans.append(
                partial(_read_replies, runtime.client, self._plugin, loaded, replies)
            )
        parts.activities += PipelineActivities(pipelines, runtime, operations, trust).all()


def commands_of(pipelines: Collection[Loaded]) -> list[Command]:
    """Return the pipelines' commands without connections, to check values against their types."""
    return list(_commands(pipelines, OperationCommands(lambda _: {}, _trust(pipelines).require)))


def _trust(pipelines: Collection[Loaded]) -> Trust:
    return Trust(
        (path for loaded in pipelines for path in loaded.paths),
        (Path(loaded.source.path).resolve().parent for loaded in pipelines),
    )


def _commands(pipelines: Iterable[Loaded], operations: OperationCommands) -> Iterator[Command]:
    for loaded in pipelines:
        yield from loaded.planned.commands
        for _, plan in commands_in(loaded.planned.plan):
            if operation := plan.get("operation"):
                yield operations.for_lookups(plan["name"], operation)


def _read_replies(
    client: Client, plugin: Plugin, loaded: Loaded, replies: ReplyTopic
) -> AbstractAsyncContextManager[None]:
    from counterfoil.connectors.kafka_replies import kafka_replies

    # The plugin may have been given to the worker alone.
    config = client.config(active_config=True)
    config["plugins"] = [plugin]
    connection = loaded.settings.values.connections[replies.connection]
    return kafka_replies(Client(**config), connection, topic=replies.topic, group=replies.group)


def _connections(pipelines: Mapping[str, Loaded], name: str) -> Mapping[str, Mapping[str, Any]]:
    """Return a pipeline's connections.

    A run may name a pipeline that has since been renamed. It gets each connection that no two of
    the worker's pipelines define differently.
    """
    if name in pipelines:
        return pipelines[name].settings.values.connections
    sets = [loaded.settings.values.connections for loaded in pipelines.values()]
    return {
        key: connection
        for connections in sets
        for key, connection in connections.items()
        if all(other.get(key, connection) == connection for other in sets)
    }


def _gates(pipelines: Mapping[str, Loaded], plan: OperationPlan) -> dict[str, Any]:
    """The binding's limit and breaker in today's file, so that a change reaches runs under way."""
    loaded, name = pipelines.get(plan["pipeline"]), plan["binding"]
    if loaded is None or (connector := loaded.planned.connectors.get(name)) is None:
        return {}
    return {"limit": limit_of(name, connector), "breaker": breaker_of(connector)}


async def _command_from_record(
    codec: StorageCodec, operations: OperationCommands, record: Record
) -> Command | None:
    """Rebuild an operation step's command from the plan that is stored in its record."""
    try:
        [call] = await codec.decode(record.input or "", [dict[str, Any]])
    except (DecodeError, ValueError):
        return None
    if not isinstance(call, dict) or PLAN_KEY not in call:
        return None
    return operations.command(record.command, call[PLAN_KEY])
