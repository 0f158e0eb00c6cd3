"""`counterfoil doctor`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from counterfoil.cli.errors import FAILED, CliError
from counterfoil.cli.options import StoreChoice, json_option, store_options
from counterfoil.cli.output import counted, emit, say
from counterfoil.common.text import printable

if TYPE_CHECKING:
    from counterfoil.common.findings import Finding


@click.command()
@click.option(
    "--import",
    "modules",
    metavar="MODULE",
    multiple=True,
    help="A module whose bindings to check, such as worker. May be repeated.",
)
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning too.")
@store_options
@json_option
def doctor(modules: tuple[str, ...], strict: bool, store: StoreChoice, as_json: bool) -> None:
    """Check Temporal, the store and the bindings, and say how to fix each.

    Run it where a worker runs, with the worker's settings. It changes nothing, and calls no
    provider.
    """
    levels = []
    for finding in _findings(store, modules):
        levels.append(finding.level)
        if as_json:
            emit(finding._asdict())
            continue
        colour = {"ok": "green", "warning": "yellow", "failed": "red"}[finding.level]
        label = finding.level if finding.level == "ok" else finding.level.upper()
        head = click.style(f"{label:<8}", fg=colour, bold=finding.level != "ok")
        click.echo(head + printable(f"{finding.check}: {finding.message}"))
        if finding.fix:
            say(f"{'':<8}{finding.fix}")
    failures, warnings = levels.count("failed"), levels.count("warning")
    if not as_json:
        say(f"{counted(failures, 'failure')}, {counted(warnings, 'warning')}.")
    if failures or (strict and warnings):
        raise click.exceptions.Exit(FAILED)


def _findings(choice: StoreChoice, modules: tuple[str, ...]) -> Iterator["Finding"]:
    import asyncio

    from counterfoil.cli import checkups
    from counterfoil.common.findings import Finding
    from counterfoil.store.admin.health import examine

    yield from asyncio.run(checkups.of_temporal())
    try:
        store = choice.build()
    except CliError as error:
        fix = f"To make a new one, run: counterfoil migrate{choice.flags()}"
        yield Finding("store", "failed", error.message, fix if error.exit_code == FAILED else "")
    else:
        yield from examine(store, choice.flags())
    if choice.url is None or choice.url.lower().startswith("sqlite"):
        yield from checkups.of_sqlite_behind_temporal()
    for module in modules:
        yield from checkups.of_bindings(module)
