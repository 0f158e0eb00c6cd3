"""How a step finds the saga that it is in, and tells that saga which writes it asks for."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from temporalio.api.common.v1 import Payload

from counterfoil.core.errors import InvalidCommand
from counterfoil.temporal.messages import StepHeader


class Joining(NamedTuple):
    """A step that is about to begin. `undo` names its command's undo, if that has one."""

    command: str
    undo: str | None
    header: StepHeader
    local: bool
    task_queue: str | None
    many: bool


class Member(Protocol):
    """One step of a saga. `header` is what its activities must carry."""

    header: StepHeader

    async def check_earlier(self) -> None:
        """Comes before anything is sent. Raises `CommandUndone` if an earlier write was undone."""

    def sending_one(self, args: Sequence[Any], label: str | None, is_id: bool) -> None:
        """The step's only write is about to be asked for. `label` is likely to be its id."""

    def sending(self, items: Iterable[tuple[int, Sequence[Payload]]]) -> None:
        """These items are about to be asked for."""

    def answered(self, index: int | None, answer: Any) -> None:
        """An item, or with None the only write, got an output or an error."""


class Scope(Protocol):
    def join(self, step: Joining) -> AbstractContextManager[Member | None]:
        """A block that surrounds the step."""

    @property
    def is_open(self) -> bool:
        """Whether a step that began now would belong to a saga."""


# A task inherits this from the code that started it, so concurrent steps are in the saga too.
SCOPE: ContextVar[Scope | None] = ContextVar("counterfoil_saga", default=None)


def join(
    command: str,
    undo: str | None,
    header: StepHeader,
    local: bool,
    task_queue: str | None,
    *,
    many: bool = False,
) -> AbstractContextManager[Member | None]:
    """A block that surrounds a step. It gives None outside a saga."""
    if (scope := SCOPE.get()) is None:
        return nullcontext()
    return scope.join(Joining(command, undo, header, local, task_queue, many))


def leave_saga() -> None:
    """The later steps of the current task belong to no saga."""
    SCOPE.set(None)


def require_no_saga(command: str) -> None:
    if (scope := SCOPE.get()) is not None and scope.is_open:
        raise InvalidCommand(
            f"{command} was not run: a saga cannot follow a plain activity's write. Use "
            "counterfoil.execute, or run the activity outside the saga."
        )
