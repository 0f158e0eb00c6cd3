"""`observe`, `evidence` and `dismiss`: the provider's word, and the flags that it raises."""

import asyncio
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from counterfoil.cli.errors import BAD_INPUT, BadInput, CliError
from counterfoil.cli.hints import decision_flags, with_flags
from counterfoil.cli.options import StoreChoice, Text, converter_option, json_option, store_options
from counterfoil.cli.output import age, emit, note, say, table
from counterfoil.core.record import Flag

if TYPE_CHECKING:
    from counterfoil.control import Control, EvidenceView, Observation

_PAGE = 500


@click.command()
@click.argument("command_id", metavar="[ID]", required=False)
@click.option("--happened", is_flag=True, help="The provider made the write.")
@click.option("--failed", is_flag=True, help="The provider refused it for good.")
@click.option("--provider-key", metavar="KEY", help="The idempotency key that was sent.")
@click.option("--reference", metavar="TEXT", help="What the command gave to Accepted.")
@click.option("--output", metavar="JSON", help="With --happened: what the command would return.")
@click.option("--receipt", metavar="TEXT", help="The provider's id for the write.")
@click.option("--source", metavar="TEXT", help="Where this came from. Default: your login name.")
@click.option("--command", metavar="NAME", help="If several commands share keys or references.")
@click.option(
    "--import",
    "imports",
    metavar="MODULE:COMMAND",
    multiple=True,
    help="The command's code, to check the output without a worker.",
)
@store_options
@converter_option
@json_option
def observe(
    command_id: str | None,
    happened: bool,
    failed: bool,
    output: str | None,
    imports: tuple[str, ...],
    store: StoreChoice,
    converter: str | None,
    as_json: bool,
    **names: Any,
) -> None:
    """Pass on the provider's own word about a write.

    Name the write by its ID, its provider key or its reference. It is safe to say the same thing
    twice, and evidence that comes before its record is kept.
    """
    from counterfoil.files import jsons

    if happened == failed:
        raise BadInput("Give one of --happened and --failed.")
    if output is not None and not happened:
        raise BadInput("--output goes with --happened.")
    if command_id is None and names["provider_key"] is None and names["reference"] is None:
        raise BadInput("Name the write: give its ID, --provider-key or --reference.")
    try:
        names |= {} if output is None else {"output": jsons.parse(output)}
    except ValueError as error:
        raise BadInput(f"--output: {error}. Text needs its quotes: '\"text\"'.") from None

    async def send() -> "Observation":
        control = await _control(store, converter, imports)
        try:
            outcome = "happened" if happened else "failed"
            return await control.observe(outcome, id=command_id, **names)
        except ValueError as error:
            raise BadInput(str(error)) from None

    said = asyncio.run(send())
    flags = decision_flags(store, converter, imports[0] if imports else None)
    message = with_flags(said.message, said.id or "", flags)
    if as_json:
        emit(vars(said) | {"message": message})
    else:
        say(f"{said.id} is {said.state}. {message}" if said.state else message)
    if said.code == "bad_output":
        raise click.exceptions.Exit(BAD_INPUT)


@click.command()
@click.option("--drop", type=Text(), metavar="DIGEST", help="Delete one that no record will use.")
@store_options
@converter_option
@json_option
def evidence(drop: str | None, store: StoreChoice, converter: str | None, as_json: bool) -> None:
    """List the provider's evidence that no record has used yet."""
    from counterfoil.control import Control
    from counterfoil.runner.user_code import load_converter

    control = Control(None, store=store.build(), data_converter=load_converter(converter))

    async def pages() -> None:
        last = None
        async with control:
            while page := await control.evidence(after=last, limit=_PAGE):
                _print_page(page, as_json, first=last is None)
                last = page[-1].digest
        if last is None:
            note("No evidence is waiting for a record.")

    if drop is None:
        asyncio.run(pages())
    elif not asyncio.run(control.drop_evidence(drop)):
        raise CliError(f"No evidence has the digest {drop}. To list it, run: counterfoil evidence")
    elif as_json:
        emit({"digest": drop, "dropped": True})
    else:
        say(f"Dropped {drop}.")


@click.command()
@click.argument("command_id", metavar="ID", type=Text())
@click.option(
    "--flag",
    type=click.Choice([*map(str, Flag), "extra", "excluded"]),
    help="Which one, if the record has several.",
)
@click.option("--reason", default="", metavar="TEXT", help="Why. Kept with the decision.")
@click.option("--by", metavar="NAME", help="Who decides. Default: your login name.")
@click.option(
    "--attempt",
    type=click.IntRange(1),
    metavar="N",
    help="The attempt that you looked at. Refused if the record has moved on.",
)
@store_options
@converter_option
@json_option
def dismiss(
    command_id: str,
    flag: str | None,
    store: StoreChoice,
    converter: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Mark a flag or a finding as dealt with.

    For `contradicted`, this says that the write stands.
    """

    async def decide() -> Any:
        return await (await _control(store, converter)).dismiss(command_id, flag, **options)

    # A ledger's finding of an extra write has no record, and so no report.
    report = asyncio.run(decide())
    if as_json:
        emit(report or {"id": command_id, "result": "applied"})
    else:
        say(f"{command_id}: It is marked as dealt with.")


async def _control(
    store: StoreChoice, converter: str | None, imports: tuple[str, ...] = ()
) -> "Control":
    from counterfoil.cli.check import commands_of, is_pipeline
    from counterfoil.cli.temporal import client_for
    from counterfoil.control import Control
    from counterfoil.runner.user_code import load_command, load_converter

    commands = [
        fn
        for target in imports
        for fn in (
            commands_of(target) if is_pipeline(target) else [load_command(target, to_call=False)]
        )
    ]
    built, data_converter = store.build(), load_converter(converter, commands)
    client = await client_for(built, data_converter)
    return Control(client, store=built, commands=commands, data_converter=data_converter)


def _print_page(page: "list[EvidenceView]", as_json: bool, *, first: bool) -> None:
    if as_json:
        for kept in page:
            emit(kept)
        return
    now = datetime.now(UTC)
    rows: list[tuple[object, ...]] = [("DIGEST", "OUTCOME", "SOURCE", "AGE", "ABOUT")] * first
    for kept in page:
        names = (("id", kept.id), ("key", kept.provider_key), ("reference", kept.reference))
        about = ", ".join(f"{name} {value}" for name, value in names if value)
        since = age((now - kept.observed_at).total_seconds())
        rows.append((kept.digest, kept.outcome, kept.source, since, about))
    table(rows, heading=first)
