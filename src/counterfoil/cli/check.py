"""`counterfoil check`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from counterfoil.cli.errors import BAD_INPUT, BadInput
from counterfoil.cli.options import json_option, store_options
from counterfoil.cli.output import counted, emit, note, say

if TYPE_CHECKING:
    from counterfoil.pipeline import Pipeline
    from counterfoil.pipeline.loading import Loaded

settings_option = click.option(
    "--settings",
    metavar="FILE",
    envvar="COUNTERFOIL_SETTINGS",
    show_envvar=True,
    help="A pipeline's runtime settings. Default: counterfoil.yaml beside it.",
)


def is_pipeline(target: str) -> bool:
    return target.lower().endswith((".yaml", ".yml"))


def pipeline_at(path: str, settings: str | None) -> "Pipeline":
    """Return the pipeline at `path`, and make its folder and the current one importable."""
    from counterfoil.pipeline import Pipeline

    for folder in (os.getcwd(), str(Path(path).resolve().parent)):
        if folder not in sys.path:
            sys.path.insert(0, folder)
    return Pipeline(path, settings)


def loaded_pipelines(path: str, settings: str | None, *, signs: bool = True) -> "list[Loaded]":
    """Load a pipeline and the files that subscribe to it, or print their errors and exit."""
    from counterfoil.pipeline import PipelineError
    from counterfoil.pipeline.catalog import load_all

    try:
        return list(load_all([pipeline_at(path, settings)], "", {}, signs_tokens=signs).values())
    except PipelineError as error:
        for problem in error.problems:
            note(str(problem))
        found = counted(len(error.problems), "error")
        raise BadInput(f"{path} has {found}. Nothing was sent.") from None


def commands_of(path: str) -> list[Callable[..., Any]]:
    """Return a pipeline's commands for `--import`, which uses their types and sends nothing."""
    from counterfoil.pipeline.feature import commands_of

    return commands_of(loaded_pipelines(path, os.environ.get("COUNTERFOIL_SETTINGS")))


def _print_schema(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        import json

        from counterfoil.pipeline.parse.model import json_schema

        click.echo(json.dumps(json_schema(), indent=2))
        ctx.exit()


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--structure-only",
    is_flag=True,
    help="Import no code, and only warn of features that cannot run here.",
)
@settings_option
@json_option
@click.option(
    "--json-schema",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_schema,
    help="Print the JSON Schema for editors, and exit.",
)
@store_options
def check(
    files: tuple[str, ...], structure_only: bool, settings: str | None, as_json: bool, store: object
) -> None:
    """Report every mistake in pipeline files.

    It builds no provider, reads no secret and opens no store.
    """
    from counterfoil.pipeline import Pipeline

    failed = False
    for file in files:
        # A structure check imports no code, so it leaves `sys.path` alone.
        pipeline = Pipeline(file) if structure_only else pipeline_at(file, settings)
        problems = pipeline.check(structure_only=structure_only)
        for problem in problems:
            emit(problem) if as_json else say(str(problem))
        severities = [problem.severity for problem in problems]
        errors, warnings = severities.count("error"), severities.count("warning")
        failed |= errors > 0
        if not as_json:
            verdict = counted(errors, "error") if errors else "OK"
            say(f"{file}: {verdict}" + f", {counted(warnings, 'warning')}" * (warnings > 0))
    if failed:
        raise click.exceptions.Exit(BAD_INPUT)
