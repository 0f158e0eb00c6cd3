"""Temporal's own dev server, on loopback, for runs that were given no address."""

import asyncio
import signal
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from counterfoil.devserver.child import Child, free_port
from counterfoil.devserver.programs import Say, find_temporal, say_on_stderr

_START_SECONDS = 120
_TRIES = 3


class DevServerError(RuntimeError):
    """The dev server could not be started."""


class DevServer:
    """A Temporal dev server that keeps its workflows in `data_file`, or else in memory.

    Use `with`, or `start` and `stop`. A restart keeps the address, so clients reconnect.
    """

    def __init__(
        self,
        data_file: Path | None = None,
        *,
        ui: bool = True,
        extra_args: Sequence[str] = (),
        say: Say = say_on_stderr,
    ) -> None:
        self._data_file = data_file
        self._ui = ui
        self._extra_args = tuple(extra_args)
        self._say = say
        self._port = self._ui_port = 0
        self._child: Child | None = None
        self._cleanup = ExitStack()

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self._port}"

    @property
    def ui_url(self) -> str | None:
        return f"http://127.0.0.1:{self._ui_port}" if self._ui else None

    def start(self) -> Self:
        """Start the server, and wait until its default namespace answers."""
        program = find_temporal(self._say)
        try:
            self._launch(program, self._lock_and_create_log())
            if self._data_file:
                address_file = _sibling_file(self._data_file, "address")
                address_file.write_text(f"{self.address} {self.ui_url or ''}\n")
                self._cleanup.callback(address_file.unlink, missing_ok=True)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self, how: int = signal.SIGTERM) -> None:
        if self._child:
            # With a client still polling, a graceful stop takes long and saves nothing more.
            self._child.stop(how, timeout=2)
            self._child = None
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _lock_and_create_log(self) -> Path:
        if self._data_file is None:
            return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())) / "temporal.log"
        self._data_file.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(_sibling_file(self._data_file, "lock"), thread_local=False)
        try:
            # The timeout is not zero, since `running_server` holds the lock for an instant.
            self._cleanup.enter_context(lock.acquire(timeout=0.5))
        except Timeout:
            raise DevServerError(
                f"Another process runs a dev server on {self._data_file}. Wait for it to end, or "
                "set TEMPORAL_ADDRESS to the address that it printed."
            ) from None
        _sibling_file(self._data_file, "address").unlink(missing_ok=True)
        log = _sibling_file(self._data_file, "log")
        log.write_bytes(b"")
        return log

    def _launch(self, program: Path, log: Path) -> None:
        keep_ports = bool(self._port)
        # Another process can take a free port before the server binds it.
        for _ in range(_TRIES):
            if not keep_ports:
                self._port, self._ui_port = free_port(), free_port()
            try:
                child = self._child = Child([program, *self._arguments()], log)
            except OSError as error:
                raise DevServerError(f"Cannot run {program}: {error}") from error
            # The wait has its own thread, because the caller may be inside an event loop.
            pool = ThreadPoolExecutor(1)
            ready = pool.submit(asyncio.run, _until_ready(self.address, child))
            pool.shutdown(wait=False)
            if ready.result():
                return
            child.stop()
        raise DevServerError(f"Temporal's dev server ({program}) ended:\n{child.last_output()}")

    def _arguments(self) -> list[str]:
        arguments = ["server", "start-dev", "--ip", "127.0.0.1", "--port", str(self._port)]
        arguments += ["--ui-port", str(self._ui_port)] if self._ui else ["--headless"]
        if self._data_file:
            arguments += ["--db-filename", str(self._data_file)]
        return [*arguments, "--log-level", "error", *self._extra_args]


def running_server(data_file: Path) -> tuple[str, str | None] | None:
    """The address and UI of the dev server that a live process runs on `data_file`, if any."""
    try:
        address, *ui = _sibling_file(data_file, "address").read_text().split()
    except (FileNotFoundError, ValueError):
        return None
    try:
        with FileLock(_sibling_file(data_file, "lock"), timeout=0):
            return None
    except Timeout:
        return address, ui[0] if ui else None


def _sibling_file(data_file: Path, kind: str) -> Path:
    return data_file.with_name(f"{data_file.name}.{kind}")


async def _until_ready(address: str, child: Child) -> bool:
    from temporalio.client import Client

    async def ask() -> None:
        client = await Client.connect(address)
        await client.count_workflows()

    deadline = time.monotonic() + _START_SECONDS
    while child.running:
        try:
            await asyncio.wait_for(ask(), 5)
        except Exception as error:
            if time.monotonic() > deadline:
                raise DevServerError(
                    f"Temporal's dev server gave no answer in {_START_SECONDS} s ({error}):\n"
                    f"{child.last_output()}"
                ) from error
            await asyncio.sleep(0.05)
        else:
            return True
    return False
