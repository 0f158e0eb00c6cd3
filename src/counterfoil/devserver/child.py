"""A child process that does not outlive its parent, however the parent ends."""

import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# This script signals the child when its own stdin closes. That happens when the parent dies, even
# of SIGKILL, which no exit handler sees.
_WATCHDOG = """
import contextlib, os, sys
sys.stdin.read()
with contextlib.suppress(OSError):
    os.kill(int(sys.argv[1]), int(sys.argv[2]))
"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Child:
    """Runs `argv` with its output appended to `log`. `options` go to `subprocess.Popen`."""

    def __init__(
        self,
        argv: Sequence[str | Path],
        log: Path,
        *,
        orphan_signal: int = getattr(signal, "SIGKILL", signal.SIGTERM),
        **options: Any,
    ) -> None:
        self._log = log
        with log.open("ab") as output:
            # A new session keeps Ctrl-C from the server, which the parent still needs to shut down.
            self.process = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **options,
            )
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(self.pid), str(int(orphan_signal))],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def last_output(self) -> str:
        return self._log.read_text(errors="replace").strip()[-2000:]

    def stop(self, how: int = signal.SIGTERM, timeout: float = 10) -> int:
        """Send the signal `how`, kill after `timeout` seconds, and return its exit code."""
        self.process.send_signal(how)
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
        code = self.process.wait()
        if self._watchdog.returncode is None:
            self._watchdog.kill()
            self._watchdog.communicate()
        return code
