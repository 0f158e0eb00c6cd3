"""What `@command` declared about a function, and how a command id follows from its arguments."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import cached_property
from types import MethodType
from typing import Any

from counterfoil.core import ids
from counterfoil.core.batches import Batch
from counterfoil.core.columns import column, field_names
from counterfoil.core.errors import InvalidCommand
from counterfoil.core.ledgers import Ledger
from counterfoil.core.limits import BindingLimit, Breaker, Limit
from counterfoil.core.nested import fields_of
from counterfoil.core.record import BackoffSchedule, CallGuarantees
from counterfoil.core.undo_state import Undo
from counterfoil.core.values import OnDuplicate

ATTRIBUTE = "__counterfoil__"

Selector = str | tuple[str, ...] | Callable[..., Any]
"""A field name, a tuple of names, or a function of the command's arguments."""

Lifespan = Callable[[], AbstractAsyncContextManager[Any]]
"""Gives a context that a worker holds open for as long as it runs."""


class _NoSuchField(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Definition:
    """A command's signature and options. The options are those of `command`, in seconds.

    Attributes:
        parameters: The function's parameters, without `self`.
        output_type: The return annotation, or None if there is none.
        target: For a connector, gives a digest of where the arguments would be sent today.
        binding: For a connector, gives the bound of the binding that the arguments go through.
        lifespans: What each worker that has the command holds open, such as a connection pool.
        undoes: For an undo's own command, the name of the command that it undoes.
    """

    name: str
    activity_name: str
    parameters: tuple[inspect.Parameter, ...]
    arg_types: tuple[Any, ...]
    output_type: Any
    is_async: bool
    is_method: bool
    key: Selector
    fingerprint: Selector | None
    provider_key: Selector | None
    on_duplicate: OnDuplicate
    retryable: tuple[type[BaseException] | str, ...]
    terminal: tuple[type[BaseException] | str, ...]
    backoff: BackoffSchedule | None
    resend_within: float | None
    settle: float
    lookup: Callable[..., Any] | None = None
    target: Callable[..., str] | None = None
    lifespans: tuple[Lifespan, ...] = ()
    limit: Limit | None = None
    breaker: Breaker | None = None
    probe: Callable[..., Any] | None = None
    binding: Callable[..., BindingLimit | None] | None = None
    batch: Batch | None = None
    ledger: Ledger | None = None
    transactional: bool = False
    completes_within: float | None = None
    undo: Undo | None = None
    undoes: str | None = None
    no_thread_cancel_exception: bool = False

    def __post_init__(self) -> None:
        if not self.transactional:
            return
        for option in ("resend_within", "completes_within", "lookup", "batch"):
            if getattr(self, option, None) is not None:
                raise ValueError(
                    f"{self.name} is transactional, so each write is known to be made or not as "
                    f"its own transaction ends. Remove its {option}."
                )

    def guarantees(self, args: Sequence[Any]) -> CallGuarantees:
        """What a call with `args` can rely on if its outcome turns out to be unknown."""
        declared = self._declared_guarantees
        return declared._replace(target=self.target(*args)) if self.target else declared

    @cached_property
    def _declared_guarantees(self) -> CallGuarantees:
        settle = self.settle if self.lookup else None
        return CallGuarantees(self.resend_within, settle, self.backoff)

    def target_of(self, args: Sequence[Any]) -> str | None:
        return self.target(*args) if self.target else None

    @cached_property
    def is_variadic(self) -> bool:
        """Whether the last parameter is `*args`."""
        return any(parameter.kind is parameter.VAR_POSITIONAL for parameter in self.parameters)

    @cached_property
    def takes_several(self) -> bool:
        """Whether one item of many is a tuple of arguments, and not the only argument."""
        return len(self.parameters) != 1 or self.is_variadic

    def types_for(self, count: int) -> tuple[Any, ...]:
        """The types with which to read `count` arguments."""
        if not self.is_variadic:
            return self.arg_types
        return self.arg_types + self.arg_types[-1:] * (count - len(self.arg_types))

    def by_parameter(self, args: Sequence[Any]) -> Sequence[Any]:
        """One value for each parameter, from complete `args`. That of `*args` is a tuple."""
        named = len(self.parameters) - 1
        return [*args[:named], tuple(args[named:])] if self.is_variadic else args

    def complete(self, args: Sequence[Any]) -> Sequence[Any]:
        """`args` with the defaults of those that were left out."""
        named = len(self.parameters) - self.is_variadic
        if len(args) == named or (self.is_variadic and len(args) > named):
            return args
        rest = [parameter.default for parameter in self.parameters[len(args) : named]]
        if not rest or any(value is inspect.Parameter.empty for value in rest):
            names = ", ".join(parameter.name for parameter in self.parameters)
            raise InvalidCommand(f"{self.name} takes ({names}) but got {len(args)} argument(s).")
        return [*args, *rest]

    def command_id(self, args: Sequence[Any]) -> str:
        self.require_not_an_undo()
        key = self.select("key", self.key, args)
        try:
            return ids.command_id(self.name, key)
        except ValueError as error:
            named = "" if callable(self.key) else f" {self.key!r}"
            raise InvalidCommand(
                f"{self.name} was not run: its key{named} {error}. Correct the input, or key=."
            ) from None

    def command_ids(self, values: Sequence[Any]) -> list[str]:
        """`command_id` for each of `values` as the only argument. It may raise any error."""
        key = self.key
        if type(key) is not str or key in self._places or key not in field_names(values):
            return [self.command_id([value]) for value in values]
        self.require_not_an_undo()
        return [ids.command_id(self.name, part) for part in column(values, key)]

    def require_not_an_undo(self) -> None:
        if self.undoes is not None:
            raise InvalidCommand(
                f"{self.name} was not run: an undo runs only for a write on record. In a workflow, "
                f"use saga(), or undo() with the command {self.undoes}."
            )

    def own_provider_key(self, args: Sequence[Any]) -> str | None:
        """The key that the option `provider_key` selects, if the command has that option."""
        if self.provider_key is None:
            return None
        key = self.select("provider_key", self.provider_key, args)
        if not isinstance(key, str) or not key.strip() or not key.isprintable() or len(key) > 255:
            raise InvalidCommand(
                f"{self.name} was not run: provider_key= must give 1 to 255 printable characters."
            )
        return key

    def select(self, option: str, selector: Selector, args: Sequence[Any]) -> Any:
        """The part of `args` that `selector` picks. `option` names the selector in errors."""
        if len(args) != len(self.parameters):
            args = self.complete(args)
        try:
            if type(selector) is str or isinstance(selector, str):
                return self._field(selector, args)
            if isinstance(selector, tuple):
                return tuple([self._field(name, args) for name in selector])
            return selector(*args)
        except _NoSuchField as error:
            raise InvalidCommand(
                f"{self.name} was not run: {option}= names {error.args[0]!r}, which is neither a "
                "parameter nor a field of the first argument."
            ) from None
        except Exception as error:
            # Only the error's type is shown, since its text may quote the input.
            raise InvalidCommand(
                f"{self.name} was not run: its {option}= function raised {type(error).__name__}. "
                "Correct the input, or the function."
            ) from None

    def _field(self, path: str, args: Sequence[Any]) -> Any:
        first, *names = path.split(".")
        if (place := self._places.get(first)) is not None:
            value = self.by_parameter(args)[place]
        else:
            value, names = args[0] if args else None, [first, *names]
        for name in names:
            # `isinstance` is slow, so it is not asked about a dataclass or a model.
            fields = fields_of(value.__class__)
            is_mapping = (fields is None or fields.is_container) and isinstance(value, Mapping)
            try:
                value = value[name] if is_mapping else getattr(value, name)
            except (KeyError, AttributeError):
                raise _NoSuchField(path) from None
        return value

    @cached_property
    def _places(self) -> dict[str, int]:
        return {parameter.name: place for place, parameter in enumerate(self.parameters)}


def find_definition(fn: object) -> Definition | None:
    definition = getattr(fn, ATTRIBUTE, None)
    if definition is None and callable(fn):
        definition = getattr(fn.__call__, ATTRIBUTE, None)
    return definition if isinstance(definition, Definition) else None


def as_function(cmd: Callable[..., Any]) -> Callable[..., Any]:
    """`cmd`, or its bound `__call__` if it is an instance of a class that is a command."""
    return cmd if hasattr(cmd, ATTRIBUTE) else cmd.__call__  # type: ignore[operator]


def definition_of(fn: object) -> Definition:
    definition = find_definition(fn)
    if definition is None:
        name = getattr(fn, "__name__", None) or type(fn).__name__
        raise InvalidCommand(f"{name} is not a command: declare it with @command(name, key=…).")
    return definition


def undo_of(fn: object) -> Callable[..., Any] | None:
    """The command that undoes `fn`, if it has one. That of a method has the same `self`."""
    definition = find_definition(fn)
    if definition is None or definition.undo is None:
        return None
    undo = definition.undo.fn
    is_bound = inspect.ismethod(fn) and definition_of(undo).is_method
    return MethodType(undo, fn.__self__) if is_bound else undo  # type: ignore[attr-defined]


def commands_among(activities: Iterable[Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """The commands among `activities` and their undos, by name. Raises if two share a name."""
    commands: dict[str, Callable[..., Any]] = {}
    functions = map(as_function, activities)
    for fn in (one for given in functions for one in (given, undo_of(given)) if one):
        definition = find_definition(fn)
        if definition is not None and commands.setdefault(definition.name, fn) != fn:
            first = commands[definition.name]
            raise ValueError(
                f"Two commands are named {definition.name!r}: {first.__qualname__} and "
                f"{fn.__qualname__}. They would share records, so give each its own name."
            )
    return commands
