"""Starts what the demo needs: Temporal, the sandbox and the worker, each in its own process."""

import asyncio
import os
import shutil
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

import click
from filelock import FileLock, Timeout

# Not public. A project of your own would run `temporal server start-dev`.
from counterfoil.devserver.child import Child, free_port
from counterfoil.devserver.programs import ProgramUnavailable
from counterfoil.devserver.server import DevServer, DevServerError
from sandbox.ledger import Ledger

FOLDER = Path(".counterfoil/demo")
STORE = f"sqlite:///{FOLDER}/effects.db"
PATIENCE = 120


@dataclass
class Servers:
    address: str
    ui_url: str | None
    ledger: Ledger
    children: list[Child]

    async def until(self, condition: Callable[[], Awaitable[bool]]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not await condition():
            for child in self.children:
                if not child.running:
                    raise click.ClickException(f"A process ended:\n{child.last_output()}")
            if time.monotonic() > deadline:
                raise click.ClickException(f"No end after {PATIENCE} s. The logs are in {FOLDER}.")
            await asyncio.sleep(0.1)


@asynccontextmanager
async def started(root: Path) -> AsyncIterator[Servers]:
    """`root` is the folder of `worker.py`."""
    with ExitStack() as stack:
        try:
            FOLDER.parent.mkdir(exist_ok=True)
            stack.enter_context(FileLock(FOLDER.with_suffix(".lock"), timeout=0))
            shutil.rmtree(FOLDER, ignore_errors=True)
            temporal = stack.enter_context(DevServer(FOLDER / "temporal.db"))
        except Timeout:
            raise click.ClickException("The demo is already running in this folder.") from None
        except (DevServerError, ProgramUnavailable) as error:
            raise click.ClickException(str(error)) from None
        ledger = stack.enter_context(closing(Ledger(FOLDER / "ledger.db")))

        http_port, smtp_port = free_port(), free_port()
        # The caller's settings may name a real cluster or real providers.
        theirs = ("TEMPORAL_", "COUNTERFOIL_", "GATEWAY_", "SEARCH_", "SMTP_", "TASK_QUEUE")
        settings = {k: v for k, v in os.environ.items() if not k.startswith(theirs)} | {
            "PYTHONPATH": str(root),
            "TEMPORAL_CONFIG_FILE": os.devnull,
            "TEMPORAL_ADDRESS": temporal.address,
            "COUNTERFOIL_STORE": STORE,
            "GATEWAY_URL": f"http://127.0.0.1:{http_port}",
            "WAREHOUSE_URL": f"http://127.0.0.1:{http_port}",
            "SEARCH_URL": f"http://127.0.0.1:{http_port}",
            "SMTP_PORT": str(smtp_port),
        }

        def python(name: str, *arguments: str) -> Child:
            child = Child([sys.executable, *arguments], FOLDER / f"{name}.log", env=settings)
            stack.callback(child.stop)
            return child

        ports = (f"--http-port={http_port}", f"--smtp-port={smtp_port}")
        sandbox = python("sandbox", "-m", "sandbox", f"--ledger={FOLDER}/ledger.db", *ports)
        worker = python("worker", str(root / "worker.py"))

        async def sandbox_is_up() -> bool:
            return "Ledger:" in sandbox.last_output()

        servers = Servers(temporal.address, temporal.ui_url, ledger, [sandbox, worker])
        await servers.until(sandbox_is_up)
        yield servers
