"""Calls a command's batch function for several claims at once."""

import asyncio
import contextvars
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from types import TracebackType
from typing import Any, NamedTuple

from counterfoil.core.outcomes import AmbiguousOutcome
from counterfoil.engine.attempt import ACTIVE_CALL, ActiveCall, TooLate, enter
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import CommandResult, Job, in_thread

# Claims that are ready wait this long for the others of their batch.
_GATHER_SECONDS = 0.25


class Failure(NamedTuple):
    """An error for one item. `in_place` says that a batch function returned it for that item."""

    error: BaseException
    traceback: TracebackType | None = None
    in_place: bool = False


class Batched:
    """A command as its batch function makes it.

    Attributes:
        definition: The command with the batch's promises, which are about a whole call.
    """

    def __init__(self, job: Job) -> None:
        fn, command = job.fn, job.input.definition
        batch = command.batch
        assert batch is not None
        self.size = batch.size
        self._is_async = inspect.iscoroutinefunction(batch.fn)
        is_bound = inspect.ismethod(fn) and command.is_method
        self._fn = partial(batch.fn, fn.__self__) if is_bound else batch.fn  # type: ignore[attr-defined]
        self.definition = dataclasses.replace(
            command,
            retryable=batch.retryable,
            terminal=batch.terminal,
            resend_within=batch.resend_within,
            is_async=self._is_async,
        )
        # An error in an item's place is about that one write, so the command's own lists hold too.
        self.for_one_item = dataclasses.replace(
            self.definition,
            retryable=(*batch.retryable, *command.retryable),
            terminal=(*batch.terminal, *(k for k in command.terminal if k not in batch.retryable)),
        )

    def job(self, job: Job) -> Job:
        """A copy of `job` that is claimed and classified under the batch's promises."""
        job, given = job.copy(), job.input
        job.input = CommandInput(self.definition, given.converter, given.payloads)
        return job

    async def call(
        self, job: Job, claims: Sequence[ActiveCall], args: Sequence[Sequence[Any]]
    ) -> list[Any]:
        """Each claim's output or `Failure`. `job` is that of any of them."""
        definition = self.definition
        try:
            if not definition.takes_several:
                inputs = [definition.complete(one)[0] for one in args]
            else:
                inputs = [tuple(definition.complete(one)) for one in args]
            if self._is_async:
                reply = await self._enter(claims, inputs)
            else:
                reply = await in_thread(self._enter, (claims, inputs), job.executor)
                if inspect.iscoroutine(reply):
                    reply.close()
                    raise TypeError("the batch returned a coroutine: declare it with `async def`")
            answers = iter(_checked(reply, sum(claim.entered for claim in claims)))
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            return [Failure(error, error.__traceback__)] * len(claims)
        late = Failure(TooLate("the deadline passed before the call began"))
        return [next(answers) if claim.entered else late for claim in claims]

    def _enter(self, claims: Sequence[ActiveCall], inputs: list[Any]) -> Any:
        """Call the function with the inputs whose claims still allow it, on the calling thread."""
        entered, wanted = [], []
        for claim, one in zip(claims, inputs, strict=True):
            ACTIVE_CALL.set(claim)
            try:
                enter(self.definition.name)
            except TooLate:
                continue
            entered.append(claim)
            wanted.append(one)
        if not entered:
            raise TooLate("the deadline passed before the call began")
        ACTIVE_CALL.set(ActiveCall(entered[0].record, 0.0, entered=True, batch=entered))
        return self._fn(wanted)


def deliver(batched: Batched | None, job: Job, answer: Any) -> Any:
    """Return or raise `answer` as the command's function would."""
    if type(answer) is not Failure:
        return answer
    if batched is not None and answer.in_place:
        job.input.definition = batched.for_one_item
    # One error may be raised for many items, and each raise would add to its traceback.
    raise answer.error.with_traceback(answer.traceback)


def _checked(reply: Any, count: int) -> list[Any]:
    if not isinstance(reply, list | tuple):
        raise AmbiguousOutcome(f"the batch returned a {type(reply).__name__}, not a list")
    if len(reply) != count:
        raise AmbiguousOutcome(f"the batch returned {len(reply)} results for {count} items")
    return [Failure(r, r.__traceback__, True) if isinstance(r, BaseException) else r for r in reply]


@dataclasses.dataclass
class _Gathered:
    claims: list[ActiveCall]
    args: list[Sequence[Any]]
    task: asyncio.Task[list[Any]]


class Gatherer:
    """Makes one batch call for `count` jobs that `Engine.run` claims one by one.

    A job that gets its claim late goes into a further call, after the first has ended.
    """

    def __init__(self, batched: Batched, count: int, on_end: Callable[[], None]) -> None:
        self._batched = batched
        self._on_end = on_end
        self._expected = self._running = count
        self._joined: set[int] = set()
        self._context = contextvars.copy_context()
        self._all_here = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self._next: _Gathered | None = None

    async def run(self, engine: Engine, job: Job) -> CommandResult:
        """`Engine.run`, with the batch function in the place of the `invoke` of `job`."""
        job.invoke = partial(self._join, job)
        try:
            return await engine.run(job)
        finally:
            self._arrived(job)
            self._running -= 1
            if not self._running:
                self._on_end()

    def _arrived(self, job: Job) -> None:
        """`job` has joined a call, or has ended without one."""
        self._joined.add(id(job))
        if len(self._joined) == self._expected:
            self._all_here.set()

    async def _join(self, job: Job, args: Sequence[Any]) -> Any:
        claim = ACTIVE_CALL.get()
        assert claim is not None
        if self._next is None:
            task = asyncio.create_task(self._call(job), context=self._context.copy())
            self._next = _Gathered([], [], task)
        gathered, place = self._next, len(self._next.claims)
        gathered.claims.append(claim)
        gathered.args.append(args)
        self._arrived(job)
        while not gathered.task.done():
            try:
                await asyncio.wait([gathered.task])
            except asyncio.CancelledError:
                if not claim.entered:
                    # The others go on without it. Its claim no longer lets it in.
                    raise
                gathered.task.cancel()
        return deliver(self._batched, job, gathered.task.result()[place])

    async def _call(self, job: Job) -> list[Any]:
        try:
            async with asyncio.timeout(min(_GATHER_SECONDS, job.timeout / 10)):
                await self._all_here.wait()
        except TimeoutError:
            pass
        async with self._one_at_a_time:
            gathered, self._next = self._next, None
            assert gathered is not None
            return await self._batched.call(job, gathered.claims, gathered.args)
