"""`counterfoil run` on a pipeline file: one workflow for each row, on a worker in this process."""

import asyncio
import logging
import os
import shlex
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast

import click
from temporalio.converter import DataConverter
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from counterfoil.cli import errors
from counterfoil.cli.check import loaded_pipelines, pipeline_at
from counterfoil.cli.hints import decision_flags, with_flags
from counterfoil.cli.loading import load_converter
from counterfoil.cli.options import StoreChoice
from counterfoil.cli.output import as_text, counted, emit, note, say, table
from counterfoil.cli.stopping import until_stopped
from counterfoil.cli.temporal import connect, is_configured
from counterfoil.common.text import trimmed
from counterfoil.core.errors import CommandFailed
from counterfoil.files import InputFile, Row
from counterfoil.files.arguments import Arguments, Checked
from counterfoil.files.pipeline_input import PipelineRows
from counterfoil.pipeline.loading import Loaded
from counterfoil.runner.pipelines import LISTED, Outcome, Runs
from counterfoil.runner.spool import RunSpool
from counterfoil.runner.worker import home_queue, plugin_for
from counterfoil.temporal import wire

_RESULTS = ("completed", "failed", "parked", "waiting")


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
    rows = PipelineRows(loaded, converter, reading)

    def checked(row: Row, found: Checked) -> None:
        if options.dry_run and options.as_json:
            emit({"line": row.line, "id": found.id, "input": found.args[0]})

    with RunSpool() as spool:
        spool.fill(file, cast(Arguments, rows), checked)
        if options.dry_run:
            if not options.as_json:
                say(f"{file.name} has {counted(spool.count, 'good row')}. Nothing was sent.")
            return
        report = _Report(options)
        if spool.count:
            until_stopped(_run(options, loaded, spool, report, converter))
        else:
            note(f"{file.name} has no rows.")
            report.close()
    raise click.exceptions.Exit(report.exit_code)


class _Report:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._counts: Counter[str] = Counter()

    @property
    def exit_code(self) -> int:
        if self._counts["failed"]:
            return errors.FAILED
        return errors.PARKED if self._counts["parked"] or self._counts["waiting"] else 0

    def add(self, outcome: Outcome) -> None:
        options = self._options
        self._counts[outcome.result] += 1
        flags = decision_flags(options.store, options.converter, options.target)
        for step in outcome.steps:
            waiting = step["state"] == wire.AWAITING
            own = step["next"] + decision_flags(options.store, options.converter, None)
            step["next"] = own if waiting else with_flags(step["next"], step["id"], flags)
        if options.as_json:
            emit(outcome)
        elif self._counts[outcome.result] <= LISTED:
            gave = f": {trimmed(as_text(outcome.output), 100)}" * (outcome.result == "completed")
            say(f"line {outcome.line} {outcome.result} ({outcome.workflow_id}){gave}")
            if outcome.reason:
                say(f"  {outcome.reason}")
            for step in outcome.steps[:LISTED]:
                say(f"  {step['id']} is {step['state']}: {step['reason']}")
                say(f"    {step['next']}")

    def close(self) -> None:
        counts = {result: self._counts[result] for result in _RESULTS}
        if self._options.as_json:
            emit({"summary": counts})
            return
        if max(counts.values()) > LISTED:
            say(f"Only the first {LISTED} of each kind are listed. For all, use --json.")
        if counts["parked"] or counts["waiting"]:
            target = shlex.quote(self._options.target)
            say(f"Those runs go on when a worker has {target}: run this command again.")
        table([(result, f"{n:,}") for result, n in counts.items()], heading=False)


async def _run(
    options: Options, loaded: Loaded, spool: RunSpool, report: _Report, converter: DataConverter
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
        runs = Runs(connection.client, store, loaded, queue, report.add, options.wait)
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
