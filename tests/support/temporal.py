import signal

from counterfoil.devserver.server import DevServer


class TemporalServer(DevServer):
    """A dev server that can be crashed. Give it a data file if it must remember afterwards."""

    @property
    def pid(self) -> int:
        assert self._child
        return self._child.pid

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self, *, crash: bool = False) -> None:
        self.stop(signal.SIGKILL if crash else signal.SIGTERM)
        self.start()
