"""A binding's provider while it runs: one start, a concurrency limit, and threads."""

import asyncio
import contextvars
import inspect
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from counterfoil.connectors.framework.config import Config, ConfigError, digest_of
from counterfoil.connectors.framework.provider import Call, Provider
from counterfoil.core.limits import BindingLimit
from counterfoil.core.outcomes import RetryableFailure


class NotStarted(RetryableFailure):
    """The operation's code never ran."""


class RunningProvider:
    """Starts a provider once, and limits its concurrent calls. It belongs to one event loop."""

    def __init__(self, name: str, provider: Provider) -> None:
        self._name = name
        self._provider = provider
        self.target = digest_of(provider.name, provider.config, provider.connection)
        self._limit: int = provider.connection.max_concurrency
        # Commands wait for this before their claim. The semaphore is for `BoundOperation.send`,
        # and for a thread that runs on past its call's deadline.
        self.bound = BindingLimit(
            secrets.token_hex(8), name, self._limit, provider.shares_retry_after
        )
        self._slots = asyncio.Semaphore(self._limit)
        self._threads = ThreadPoolExecutor(self._limit, f"counterfoil-{name}")
        self._starting: asyncio.Task[Any] | None = None
        self._calls: set[asyncio.Task[Any]] = set()
        self._closed = False

    async def run(
        self, method: Callable[..., Any], value: Any, config: Config, call: Call | list[Call]
    ) -> Any:
        await self._take_slot(call if isinstance(call, Call) else call[0])
        task = asyncio.create_task(self._invoke(method, self._provider, value, config, call))
        self._calls.add(task)
        task.add_done_callback(self._finished)
        # A thread cannot be stopped, so it keeps its slot when its caller is cancelled.
        return await (task if inspect.iscoroutinefunction(method) else asyncio.shield(task))

    async def close(self) -> None:
        """Let calls in flight end, for at most one timeout, then close the provider."""
        self._closed = True
        try:
            if pending := {*self._calls, *filter(None, [self._starting])}:
                await asyncio.wait(pending, timeout=self._provider.connection.timeout)
            if self._starting and not self._starting.cancel() and not _failed(self._starting):
                await self._invoke(self._provider.close)
        finally:
            self._threads.shutdown(wait=False)

    async def _take_slot(self, call: Call) -> None:
        timeout_reason = "it took too long to start"
        try:
            # Wait for only half of the time left, since a rushed call would likely end AMBIGUOUS.
            async with asyncio.timeout(call.time_left(1e9) / 2):
                await self._ensure_started()
                timeout_reason = (
                    f"all {self._limit} slots stayed busy; raise max_concurrency or the timeout"
                )
                await self._slots.acquire()
        except TimeoutError:
            raise self._not_started(timeout_reason) from None
        if self._closed or time.monotonic() >= call.deadline:
            self._slots.release()
            raise self._not_started("it is closing" if self._closed else "the deadline has passed")

    async def _ensure_started(self) -> None:
        if self._starting is None or _failed(self._starting):
            self._starting = asyncio.create_task(self._start())
        try:
            await asyncio.shield(self._starting)
        except ConfigError as error:
            raise self._not_started(str(error)) from None
        except Exception as error:
            # The error's text is left out, since a client library may quote its credentials.
            cause = error.strerror if isinstance(error, OSError) else None
            detail = f"{type(error).__name__}: {cause}" if cause else type(error).__name__
            raise self._not_started(f"it did not start ({detail}); check its connection") from None

    async def _start(self) -> None:
        for module in self._provider.requires:
            # Import in a thread, since a large client library takes seconds to load.
            await self._invoke(import_module, module)
        await self._invoke(self._provider.start)

    async def _invoke(self, method: Callable[..., Any], *args: Any) -> Any:
        if inspect.iscoroutinefunction(method):
            return await method(*args)
        context = contextvars.copy_context()
        return await asyncio.wrap_future(self._threads.submit(context.run, method, *args))

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._calls.discard(task)
        self._slots.release()
        # Retrieve the exception, or asyncio logs it when the caller has been cancelled.
        _failed(task)

    def _not_started(self, why: str) -> NotStarted:
        return NotStarted(f"binding {self._name!r} sent nothing: {why}")


def _failed(task: asyncio.Task[Any]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)
