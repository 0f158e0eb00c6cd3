"""Handles Ctrl-C and SIGTERM for verbs that must let their calls finish."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from counterfoil.cli.errors import INTERRUPTED
from counterfoil.cli.output import note

T = TypeVar("T")


def until_stopped(work: Coroutine[Any, Any, T]) -> T:
    """Run `work`. One signal cancels it and lets it tidy up; a second ends the program at once."""

    async def guarded() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        signalled = False

        def stop() -> None:
            nonlocal signalled
            if signalled:
                note("Stopped at once. Calls that were in flight will be AMBIGUOUS.")
                os._exit(INTERRUPTED)
            signalled = True
            task.cancel()

        # Windows has no such handlers, and neither has any thread but the main one.
        with contextlib.suppress(NotImplementedError, RuntimeError):
            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, stop)
        return await work

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
