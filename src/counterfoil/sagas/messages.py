"""What a saga sends to its activities, and gets back. Histories hold all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from temporalio.common import RawValue

from counterfoil.temporal import wire

IDENTIFY = "counterfoil.saga.identify"
CHECK = "counterfoil.saga.check"
LET_GO = "counterfoil.saga.let-go"
COMPLETE = "counterfoil.saga.complete"
UNDO = "counterfoil.saga.undo"

# The state under which a workflow's open steps list a write that is being undone.
UNDOING = "UNDOING"


@dataclass(frozen=True)
class UndoStatus:
    """How one write stood when the workflow stopped waiting for its undo.

    Attributes:
        command_id: The write's id.
        undone: Whether nothing of the write remains.
        waits_for: If something may remain, why. Unless it says otherwise, the workers go on.
    """

    command_id: str
    undone: bool
    waits_for: str = ""


class LetGo(NamedTuple):
    """Some writes of one step, each as its id and the step or item that asked for it.

    Attributes:
        undo: The name of their undo, if they have one.
        blockers: As `writes`, for the later ones that have no undo and may have been made.
        behind: The id of the write whose undo goes before theirs.
        from_all: They are taken from whoever holds them.
        marks: The marks of the saga's steps, which `blockers` now replaces.
    """

    writes: list[Any]
    undo: str | None
    blockers: list[Any]
    behind: str | None = None
    from_all: bool = False
    marks: Sequence[str] = ()


class Standing(NamedTuple):
    """A write after it was let go.

    `next` is `undo` if its undo is due, and `waits` if its outcome is unknown. For a write that has
    no undo it is `made`, or `blocks` if that is unknown. It is empty if nothing is left to do.
    """

    command_id: str
    undone: bool
    waits_for: str
    next: str = ""


def packed(message: Any) -> RawValue:
    """`message` as JSON, whatever the user's payload converter is."""
    return wire.pack(message, [])


def unpacked(value: RawValue) -> Any:
    return wire.unpack(value)[0]
