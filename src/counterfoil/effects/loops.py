"""Gives each event loop an engine of its own, and gives blocking callers an event loop."""

import asyncio
import atexit
import itertools
import secrets
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar

from counterfoil.core.definition import Definition, Lifespan
from counterfoil.effects.starter import Starter
from counterfoil.engine.engine import Engine
from counterfoil.store.protocol import EffectStore
from counterfoil.store.sql.forks import ForkAware

T = TypeVar("T")

# Threads start only as they are needed. One whose call hangs must not hold up the next call.
_MAX_THREADS = 4096
# A forked child keeps its parent's loops here, because closing one would break it for both.
_inherited: list[object] = []


class LoopEngine:
    """An engine, with the threads and the connectors that it uses on one event loop."""

    def __init__(self, engine: Engine, on_close: Callable[[], object]) -> None:
        self.engine = engine
        self.starter = Starter(engine)
        # Asking for random bytes for each step's name would release the GIL.
        self.step_names = map(f"effects/{secrets.token_hex(8)}-{{}}".format, itertools.count())
        self.threads = ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="counterfoil-call")
        self._on_close = on_close
        self._lifespans: set[Lifespan] = set()
        self._entering = asyncio.Lock()
        self._stack = AsyncExitStack()
        self._closing = asyncio.Event()
        # `asyncio.run` cancels this task as it ends, so a loop that ends leaves nothing open.
        self._keeper = asyncio.create_task(self._keep_open())

    async def prepare(self, definition: Definition) -> None:
        """Open what the command needs, such as a connector's connections."""
        for lifespan in definition.lifespans:
            async with self._entering:
                if lifespan not in self._lifespans:
                    await self._stack.enter_async_context(lifespan())
                    self._lifespans.add(lifespan)

    async def close(self) -> None:
        """Let the calls in flight end, and close what `prepare` opened."""
        self._closing.set()
        await asyncio.shield(self._keeper)

    async def _keep_open(self) -> None:
        async with self._stack:
            try:
                await self._closing.wait()
            finally:
                await self.engine.drain()
                self._on_close()
                self.threads.shutdown(wait=False)


class Loops(ForkAware):
    """The engines of one store in this process. The store opens when the first is asked for."""

    def __init__(self, store: EffectStore, new_engine: Callable[[], Engine]) -> None:
        self._store = store
        self._new_engine = new_engine
        self._is_open = False
        self._blocks = 0
        self._reset()
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._engines: dict[asyncio.AbstractEventLoop, LoopEngine] = {}
        self._background: _BackgroundLoop | None = None

    def after_fork_in_child(self) -> None:
        _inherited.append((self._engines, self._background))
        self._reset()

    async def current(self) -> LoopEngine:
        """The engine of the running event loop."""
        if not self._is_open:
            await self._store.open()
            if self._set_open(True):  # Another caller opened it meanwhile.
                await self._store.close()
        loop = asyncio.get_running_loop()
        if loop not in self._engines:
            # A loop that was closed without cancelling its tasks has left its engine here.
            for closed in [other for other in list(self._engines) if other.is_closed()]:
                self._engines.pop(closed, None)
            self._engines[loop] = LoopEngine(self._new_engine(), lambda: self._engines.pop(loop))
        return self._engines[loop]

    def run_blocking(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` on the event loop that all blocking callers share, and wait for it."""
        with self._lock:
            if self._background is None:
                self._background = _BackgroundLoop()
                # A script that never closes its `Effects` must still return its slots of a limit.
                atexit.register(self._stop_background)
            background = self._background
        return background.run(work)

    def count_blocks(self, change: int) -> int:
        """Note that a `with` block has begun or ended, and return how many are open."""
        with self._lock:
            self._blocks += change
            return self._blocks

    async def close(self) -> None:
        """Let every engine's calls end, and close the store. A later use opens it again."""
        await self._close_engines_and_store()
        await asyncio.to_thread(self._stop_background)

    def close_blocking(self) -> None:
        # An event loop that this thread is blocking cannot end its calls. It does so as it ends.
        blocked = None
        with suppress(RuntimeError):
            blocked = asyncio.get_running_loop()
        self.run_blocking(self._close_engines_and_store(blocked))
        self._stop_background()

    async def _close_engines_and_store(self, blocked: object = None) -> None:
        for loop, engine in list(self._engines.items()):
            if loop.is_running() and loop is not blocked:
                await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(engine.close(), loop))
        if self._set_open(False):
            await self._store.close()

    def _stop_background(self) -> None:
        with self._lock:
            background, self._background = self._background, None
            atexit.unregister(self._stop_background)
        if background is not None:
            background.stop()

    def _set_open(self, is_open: bool) -> bool:
        """Returns whether the store was open before."""
        with self._lock:
            was_open, self._is_open = self._is_open, is_open
        return was_open


class _BackgroundLoop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="counterfoil-effects", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        if threading.current_thread() is self._thread:
            work.close()
            raise RuntimeError("run_sync would wait for itself here. Use: await effects.run(…)")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            # A caller that was interrupted, as by a task's time limit, wants no further attempt.
            future.cancel()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stopping.wait())
