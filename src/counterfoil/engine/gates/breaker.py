"""One process's view of one breaker: it reports outcomes, and asks whether a call may go."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

from counterfoil.common.logs import describe, log
from counterfoil.core import breakers
from counterfoil.core.breakers import Circuit, Outcome
from counterfoil.core.errors import StoreError
from counterfoil.core.limits import Held, HoldCause, pause_retry_in
from counterfoil.engine.attempt import clock
from counterfoil.engine.gates.timing import Line, gap_between_looks

if TYPE_CHECKING:
    from counterfoil.store.sql.gates import GateStore

PROBE_TIMEOUT = 10.0
# Many writes in a row may share a reading of this age. A failure always brings a new one.
SHARED_READING = 0.2
# A success is reported with the next reading, unless it is this old by then.
_SUCCESS_COUNTS = 1.0
# A trial is reported after its save, which its caller awaits for up to 5 s past the deadline.
_REPORT_SECONDS = 7.0
_SUCCESS = Outcome(True)

Probe = Callable[[], Awaitable[object]]


class BreakerGate:
    """`changed` is told the breaker's name when this process opens or closes it."""

    def __init__(
        self,
        name: str,
        store: "GateStore",
        spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
        changed: Callable[[str, bool], None],
    ) -> None:
        self.name = name
        self.probe: Probe | None = None
        self._store, self._spawn, self._changed = store, spawn, changed
        self._row = Circuit()
        self._read_at = self._succeeded_at = float("-inf")
        self._offset = 0.0
        self._outcomes: list[Outcome] = []
        self._next: asyncio.Future[StoreError | None] | None = None
        self._reading = False
        self._asking = asyncio.Lock()
        self._line = Line()

    @property
    def was_open(self) -> bool:
        """Whether it was open at the last reading."""
        return self._row.opened_at is not None

    async def is_closed(self, max_age: float = 0.0) -> bool:
        """Whether it is closed, on a reading that began at most `max_age` seconds ago."""
        age = clock() - self._read_at
        if age >= max_age:
            if error := await asyncio.shield(self._read_soon()):
                raise error
        elif age > max_age / 2 and not self._reading:
            self._read_soon()
        return self._row.opened_at is None

    def seconds_to_trial(self, is_retry: bool) -> float:
        """How long a write must wait before it could be the trial, as of the last reading."""
        row, now = self._row, clock() - self._offset
        if row.trial_until > now:
            # Most trials end long before their deadline.
            return min(max((now - row.trial_at) / 2, 0.5), 10.0)
        return max(breakers.trial_at(row, is_retry and not self._needs_probe()) - now, 0.0)

    def held(self, is_retry: bool, *, alone: bool) -> Held:
        """The answer for a write that may not go. One that is `alone` gets a turn of its own."""
        age = clock() - self._offset - (self._row.opened_at or 0.0)
        # Another write's trial, or an operator, may close it before this write's turn has come.
        wait = min(self.seconds_to_trial(is_retry) or 0.5, max(pause_retry_in(age), 15.0))
        if alone:
            wait = self._line.join(wait, gap_between_looks(age))
        return Held(HoldCause.BREAKER, self.name, wait)

    async def try_probe(self, patience: float) -> None:
        """Run the probe if it is due and nobody else does, and wait a little for its outcome."""
        probe = self.probe
        if (
            probe
            and self._needs_probe()
            and (token := await self.begin_trial(False, PROBE_TIMEOUT))
        ):
            await asyncio.wait([self._spawn(self._run_probe(probe, token))], timeout=patience)

    async def begin_write_trial(self, is_retry: bool, timeout: float) -> str | None:
        """A token, if the caller's write is to be the trial."""
        return None if self._needs_probe() else await self.begin_trial(is_retry, timeout)

    async def begin_trial(self, is_retry: bool, timeout: float) -> str | None:
        # The callers that come second learn from the first one's answer, and ask nothing.
        async with self._asking:
            if not self.was_open or self.seconds_to_trial(is_retry):
                return None
            token = secrets.token_hex(8)
            try:
                await self._apply(
                    partial(breakers.begin_trial, token, is_retry, timeout + _REPORT_SECONDS)
                )
            except BaseException:
                self.report(Outcome(None, trial=token))
                raise
        return token if self._row.trial == token else None

    def succeeded(self) -> None:
        """A call that was not the trial has shown that the provider is alive."""
        self._succeeded_at = clock()
        if not self._outcomes or self._outcomes[-1] is not _SUCCESS:
            self._outcomes.append(_SUCCESS)
            if self._row.failures and not self.was_open:
                self._read_soon()

    def report(self, outcome: Outcome) -> asyncio.Future[StoreError | None]:
        """Store a failure or a trial's outcome. Until that is done, no reading counts as recent."""
        self._outcomes.append(outcome)
        self._read_at = float("-inf")
        return self._read_soon()

    def _needs_probe(self) -> bool:
        return self.probe is not None and self.was_open and not self._row.probed

    async def _run_probe(self, probe: Probe, token: str) -> None:
        alive = None
        try:
            async with asyncio.timeout(PROBE_TIMEOUT):
                # It is an easy slip to return False from a probe, and that must not mean "up".
                alive = await probe() is not False
        except Exception as error:
            log.info("The probe of %s failed: %s", self.name, describe(error))
            alive = False
        finally:
            reported = self.report(Outcome(alive, trial=token, is_probe=True))
        await asyncio.shield(reported)

    def _read_soon(self) -> asyncio.Future[StoreError | None]:
        """The end of a reading that has not begun yet, and that reports all outcomes so far."""
        if self._next is None:
            self._next = asyncio.get_running_loop().create_future()
        if not self._reading:
            self._reading = True
            self._spawn(self._read())
        return self._next

    async def _read(self) -> None:
        done = None
        try:
            while self._next is not None:
                done, outcomes, began = self._next, self._outcomes, clock()
                self._next, self._outcomes = None, []
                if began - self._succeeded_at > _SUCCESS_COUNTS:
                    outcomes = [outcome for outcome in outcomes if outcome is not _SUCCESS]
                try:
                    await self._apply(partial(breakers.report, outcomes))
                except StoreError as error:
                    done.set_result(error)
                    continue
                if all(outcome is _SUCCESS for outcome in self._outcomes):
                    self._read_at = began
                done.set_result(None)
        finally:
            for future in filter(None, (done, self._next)):
                future.cancel()
            self._reading, self._next = False, None

    async def _apply(self, rule: Callable[[Circuit, float], Circuit]) -> None:
        before, self._row, now = await self._store.apply(f"breaker:{self.name}", Circuit(), rule)
        self._offset = clock() - now
        if (before.opened_at is None) == self.was_open:
            if self.was_open:
                log.warning("The breaker of %s has opened, so its writes wait.", self.name)
            else:
                log.info("The breaker of %s has closed.", self.name)
            self._changed(self.name, self.was_open)
