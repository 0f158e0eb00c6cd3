"""`Effects`, the way in for code that has no workflow."""

import asyncio
import inspect
import math
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from datetime import timedelta
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    Self,
    TypedDict,
    TypeVar,
    TypeVarTuple,
    Unpack,
    overload,
)

from temporalio import workflow
from temporalio.converter import DataConverter

from counterfoil.core.admission import Caller
from counterfoil.core.definition import as_function, definition_of
from counterfoil.core.errors import InvalidCommand
from counterfoil.core.limits import Breaker, check_options
from counterfoil.core.values import seconds
from counterfoil.effects.loops import Loops
from counterfoil.effects.runs import Options, Run
from counterfoil.engine.engine import Engine
from counterfoil.engine.observer import Observer
from counterfoil.store import EffectStore, as_store
from counterfoil.telemetry.observer import Telemetry
from counterfoil.temporal.wire import DEFAULT_TIMEOUT
from counterfoil.temporal.workflow.many import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    import sqlalchemy as sa

R = TypeVar("R")
Args = TypeVarTuple("Args")

DEFAULT_WAIT = timedelta(seconds=30)


class RunOptions(TypedDict, total=False):
    """The options of `Effects.run`, which describes them."""

    timeout: timedelta | None
    wait: timedelta | None
    retry_failed: bool


class Effects:
    """Runs commands with no Temporal, against the workers' records and with the workers' ids.

    Make one for the whole program. Any thread, any event loop and a forked child may use it. It
    connects at its first use. Leaving the last `async with` or `with` lets its calls end, and
    disconnects.

    Args:
        store: The workers' store, given as to `CounterfoilPlugin`.
        data_converter: The workers' converter, with its payload codec.
        namespace: The workers' namespace.
        task_queue: The queue of workers that have these commands. With it, they send a write that
            an operator retries. Without it, the next caller does.
        observer: Told of each call and each change of state.
        breaker: Gives each command that declares none a breaker with these settings.

    Raises:
        TypeError: `store` is not a URL, an engine or a store, or `breaker` is not a `Breaker`.
        ValueError: The store's URL is not valid.
    """

    def __init__(
        self,
        store: "str | sa.URL | sa.Engine | EffectStore",
        *,
        data_converter: DataConverter = DataConverter.default,
        namespace: str = "default",
        task_queue: str = "",
        observer: Observer | None = None,
        breaker: Breaker | None = None,
    ) -> None:
        check_options(None, breaker)
        self.store = as_store(store)
        self._breaker = breaker
        self._data_converter = data_converter
        self._caller = Caller(namespace, task_queue)
        self._telemetry = Telemetry(self.store, observer)
        self._loops = Loops(self.store, self._new_engine)

    async def __aenter__(self) -> Self:
        await self._loops.current()
        self._loops.count_blocks(1)
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._loops.count_blocks(-1):
            await self._loops.close()

    def __enter__(self) -> Self:
        self._loops.run_blocking(self._loops.current())
        self._loops.count_blocks(1)
        return self

    def __exit__(self, *_: object) -> None:
        if not self._loops.count_blocks(-1):
            self._loops.close_blocking()

    @overload
    async def run(
        self, cmd: Callable[[*Args], Awaitable[R]], *args: *Args, **options: Unpack[RunOptions]
    ) -> R: ...

    @overload
    async def run(
        self, cmd: Callable[[*Args], R], *args: *Args, **options: Unpack[RunOptions]
    ) -> R: ...

    async def run(self, cmd: Any, *args: Any, **options: Any) -> Any:  # type: ignore[misc]
        """Run a command unless its write is on record, and raise where a workflow would park.

        If the caller is cancelled, a call that has begun goes on, and its outcome is saved.

        Args:
            cmd: A function that `@command` has declared.
            args: Its arguments, which pass through the data converter.
            timeout: The limit on one call. It defaults to 60 s.
            wait: How long to wait in all for what needs no person: another caller's call, a
                `Backoff`, a resend, a lookup or a limit. It defaults to 30 s. None is for ever.
            retry_failed: Allow one more attempt if an earlier caller left the record
                `FAILED_RETRYABLE`. It never repeats a write that is unknown, refused or made.

        Returns:
            The command's output. If the write was already made, it is the recorded output.

        Raises:
            CommandFailed: There is no output. Its `state` says what is known of the write.
            CommandUndone: The write has been undone, or is no longer wanted.
            CommandConflict: The command id is on record with another input. Nothing was sent.
            DuplicateCommand: Another caller made the write, under `OnDuplicate.FAIL`.
            InvalidCommand: The input or its key is wrong. Nothing was sent.
            StoreError: The store cannot be used now. It is safe to run the command again.
        """
        run = await self._begin(cmd, **options)
        return await run.one(args)

    @overload
    def run_sync(
        self, cmd: Callable[[*Args], Awaitable[R]], *args: *Args, **options: Unpack[RunOptions]
    ) -> R: ...

    @overload
    def run_sync(
        self, cmd: Callable[[*Args], R], *args: *Args, **options: Unpack[RunOptions]
    ) -> R: ...

    def run_sync(self, cmd: Any, *args: Any, **options: Any) -> Any:  # type: ignore[misc]
        """As `run`, with the same arguments and errors, for code that is not async.

        The command may be sync or async. It runs on another thread, while this one waits.
        """
        _require_no_workflow()
        return self._loops.run_blocking(self.run(cmd, *args, **options))

    @overload
    async def run_many(
        self,
        cmd: Callable[..., Awaitable[R]],
        items: Iterable[Any],
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        return_exceptions: Literal[False] = False,
        **options: Unpack[RunOptions],
    ) -> list[R]: ...

    @overload
    async def run_many(
        self,
        cmd: Callable[..., Awaitable[R]],
        items: Iterable[Any],
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        return_exceptions: bool,
        **options: Unpack[RunOptions],
    ) -> list[R | Exception]: ...

    @overload
    async def run_many(
        self,
        cmd: Callable[..., R],
        items: Iterable[Any],
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        return_exceptions: Literal[False] = False,
        **options: Unpack[RunOptions],
    ) -> list[R]: ...

    @overload
    async def run_many(
        self,
        cmd: Callable[..., R],
        items: Iterable[Any],
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        return_exceptions: bool,
        **options: Unpack[RunOptions],
    ) -> list[R | Exception]: ...

    async def run_many(
        self,
        cmd: Callable[..., Any],
        items: Iterable[Any],
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        return_exceptions: bool = False,
        **options: Any,
    ) -> list[Any]:
        """Run a command once for each item, and return the outputs in the same order.

        The first error, which is one of those of `run`, is raised once every item has ended.

        Args:
            cmd: A function that `@command` has declared.
            items: The inputs. Each is the command's argument, or a tuple if it has several.
            concurrency: The most calls in flight at once.
            return_exceptions: Return each error in its item's place, and raise none.
            options: As for `run`. They apply to each item.

        Raises:
            TypeError: `items` is a string or a mapping.
            ValueError: `concurrency`, `timeout` or `wait` is out of range.
        """
        if type(concurrency) is not int or concurrency < 1:
            raise ValueError("concurrency must be a whole number, 1 or more")
        if isinstance(items, str | bytes | Mapping):
            raise TypeError(f"items must be a list of inputs, and not one {type(items).__name__}")
        run = await self._begin(cmd, **options)
        answers = await _apart_from_caller(run.engine, run.many(list(items), concurrency))
        if not return_exceptions:
            for answer in answers:
                if isinstance(answer, Exception):
                    raise answer
        return answers

    def _new_engine(self) -> Engine:
        engine = Engine(self.store, self._data_converter, self._telemetry.observer())
        engine.gates.default_breaker = self._breaker
        return engine

    async def _begin(
        self,
        cmd: Callable[..., Any],
        *,
        timeout: timedelta | None = None,
        wait: timedelta | None = DEFAULT_WAIT,
        retry_failed: bool = False,
        **unknown: object,
    ) -> Run:
        _require_no_workflow()
        if unknown:
            raise TypeError(
                f"{min(unknown)}= is not an option of Effects, which has timeout=, wait= and "
                "retry_failed=. Give the command's arguments by position."
            )
        definition, cmd = definition_of(cmd), as_function(cmd)
        if definition.is_method and not inspect.ismethod(cmd):
            raise InvalidCommand(f"{definition.name} is a method: pass it from its instance.")
        options = Options(
            DEFAULT_TIMEOUT if timeout is None else seconds("timeout", timeout),
            math.inf if wait is None else seconds("wait", wait, zero=True),
            retry_failed,
        )
        on_loop = await self._loops.current()
        await on_loop.prepare(definition)
        return Run(on_loop, cmd, self._caller, options)


def _require_no_workflow() -> None:
    if workflow.in_workflow():
        raise InvalidCommand("Effects is for code outside workflows. Use: await execute(cmd, …)")


async def _apart_from_caller(engine: Engine, work: Coroutine[Any, Any, R]) -> R:
    """Run `work` in a task, so that a cancelled caller leaves while its outcome is saved."""

    async def outcome() -> tuple[R] | Exception:
        try:
            return (await work,)
        except Exception as error:
            return error

    task = engine.spawn(outcome())
    try:
        answer = await asyncio.shield(task)
    finally:
        task.cancel()
    if isinstance(answer, Exception):
        raise answer
    return answer[0]
