"""`counterfoil complete`."""

import asyncio
from typing import TYPE_CHECKING, Any

import click

from counterfoil.cli.errors import BAD_INPUT, FAILED, BadInput
from counterfoil.cli.options import StoreChoice, converter_option, json_option, store_options
from counterfoil.cli.output import emit, note, say

if TYPE_CHECKING:
    from counterfoil.control import Completion

_MAX_FILE_BYTES = 4 * 1024 * 1024


@click.command()
@click.argument("name", metavar="ID|STEP")
@click.argument("key", nargs=-1)
@click.option(
    "--payload", metavar="JSON", required=True, help="The answer. @FILE or - reads it from there."
)
@click.option("--by", help="Who answers. Default: your user name.")
@store_options
@converter_option
@json_option
def complete(
    name: str,
    key: tuple[str, ...],
    payload: str,
    by: str | None,
    store: StoreChoice,
    converter: str | None,
    as_json: bool,
) -> None:
    """Answer an await, by its id, or by its step and key.

    An answer by step and key is kept even if no workflow waits for it yet.
    """
    if not key and ":" not in name:
        raise BadInput(f"{name!r} is not an id. Give STEP:KEY, or STEP KEY.")
    done = asyncio.run(_complete(name, key or None, _read(payload), by, store, converter))
    taken = done.result in ("completed", "early")
    if as_json:
        emit(done)
    elif taken:
        say(done.message)
    else:
        note(f"Error: {done.message}")
    if not taken:
        raise click.exceptions.Exit(BAD_INPUT if done.result == "invalid" else FAILED)


async def _complete(
    name: str, key: object, payload: Any, by: str | None, store: StoreChoice, converter: str | None
) -> "Completion":
    from counterfoil.cli.temporal import client_for
    from counterfoil.control import AnswerRefused, Control
    from counterfoil.runner.user_code import load_converter

    built, data_converter = store.build(), load_converter(converter)
    client = await client_for(built, data_converter)
    try:
        control = Control(client, store=built, data_converter=data_converter)
        return await control.complete(name, key, payload, by=by)
    except AnswerRefused as refusal:
        return refusal.completion


def _read(given: str) -> Any:
    from counterfoil.awaits.envelope import parse_json

    data: bytes | str = given
    if given == "-" or given.startswith("@"):
        try:
            with click.open_file(given.removeprefix("@"), "rb") as file:
                data = file.read(_MAX_FILE_BYTES + 1)
        except OSError as error:
            raise BadInput(f"{given[1:]} cannot be read: {error.strerror}.") from None
        if len(data) > _MAX_FILE_BYTES:
            raise BadInput(f"--payload was refused: it is over {_MAX_FILE_BYTES} bytes.")
    try:
        return parse_json(data)
    except ValueError as error:
        raise BadInput(f"--payload was refused: {error}.") from None
