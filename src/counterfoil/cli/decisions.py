"""`retry`, `resolve` and `redo`: their options, and which of them go together."""

from typing import Any

import click

from counterfoil.cli.asking import confirm, on_terminal, yes_option
from counterfoil.cli.errors import BadInput
from counterfoil.cli.filters import filter_options
from counterfoil.cli.options import Verb, converter_option, json_option, store_options
from counterfoil.cli.output import note

_orphans = click.option(
    "--orphans", is_flag=True, help="In bulk, also send those that no workflow is waiting for."
)


def _decision_options(verb: Verb) -> Verb:
    options = (
        click.argument("ids", nargs=-1, metavar="[ID]..."),
        click.option("--reason", default="", metavar="TEXT", help="Why. Kept with the decision."),
        click.option("--by", metavar="NAME", help="Who decides. Default: your login name."),
        click.option(
            "--attempt",
            type=click.IntRange(1),
            metavar="N",
            help="The attempt that you looked at. Refused if the record has moved on.",
        ),
        click.option(
            "--import",
            "imports",
            metavar="MODULE:COMMAND",
            multiple=True,
            help="The command's code: to check values, and to send what `run` left.",
        ),
        click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing."),
        filter_options,
        click.option("--all", "everything", is_flag=True, help="In bulk, with no filter."),
        click.option(
            "--rate",
            type=click.FloatRange(0, min_open=True),
            metavar="N",
            default=50,
            show_default=True,
            help="In bulk, decisions a second.",
        ),
        store_options,
        converter_option,
        json_option,
    )
    for option in reversed(options):
        verb = option(verb)
    return verb


@click.command()
@_decision_options
@_orphans
def retry(**options: Any) -> None:
    """Give FAILED_RETRYABLE records one more attempt.

    Name the records, or choose them with filters.
    """
    _decide("retry", None, **options)


@click.command()
@click.option("--happened", is_flag=True, help="The write was made.")
@click.option("--output", metavar="JSON", help="With --happened: what the command would return.")
@click.option("--not-happened", is_flag=True, help="It was not made, and may be retried.")
@click.option("--abandon", is_flag=True, help="Give up on it.")
@yes_option
@_decision_options
def resolve(
    happened: bool, not_happened: bool, abandon: bool, output: str | None, **options: Any
) -> None:
    """Say what became of a write, after checking the provider.

    Name the records, or choose them with filters: by default, among the AMBIGUOUS ones. This
    sends nothing, but after --not-happened a command with a Backoff retries by itself.
    """
    if happened + not_happened + abandon != 1:
        raise BadInput("Give one of --happened, --not-happened and --abandon.")
    if output is not None and not happened:
        raise BadInput("--output goes with --happened.")
    kind = "happened" if happened else "not_happened" if not_happened else "abandon"
    _decide(kind, output, **options)


@click.command()
@click.option("--input", metavar="JSON", help="A corrected input, with the same key.")
@yes_option
@_decision_options
@_orphans
def redo(input: str | None, **options: Any) -> None:
    """Make a write again. If the first was made, this is a second write.

    Name the records, or choose them with --command, --state and other filters. Needs --reason.
    """
    filters = options["filters"]
    if not options["reason"].strip():
        raise BadInput("A redo makes a write again, so it needs --reason TEXT.")
    if input is not None and len(options["ids"]) != 1:
        raise BadInput("--input holds a key, so it goes with one ID.")
    if not options["ids"] and not {"command", "state"} <= filters.keys():
        raise BadInput(
            "A redo makes writes again. Name the records, or give both --command NAME and --state "
            "(dlq, or succeeded to repeat writes that were made)."
        )
    _decide("redo", input, **options)


def _decide(
    kind: str, value: str | None, *, everything: bool, yes: bool = False, **options: Any
) -> None:
    ids, filters = options["ids"], options["filters"]
    if ids and (filters or everything):
        raise BadInput("Name the records or filter them, not both.")
    if not (ids or filters or everything):
        raise BadInput("Name a record, or give a filter such as --command NAME, or --all.")
    if options["attempt"] is not None and len(ids) != 1:
        raise BadInput("--attempt goes with one ID. In bulk, --reason makes a rerun harmless.")
    if not options["rate"] > 0:
        raise BadInput("--rate must be more than zero.")

    import asyncio

    from counterfoil.cli.decision_session import DecisionOptions, DecisionSession
    from counterfoil.cli.stopping import until_stopped

    session = DecisionSession(DecisionOptions(kind, value, **options))
    ask = on_terminal() and not (yes or options["dry_run"])
    if ask and (warning := asyncio.run(session.first_warning())):
        note(f"Warning: {warning}")
        confirm("Go ahead?", yes)
    raise click.exceptions.Exit(until_stopped(session.run()))
