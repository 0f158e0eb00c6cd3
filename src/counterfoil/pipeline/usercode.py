"""Finds the Python objects that a pipeline names, and reads their types."""

import importlib
import inspect
import re
import typing
from collections import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from counterfoil.pipeline.parse.problems import nearest, quote

_STREAMS = (abc.Iterator, abc.Generator, abc.AsyncIterable, abc.AsyncIterator, abc.AsyncGenerator)
_SEQUENCES = (list, tuple, abc.Sequence, abc.Iterable, *_STREAMS)
_NAME_FIX = "Write a Python path, or map this name under `names` in the runtime settings."


class CodeError(Exception):
    """The code that a pipeline names cannot be imported or used."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(f"{message}. {fix}".rstrip())
        self.message, self.fix = message, fix


def parts_of(name: str) -> list[str]:
    return re.split(r"::?|\.", name)


def resolve(name: str) -> Any:
    """The object at `shop.ids.payment_id`, `shop.ids:payment_id` or `shop.Ids::payment`."""
    return _walk(name)[-1]


def owners(name: str) -> list[str]:
    """The module that defines each object along a path."""
    return [
        link.__name__ if inspect.ismodule(link) else getattr(link, "__module__", None) or "builtins"
        for link in _walk(name)
    ]


def _walk(name: str) -> list[Any]:
    parts = parts_of(name)
    if len(parts) < 2 or not all(part.isidentifier() for part in parts):
        raise CodeError(f"{quote(name)} is not a Python path like shop.ids.payment_id", _NAME_FIX)
    if (top := _import(parts[0], name)) is None:
        raise CodeError(f"cannot find {quote(name)}: there is no module {parts[0]!r}", _NAME_FIX)
    chain = [top]
    for depth, part in enumerate(parts[1:], 2):
        owner = chain[-1]
        found = getattr(owner, part, None)
        # `shop.charge` may be both a function that the package exports and a module under it.
        if hasattr(owner, "__path__") and (found is None or depth < len(parts)):
            found = _import(f"{owner.__name__}.{part}", name) or found
        if found is None:
            close = nearest(part, (n for n in dir(owner) if not n.startswith("_")))
            raise CodeError(
                f"cannot find {quote(name)}: {'.'.join(parts[: depth - 1])} has no {part!r}",
                f"Did you mean {quote(close)}?" if close else _NAME_FIX,
            )
        chain.append(found)
    return chain


def _import(module: str, wanted: str) -> Any:
    try:
        return importlib.import_module(module)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module:
            return None
        raise CodeError(
            f"importing {module} for {quote(wanted)} raised {type(error).__name__}: {error}",
            "Fix that module.",
        ) from error


@dataclass(frozen=True)
class UserFunction:
    """A function, or a method of a class that is built, with no arguments, when it is needed."""

    target: Callable[..., Any]
    owner: type | None
    takes: tuple[Any, ...]
    gives: Any

    def bind(self) -> Callable[..., Any]:
        return self.target if self.owner is None else self.target.__get__(self.owner())


def function(name: str, method: str, arguments: int = 1) -> UserFunction:
    """The function at `name`. A class stands for its `method`."""
    *_, owner, target = _walk(name)
    attribute = parts_of(name)[-1]
    if inspect.isclass(target):
        owner, attribute, target = target, method, getattr(target, method, None)
        if target is None:
            fix = f"Add one, or name another as {name}::method."
            raise CodeError(f"the class {quote(name)} has no method `{method}`", fix)
    if not callable(target):
        raise CodeError(f"{quote(name)} is not a function", "Name a function or a class.")
    unbound = inspect.isclass(owner) and inspect.isfunction(
        inspect.getattr_static(owner, attribute, None)
    )
    try:
        signature = inspect.signature(target)
        signature.bind(*range(arguments + unbound))
        if unbound:
            inspect.signature(owner).bind()
    except (TypeError, ValueError) as error:
        needs = f"take {arguments} argument{'s' * (arguments > 1)}"
        needs += ", in a class that is built with none" * unbound
        raise CodeError(f"{quote(name)} must {needs}", f"Now: {error}.") from None
    try:
        hints = typing.get_type_hints(target, include_extras=True)
    except NameError as error:
        fix = "Import its types outside `if TYPE_CHECKING`."
        raise CodeError(f"the annotations of {quote(name)} cannot be read: {error}", fix) from None
    except TypeError:  # A partial or a callable object has no annotations.
        hints = {}
    takes = [hints.get(parameter, Any) for parameter in signature.parameters][unbound:]
    takes += [Any] * arguments
    return UserFunction(
        target, owner if unbound else None, tuple(takes[:arguments]), hints.get("return", Any)
    )


def element(annotation: Any) -> Any:
    """The item type of `list[Item]`, `Iterator[Item]` and the like, or None for another type."""
    if annotation is Any or annotation in _SEQUENCES:
        return Any
    if typing.get_origin(annotation) in _SEQUENCES:
        return next(iter(typing.get_args(annotation)), Any)
    return None


def is_stream(annotation: Any) -> bool:
    return (typing.get_origin(annotation) or annotation) in _STREAMS


def module(name: str, wanted: str) -> Any:
    if (found := _import(name, wanted)) is None:
        fix = "Put the pipeline's folder on PYTHONPATH."
        raise CodeError(f"cannot import {name} for {quote(wanted)}", fix)
    return found


def modules_along(name: str) -> list[str]:
    """`shop` and `shop.ids` for `shop.ids.payment_id`. An unknown name has none."""
    try:
        return [link.__name__ for link in _walk(name) if inspect.ismodule(link)]
    except CodeError:
        return []
