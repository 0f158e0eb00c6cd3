"""`counterfoil serve`."""

import asyncio
import ipaddress
import os
import socket
from importlib.util import find_spec

import click

from counterfoil.cli.errors import BadInput, CliError
from counterfoil.cli.options import StoreChoice, converter_option, store_options
from counterfoil.cli.output import note

_SECRETS = ("COUNTERFOIL_API_TOKENS", "COUNTERFOIL_WEBHOOK_SECRETS", "COUNTERFOIL_RESUME_KEYS")
_STRIPE_SECRETS = "COUNTERFOIL_STRIPE_WEBHOOK_SECRETS"


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8484, show_default=True)
@click.option(
    "--max-body",
    metavar="BYTES",
    type=click.IntRange(1),
    default=256 * 1024,
    show_default=True,
    help="The largest request body.",
)
@store_options
@converter_option
def serve(host: str, port: int, max_body: int, store: StoreChoice, converter: str | None) -> None:
    """Take answers to awaits, and providers' evidence, over HTTP.

    Secrets come from the environment, with commas between several: COUNTERFOIL_API_TOKENS for
    people's programs, COUNTERFOIL_WEBHOOK_SECRETS for signed callbacks, COUNTERFOIL_RESUME_KEYS
    for resume tokens, and COUNTERFOIL_STRIPE_WEBHOOK_SECRETS for Stripe's events.
    """
    if not all(map(find_spec, ("starlette", "uvicorn", "standardwebhooks"))):
        raise CliError("This needs an extra. Run: pip install 'counterfoil[serve]'")
    if not any(os.environ.get(name, "").strip() for name in (*_SECRETS, _STRIPE_SECRETS)):
        raise BadInput(f"No route is open without a secret. Set one of {', '.join(_SECRETS)}.")
    if not host.strip():
        raise BadInput("--host is empty. Give an address, or leave the option out.")
    asyncio.run(_serve(host, port, max_body, store, converter))


async def _serve(
    host: str, port: int, max_body: int, store: StoreChoice, converter: str | None
) -> None:
    import uvicorn

    from counterfoil.awaits.connections import DeadlineProtocol
    from counterfoil.cli.temporal import client_for
    from counterfoil.control import Control
    from counterfoil.control.http import create_app
    from counterfoil.runner.user_code import load_converter

    api_tokens, webhook_secrets, resume_keys = (os.environ.get(name, "") for name in _SECRETS)
    built, data_converter = store.build(), load_converter(converter)
    client = await client_for(built, data_converter)
    control = Control(client, store=built, data_converter=data_converter)
    try:
        app = create_app(
            control,
            api_tokens=api_tokens,
            webhook_secrets=webhook_secrets,
            resume_keys=resume_keys,
            stripe_secrets=os.environ.get(_STRIPE_SECRETS, ""),
            max_body_bytes=max_body,
        )
    except ValueError as error:
        raise BadInput(str(error)) from None
    config = uvicorn.Config(
        app,
        http=DeadlineProtocol,
        access_log=False,
        log_level="warning",
        lifespan="off",
        server_header=False,
        ws="none",
    )
    async with control:
        with listen(host, port) as listener:
            address, port = listener.getsockname()[:2]
            if client is None:
                note("With no Temporal here, the workers will wake the workflows.")
            if not ipaddress.ip_address(address).is_loopback:
                note("Other machines can reach this, and it speaks plain HTTP: put TLS in front.")
            note(f"Listening on http://{f'[{address}]' if ':' in address else address}:{port}")
            await uvicorn.Server(config).serve([listener])


def listen(host: str, port: int, options: str = "--host or --port") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        why = os.strerror(n) if (n := getattr(error, "errno", 0) or 0) > 0 else "no such address"
        raise CliError(f"Cannot listen on {host}:{port}: {why}. Change {options}.") from None
