"""`undo`: reverses writes, whoever holds them."""

from typing import TYPE_CHECKING, Any

import click

from counterfoil.cli import errors
from counterfoil.cli.asking import confirm, on_terminal, yes_option
from counterfoil.cli.errors import BadInput
from counterfoil.cli.hints import decision_flags, with_flags
from counterfoil.cli.options import StoreChoice, converter_option, json_option, store_options
from counterfoil.cli.output import emit, note, say

if TYPE_CHECKING:
    from counterfoil.control import Report


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--keep", is_flag=True, help="The opposite: let a write stand that was let go.")
@click.option("--reason", default="", metavar="TEXT", help="Why. Kept with the decision.")
@click.option("--by", metavar="NAME", help="Who decides. Default: your login name.")
@click.option(
    "--attempt",
    type=click.IntRange(1),
    metavar="N",
    help="The attempt that you looked at. Refused if the record has moved on.",
)
@click.option(
    "--import",
    "imports",
    metavar="MODULE:COMMAND",
    multiple=True,
    help="The command's code: for a write from before its undo, or one that has no worker.",
)
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@yes_option
@store_options
@converter_option
@json_option
def undo(ids: tuple[str, ...], yes: bool, **options: Any) -> None:
    """Undo writes, in the order given. One that was not made is never sent.

    A worker runs each undo, once it is known that its write was made.
    """
    if options["attempt"] is not None and len(ids) != 1:
        raise BadInput("--attempt goes with one ID.")
    if on_terminal() and not (yes or options["dry_run"] or options["keep"]):
        confirm(f"Undo {ids[0] if len(ids) == 1 else f'{len(ids)} writes'}?", yes)

    from counterfoil.cli.stopping import until_stopped

    raise click.exceptions.Exit(until_stopped(_undo_each(ids, **options)))


async def _undo_each(
    ids: tuple[str, ...],
    imports: tuple[str, ...],
    store: StoreChoice,
    converter: str | None,
    as_json: bool,
    **decision: Any,
) -> int:
    from counterfoil.cli.check import commands_of, is_pipeline
    from counterfoil.control import Control, Refused
    from counterfoil.control.deciding import refusal_code
    from counterfoil.core.errors import DamagedRecord, RecordLocked
    from counterfoil.runner.undoing import finish_here
    from counterfoil.runner.user_code import load_command, load_converter

    functions = [load_command(one, to_call=True) for one in imports if not is_pipeline(one)]
    commands = [*functions, *(fn for one in imports if is_pipeline(one) for fn in commands_of(one))]
    data_converter, effect_store = load_converter(converter, commands), store.build()
    flags = decision_flags(store, converter, imports[0] if len(imports) == 1 else None)
    codes = set()
    control = Control(None, store=effect_store, commands=commands, data_converter=data_converter)
    async with control:
        for command_id in dict.fromkeys(ids):
            try:
                report = await control.undo(command_id, **decision)
            except (Refused, RecordLocked, DamagedRecord) as error:
                codes.add(errors.FAILED)
                _print_refusal(command_id, error.message, refusal_code(error), as_json)
                continue
            if report.result == "applied" and not decision["keep"]:
                report = await finish_here(effect_store, data_converter, functions, report)
            codes.add(errors.PARKED if report.code == "parked" else 0)
            _print(report, with_flags(report.message, report.id, flags), as_json)
    return min(codes - {0}, default=0)


def _print(report: "Report", message: str, as_json: bool) -> None:
    if report.warning:
        note(f"Warning: {report.warning}")
    if as_json:
        emit(vars(report) | {"message": message})
    else:
        say(f"{report.id}: {report.result.replace('_', ' ')}, {report.state}")
        for line in message.split("\n"):
            say(f"  {line}")


def _print_refusal(command_id: str, message: str, code: str, as_json: bool) -> None:
    if as_json:
        unknown = dict.fromkeys(("command", "state", "attempts"))
        refusal = {"result": "refused", "message": message, "code": code, "warning": ""}
        emit({"id": command_id, **unknown, **refusal})
    else:
        note(f"Error: {message}")
