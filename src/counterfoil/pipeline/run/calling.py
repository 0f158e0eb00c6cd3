"""Calls the code that a plan names, with each value read as that code's types."""

import asyncio
import inspect
import json
from collections.abc import AsyncIterable, Iterable, Mapping
from itertools import islice
from typing import Any

from counterfoil.core import ids
from counterfoil.core.decoding import DecodeError
from counterfoil.pipeline import usercode
from counterfoil.pipeline.check.scope import type_of
from counterfoil.pipeline.plan import MAX_ITEMS, CommandPlan, TypeRef
from counterfoil.pipeline.run.trust import Trust
from counterfoil.pipeline.usercode import Function
from counterfoil.pipeline.values import Values, pick


async def call(function: Function, *args: Any) -> Any:
    bound = function.bind()
    if inspect.iscoroutinefunction(bound):
        return await bound(*args)
    result = await asyncio.to_thread(bound, *args)
    return await result if inspect.isawaitable(result) else result


async def collect(result: Any) -> list[Any]:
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


class Code:
    """Raises `DecodeError` for a value that does not fit, and `CodeError` for missing code."""

    def __init__(self, trust: Trust) -> None:
        self.trust = trust
        self.values = Values()
        self._types: dict[str, Any] = {}
        self._functions: dict[tuple[str, str], Function] = {}

    def function(self, path: str, method: str, arguments: int = 1) -> Function:
        if (path, method) not in self._functions:
            self.trust.require(path)
            self._functions[path, method] = usercode.function(path, method, arguments)
        return self._functions[path, method]

    def type(self, ref: TypeRef) -> Any:
        if (spelled := json.dumps(ref, sort_keys=True)) not in self._types:
            if "python" in ref:
                self.trust.require(ref["python"])
            self._types[spelled] = type_of(ref)
        return self._types[spelled]

    def read(self, value: Any, ref: TypeRef, annotated: Any) -> Any:
        """`value` held against the step's type, and read as what the code is annotated with."""
        if "declared" in ref:
            return self.values.read(self.plain(value, ref), annotated)
        typed = self.values.read(value, stated := self.type(ref))
        return typed if annotated in (stated, Any) else self.values.read(value, annotated)

    def write(self, result: Any, annotated: Any, ref: TypeRef) -> Any:
        written = self.values.write(result, annotated)
        self.values.read(written, self.type(ref))
        return written

    def plain(self, value: Any, ref: TypeRef, *, as_json: bool = True) -> Any:
        """`value` as the step's type spells it. Not `as_json`, it keeps Decimal and datetime."""
        stated = self.type(ref)
        return self.values.adapter(stated).dump_python(
            self.values.read(value, stated),
            mode="json" if as_json else "python",
            by_alias=True,
            exclude_unset="declared" in ref,
            warnings=False,
        )

    def command_id(self, plan: CommandPlan, value: Any, argument: Any) -> str:
        """`argument` is `value` as the command takes it."""
        takes = plan["takes"]
        if plan["generator"] is None:
            keyed = self.values.read(value, self.type(takes)) if takes else argument
            try:
                key = pick(keyed, plan["key"])
            except DecodeError:  # a field that the command's own type leaves out
                key = pick(value, plan["key"])
        else:
            generator = self.function(plan["generator"], "command_id")
            untyped = generator.takes[0] is Any and not takes
            given = argument if untyped else self.read(value, takes, generator.takes[0])
            try:
                key = generator.bind()(given)
            except Exception as error:  # Its text may quote the input.
                raise DecodeError(f"{plan['generator']} raised {type(error).__name__}") from None
        try:
            return ids.command_id(plan["name"], key)
        except ValueError as error:
            raise DecodeError(f"its key {error}") from None
