"""What a record keeps about who wants its write, and about undoing it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

# The step that an undo's own record names. That record's `managed_by` is the id of the write.
UNDO_STEP = "counterfoil.undo"
# The `reason` of a write that was made and undone ends with this. Its earlier attempts keep it.
REVERSED = "reversed it"


class Undo(NamedTuple):
    """What `@cmd.undo` declared: the undo's own command, its name, and its option `again`."""

    fn: Callable[..., Any]
    name: str
    again: bool = False


class Held(NamedTuple):
    """A write, by its command id, and the step that asked for it."""

    id: str
    step: str


class InSaga(NamedTuple):
    """What a caller inside a saga says of it.

    Attributes:
        earlier: The saga's latest writes that have an undo. They must still stand.
        many: The caller is one item of `execute_many`.
        undoable: The workflow's code knows the command to have an undo.
    """

    earlier: tuple[Held, ...] = ()
    many: bool = False
    undoable: bool = False


@dataclass(frozen=True)
class UndoState:
    """Is on each record whose command has an undo, or that a saga has asked for.

    Attributes:
        command: The name of the undo, if the write has one.
        holders: The steps that have asked for the write, and have not let it go.
        kept: Whether some caller holds it for good.
        released: The steps that have let it go.
        former: The steps that had let it go when it was last made again.
        vacant: Nobody has asked for it yet. The record is there only to keep `released`.
        restored: Whether it was last asked for under a hold, as a record from the backup.
        blockers: Writes that have no undo, and that a holder went on to ask for.
        crowded: There were too many `blockers` to keep.
        marks: Each stands for a later step with no undo, until its saga names its `blockers`.
        unwanted_at: Since when the write is no longer wanted.
        behind: The id of a later write, whose undo is to be tried first.
        look_at: When a worker must next see to the undo. None once it is left to a person.
        waits_for: What the undo waits for, in the library's words.
        tried: Whether the undo has had its turn, so that earlier writes need not wait for it.
        insisted: An operator has asked for the undo after it was listed.
        begun: Whether the undo may have been sent.
        reversed: Whether the write was made, and its undo has succeeded.
    """

    command: str | None = None
    holders: tuple[str, ...] = ()
    kept: bool = False
    released: tuple[str, ...] = ()
    former: tuple[str, ...] = ()
    vacant: bool = False
    restored: bool = False
    blockers: tuple[Held, ...] = ()
    crowded: bool = False
    marks: tuple[str, ...] = ()
    unwanted_at: float | None = None
    behind: str | None = None
    look_at: float | None = 0.0
    waits_for: str = ""
    tried: bool = False
    insisted: bool = False
    begun: bool = False
    reversed: bool = False

    def has_let_go(self, step: str) -> bool:
        return step in self.released or step in self.former


def undo_id(undo_name: str, write_id: str, generation: int) -> str:
    """The id of the record that undoes one generation of a write. Its spelling must not change."""
    return f"{undo_name}:{write_id.partition(':')[2]}:{generation}"
