"""Background loops that survive errors, and the growing waits between retries."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator

from counterfoil.common.logs import describe, log

_REMINDER_SECONDS = 30.0


def backoff(first: float, longest: float, factor: float = 2.0) -> Iterator[float]:
    """Waits in seconds, without end: `first`, then `factor` times as long, up to `longest`."""
    while True:
        yield first
        first = min(first * factor, longest)


class FailureLog:
    """Logs work that keeps failing: at once, then every 30 seconds, and when it works again."""

    def __init__(self, work: str, outlook: str = "failed, and will be tried again") -> None:
        self._work = work
        self._outlook = outlook
        self._logged_at: float | None = None

    def failed(self, error: BaseException) -> None:
        now = time.monotonic()
        if self._logged_at is None or now - self._logged_at >= _REMINDER_SECONDS:
            self._logged_at = now
            log.warning("%s %s: %s", self._work, self._outlook, describe(error))

    def succeeded(self) -> None:
        if self._logged_at is not None:
            self._logged_at = None
            log.info("%s works again.", self._work)


async def poll_forever(
    work: str, once: Callable[[], Awaitable[bool | None]], interval: float
) -> None:
    """Await `once` every `interval` seconds until cancelled, logging its errors as `work`.

    If `once` returns true, more work is waiting and it runs again at once.
    """
    failures = FailureLog(work)
    while True:
        more = None
        try:
            more = await once()
            failures.succeeded()
        except Exception as error:
            failures.failed(error)
        await asyncio.sleep(0 if more else interval)
