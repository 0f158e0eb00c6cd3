"""The undo of a bound operation: another operation of the same binding."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from counterfoil.connectors.framework.config import ConfigError, ConfigProblem, suggest
from counterfoil.connectors.framework.guarantees import Guarantees
from counterfoil.connectors.framework.invoker import Invoker
from counterfoil.connectors.framework.provider import Operation
from counterfoil.core.definition import definition_of
from counterfoil.core.outcomes import TerminalFailure
from counterfoil.temporal.command import command, derive
from counterfoil.temporal.undo_declaration import attach_undo

UndoSetting = bool | str | Mapping[str, Any]
"""True for the operation's own undo, the name of another operation, or the keys of `UndoChoice`."""


class UndoChoice(NamedTuple):
    """Which operation undoes a write, and how.

    Attributes:
        prepare: Makes that operation's input from the command's input and output.
        again: As on `Command.undo`.
        retry: The undo's `Backoff`. By default it has the write's.
    """

    operation: str
    config: Any = None
    version: int = 1
    prepare: Callable[[Any, Any], Any] | None = None
    again: bool = False
    retry: Any = None


def choose(write: Operation, setting: UndoSetting) -> UndoChoice:
    """What `setting` asks for. Raises `ConfigError` if it does not say how to undo `write`."""
    given = {"operation": setting} if isinstance(setting, str) else setting
    given = {} if given is True else given
    if not isinstance(given, Mapping):
        raise _problem("give True, the name of an operation, or a mapping")
    if unknown := sorted(given.keys() - set(UndoChoice._fields)):
        raise _problem(f"it has no setting {unknown[0]!r}{suggest(unknown[0], UndoChoice._fields)}")
    name = given.get("operation") or (write.undo.operation if write.undo else write.name)
    choice = UndoChoice(**{**given, "operation": name})
    if type(choice.again) is not bool:
        raise _problem("again must be true or false")
    if name == write.name and not choice.config:
        raise _problem(
            f"{write.name} has no undo of its own. Give the `config` of a request that reverses "
            "it, or name another `operation`"
        )
    return choice


def undo_input(write: Operation, undo: Invoker, sent: Any, output: Any) -> Any:
    """The input of `undo`, from the input that `write` was sent and its output."""
    if write.undo and write.undo.operation == undo.operation.name:
        return undo.read(write.undo.make_input(sent, output))
    return undo.read({"input": sent, "output": output})


def prepared_input(choice: UndoChoice, undo: Invoker, given: Any, output: Any) -> Any:
    assert choice.prepare is not None
    try:
        value = choice.prepare(given, output)
    except Exception as error:
        # Only the type is named, since the error's text may quote the input.
        raise TerminalFailure(f"nothing was sent: prepare raised {type(error).__name__}") from None
    return undo.read(value)


def add_undo(
    cmd: Callable[..., Any],
    choice: UndoChoice,
    offered: Guarantees,
    send: Callable[[Any, Any], Awaitable[Any]],
    look_up: Callable[[Any, Any], Awaitable[Any]],
    **changes: Any,
) -> None:
    """Give `cmd` the undo `send`. `changes` are more fields of that undo's definition."""
    write = definition_of(cmd)
    name, limit = f"{write.name}.undo", write.limit
    if limit is not None and callable(by := limit.by):
        limit = dataclasses.replace(limit, by=lambda given, *_: by(given))
    declared = command(
        name,
        key=lambda *_: None,
        fingerprint=(),
        retry=choice.retry,
        resend_within=offered.resend_within,
        settle=offered.settle,
        limit=limit,
        breaker=write.breaker,
        activity_name=name,
    )(send)
    undo = derive(
        declared,
        arg_types=(None, None),
        lookup=look_up if offered.lookup else None,
        backoff=definition_of(declared).backoff or write.backoff,
        **changes,
    )
    attach_undo(cmd, undo, again=choice.again)


def _problem(message: str) -> ConfigError:
    return ConfigError(ConfigProblem(("undo",), message))
