"""Serves the gateway, the search index and the ledger over HTTP, and the mailbox over SMTP."""

import asyncio
import signal
from dataclasses import asdict
from pathlib import Path

import click
from aiohttp import web

from sandbox.carrier import Carrier
from sandbox.gateway import Gateway
from sandbox.ledger import Ledger
from sandbox.mail import Mailbox
from sandbox.search import SearchIndex
from sandbox.warehouse import Warehouse


async def serve(ledger: Ledger, host: str, http_port: int, smtp_port: int) -> None:
    async def show_ledger(_: web.Request) -> web.Response:
        return web.json_response([asdict(entry) for entry in ledger.entries()])

    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)

    app = web.Application()
    app.add_routes([web.get("/ledger", show_ledger)])
    app.add_routes([*Gateway(ledger).routes(), *SearchIndex(ledger).routes()])
    app.add_routes(Carrier(ledger).routes())
    app.add_routes(Warehouse(ledger).routes())
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        # SMTP first, so that an answer over HTTP means that all is up.
        mail = await loop.create_server(Mailbox(ledger).protocol, host, smtp_port)
        await web.TCPSite(runner, host, http_port).start()
        print(f"Ledger: http://{host}:{http_port}/ledger  SMTP: {host}:{smtp_port}", flush=True)
        await stopping.wait()
        mail.close()
    except OSError as error:
        raise click.ClickException(f"{error}. Choose another --http-port or --smtp-port.") from None
    finally:
        await runner.cleanup()
        ledger.close()


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--ledger", type=click.Path(dir_okay=False), default=".counterfoil/ledger.db")
@click.option("--host", default="127.0.0.1")
@click.option("--http-port", type=click.IntRange(1, 65535), default=8400)
@click.option("--smtp-port", type=click.IntRange(1, 65535), default=8425)
def main(ledger: str, host: str, http_port: int, smtp_port: int) -> None:
    asyncio.run(serve(Ledger(Path(ledger)), host, http_port, smtp_port))


if __name__ == "__main__":
    main()
