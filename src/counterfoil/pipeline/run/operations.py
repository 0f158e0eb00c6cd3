"""Commands made from the operations in a plan.

Such a command's stored input holds the operation and its config beside the value. A lookup or an
operator's resend therefore uses what the first call used, whatever the file says by then.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any

from counterfoil.connectors import Binding, BoundOperation, ConfigError
from counterfoil.connectors.framework.commands import lookup_call, sending_call
from counterfoil.core import ids
from counterfoil.pipeline.check.bindings import find_provider, is_path
from counterfoil.pipeline.check.scope import Command
from counterfoil.pipeline.plan import OperationPlan
from counterfoil.temporal.command import command, derive

MARK = "pipeline_operation"


def stored_input(command_id: str, operation: OperationPlan, value: Any) -> dict[str, Any]:
    return {"id": command_id, "input": value, MARK: operation}


def meaning(call: dict[str, Any]) -> dict[str, Any]:
    # With the config, so that a like-named step that writes elsewhere conflicts, and is not
    # answered from this one's record.
    plan = call[MARK]
    return {"input": call["input"], "operation": plan["operation"], "config": plan["config"]}


class OperationCommands:
    """Shares one binding among the plans that describe it alike, and closes them all."""

    def __init__(
        self,
        connections: Callable[[str], Mapping[str, Mapping[str, Any]]],
        require_trusted: Callable[[str], None],
    ) -> None:
        self._connections = connections
        self._require_trusted = require_trusted
        self._bindings: dict[str, Binding] = {}
        self._commands: dict[str, Command] = {}
        self._held: set[Binding] = set()
        self._stack = AsyncExitStack()

    def lifespan(self) -> AsyncExitStack:
        return self._stack

    def command(self, name: str, plan: OperationPlan) -> Command:
        """The command for a plan, on the terms that its operation can prove with that config."""
        spelled = json.dumps([name, plan], sort_keys=True)
        if spelled not in self._commands:
            self._commands[spelled] = self._declare(name, self._bound(plan))
        return self._commands[spelled]

    def for_lookups(self, name: str, plan: OperationPlan) -> Command:
        """The worker's entry for the name. Its sweep may meet records of any earlier plan."""
        return derive(self.command(name, plan), lookup=self._look_up, resend_within=None)

    def _declare(self, name: str, bound: BoundOperation) -> Command:
        async def send(call: dict[str, Any]) -> Any:
            operation = await self._holding(call[MARK])
            return await operation.send(call["input"], sending_call())

        declared = command(
            name,
            key=lambda call: ids.key_of(call["id"]),
            fingerprint=meaning,
            resend_within=bound.guarantees.resend_within,
            settle=bound.guarantees.settle,
            activity_name=f"counterfoil.pipeline.{name}",
        )(send)
        return derive(
            declared,
            output_type=bound.operation.output_type,
            target=lambda call: self._bound(call[MARK])._target(),
            lookup=self._look_up if bound.guarantees.lookup else None,
        )

    async def _look_up(self, call: dict[str, Any]) -> Any:
        operation = await self._holding(call[MARK])
        return await operation.look_up(call["input"], lookup_call())

    async def _holding(self, plan: OperationPlan) -> BoundOperation:
        bound = self._bound(plan)
        if bound.binding not in self._held:
            try:
                await self._stack.enter_async_context(bound.binding.lifespan())
            except ConfigError:
                return bound  # The call meets the same error, and records that nothing was sent.
            self._held.add(bound.binding)
        return bound

    def _bound(self, plan: OperationPlan) -> BoundOperation:
        name, url = plan["binding"], plan.get("url")
        described = (plan["provider"], plan["provider_version"], plan["provider_config"])
        spelled = json.dumps([plan["pipeline"], name, url, *described], sort_keys=True)
        if spelled not in self._bindings:
            if is_path(plan["provider"]):
                self._require_trusted(plan["provider"])
            self._bindings[spelled] = Binding(
                name,
                find_provider(plan["provider"], plan["provider_version"]),
                plan["provider_config"],
                connections=self._connections(plan["pipeline"]),
                connection={"url": url} if url else None,
            )
        return self._bindings[spelled].operation(
            plan["operation"], plan["config"], version=plan["version"], policy=plan["policy"]
        )
