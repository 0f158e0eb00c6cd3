"""`saga` and `undo`, for workflow code."""

import asyncio
import itertools
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any, Self

from temporalio import workflow

from counterfoil.core.definition import definition_of
from counterfoil.core.errors import CommandUndone, InvalidCommand
from counterfoil.core.undo_state import InSaga
from counterfoil.sagas.compensation import Compensation, complete, identify
from counterfoil.sagas.members import SagaStep, saga_has_failed
from counterfoil.sagas.messages import UndoStatus
from counterfoil.temporal.messages import StepHeader
from counterfoil.temporal.workflow.interceptor import likely_id
from counterfoil.temporal.workflow.scope import SCOPE, Joining
from counterfoil.temporal.workflow.steps import OpenSteps

# Each claim checks this many of its saga's latest writes. All of them are checked before a step
# that has no undo, and at the end of the saga.
MAX_CHECKED = 32


class Saga:
    """The block that `saga()` gives.

    Attributes:
        undos: Once the block has failed, how each of its writes stood, the last first.
    """

    def __init__(self) -> None:
        self.undos: list[UndoStatus] = []
        self._steps: list[SagaStep] = []
        self._inner: list[Saga] = []
        self._outer: Saga | None = None
        self._clock: Iterator[int] = itertools.count()
        self._entered = self._failed = self._completed = False

    async def __aenter__(self) -> Self:
        OpenSteps.current()
        if self._entered:
            raise InvalidCommand("A saga runs once. Call saga() again for another.")
        self._entered = True
        if isinstance(scope := SCOPE.get(), Saga) and (outer := scope._current()) is not None:
            self._outer, self._clock, self._failed = outer, outer._clock, outer._failed
            outer._inner.append(self)
        self._token = SCOPE.set(self)
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        succeeded = error is None or isinstance(error, workflow.ContinueAsNewError)
        if not succeeded and not isinstance(error, Exception | asyncio.CancelledError):
            # The SDK is dropping the workflow from its cache, and will replay it.
            return
        SCOPE.reset(self._token)
        cancelled = await _despite_cancellation(self._complete() if succeeded else self._fail())
        if cancelled and error is None:
            task = asyncio.current_task()
            if task is None or workflow.cancellation_reason() is None:
                raise asyncio.CancelledError
            # The writes now stand, and an error from the block would say that they do not. So the
            # workflow's cancellation is raised at its next await, as if it had come a moment later.
            task.uncancel()
            task.cancel()

    @property
    def is_open(self) -> bool:
        """Whether a step that began now would belong to a saga."""
        return self._current() is not None

    @contextmanager
    def join(self, step: Joining) -> Iterator[SagaStep | None]:
        """Surrounds one step. `execute` and `execute_many` call it."""
        if (owner := self._current()) is None:
            yield None
            return
        if owner._failed:
            raise saga_has_failed(step.command)
        # One item stands for its step here, since a saga lets go of them together.
        firsts = (one.held(next(iter(one.given))) for one in owner._standing_steps())
        latest = tuple(itertools.islice(firsts, MAX_CHECKED))
        header = step.header._replace(saga=InSaga(latest, step.many, bool(step.undo)))
        member = SagaStep(step, header, next(self._clock))
        if not step.undo:
            earlier = [one.held(index) for one in owner._standing_steps() for index in one.given]
            if step.many or len(earlier) > len(latest):
                member.to_check = earlier
        owner._steps.append(member)
        try:
            yield member
        finally:
            member.ended = next(self._clock)

    def _current(self) -> "Saga | None":
        """This saga. For a task that outlives its completion, the one around it."""
        if not self._completed:
            return self
        return self._outer._current() if self._outer else None

    def _all_steps(self) -> list[SagaStep]:
        return [*self._steps, *(step for inner in self._inner for step in inner._all_steps())]

    def _standing_steps(self) -> Iterator[SagaStep]:
        """The steps that were given a write with an undo, here and further out, latest first."""
        for step in reversed(self._steps):
            if step.undo and step.given and not step.is_let_go:
                yield step
        if self._outer is not None:
            yield from self._outer._standing_steps()

    async def _complete(self) -> None:
        if self._failed:
            raise saga_has_failed("This block")
        outer = self._outer and self._outer._current()
        try:
            await complete([s for s in self._steps if not s.is_let_go], for_good=outer is None)
        except CommandUndone:
            await self._fail()
            raise
        self._completed = not self._failed
        self._hand_up()

    async def _fail(self) -> None:
        self._mark_failed()
        # A step with no undo is let go once more, since it also holds back the undos of this saga.
        steps = [step for step in self._all_steps() if not (step.undo and step.is_compensated)]
        self.undos = await Compensation(steps).run()
        self._hand_up()

    def _mark_failed(self) -> None:
        self._failed = True
        for inner in self._inner:
            inner._mark_failed()

    def _hand_up(self) -> None:
        """Give this saga's steps to the one around it."""
        if self._outer is not None:
            self._outer._inner.remove(self)
            if (outer := self._outer._current()) is not None:
                outer._steps += self._steps
                outer._inner += self._inner
                for inner in self._inner:
                    inner._outer = outer
                self._inner = []


def saga() -> Saga:
    """A block, for `async with`, that undoes its writes on an error or a cancellation.

    It undoes the last first, tries each undo once, and then lets the error go on. It does not wait
    for an outcome that is unknown: the workers finish what is left, even after the workflow has
    closed. A step that has no undo holds back the undos before it, unless it did not happen.

    Raises:
        CommandUndone: As the block ends, one of its writes has been undone from outside.
    """
    return Saga()


async def undo(
    cmd: Callable[..., Any], *args: Any, local: bool = False, task_queue: str | None = None
) -> UndoStatus:
    """Undo one write from a workflow, whoever holds it. If it was not made, it never will be.

    The undo is tried once. If that does not finish it, the workers go on with it.

    Args:
        cmd: The command that makes the write.
        args: Its arguments. Only the key is read from them: the undo gets the recorded input.
        local: Run the undo as a local activity.
        task_queue: Where the command's workers are, if not on the workflow's own task queue.

    Returns:
        Whether the write is undone yet, and if not, what it waits for.

    Raises:
        InvalidCommand: The command has no undo, or the arguments do not give a key.
    """
    steps, definition = OpenSteps.current(), definition_of(cmd)
    if definition.undo is None:
        raise InvalidCommand(f"{definition.name} has no undo. Declare one with its .undo.")
    name = steps.name_step(f"undo {likely_id(definition, args) or definition.name}")
    header = StepHeader(f"{name}/undo")
    joining = Joining(definition.name, definition.undo.name, header, local, task_queue, False)
    step = SagaStep(joining, header, 0)
    step.sending_one(args, None, False)
    if problems := await identify(step):
        raise InvalidCommand(problems[0])
    [status] = await Compensation([step], from_all=True).run()
    return status


async def _despite_cancellation(work: Coroutine[Any, Any, None]) -> bool:
    """Run `work` to its end, and return whether the caller was cancelled meanwhile."""
    task, cancelled = asyncio.create_task(work), False
    while not task.done():
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            cancelled = True
    task.result()
    return cancelled
