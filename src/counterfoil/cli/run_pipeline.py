"""`counterfoil run` on a pipeline file: one workflow for each row, on a worker in this process."""

import asyncio
import json
import logging
import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, cast

import click
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.converter import DataConverter
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from counterfoil.cli import errors
from counterfoil.cli.check import loaded_pipelines, pipeline_at
from counterfoil.cli.hints import decision_flags, with_flags
from counterfoil.cli.inputs import BadRow, InputFile, Row
from counterfoil.cli.inputs.arguments import Arguments, Checked, adapter_for, schema_of
from counterfoil.cli.inputs.shaping import Shaper
from counterfoil.cli.loading import load_converter
from counterfoil.cli.options import StoreChoice
from counterfoil.cli.output import as_text, counted, emit, note, say, table
from counterfoil.cli.running.spool import Item, Spool
from counterfoil.cli.running.worker import home_queue, plugin_for
from counterfoil.cli.stopping import until_stopped
from counterfoil.cli.temporal import connect, is_configured
from counterfoil.core import wire
from counterfoil.core.awaits import AwaitState
from counterfoil.core.decoding import Misfit
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import CommandFailed, InvalidCommand
from counterfoil.core.fingerprint import canonical, fingerprint
from counterfoil.core.text import trimmed
from counterfoil.core.values import State
from counterfoil.dispatch.job import meaning
from counterfoil.dispatch.sealer import Sealer
from counterfoil.pipeline.calling import Code
from counterfoil.pipeline.loading import Loaded
from counterfoil.pipeline.plan import WORKFLOW
from counterfoil.pipeline.trust import Trust
from counterfoil.store.awaits import AwaitStore
from counterfoil.store.protocol import Filter, read
from counterfoil.store.sql import SqlStore

_RESULTS = ("completed", "failed", "parked", "waiting")
_LISTED = 20
_LOOK_SECONDS = 0.5


@dataclass(frozen=True)
class Options:
    target: str
    settings: str | None
    concurrency: int
    wait: bool
    dry_run: bool
    store: StoreChoice
    converter: str | None
    as_json: bool


def run_pipeline(options: Options, file: InputFile, reading: dict[str, Any]) -> None:
    signs = options.dry_run or bool(os.environ.get("COUNTERFOIL_RESUME_KEYS", "").strip())
    loaded, *_ = loaded_pipelines(options.target, options.settings, signs=signs)
    converter = load_converter(options.converter, loaded.planned.commands)
    rows = _Rows(loaded, converter, reading)

    def checked(row: Row, found: Checked) -> None:
        if options.dry_run and options.as_json:
            emit({"line": row.line, "id": found.id, "input": found.args[0]})

    with Spool() as spool:
        spool.fill(file.name, file.rows(rows.fields), cast(Arguments, rows), checked)
        if options.dry_run:
            if not options.as_json:
                say(f"{file.name} has {counted(spool.rows, 'good row')}. Nothing was sent.")
            return
        report = _Report(options)
        if spool.rows:
            until_stopped(_run(options, loaded, spool, report, converter))
        else:
            note(f"{file.name} has no rows.")
            report.close()
    raise click.exceptions.Exit(report.exit_code)


class _Rows:
    """Checks a row as the first step will: against its types, and for its key."""

    def __init__(self, loaded: Loaded, converter: DataConverter, reading: dict[str, Any]) -> None:
        self._types = loaded.planned.input_types
        self._code = Code(Trust(loaded.paths, ()))
        self._converter = converter.payload_converter
        self._first = loaded.planned.plan["steps"][0].get("command")
        plain = self._first and "operation" not in self._first
        self._definition = definition_of(loaded.planned.commands[0]) if plain else None
        [schema], shared = schema_of([adapter_for(next(iter(self._types), None))])
        self._shaper = Shaper(schema | shared, **reading)
        key = self._first["key"] if self._first else []
        self.fields = self._shaper.fields or [name.split(".")[0] for name in key]

    def check(self, row: Row) -> Checked:
        value = self._shaper.shape(row)
        try:
            for kind in self._types:
                self._code.values.read(value, kind)
            identity, digest = self._identify(value)
        except Misfit as misfit:
            raise BadRow(row.line, trimmed(str(misfit), 300)) from None
        except InvalidCommand as error:
            raise BadRow(row.line, error.message) from None
        return Checked(identity, digest, [value], [wire.json_payload(value)])

    def _identify(self, value: Any) -> tuple[str, str]:
        plan, code, definition = self._first, self._code, self._definition
        if plan is None:
            return _digest(value), ""
        if definition is None:
            typed = code.plain(value, plan["takes"], as_json=False)
            return code.command_id(plan, value, value), fingerprint(canonical(typed, str))
        argument = code.read(value, plan["takes"], definition.arg_types[0] or Any)
        meant = meaning(definition, [argument], self._converter)
        return code.command_id(plan, value, argument), fingerprint(meant)


def _digest(value: Any) -> str:
    return fingerprint(canonical(value, str)).removeprefix("v1:")[:24]


@dataclass
class _Outcome:
    line: int
    workflow_id: str
    result: str
    output: Any = None
    reason: str = ""
    steps: list[dict[str, Any]] = field(default_factory=list)


class _Report:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._counts: Counter[str] = Counter()

    @property
    def exit_code(self) -> int:
        if self._counts["failed"]:
            return errors.FAILED
        return errors.PARKED if self._counts["parked"] or self._counts["waiting"] else 0

    def add(self, outcome: _Outcome) -> None:
        options = self._options
        self._counts[outcome.result] += 1
        flags = decision_flags(options.store, options.converter, options.target)
        for step in outcome.steps:
            waiting = step["state"] == wire.AWAITING
            own = step["next"] + decision_flags(options.store, options.converter, None)
            step["next"] = own if waiting else with_flags(step["next"], step["id"], flags)
        if options.as_json:
            emit(outcome)
        elif self._counts[outcome.result] <= _LISTED:
            gave = f": {trimmed(as_text(outcome.output), 100)}" * (outcome.result == "completed")
            say(f"line {outcome.line} {outcome.result} ({outcome.workflow_id}){gave}")
            if outcome.reason:
                say(f"  {outcome.reason}")
            for step in outcome.steps[:_LISTED]:
                say(f"  {step['id']} is {step['state']}: {step['reason']}")
                say(f"    {step['next']}")

    def close(self) -> None:
        counts = {result: self._counts[result] for result in _RESULTS}
        if self._options.as_json:
            emit({"summary": counts})
            return
        if max(counts.values()) > _LISTED:
            say(f"Only the first {_LISTED} of each kind are listed. For all, use --json.")
        if counts["parked"] or counts["waiting"]:
            target = shlex.quote(self._options.target)
            say(f"Those runs go on when a worker has {target}: run this command again.")
        table([(result, f"{n:,}") for result, n in counts.items()], heading=False)


async def _run(
    options: Options, loaded: Loaded, spool: Spool, report: _Report, converter: DataConverter
) -> None:
    if options.store.url is None and is_configured():
        note("No store is named, so .counterfoil/effects.db is all that knows what was sent.")
    async with options.store.build(create=True) as store, connect(converter) as connection:
        # Stable, so that the next run of this file on this store picks up the runs that are left.
        queue = home_queue(loaded.name, store).replace("-run.", "-pipeline.", 1)
        pipelines = [pipeline_at(options.target, options.settings)]
        worker = Worker(
            connection.client,
            task_queue=queue,
            plugins=[plugin_for(connection, store, queue, pipelines=pipelines)],
            workflow_runner=UnsandboxedWorkflowRunner(),
            graceful_shutdown_timeout=timedelta(seconds=60),
            # This worker is short-lived, and the next must not wait for its cache to be given up.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        )
        runs = _Runs(connection.client, store, loaded, queue, report.add, options.wait)
        items = (item for some in spool.slices() for item in some)
        activity_log = logging.getLogger("temporalio.activity")
        activity_log.addFilter(_is_news)
        try:
            async with worker, asyncio.TaskGroup() as lanes:
                for _ in range(options.concurrency):
                    lanes.create_task(runs.lane(items, lanes))
        finally:
            activity_log.removeFilter(_is_news)
            report.close()


def _is_news(record: logging.LogRecord) -> bool:
    """Temporal logs each failed command, which the report is about to explain."""
    return not (record.exc_info and isinstance(record.exc_info[1], CommandFailed))


class _Runs:
    def __init__(
        self,
        client: Client,
        store: SqlStore,
        loaded: Loaded,
        queue: str,
        report: Callable[[_Outcome], None],
        wait: bool,
    ) -> None:
        self._client = client
        self._store = store
        self._name = loaded.name
        self._queue = queue
        self._report = report
        self._wait = wait

    async def lane(self, items: Iterator[Item], tasks: asyncio.TaskGroup) -> None:
        for item in items:
            value = json.loads(item.payloads[0].data)
            handle = await self._client.start_workflow(
                WORKFLOW,
                {"pipeline": self._name, "input": value},
                id=f"{self._queue.removeprefix('counterfoil-')}.{_digest(value)}",
                task_queue=self._queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )
            await self._follow(item.line, handle.id, tasks)

    async def _follow(
        self, line: int, workflow_id: str, tasks: asyncio.TaskGroup, *, to_end: bool = False
    ) -> None:
        outcome = await self._settled(line, workflow_id, to_end)
        if outcome.steps and self._wait:
            for step in outcome.steps[:_LISTED]:
                note(f"line {line}: {step['id']} is {step['state']}. {step['next']}")
            tasks.create_task(self._follow(line, workflow_id, tasks, to_end=True))
            return
        self._report(outcome)
        if outcome.result == "completed":
            for started in await self._handed_off(workflow_id):
                await self._follow(line, started, tasks)

    async def _settled(self, line: int, workflow_id: str, to_end: bool) -> _Outcome:
        ending = asyncio.create_task(self._client.get_workflow_handle(workflow_id).result())
        try:
            while not (await asyncio.wait([ending], timeout=None if to_end else _LOOK_SECONDS))[0]:
                if steps := await self._at_rest(workflow_id):
                    waiting = all(step["state"] == wire.AWAITING for step in steps)
                    result = "waiting" if waiting else "parked"
                    return _Outcome(line, workflow_id, result, steps=steps)
            return _Outcome(line, workflow_id, "completed", ending.result())
        except WorkflowFailureError as error:
            cause: Any = error.cause
            while type(cause).__name__ == "ActivityError" and cause.cause:
                cause = cause.cause
            return _Outcome(line, workflow_id, "failed", reason=trimmed(cause.message, 1000))
        finally:
            ending.cancel()

    async def _at_rest(self, workflow_id: str) -> list[dict[str, Any]]:
        """The open steps, if each needs a person or an answer, and the store says the same."""
        handle = self._client.get_workflow_handle(workflow_id)
        try:
            steps: list[dict[str, Any]] = await handle.query(wire.STEPS_QUERY)
            if not steps or any(s["state"] == "RUNNING" or s.get("automatic") for s in steps):
                return []
            if moved := [step["id"] for step in steps if await self._has_moved(step)]:
                await handle.signal(wire.WAKE_SIGNAL, moved)
                return []
            described = (await handle.describe()).raw_description
            busy = described.pending_activities or described.HasField("pending_workflow_task")
            return [] if busy or steps != await handle.query(wire.STEPS_QUERY) else steps
        except RPCError:  # It has just ended, or the server is busy. Its result will tell.
            return []

    async def _has_moved(self, step: dict[str, Any]) -> bool:
        if step["state"] == wire.AWAITING:
            found, now = await AwaitStore(self._store).read(step["id"])
            return not (found and found.state is AwaitState.OPEN and (found.deadline or 0) > now)
        record = await read(self._store, step["id"])
        return record is None or (record.state, record.attempt) != (step["state"], step["attempt"])

    async def _handed_off(self, workflow_id: str) -> list[str]:
        """The runs that this one started on this worker's queue, which no other worker has."""
        where = Filter([State.SUCCEEDED], wire.HANDOFF, workflow_id)
        sealer, started = Sealer(self._client.data_converter), []
        for record in await self._store.find(where, None, 10_000):
            [target, _] = await sealer.open(record.input) if record.input else [{}, None]
            if target.get("task_queue") == self._queue and target["workflow"] == WORKFLOW:
                started += await sealer.open(record.output or "")
        return started
