"""Calls one operation of a provider, for a command, a pipeline or a `BoundOperation`."""

from collections.abc import AsyncIterator, Callable
from datetime import datetime
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from counterfoil.connectors.framework.config import Config, ConfigError, digest_of
from counterfoil.connectors.framework.guarantees import Confirmation, Confirmed, Policy
from counterfoil.connectors.framework.inputs import as_input
from counterfoil.connectors.framework.provider import Call, Operation
from counterfoil.connectors.framework.runtime import NotStarted, RunningProvider
from counterfoil.core.ledgers import LedgerEntry, LedgerQuery
from counterfoil.core.limits import BindingLimit
from counterfoil.core.outcomes import RetryableFailure, TerminalFailure


class Invoker:
    """Calls an operation and applies its policy to the result.

    `send` and `look_up` pass their value on unchanged. Use `read` to convert it first.
    """

    def __init__(
        self,
        operation: Operation,
        config: Config,
        policy: Policy,
        running: Callable[[], RunningProvider],
    ) -> None:
        self.operation = operation
        self.guarantees = operation.guarantees(config)
        self._config = config
        self._policy = policy
        self._running = running

    def read(self, value: Any) -> Any:
        """Convert `value` to the operation's input, or raise `TerminalFailure`."""
        return as_input(value, self.operation.input_type, self._adapter, self.operation.name)

    async def send(self, value: Any, call: Call) -> Any:
        try:
            result = await self._run(self.operation.method, value, call)
        except RetryableFailure as error:
            result = error
        return self._accept(result)

    async def send_many(self, values: list[Any], calls: list[Call]) -> list[Any]:
        """Call the operation's batch method. Returns an output or an exception for each value."""
        assert self.operation.batch_call is not None
        try:
            results = await self._run(self.operation.batch_call.method, values, calls)
        except RetryableFailure as error:
            results = [error] * len(values)
        outputs = []
        for result in results:
            try:
                outputs.append(self._accept(result))
            except Exception as error:
                outputs.append(error)
        return outputs

    def _accept(self, result: Any) -> Any:
        """The output that the policy makes of `result`. An exception in its place is raised."""
        may_retry = self.guarantees.redrive or isinstance(result, NotStarted)
        if isinstance(result, RetryableFailure) and not may_retry:
            raise TerminalFailure(str(result), conclusive=result.conclusive)
        if isinstance(result, Exception):
            raise result
        if not isinstance(result, Confirmed):
            result = Confirmed(result, self.guarantees.confirmation)
        return self._policy.accept(result)

    async def look_up(self, value: Any, call: Call) -> Any:
        if not self.guarantees.lookup or self.operation.lookup_method is None:
            raise ConfigError(f"{self.operation.name}, as configured, has no lookup")
        result = await self._run(self.operation.lookup_method, value, call)
        if not isinstance(result, Confirmed):
            result = Confirmed(result, Confirmation.READ_AFTER_WRITE_VERIFIED)
        return self._policy.accept(result)

    async def read_ledger(self, since: datetime, until: datetime) -> AsyncIterator[LedgerEntry]:
        assert self.operation.ledger_call is not None
        method, query = self.operation.ledger_call.fn, LedgerQuery(since, until)
        while True:
            entries, after = await self._run(method, query, Call("", ""))
            for entry in entries:
                yield entry
            if after is None:
                return
            query = query._replace(after=after)

    def target(self) -> str:
        """Return a digest of where writes go. A resend or a lookup elsewhere proves nothing."""
        try:
            return digest_of(self._running().target, self._own_target)
        except ConfigError:
            # The call itself will raise the same error, and record that nothing was sent.
            return "nowhere"

    def bound(self) -> BindingLimit | None:
        """The binding's own limit, or None if its connection is wrong, as the call will say."""
        try:
            return self._running().bound
        except ConfigError:
            return None

    @cached_property
    def _own_target(self) -> str:
        return digest_of(self.operation.name, self._config)

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.operation.input_type)

    async def _run(self, method: Callable[..., Any], value: Any, call: Call | list[Call]) -> Any:
        try:
            running = self._running()
        except ConfigError as error:
            raise NotStarted(f"nothing was sent: {error}") from None
        return await running.run(method, value, self._config, call)
