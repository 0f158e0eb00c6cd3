"""`counterfoil console`."""

import asyncio
import getpass
from contextlib import suppress
from importlib.util import find_spec

import click

from counterfoil.cli.errors import BadInput, CliError
from counterfoil.cli.options import StoreChoice, converter_option, store_options
from counterfoil.cli.output import note, say

_ROLES = ("read", "payloads", "decide", "administer")


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8485, show_default=True, help="0 takes any."
)
@click.option(
    "--role",
    "roles",
    multiple=True,
    type=click.Choice(_ROLES),
    default=_ROLES,
    help="Have only these roles. Default: all.",
)
@click.option(
    "--second-person",
    is_flag=True,
    help="What can repeat a write waits until another user approves it.",
)
@click.option(
    "--import",
    "imports",
    multiple=True,
    metavar="MODULE:COMMAND",
    help="A command or a pipeline file, to check values against while no worker runs.",
)
@store_options
@converter_option
def console(
    port: int,
    roles: tuple[str, ...],
    second_person: bool,
    imports: tuple[str, ...],
    store: StoreChoice,
    converter: str | None,
) -> None:
    """Open the operator's console in a browser on this machine.

    It prints a link that works once, and decides under your login name. To serve a team, mount
    counterfoil.control.console behind your own sign-in.
    """
    if not all(map(find_spec, ("starlette", "uvicorn", "jinja2", "python_multipart"))):
        raise CliError("This needs an extra. Run: pip install 'counterfoil[serve]'")
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(port, roles, second_person, imports, store, converter))


async def _serve(
    port: int,
    roles: tuple[str, ...],
    second_person: bool,
    imports: tuple[str, ...],
    store: StoreChoice,
    converter: str | None,
) -> None:
    from counterfoil.cli.check import commands_of, is_pipeline
    from counterfoil.cli.serve import listen
    from counterfoil.cli.temporal import client_for
    from counterfoil.control import Control
    from counterfoil.control.console_app.local import LocalConsole
    from counterfoil.runner.connection import ui_url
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
    control = Control(client, store=built, commands=commands, data_converter=data_converter)
    async with control:
        with listen("127.0.0.1", port, "--port") as listener:
            options = {"roles": roles, "second_person": second_person, "temporal_ui": ui_url()}
            try:
                local = LocalConsole(control, listener, _login(), **options)
            except ValueError as error:
                raise BadInput(str(error)) from None
            if client is None:
                note("With no Temporal here, the workers will wake the workflows.")
            note("Open this link. It works once. Press Ctrl-C to stop.")
            say(local.link)
            await local.serve()


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise CliError("Decisions are signed with your login name. Set USER to it.") from None
