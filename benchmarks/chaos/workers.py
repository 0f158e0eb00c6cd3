"""The worker processes, and a supervisor that replaces each one that dies."""

import asyncio
import contextlib
import itertools
import multiprocessing
import os
import signal
import threading
from dataclasses import dataclass
from datetime import timedelta
from multiprocessing.process import BaseProcess
from pathlib import Path

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.chaos import plan
from benchmarks.chaos.application import (
    Activities,
    Commands,
    Sender,
    WithActivities,
    WithCommands,
    declare_batches,
)
from counterfoil import CounterfoilPlugin

# Forked with these loaded, or a run would spend most of its time importing them.
_PRELOADED = (
    __name__,
    "counterfoil.store.sql.store",
    "counterfoil.delay.service",
    "sqlalchemy.dialects.postgresql",
    "psycopg",
    "alembic.operations",
    "alembic.runtime.migration",
    "alembic.script",
    "counterfoil.awaits.table",
)


@dataclass(frozen=True)
class Settings:
    temporal: str
    store: str | None  # None: plain activities
    ports: dict[str, int]
    folder: Path

    @property
    def frozen(self) -> Path:
        return self.folder / "frozen"


class Workers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(list(_PRELOADED))
        self._processes: list[BaseProcess] = []
        # Every other worker has batch functions, so one write may be tried in both ways.
        self._has_batches = itertools.cycle((True, False))

    @property
    def pids(self) -> list[int]:
        return [p.pid for p in self._processes if p.pid and p.is_alive()]

    async def supervise(self) -> None:
        """A worker also ends by itself if it starts while a server is down."""
        while True:
            self._processes = [p for p in self._processes if p.is_alive()]
            while len(self._processes) < plan.WORKERS:
                args = self._settings, next(self._has_batches)
                process = self._context.Process(target=_main, args=args, daemon=True)
                process.start()
                self._processes.append(process)
            await asyncio.sleep(0.25)

    def signal(self, pid: int, number: int) -> bool:
        with contextlib.suppress(ProcessLookupError):
            if pid in self.pids:
                os.kill(pid, number)
                return True
        return False

    async def stop(self) -> None:
        """As in a deploy: calls in flight end, and are recorded."""
        for pid in self.pids:
            self.signal(pid, signal.SIGTERM)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(30):
                while self.pids:
                    await asyncio.sleep(0.05)

    def kill(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()


def _main(settings: Settings, has_batches: bool) -> None:
    with (settings.folder / "workers.log").open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if has_batches:
        declare_batches()
    asyncio.run(_work(settings))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


async def _work(settings: Settings) -> None:
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    sender = Sender(settings.ports, settings.frozen)
    writes = Commands(sender) if settings.store else Activities(sender)
    plugins = [CounterfoilPlugin(settings.store)] if settings.store else []
    async with Worker(
        await Client.connect(settings.temporal, plugins=plugins),
        task_queue=plan.QUEUE,
        workflows=[WithCommands if settings.store else WithActivities],
        activities=[getattr(writes, provider) for provider in plan.PROVIDERS],
        workflow_runner=UnsandboxedWorkflowRunner(),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        graceful_shutdown_timeout=timedelta(seconds=5),
    ):
        await stopping.wait()
