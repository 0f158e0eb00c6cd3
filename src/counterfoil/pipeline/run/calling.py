"""Calls the code that a plan names, with each value read as that code's types."""

import asyncio
import inspect
import json
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from temporalio.exceptions import ApplicationError

from counterfoil.connectors import ConfigError
from counterfoil.core import ids
from counterfoil.core.decoding import DecodeError
from counterfoil.core.typed_json import labels, values
from counterfoil.pipeline import usercode
from counterfoil.pipeline.keys import pick
from counterfoil.pipeline.plan import MAX_ITEMS, REFUSED, CommandPlan, TypeRef
from counterfoil.pipeline.run.trust import Trust
from counterfoil.pipeline.type_refs import has_repeated_field, python_paths, type_of
from counterfoil.pipeline.usercode import CodeError, UserFunction

_MASK = "**********"  # Pydantic writes this in place of a secret.


async def call(function: UserFunction, *args: Any) -> Any:
    bound = function.bind()
    if inspect.iscoroutinefunction(bound):
        return await bound(*args)
    result = await asyncio.to_thread(bound, *args)
    return await result if inspect.isawaitable(result) else result


async def collect(result: Any) -> list[Any]:
    """The items that a step returned or yielded. An endless iterator is cut off and refused."""
    items: list[Any] = []
    if isinstance(result, AsyncIterable):
        async for item in result:
            items.append(item)
            if len(items) > MAX_ITEMS:
                break
    elif isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping):
        items = await asyncio.to_thread(list, islice(result, MAX_ITEMS + 1))
    else:
        raise DecodeError(f"it is a {type(result).__name__}, where many items are expected")
    if len(items) > MAX_ITEMS:
        raise DecodeError(f"it has over {MAX_ITEMS:,} items; split the input into several runs")
    return items


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Turns an error in a value or in the code's paths into the activity's failure."""
    try:
        yield
    except DecodeError as error:
        raise ApplicationError(f"{what}: {error}.", type=REFUSED, non_retryable=True) from None
    except (CodeError, ConfigError) as error:
        # This error is retryable, since another worker or the next deploy may have the code.
        message = f"This run's definition names code that this worker cannot use: {error}"
        raise ApplicationError(message, type="MissingCode") from None


class StepCode:
    """Finds the code and the types that a plan names, and converts values for them.

    The methods raise `DecodeError` for a value that does not fit, and `CodeError` for missing code.

    Args:
        labelled: Whether the plan's values carry labels. In a plan of release 0.1 they do not, so
            a bare value that fits several variants is left to pydantic, as it was then.
    """

    def __init__(self, trust: Trust, *, labelled: bool) -> None:
        self.trust = trust
        self._labelled = labelled
        self._types: dict[str, Any] = {}
        self._functions: dict[tuple[str, str], UserFunction] = {}

    def function(self, path: str, method: str, arguments: int = 1) -> UserFunction:
        if (path, method) not in self._functions:
            self.trust.require(path)
            self._functions[path, method] = usercode.function(path, method, arguments)
        return self._functions[path, method]

    def type(self, ref: TypeRef) -> Any:
        if (spelled := json.dumps(ref)) not in self._types:
            for path in python_paths(ref):
                self.trust.require(path)
            self._types[spelled] = type_of(ref)
        return self._types[spelled]

    def admit(self, value: Any, kinds: Sequence[Any]) -> Any:
        """Check a pipeline's input against each of `kinds`, and label it for the first."""
        value = values.label(value, kinds[0]) if kinds else value
        for kind in kinds:
            values.read(value, kind)
        return value

    def argument(self, value: Any, ref: TypeRef, annotated: Any) -> Any:
        """Check `value` against the step's type, and return JSON for the type `annotated`."""
        stated, guess = self.type(ref), not self._labelled
        if self._labelled:
            value = values.label(value, stated)
        if _is_declared(ref):
            value = self.respelled(value, ref)
        elif annotated not in (stated, Any):
            values.read(value, stated, guess=guess)
        return values.label(value, annotated) if self._labelled else value

    def argument_type(self, ref: TypeRef, annotated: Any) -> Any:
        """Code with no annotation gets the step's Python type, or a dict for a declared one."""
        return self.type(ref) if annotated is Any and "python" in ref else annotated

    def read(self, value: Any, ref: TypeRef, annotated: Any) -> Any:
        kind = self.argument_type(ref, annotated)
        return values.read(self.argument(value, ref, kind), kind, guess=not self._labelled)

    def respelled(self, value: Any, ref: TypeRef) -> Any:
        """Rewrite `value` as the step's type would (2 for "2"), keeping its labels and secrets."""
        stated = self.type(ref)
        typed = values.read(value, stated, guess=not self._labelled)
        written = values.dump(typed, stated, exclude_unset="declared" in ref)
        return labels.merge(written, value, lambda new, old: old if new == _MASK else new)

    def labelled(self, value: Any, kind: Any) -> Any:
        """Label recorded JSON. An unknown variant is left to fail at a step that needs it."""
        return values.label(value, kind, guess=True) if self._labelled else value

    def dump(self, result: Any, annotated: Any) -> Any:
        """Convert what the code returned to JSON for the next step."""
        if self._labelled:
            return values.write(result, annotated, guess=True)
        return values.dump(result, annotated)

    def write(self, result: Any, annotated: Any, ref: TypeRef) -> Any:
        """Like `dump`, but checked against the step's `output`."""
        return self.output(self.dump(result, annotated), ref, guess=not self._labelled)

    def output(self, value: Any, ref: TypeRef, *, guess: bool) -> Any:
        """Check JSON against the step's `output`, label it, and fill in its missing lists."""
        stated = self.type(ref)
        if self._labelled:
            value = values.label(value, stated, guess=guess)
        typed = values.read(value, stated, guess=guess)
        if not (_is_declared(ref) and has_repeated_field(ref)):
            return value
        filled = values.dump(typed, stated, exclude_unset=True)
        return labels.merge(filled, value, lambda new, old: new if old is None else old)

    def key(self, plan: CommandPlan, value: Any, annotated: Any = Any) -> Any:
        """The key of a command step. `annotated` is the type of the command's argument."""
        takes, guess = plan["takes"], not self._labelled
        if plan["generator"] is not None:
            generator = self.function(plan["generator"], "command_id")
            untyped = generator.takes[0] is Any and not takes
            given = self.read(value, takes, annotated if untyped else generator.takes[0])
            try:
                return generator.bind()(given)
            # Only the error's type is named, since its text may quote the input.
            except Exception as error:
                raise DecodeError(f"{plan['generator']} raised {type(error).__name__}") from None
        typed = values.read(value, self.type(takes) if takes else annotated, guess=guess)
        try:
            return pick(typed, plan["key"], plan.get("decimals", ()))
        except DecodeError:  # The command's own type may leave the field out.
            return pick(labels.bare(value), plan["key"], plan.get("decimals", ()))


def command_id(plan: CommandPlan, key: Any) -> str:
    try:
        return ids.command_id(plan["name"], key)
    except ValueError as error:
        raise DecodeError(f"its key {error}") from None


def _is_declared(ref: TypeRef) -> bool:
    """Whether a type has none of the user's validators, so that a value may be read twice."""
    return "declared" in ref and not python_paths(ref)
