"""`@cmd.undo`: makes a function into the command that reverses another's write."""

import dataclasses
from collections.abc import Callable
from typing import Any

from counterfoil.core.definition import ATTRIBUTE, definition_of
from counterfoil.core.undo_state import Undo

# The write decides all of these. A provider key of the user's own would be the same for each
# generation's undo, and the provider would drop the second refund as a repeat.
_NOT_FOR_AN_UNDO = ("key", "fingerprint", "provider_key", "on_duplicate")


def declare_undo(
    command: Callable[..., Any],
    cmd: object,
    bare: Callable[..., Any] | None = None,
    /,
    *,
    again: bool = False,
    name: str | None = None,
    **options: Any,
) -> Any:
    """See `Command.undo`. `command` is the decorator of that name."""
    write = definition_of(cmd).name
    if taken := [option for option in _NOT_FOR_AN_UNDO if option in options]:
        raise TypeError(
            f"The undo of {write} cannot set {taken[0]}=: its id and its provider key come from "
            "the write that it undoes."
        )
    if type(again) is not bool:
        raise TypeError(f"again= takes True or False, in the undo of {write}")
    if bare is not None and not callable(bare):
        raise TypeError(f"The undo of {write} takes its options by name, as in name={bare!r}")
    as_command = command(name or f"{write}.undo", key=_no_key, fingerprint=(), **options)

    def declare(fn: Callable[..., Any]) -> Any:
        return attach_undo(cmd, as_command(fn), again=again)

    return declare if bare is None else declare(bare)


def attach_undo(cmd: object, undo: Callable[..., Any], *, again: bool) -> Any:
    """Make the new command `undo` the undo of `cmd`, and return it."""
    write, own = definition_of(cmd), definition_of(undo)
    if write.undoes is not None:
        raise TypeError(f"{write.name} is an undo, and cannot have one. Use again=True instead.")
    if write.undo is not None:
        raise TypeError(f"{write.name} already has an undo")
    if own.name == write.name:
        raise ValueError(f"The undo of {write.name} needs a name of its own")
    if write.is_variadic or own.is_variadic:
        raise TypeError(f"{write.name} and its undo must name their parameters, with no *args")
    extra = len(own.parameters) - len(write.parameters)
    if extra not in (0, 1) or (own.is_method and not write.is_method):
        names = ", ".join([*(parameter.name for parameter in write.parameters), "output"])
        raise TypeError(f"The undo of {write.name} must take ({names}), or leave the output out")
    # A parameter with no annotation has the type that the command gave it.
    inherited = (*write.arg_types, write.output_type)
    types = tuple(kind or other for kind, other in zip(own.arg_types, inherited, strict=False))
    setattr(undo, ATTRIBUTE, dataclasses.replace(own, arg_types=types, undoes=write.name))
    setattr(cmd, ATTRIBUTE, dataclasses.replace(write, undo=Undo(undo, own.name, again)))
    return undo


def _no_key(*_: Any) -> None:
    """Never called: an undo's id is made from the id and the generation of its write."""
