"""`counterfoil run`: a command or a pipeline over a file of inputs."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from counterfoil.cli.check import is_pipeline, settings_option
from counterfoil.cli.errors import BadInput
from counterfoil.cli.options import (
    Duration,
    StoreChoice,
    converter_option,
    input_file,
    input_options,
    json_option,
    store_options,
)
from counterfoil.cli.output import counted, emit, note, say

if TYPE_CHECKING:
    from temporalio.converter import DataConverter

    from counterfoil.runner.report import Tally
    from counterfoil.runner.sending import Plan
    from counterfoil.runner.spool import RunSpool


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
def run(
    target: str,
    path: str,
    concurrency: int,
    timeout: timedelta,
    dry_run: bool,
    format: str | None,
    encoding: str | None,
    reading: dict[str, Any],
    settings: str | None,
    wait: bool,
    store: StoreChoice,
    converter: str | None,
    as_json: bool,
) -> None:
    """Run a command or a pipeline once for each row of a file.

    FILE is JSON Lines, a JSON array or CSV, or - for standard input. Every row is checked before
    any is sent, and a second run sends nothing that the first one sent.
    """
    from counterfoil.cli.hints import decision_flags
    from counterfoil.cli.loading import load_command, load_converter
    from counterfoil.cli.stopping import until_stopped
    from counterfoil.core.definition import definition_of
    from counterfoil.files import Row
    from counterfoil.files.arguments import Arguments, Checked
    from counterfoil.runner.report import Tally, progress
    from counterfoil.runner.sending import Plan
    from counterfoil.runner.spool import RunSpool

    source = click.get_current_context().get_parameter_source
    typed = {n for n in ("timeout", "settings", "wait") if source(n) is ParameterSource.COMMANDLINE}
    if is_pipeline(target):
        from counterfoil.cli.run_pipeline import Options, run_pipeline

        if "timeout" in typed:
            raise BadInput("A pipeline's timeouts are in its runtime settings, not in --timeout.")
        options = Options(target, settings, concurrency, wait, dry_run, store, converter, as_json)
        with input_file(path, format, encoding, "Nothing was sent.") as file:
            return run_pipeline(options, file, reading)
    if typed - {"timeout"}:
        raise BadInput("--settings and --wait are for a pipeline file.")
    if not timeout:
        raise BadInput("--timeout must be more than zero.")
    fn = load_command(target)
    definition, data_converter = definition_of(fn), load_converter(converter, [fn])
    arguments = Arguments(definition, data_converter.payload_converter, **reading)
    showing = dry_run and as_json

    def checked(row: Row, found: Checked) -> None:
        if showing:
            given = found.args[0] if len(found.args) == 1 else found.args
            emit({"line": row.line, "id": found.id, "command": definition.name, "input": given})
        elif spool.count % 1000 == 0:
            draw(spool.count)

    with RunSpool() as spool:
        with (
            input_file(path, format, encoding, "Nothing was sent.") as file,
            progress("Checking", None, wanted=not as_json) as draw,
        ):
            spool.fill(file, arguments, checked)
        if dry_run:
            if not as_json:
                say(f"{file.name} has {counted(spool.count, 'good row')}. Nothing was sent.")
            return
        flags = decision_flags(store, converter, target)
        tally = Tally(definition.name, spool.count, as_json, store.flags(), flags)
        if spool.count:
            plan = Plan(fn, concurrency, timeout, flags)
            until_stopped(_send(plan, spool, tally, store, data_converter))
        else:
            note(f"{file.name} has no rows.")
            tally.close()
    raise click.exceptions.Exit(tally.exit_code)


async def _send(
    plan: "Plan", spool: "RunSpool", tally: "Tally", choice: StoreChoice, converter: "DataConverter"
) -> None:
    from counterfoil.cli.temporal import connect, is_configured
    from counterfoil.runner.report import progress
    from counterfoil.runner.sending import Sender

    if choice.url is None and is_configured():
        note("No store is named, so .counterfoil/effects.db is all that knows what was sent.")
    async with choice.build(create=True) as store, connect(converter) as connection:
        try:
            with progress("Sending", spool.count, wanted=not tally.as_json) as draw:
                await Sender(plan, store, tally, draw).send(connection, spool)
        finally:
            tally.close()
