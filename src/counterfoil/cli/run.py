"""`counterfoil run`: a command or a pipeline over a file of inputs."""

import gc
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from counterfoil.cli.check import is_pipeline, loaded_pipelines, pipeline_at, settings_option
from counterfoil.cli.errors import BadInput, CliError
from counterfoil.cli.options import (
    Duration,
    RunOptions,
    StoreChoice,
    converter_option,
    input_file,
    input_options,
    json_option,
    store_options,
)
from counterfoil.cli.output import counted, emit, note, say
from counterfoil.cli.stopping import until_stopped

if TYPE_CHECKING:
    from temporalio.converter import DataConverter

    from counterfoil.files.arguments import Arguments
    from counterfoil.files.pipeline_input import PipelineRows
    from counterfoil.runner.connection import TemporalConnection
    from counterfoil.runner.spool import RunSpool
    from counterfoil.store.sql.store import SqlStore


@click.command()
@click.argument("target", metavar="MODULE:COMMAND|PIPELINE.yaml")
@click.argument("path", metavar="FILE")
@click.option(
    "--concurrency",
    type=click.IntRange(1, 1000),
    default=16,
    show_default=True,
    help="The most calls in flight at once.",
)
@click.option(
    "--timeout", type=Duration(), default="60s", show_default=True, help="The limit on one call."
)
@click.option("--dry-run", is_flag=True, help="Check every row, and send nothing.")
@input_options
@settings_option
@click.option("--wait", is_flag=True, help="Stay until a pipeline's parked and waiting runs end.")
@store_options
@converter_option
@json_option
def run(**given: Any) -> None:
    """Run a command or a pipeline once for each row of a file.

    FILE is JSON Lines, a JSON array or CSV, or - for standard input. Every row is checked before
    any is sent, and a second run sends nothing that the first one sent.
    """
    from counterfoil.runner.spool import RunSpool

    options, source = RunOptions(**given), click.get_current_context().get_parameter_source
    typed = {n for n in ("timeout", "settings", "wait") if source(n) is ParameterSource.COMMANDLINE}
    pipeline = is_pipeline(options.target)
    if pipeline and "timeout" in typed:
        raise BadInput("A pipeline's timeouts are in its runtime settings, not in --timeout.")
    if not pipeline and typed - {"timeout"}:
        raise BadInput("--settings and --wait are for a pipeline file.")
    if not options.timeout:
        raise BadInput("--timeout must be more than zero.")
    with RunSpool() as spool:
        exit_code = _run_pipeline(options, spool) if pipeline else _run_command(options, spool)
    raise click.exceptions.Exit(exit_code)


def _run_command(options: RunOptions, spool: "RunSpool") -> int:
    from counterfoil.cli.run_report import CommandReport, progress
    from counterfoil.core.definition import definition_of
    from counterfoil.files.arguments import Arguments
    from counterfoil.runner.sending import Sender, SliceFailed
    from counterfoil.runner.user_code import load_command, load_converter

    fn = load_command(options.target)
    definition, converter = definition_of(fn), load_converter(options.converter, [fn])
    arguments = Arguments(definition, converter.payload_converter, hashed=False, **options.reading)
    _check_file(options, spool, arguments, {"command": definition.name})
    if options.dry_run:
        return 0
    report = CommandReport(options, definition.name, spool.count)

    async def send() -> None:
        async with _connected(options.store, converter, report.close) as (connection, store):
            sender = Sender(
                fn, store, report, concurrency=options.concurrency, timeout=options.timeout
            )
            # Each full collection would otherwise walk all that has been imported.
            gc.freeze()
            try:
                with progress("Sending", spool.count, wanted=not options.as_json) as report.draw:
                    await sender.send(connection, spool)
            except SliceFailed as error:
                raise CliError(str(error)) from None
            finally:
                gc.unfreeze()

    if spool.count:
        until_stopped(send())
    else:
        report.close()
    return report.exit_code


def _run_pipeline(options: RunOptions, spool: "RunSpool") -> int:
    from counterfoil.cli.run_report import PipelineReport
    from counterfoil.files.pipeline_input import PipelineRows
    from counterfoil.runner.pipelines import run_pipeline
    from counterfoil.runner.user_code import load_converter

    signs = options.dry_run or bool(os.environ.get("COUNTERFOIL_RESUME_KEYS", "").strip())
    loaded, *_ = loaded_pipelines(options.target, options.settings, signs=signs)
    converter = load_converter(options.converter, loaded.planned.commands)
    _check_file(options, spool, PipelineRows(loaded, options.reading), {})
    if options.dry_run:
        return 0
    report = PipelineReport(options)

    async def send() -> None:
        async with _connected(options.store, converter, report.close) as (connection, store):
            await run_pipeline(
                connection,
                store,
                loaded.name,
                pipeline_at(options.target, options.settings),
                spool,
                concurrency=options.concurrency,
                report=report.add,
                on_wait=report.waiting if options.wait else None,
            )

    if spool.count:
        until_stopped(send())
    else:
        report.close()
    return report.exit_code


def _check_file(
    options: RunOptions,
    spool: "RunSpool",
    reader: "Arguments | PipelineRows",
    labels: dict[str, str],
) -> None:
    """Fill `spool`. A dry run with `--json` prints each row, with `labels` among its keys."""
    from counterfoil.cli.run_report import progress, shown_input
    from counterfoil.files import Row
    from counterfoil.files.arguments import Checked

    def each(row: Row, checked: Checked) -> None:
        if options.dry_run and options.as_json:
            emit({"line": row.line, "id": checked.id, **labels, "input": shown_input(checked.args)})
        elif spool.count % 1000 == 0:
            draw(spool.count)

    with (
        input_file(options.path, options.format, options.encoding, "Nothing was sent.") as file,
        progress("Checking", None, wanted=not options.as_json) as draw,
    ):
        spool.fill(file, reader, each)
    if options.dry_run and not options.as_json:
        say(f"{file.name} has {counted(spool.count, 'good row')}. Nothing was sent.")
    elif not options.dry_run and not spool.count:
        note(f"{file.name} has no rows.")


@asynccontextmanager
async def _connected(
    choice: StoreChoice, converter: "DataConverter", summarise: Callable[[], None]
) -> AsyncIterator[tuple["TemporalConnection", "SqlStore"]]:
    """Open the store and Temporal. Once both are open, `summarise` runs however the run ends."""
    from counterfoil.cli.temporal import connect
    from counterfoil.runner.connection import is_configured

    if choice.url is None and is_configured():
        note("No store is named, so .counterfoil/effects.db is all that knows what was sent.")
    async with choice.build(create=True) as store, connect(converter) as connection:
        try:
            yield connection, store
        finally:
            summarise()
