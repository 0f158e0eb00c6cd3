"""Commands made from the operations in a plan.

Such a command's stored input holds the operation and its config beside the value. A lookup or an
operator's resend therefore uses what the first call used, whatever the file says by then.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any

from counterfoil.connectors import Binding, BoundOperation, ConfigError
from counterfoil.connectors.framework import undos
from counterfoil.connectors.framework.binding import invoker_of
from counterfoil.connectors.framework.commands import lookup_call, sending_call
from counterfoil.connectors.framework.invoker import Invoker
from counterfoil.core import ids, typed_json
from counterfoil.core.decoding import DecodeError
from counterfoil.core.outcomes import TerminalFailure
from counterfoil.core.typed_json import values
from counterfoil.core.typed_json.validators import has_variants
from counterfoil.pipeline.check.bindings import find_provider, is_path
from counterfoil.pipeline.check.scope import Command
from counterfoil.pipeline.plan import OperationPlan
from counterfoil.temporal.command import command, derive

PLAN_KEY = "pipeline_operation"


def stored_input(operation: OperationPlan, value: Any) -> dict[str, Any]:
    """Return the command's only argument. The caller adds its `id`."""
    return {"input": value, PLAN_KEY: operation}


def compared_fields(call: dict[str, Any]) -> dict[str, Any]:
    """Return the parts of a stored input that must be equal in a repeat."""
    # The config counts, so that a step of the same name that writes elsewhere gets a conflict,
    # and not this record's output.
    plan = call[PLAN_KEY]
    return {"input": call["input"], "operation": plan["operation"], "config": plan["config"]}


def _argument(invoker: Invoker, call: dict[str, Any]) -> Any:
    """Read the operation's input. Tagged JSON is decoded here, since an invoker cannot."""
    kind = invoker.operation.input_type
    if not (
        has_variants(kind) and typed_json.has_tags(typed_json.json_payload(call["input"]), kind)
    ):
        return invoker.read(call["input"])
    try:
        value = values.read(call["input"], kind, guess=True)
        if isinstance(value, dict):
            raise DecodeError("a dict cannot carry variants that look alike. Take a dataclass")
    except DecodeError as error:
        raise TerminalFailure(f"nothing was sent: the input is wrong, since {error}") from None
    return value


def _undo_plan(plan: OperationPlan) -> OperationPlan:
    """The plan of the operation that reverses the write of `plan`."""
    undo, other = plan["undo"], plan.copy()
    other["operation"], other["version"] = undo["operation"], undo["version"]
    other["config"], other["policy"] = undo["config"], {}
    return other


class OperationCommands:
    """Shares one binding among the plans that describe it alike, and closes them all."""

    def __init__(
        self,
        connections: Callable[[str], Mapping[str, Mapping[str, Any]]],
        require_trusted: Callable[[str], None],
        gates: Callable[[OperationPlan], dict[str, Any]] = lambda _plan: {},
    ) -> None:
        self._gates = gates
        self._connections = connections
        self._require_trusted = require_trusted
        self._bindings: dict[str, Binding] = {}
        self._commands: dict[str, Command] = {}
        self._held: set[Binding] = set()
        self._stack = AsyncExitStack()

    def lifespan(self) -> AsyncExitStack:
        return self._stack

    def command(self, name: str, plan: OperationPlan) -> Command:
        """The command for a plan, with the guarantees that its operation has under that config."""
        cache_key = json.dumps([name, plan], sort_keys=True)
        if cache_key not in self._commands:
            self._commands[cache_key] = self._declare(name, self._bound(plan), self._gates(plan))
            if "undo" in plan:
                self._add_undo(self._commands[cache_key], plan)
        return self._commands[cache_key]

    def for_lookups(self, name: str, plan: OperationPlan) -> Command:
        """The command to register on the worker, which can look up a record of any earlier plan."""
        return derive(self.command(name, plan), lookup=self._look_up, resend_within=None)

    def input_type(self, plan: OperationPlan) -> Any:
        return self._bound(plan).operation.input_type

    def _declare(self, name: str, bound: BoundOperation, gates: dict[str, Any]) -> Command:
        async def send(call: dict[str, Any]) -> Any:
            invoker = invoker_of(await self._open_binding(call[PLAN_KEY]))
            return await invoker.send(_argument(invoker, call), sending_call())

        declared = command(
            name,
            key=lambda call: ids.key_of(call["id"]),
            fingerprint=compared_fields,
            resend_within=bound.guarantees.resend_within,
            settle=bound.guarantees.settle,
            completes_within=bound.guarantees.completes_within,
            activity_name=f"counterfoil.pipeline.{name}",
            **gates,
        )(send)
        return derive(
            declared,
            output_type=bound.operation.output_type,
            target=lambda call: invoker_of(self._bound(call[PLAN_KEY])).target(),
            binding=lambda call: invoker_of(self._bound(call[PLAN_KEY])).bound(),
            lookup=self._look_up if bound.guarantees.lookup else None,
        )

    def _add_undo(self, cmd: Command, plan: OperationPlan) -> None:
        async def prepared(call: dict[str, Any], output: Any) -> tuple[Invoker, Any]:
            write = invoker_of(self._bound(call[PLAN_KEY]))
            undo = invoker_of(await self._open_binding(_undo_plan(call[PLAN_KEY])))
            return undo, undos.undo_input(write.operation, undo, _argument(write, call), output)

        async def send(call: Any, output: Any) -> Any:
            undo, value = await prepared(call, output)
            return await undo.send(value, sending_call())

        async def look_up(call: Any, output: Any) -> Any:
            undo, value = await prepared(call, output)
            return await undo.look_up(value, lookup_call())

        bound = self._bound(_undo_plan(plan))
        undos.add_undo(
            cmd,
            undos.UndoChoice(**plan["undo"]),
            bound.guarantees,
            send,
            look_up,
            output_type=bound.operation.output_type,
            binding=lambda call, _: invoker_of(self._bound(call[PLAN_KEY])).bound(),
            target=lambda call, _: invoker_of(self._bound(_undo_plan(call[PLAN_KEY]))).target(),
        )

    async def _look_up(self, call: dict[str, Any]) -> Any:
        invoker = invoker_of(await self._open_binding(call[PLAN_KEY]))
        return await invoker.look_up(_argument(invoker, call), lookup_call())

    async def _open_binding(self, plan: OperationPlan) -> BoundOperation:
        bound = self._bound(plan)
        if bound.binding not in self._held:
            try:
                await self._stack.enter_async_context(bound.binding.lifespan())
            except ConfigError:
                # The call itself will raise the same error, and record that nothing was sent.
                return bound
            self._held.add(bound.binding)
        return bound

    def _bound(self, plan: OperationPlan) -> BoundOperation:
        name, url = plan["binding"], plan.get("url")
        described = (plan["provider"], plan["provider_version"], plan["provider_config"])
        cache_key = json.dumps([plan["pipeline"], name, url, *described], sort_keys=True)
        if cache_key not in self._bindings:
            if is_path(plan["provider"]):
                self._require_trusted(plan["provider"])
            self._bindings[cache_key] = Binding(
                name,
                find_provider(plan["provider"], plan["provider_version"]),
                plan["provider_config"],
                connections=self._connections(plan["pipeline"]),
                connection={"url": url} if url else None,
            )
        return self._bindings[cache_key].operation(
            plan["operation"], plan["config"], version=plan["version"], policy=plan["policy"]
        )
