"""The `@command` decorator."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, cast, overload

from temporalio import activity

from counterfoil.core import ids
from counterfoil.core.batches import Batch
from counterfoil.core.definition import ATTRIBUTE, Definition, Selector, definition_of
from counterfoil.core.ledgers import Ledger
from counterfoil.core.limits import Breaker, Limit, check_options
from counterfoil.core.record import BackoffSchedule
from counterfoil.core.values import Backoff, OnDuplicate, seconds
from counterfoil.temporal import callables, sdk_internals
from counterfoil.temporal.undo_declaration import declare_undo

P = ParamSpec("P")
Rest = ParamSpec("Rest")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
Owner = TypeVar("Owner")
Lookup = TypeVar("Lookup", bound=Callable[..., Any])

Errors = type[Exception] | str | Iterable[type[Exception] | str]


class Command(Protocol[P, R_co]):
    """A function that `@command` has declared. It is a Temporal activity."""

    __name__: str

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def lookup(self, fn: Lookup, /) -> Lookup:
        """Declare how to ask the provider whether the write happened.

        The lookup takes the command's arguments, and returns its output or raises `NotFound`.
        """

    def probe(self, fn: Lookup, /) -> Lookup:
        """Declare a read that tells an open breaker whether the provider is back.

        The probe takes no arguments, and raises while the provider is down. It has 10 seconds.
        """

    def ledger(self, fn: Lookup, /) -> Lookup:
        """Declare how to list the provider's writes, for reconciling.

        The function is an async generator. It takes two datetimes, and yields a `LedgerEntry` for
        each write between them. If it cannot read them all, it must raise.
        """

    def batch(
        self,
        *,
        size: int,
        retryable: Errors = (),
        terminal: Errors = (),
        resend_within: timedelta | None = None,
    ) -> Callable[[Lookup], Lookup]:
        """Declare how to make several of these writes in one call to the provider.

        The function takes a list of inputs, each a tuple if the command has several parameters.
        It returns a list of the same length, with an output or an exception for each.

        Args:
            size: The most inputs in one call.
            retryable: Exception types that prove, when raised, that no item was written.
            terminal: Exception types that prove, when raised, that every item was refused.
            resend_within: For how long the provider drops repeats of each item's own key.

        Raises:
            TypeError: An option has the wrong type, or the function does not take one list.
            ValueError: An option has a value that is not allowed.
        """

    @overload
    def undo(self, fn: Callable[Rest, R], /) -> "Command[Rest, R]": ...

    @overload
    def undo(
        self, *, again: bool = False, name: str | None = None, **options: Any
    ) -> "Callable[[Callable[Rest, R]], Command[Rest, R]]": ...

    def undo(self, *args: Any, **options: Any) -> Any:
        """Declare how to reverse the write. The function becomes a command with its own record.

        It takes the command's arguments and then, if it has one more parameter, its output.

        Args:
            again: Once the write has been undone, a new caller makes it again, and does not get
                `CommandUndone`.
            name: The first part of the undo's ids. It defaults to `NAME.undo`. Never change it.
            options: Those of `command`, except the ones that choose keys or treat duplicates.

        Raises:
            TypeError: An option is wrong, the function takes other arguments, or the command
                already has an undo or is one.
            ValueError: The name or an option has a value that is not allowed.
        """

    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...

    @overload
    def __get__(
        self: "Command[Concatenate[Owner, Rest], R]", instance: Owner, owner: type, /
    ) -> "Command[Rest, R]": ...


def command(
    name: str,
    *,
    key: Selector,
    on_duplicate: OnDuplicate = OnDuplicate.RETURN_RECORDED,
    retryable: Errors = (),
    terminal: Errors = (),
    retry: Backoff | None = None,
    resend_within: timedelta | None = None,
    settle: timedelta = timedelta(seconds=60),
    fingerprint: Selector | None = None,
    provider_key: Selector | None = None,
    limit: Limit | None = None,
    breaker: Breaker | None = None,
    activity_name: str | None = None,
    transactional: bool = False,
    completes_within: timedelta | None = None,
    no_thread_cancel_exception: bool = False,
) -> Callable[[Callable[P, R]], Command[P, R]]:
    """Declare a function that makes one external write. Use it in place of `@activity.defn`.

    Args:
        name: The first part of every command id. Never change it.
        key: What identifies the write: a parameter, a field of the first argument, a dotted path
            from either, a tuple of those, or a function of the arguments (without `self`).
        on_duplicate: What another step gets once the command has succeeded.
        retryable: Exception types that prove that nothing was written, and that a retry may work.
        terminal: Exception types that prove that the write was refused for good. Both also take
            names, which match an `ApplicationError`'s type or an exception's own class.
        retry: Retries failures of the first kind by itself. Without it, they wait for a person.
        resend_within: For how long the provider drops repeats of `current_attempt().provider_key`.
        settle: How long after a call's deadline a lookup's `NotFound` starts to count.
        fingerprint: The part of the input that must match on a repeat, given like `key`.
        provider_key: The idempotency key that you already send, given like `key`.
        limit: Bounds the rate and the concurrency of its calls, across all workers.
        breaker: Holds its writes back while the provider is down. It covers all of `limit`.
        activity_name: The activity's type, if it is not the function's name.
        transactional: The write goes to the store's own database, through
            `current_attempt().connection`, and commits together with the record.
        completes_within: How long the provider may take to finish a write for which the function
            raised `Accepted`. After that, the outcome is unknown.
        no_thread_cancel_exception: As for `activity.defn`, in shadow mode. The thread of an
            enforced call is never interrupted.

    Raises:
        TypeError: An option has the wrong type, or the function cannot be a command.
        ValueError: The name or an option has a value that is not allowed.
    """
    ids.check_name(name)
    check_options(limit, breaker)
    if retry is not None and not isinstance(retry, Backoff):
        raise TypeError("retry= takes a Backoff, such as Backoff(attempts=5)")
    options: dict[str, Any] = {
        "name": name,
        "transactional": bool(transactional),
        "no_thread_cancel_exception": bool(no_thread_cancel_exception),
        "key": _selector("key", key),
        "fingerprint": None if fingerprint is None else _selector("fingerprint", fingerprint),
        "provider_key": None if provider_key is None else _selector("provider_key", provider_key),
        "limit": limit,
        "breaker": breaker,
        "on_duplicate": OnDuplicate(on_duplicate),
        "retryable": _errors("retryable", retryable),
        "terminal": _errors("terminal", terminal),
        "backoff": retry
        and BackoffSchedule(
            retry.attempts,
            retry.initial.total_seconds(),
            retry.factor,
            retry.maximum.total_seconds(),
        ),
        "resend_within": None if resend_within is None else seconds("resend_within", resend_within),
        "settle": seconds("settle", settle, zero=True),
    }
    if completes_within is not None:
        options["completes_within"] = seconds("completes_within", completes_within)
    if set(options["retryable"]) & set(options["terminal"]):
        raise ValueError(f"{name} lists one exception as both retryable and terminal")

    def declare(fn: Callable[P, R], own_name: str) -> Command[P, R]:
        if sdk_internals.is_activity(fn):
            raise TypeError(f"{name}: use @command in place of @activity.defn, not as well as it")
        signature = callables.signature_of(name, fn)
        return _build(
            fn, Definition(activity_name=activity_name or own_name, **signature, **options)
        )

    return functools.partial(callables.declare_any, name, declare=declare)


def derive(cmd: Callable[P, R], **changes: Any) -> Command[P, R]:
    """A new command with the function of `cmd`, and `changes` to the fields of its definition."""
    return _build(cast(Any, cmd).__wrapped__, dataclasses.replace(definition_of(cmd), **changes))


def _build(fn: Callable[P, R], definition: Definition) -> Command[P, R]:
    guarded = callables.guarded(fn, definition)
    setattr(guarded, ATTRIBUTE, definition)
    guarded.lookup = functools.partial(_declare_lookup, guarded)
    guarded.ledger = functools.partial(_declare_ledger, guarded)
    guarded.probe = functools.partial(_declare_probe, guarded)
    guarded.batch = functools.partial(_declare_batch, guarded)
    guarded.undo = functools.partial(declare_undo, command, guarded)
    # A thread that is interrupted in mid-call would lose its result.
    activity.defn(name=definition.activity_name, no_thread_cancel_exception=True)(guarded)
    return cast("Command[P, R]", guarded)


def _declare_lookup(cmd: object, fn: Lookup) -> Lookup:
    definition = definition_of(cmd)
    if definition.lookup is not None:
        raise TypeError(f"{definition.name} already has a lookup")
    try:
        inspect.signature(fn).bind(*[None] * (len(definition.parameters) + definition.is_method))
    except TypeError:
        raise TypeError(f"The lookup of {definition.name} must take the same arguments") from None
    setattr(cmd, ATTRIBUTE, dataclasses.replace(definition, lookup=fn))
    return fn


def _declare_probe(cmd: object, fn: Lookup) -> Lookup:
    definition = definition_of(cmd)
    if definition.probe is not None:
        raise TypeError(f"{definition.name} already has a probe")
    try:
        inspect.signature(fn).bind(*[None] * definition.is_method)
    except TypeError:
        takes = "only self" if definition.is_method else "no arguments"
        raise TypeError(f"The probe of {definition.name} must take {takes}") from None
    setattr(cmd, ATTRIBUTE, dataclasses.replace(definition, probe=fn))
    return fn


def _declare_ledger(cmd: object, fn: Lookup) -> Lookup:
    definition = definition_of(cmd)
    if definition.ledger is not None:
        raise TypeError(f"{definition.name} already has a ledger")
    if not inspect.isasyncgenfunction(fn):
        raise TypeError(f"The ledger of {definition.name} must be an async generator")
    try:
        inspect.signature(fn).bind(*[None] * (2 + definition.is_method))
    except TypeError:
        raise TypeError(f"The ledger of {definition.name} must take (since, until)") from None
    setattr(cmd, ATTRIBUTE, dataclasses.replace(definition, ledger=Ledger(fn)))
    return fn


def _declare_batch(
    cmd: object,
    bare: object = None,
    /,
    *,
    size: int | None = None,
    retryable: Errors = (),
    terminal: Errors = (),
    resend_within: timedelta | None = None,
) -> Callable[[Lookup], Lookup]:
    name = definition_of(cmd).name
    if bare is not None or type(size) is not int:
        raise TypeError(f"The batch of {name} needs a whole number as its size: .batch(size=100)")
    if size < 1:
        raise ValueError(f"The size of the batch of {name} must be 1 or more")
    kinds = _errors("retryable", retryable), _errors("terminal", terminal)
    if set(kinds[0]) & set(kinds[1]):
        raise ValueError(f"The batch of {name} lists one exception as both retryable and terminal")
    window = None if resend_within is None else seconds("resend_within", resend_within)

    def declare(fn: Lookup) -> Lookup:
        definition = definition_of(cmd)
        if definition.undoes is not None:
            raise TypeError(f"{name} is an undo. Undos are sent one by one, and take no batch.")
        if definition.batch is not None:
            raise TypeError(f"{name} already has a batch function")
        if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
            raise TypeError(f"The batch of {name} returns a list, and cannot be a generator")
        try:
            inspect.signature(fn).bind(*[None] * (1 + definition.is_method))
        except TypeError:
            raise TypeError(f"The batch of {name} must take one argument, a list") from None
        batch = Batch(fn, size, *kinds, window)
        setattr(cmd, ATTRIBUTE, dataclasses.replace(definition, batch=batch))
        return fn

    return declare


def _selector(option: str, selector: object) -> Selector:
    if callable(selector):
        if inspect.iscoroutinefunction(selector):
            raise TypeError(f"{option}= cannot be an async function")
        return selector
    if isinstance(selector, str) and selector:
        return selector
    if (
        isinstance(selector, tuple | list)
        and all(isinstance(name, str) and name for name in selector)
        and (selector or option == "fingerprint")
    ):
        return tuple(selector)
    raise TypeError(f"{option}= takes a field name, a tuple of names or a function")


def _errors(option: str, given: Errors) -> tuple[type[Exception] | str, ...]:
    kinds = (given,) if isinstance(given, type | str) else tuple(given)
    classes = [kind for kind in kinds if not (isinstance(kind, str) and kind.strip())]
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in classes):
        raise TypeError(f"{option}= takes exception classes, or the names of error types")
    if Exception in kinds or "Exception" in kinds:
        raise ValueError(
            f"{option}= cannot list Exception: a timeout or a bug after the write proves nothing. "
            "List the errors that show that nothing was written."
        )
    return kinds
