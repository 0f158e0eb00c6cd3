"""The delay client for code that has no event loop."""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from temporalio.client import Client
from temporalio.converter import DataConverter

from counterfoil.delay.client.client import DelayClient
from counterfoil.delay.model.prepared import Prepared

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[DelayClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingDelayClient", P], T]:
    @functools.wraps(method)
    def call(self: "BlockingDelayClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._wait(lambda: method(self._client, *args, **kwargs))

    return call


class BlockingDelayClient:
    """A `DelayClient` for code that has no event loop, with the same methods and no `await`.

    Threads may share one. Use it in a `with` block, or call `close` when you have finished.

    Args:
        client: A Temporal client that has the plugin. Without one, there is no native delivery.
        store: The store or its URL. The default is the store of the client's plugin.
        data_converter: The workers' data converter, which is used if there is no client.

    Raises:
        ValueError: There is no store, or it is not a SQL store.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        store: Any = None,
        data_converter: DataConverter = DataConverter.default,
    ) -> None:
        self._client = DelayClient(client, store=store, data_converter=data_converter)
        self._store_open = False
        self._starting = threading.Lock()
        self._start_loop()

    def _start_loop(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="counterfoil-delay-client", daemon=True
        )
        self._thread.start()
        self._pid = os.getpid()

    def _process_loop(self) -> asyncio.AbstractEventLoop:
        """Return this process's loop. A forked child needs a new one, as threads are not copied."""
        if self._pid != os.getpid():
            with self._starting:
                if self._pid != os.getpid():
                    self._start_loop()
        return self._loop

    def __enter__(self) -> Self:
        """Keep the store open between calls."""
        if not self._store_open:
            try:
                self._wait(self._client.__aenter__)
            except BaseException:
                self.close()
                raise
            self._store_open = True
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store and end the client's thread. A second call does nothing."""
        if self._loop.is_closed():
            return
        if self._store_open:
            self._wait(self._client.__aexit__)
        self._process_loop().call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def enqueue(self, transaction: Any, prepared: Prepared | bytes | str) -> None:
        """Queue a command if, and only if, the caller's own transaction commits.

        Args:
            transaction: A synchronous SQLAlchemy connection or session on the store's database.
            prepared: A prepared command, or its bytes.

        Raises:
            InvalidCommand: The bytes cannot be read, or are a native delivery.
        """
        # This runs on the caller's thread, because that thread owns the transaction.
        transaction.execute(self._client._outbox_insert(prepared))

    def _wait(self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self._loop.is_closed():
            raise RuntimeError("This BlockingDelayClient has been closed.")
        return asyncio.run_coroutine_threadsafe(start(), self._process_loop()).result()

    prepare = _blocking(DelayClient.prepare)
    prepare_schedule = _blocking(DelayClient.prepare_schedule)
    prepare_cancel = _blocking(DelayClient.prepare_cancel)
    prepare_reschedule = _blocking(DelayClient.prepare_reschedule)
    submit = _blocking(DelayClient.submit)
    submit_many = _blocking(DelayClient.submit_many)
    query = _blocking(DelayClient.query)
    applied = _blocking(DelayClient.applied)
    schedule = _blocking(DelayClient.schedule)
    cancel = _blocking(DelayClient.cancel)
    reschedule = _blocking(DelayClient.reschedule)
    replay = _blocking(DelayClient.replay)
    get = _blocking(DelayClient.get)
    is_queued = _blocking(DelayClient.is_queued)
    history = _blocking(DelayClient.history)
    list = _blocking(DelayClient.list)
    set_quota = _blocking(DelayClient.set_quota)
    quotas = _blocking(DelayClient.quotas)
    prune = _blocking(DelayClient.prune)
