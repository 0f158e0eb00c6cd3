"""Ends waits on PostgreSQL connections that have gone silent.

A server's own timeouts and TCP keepalives cannot do this, because a proxy may acknowledge bytes
and never deliver them. When a statement is late, the watchdog asks the server on a new connection
whether it is still running it. If not, it shuts the socket down, and the driver raises an error.
"""

import contextvars
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from counterfoil.store.sql.forks import ForkAware

T = TypeVar("T")

# The watchdog counts ticks and not time, so a process that was frozen cuts nothing as it wakes.
TICK_SECONDS = 0.5
_PROBE_SECONDS = 5.0
_ACTIVITY = (
    "SELECT wait_event_type, wait_event FROM pg_stat_activity WHERE state = 'active' "
    "AND datname = current_database() AND pid <> pg_backend_pid() AND strpos(query, %s) > 0 "
    "AND EXTRACT(EPOCH FROM clock_timestamp() - query_start) >= %s"
)


class Deadlines(NamedTuple):
    """How many seconds a statement may take, by what the server is doing with it."""

    silent: float
    sending: float
    working: float


COMMAND = Deadlines(silent=10, sending=60, working=30)
QUERY = Deadlines(silent=10, sending=60, working=math.inf)
ADMIN = Deadlines(silent=60, sending=3600, working=math.inf)


@dataclass(slots=True)
class _Wait:
    statement: str
    deadlines: Deadlines
    check_at: float
    seconds: float = 0.0


class Watch:
    """The watchdog's view of one connection while the store uses it."""

    def __init__(self, driver: Any, deadlines: Deadlines) -> None:
        self.driver, self.deadlines = driver, deadlines
        self.wait: _Wait | None = None
        self.cut_because: str | None = None
        # The connection is not handed on while the watchdog is cutting it.
        self.lock = threading.Lock()

    def begin(self, statement: str, size: int = 0) -> None:
        """Start the clock for a statement, which gets one more second for each megabyte."""
        self.wait = _Wait(statement, self.deadlines, self.deadlines.silent + size / 1e6)

    def end(self) -> None:
        self.wait = None


class Watchdog(ForkAware):
    """Watches the connections of `engine`, on a thread that runs while there are any."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self.after_fork_in_child()
        super().__init__()

    def after_fork_in_child(self) -> None:
        self._watches: set[Watch] = set()
        self._lock = threading.Lock()
        self._running = False

    @contextmanager
    def watching(self, watch: Watch) -> Iterator[None]:
        with self._lock:
            if not self._running:
                _start(self._run)
                self._running = True
            self._watches.add(watch)
        try:
            yield
        finally:
            with watch.lock:
                watch.end()
            with self._lock:
                self._watches.discard(watch)

    def _run(self) -> None:
        while True:
            time.sleep(TICK_SECONDS)
            with self._lock:
                if not (watches := list(self._watches)):
                    self._running = False
                    return
            for watch in watches:
                if wait := watch.wait:
                    wait.seconds += TICK_SECONDS
                    if wait.seconds >= wait.check_at:
                        wait.check_at = math.inf
                        _start(self._check, watch, wait)

    def _check(self, watch: Watch, wait: _Wait) -> None:
        """Give a late statement more time if the server is busy with it, or else cut it off."""
        waits: list[tuple[str | None, str | None]] = []
        if wait.statement != _ACTIVITY:
            with suppress(Exception):  # A server that cannot be asked counts as silent.
                waits = in_background(self._server_waits, wait).result(_PROBE_SECONDS)
        allowed, reason = max(
            (_allowance(wait.deadlines, *event) for event in waits), default=(0, "did not answer")
        )
        if wait.seconds < allowed:
            wait.check_at = wait.seconds + QUERY.silent
            return
        with watch.lock, suppress(Exception):  # The connection may have closed meanwhile.
            if watch.wait is not wait:
                return
            watch.cut_because = f"it {reason} for {wait.seconds:.0f} seconds"
            if {kind for kind, _ in waits} == {"Lock"}:
                # The server would not notice the closed socket until it got the lock.
                with suppress(Exception):
                    _cancel(watch.driver)
            borrowed = socket.socket(fileno=watch.driver.fileno())
            try:
                borrowed.shutdown(socket.SHUT_RDWR)
            finally:
                borrowed.detach()

    def _server_waits(self, wait: _Wait) -> list[Any]:
        """What the server's sessions that run the statement are waiting for.

        They are found by its text and its age, because a pooler hides the id of a session.
        """
        pool = self._engine.pool.recreate()  # The engine's own pool may be full, or silent too.
        try:
            with closing(pool.connect()) as conn:
                watch = Watch(conn.dbapi_connection, COMMAND)
                with self.watching(watch):
                    watch.begin(_ACTIVITY)
                    cursor = conn.cursor()
                    text = wait.statement.partition("%")[0].strip()[:200]
                    cursor.execute(_ACTIVITY, (text, wait.seconds / 2))
                    waits = [tuple(row) for row in cursor.fetchall()]
                    conn.rollback()
                    return waits
        finally:
            pool.dispose()


def _allowance(deadlines: Deadlines, kind: str | None, event: str | None) -> tuple[float, str]:
    """How long a statement with this wait event may take, and the words for that wait."""
    if kind == "Lock" and event != "advisory":  # An advisory lock is another process's migration.
        return 0, "waited for another connection's lock"
    if event == "SyncRep":
        return 0, "waited for a synchronous standby"
    if kind == "Client":
        return deadlines.sending, "could not deliver its answer"
    return deadlines.working, "worked on one statement"


def _cancel(driver: Any) -> None:
    import psycopg

    if psycopg.capabilities.has_cancel_safe():  # An older libpq cancels with no timeout.
        driver.cancel_safe(timeout=1.0)


def in_background(work: Callable[..., T], *args: Any) -> Future[T]:
    """Run `work` on a thread that the caller may abandon, and that does not delay the exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work(*args))
        except BaseException as error:
            future.set_exception(error)

    _start(contextvars.copy_context().run, run)
    return future


def _start(target: Callable[..., object], *args: Any) -> None:
    threading.Thread(target=target, args=args, name="counterfoil-watchdog", daemon=True).start()
