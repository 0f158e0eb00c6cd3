"""Keeps a command's heartbeat details, from one try to the next."""

import asyncio
import dataclasses
import threading
from collections.abc import Sequence
from typing import Any

from temporalio import activity
from temporalio.worker import ActivityOutboundInterceptor

from counterfoil.common.logs import describe, log
from counterfoil.engine.attempt import ACTIVE_CALL
from counterfoil.engine.codec import Context, StorageCodec, size_of

# The details go into the history twice for each try that fails.
MAX_CARRIED_BYTES = 64 * 1024


class Heartbeats(ActivityOutboundInterceptor):
    """Keeps the user's latest heartbeat details, and takes heartbeats from any thread.

    Each try of `execute` is a new activity, to which Temporal gives no details. So a failure
    carries them to the workflow, through the payload codec, and the next try's header has them.
    """

    def __init__(self, next: ActivityOutboundInterceptor) -> None:
        super().__init__(next)
        self._details: Sequence[Any] | None = None
        self._carried: Sequence[Any] = ()
        self._carried_from = 0
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()

    def info(self) -> activity.Info:
        info = self.next.info()
        if not self._carried or info.heartbeat_details:
            return info
        # A redo may have changed the input, and starts from the beginning.
        if (call := ACTIVE_CALL.get()) and call.record.redone > self._carried_from:
            self._carried = ()
        return dataclasses.replace(info, heartbeat_details=self._carried)

    def heartbeat(self, *details: Any) -> None:
        self._details = details
        if threading.get_ident() == self._thread:
            self.next.heartbeat(*details)
        else:
            self._loop.call_soon_threadsafe(self.next.heartbeat, *details)

    def keep_alive(self) -> None:
        """Send a heartbeat for an activity that is waiting, without erasing the user's details."""
        # Temporal cancels no task for a sync activity, so one that waits has to ask.
        if activity.is_cancelled() and not activity.is_worker_shutdown():
            raise asyncio.CancelledError
        info = self.next.info()
        if info.heartbeat_timeout:
            self.heartbeat(*(info.heartbeat_details if self._details is None else self._details))

    async def resume(self, codec: StorageCodec, progress: Sequence[Any]) -> None:
        """Take up the details of an earlier try, from what its `progress` gave."""
        self._carried_from, encoded = progress
        self._carried = await codec.decode(encoded) if encoded else ()

    async def progress(self, codec: StorageCodec, context: Context, attempt: int) -> Any:
        """The `attempt` and its details as text, or None if this activity has no new ones."""
        details = self._details or self.next.info().heartbeat_details
        if not details:
            return None
        try:
            encoded = await codec.encode(details, context)
            if size_of(encoded) <= MAX_CARRIED_BYTES:
                return [attempt, encoded]
            why = f"they are over {MAX_CARRIED_BYTES >> 10} KB"
        except Exception as error:
            why = describe(error)
        log.warning("The next try gets no heartbeat details: %s", why)
        return [attempt, ""]
