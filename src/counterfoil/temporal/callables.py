"""Reads and guards each kind of callable that Temporal takes as an activity."""

import functools
import inspect
import typing
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from temporalio import activity

from counterfoil.core.definition import Definition
from counterfoil.engine import unclaimed
from counterfoil.engine.attempt import enter
from counterfoil.temporal.async_completion import as_accepted
from counterfoil.temporal.sdk_internals import CompleteAsync

_CLAIMED = nullcontext()


def declare_any(name: str, target: Any, declare: Callable[[Any, str], Any]) -> Any:
    """Apply `declare` to the function in `target`, with the name that Temporal gives it."""
    if isinstance(target, classmethod | staticmethod):
        cmd = declare(target.__func__, target.__func__.__name__)
        return _with_declarers(type(target)(cmd), cmd)
    if not isinstance(target, type):
        return declare(target, getattr(target, "__name__", None) or type(target).__name__)
    call = inspect.getattr_static(target, "__call__", None)
    if not inspect.isfunction(call) or not any("__call__" in vars(c) for c in target.__mro__):
        raise TypeError(f"{name}: the class {target.__name__} needs a __call__ method")
    cmd = declare(call, target.__name__)
    setattr(target, "__call__", cmd)  # noqa: B010 (mypy refuses the assignment)
    activity_name = cmd.__counterfoil__.activity_name
    activity.defn(name=activity_name, no_thread_cancel_exception=True)(target)
    return _with_declarers(target, cmd)


def _with_declarers(target: Any, cmd: Any) -> Any:
    """`target` with `.lookup`, `.batch` and the like, unless it uses those names itself."""
    for attribute, value in vars(cmd).items():
        if isinstance(value, functools.partial) and not hasattr(target, attribute):
            setattr(target, attribute, staticmethod(value) if isinstance(target, type) else value)
    return target


def signature_of(name: str, fn: Callable[..., Any]) -> dict[str, Any]:
    """The fields of a `Definition` that come from its function."""
    if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
        raise TypeError(f"{name}: a command returns its output, and cannot be a generator")
    parameters = list(inspect.signature(fn).parameters.values())
    hints = typing.get_type_hints(fn)
    is_method = bool(parameters) and _is_receiver(fn, parameters[0].name, hints)
    parameters = [p for p in parameters[is_method:] if p.kind is not p.VAR_KEYWORD]
    if any(p.kind is p.KEYWORD_ONLY for p in parameters):
        raise TypeError(f"{name}: a command takes positional parameters only, as an activity does")
    return {
        "parameters": tuple(parameters),
        "arg_types": tuple(hints.get(parameter.name) for parameter in parameters),
        "output_type": hints.get("return"),
        "is_async": inspect.iscoroutinefunction(fn),
        "is_method": is_method,
    }


def _is_receiver(fn: Callable[..., Any], first: str, hints: dict[str, Any]) -> bool:
    """Whether the first parameter is an instance or a class. Elsewhere, `cls` is just a name."""
    if first != "cls":
        return first == "self"
    owner = fn.__qualname__.rpartition(".")[0]
    in_class = owner != "" and not owner.endswith("<locals>")
    return in_class and (first not in hints or typing.get_origin(hints[first]) is type)


def guarded(fn: Callable[..., Any], definition: Definition) -> Any:
    """`fn`, wrapped so that it runs only under a claim."""

    def direct_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> AbstractContextManager[None]:
        if not unclaimed.is_allowed(definition.name):
            return _CLAIMED
        bound = inspect.signature(fn).bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.args[definition.is_method :]
        return unclaimed.calling(unclaimed.UnclaimedCall.direct(definition, given))

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with direct_call(args, kwargs):
            enter(definition.name)
            try:
                return await fn(*args, **kwargs)
            except CompleteAsync as signal:
                raise as_accepted(signal) from None

    def call_sync(*args: Any, **kwargs: Any) -> Any:
        with direct_call(args, kwargs):
            enter(definition.name)
            try:
                result = fn(*args, **kwargs)
            except CompleteAsync as signal:
                raise as_accepted(signal) from None
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError(f"{definition.name} returned a coroutine: declare it with `async def`")
        return result

    wrapper: Any = functools.wraps(fn)(call_async if definition.is_async else call_sync)
    # The SDK decodes arguments without their types if it sees `cls`, a typed `self` or `**kwargs`.
    receiver = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)] * definition.is_method
    signature = inspect.signature(fn)
    if len(signature.parameters) != len(definition.parameters):
        wrapper.__signature__ = signature.replace(parameters=[*receiver, *definition.parameters])
    return wrapper
