"""Bindings: a named provider with its config, shared by its operations."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from counterfoil.connectors.framework.config import (
    Config,
    ConfigError,
    Connection,
    Problem,
    ProviderConfig,
    digest_of,
    problems_of,
    read_config,
    suggest,
)
from counterfoil.connectors.framework.guarantees import Confirmation, Confirmed, Policy
from counterfoil.connectors.framework.provider import Call, Operation, Provider, find_operation
from counterfoil.connectors.framework.registry import find_provider
from counterfoil.connectors.framework.runtime import NotStarted, Running
from counterfoil.core.outcomes import RetryableFailure, TerminalFailure

Settings = Connection | Mapping[str, Any]
Connections = Mapping[str, Settings]


class Binding:
    """A provider with its config. Making one builds nothing and reads no secret.

    Args:
        provider: A `Provider` class, or the name of an installed one.
        config: The provider's config. Its `connection` names one of `connections`.
        connections: Connections by name, or a function that returns them at run time.
        connection: In place of a named one: its settings, or a function that returns them.
    """

    def __init__(
        self,
        name: str,
        provider: str | type[Provider],
        config: ProviderConfig | Mapping[str, Any] | None = None,
        *,
        version: int | None = None,
        connections: Connections | Callable[[], Connections] | None = None,
        connection: Settings | Callable[[], Settings] | None = None,
    ) -> None:
        self.name = name
        self.provider = find_provider(provider, version)
        self.config = read_config(self.provider.config_type, config, "config")
        if connection is not None and self.config.connection is not None:
            raise ConfigError(f"binding {name!r} names a connection and is given one; keep one")
        self._connections = connections
        self._connection = connection
        self._running: dict[asyncio.AbstractEventLoop, Running] = {}
        self._users: Counter[asyncio.AbstractEventLoop] = Counter()

    def __repr__(self) -> str:
        return f"Binding({self.name!r}, {self.provider.name!r})"

    def operation(
        self,
        name: str,
        config: Config | Mapping[str, Any] | None = None,
        *,
        version: int = 1,
        policy: Policy | Mapping[str, Any] | None = None,
    ) -> "BoundOperation":
        """Check an operation's config and policy, and join them to this binding."""
        found = find_operation(self.provider, name, version)
        return BoundOperation(self, found, *found.check(config, policy))

    def command(
        self,
        name: str,
        operation: str,
        *,
        key: str | tuple[str, ...] | Callable[..., Any],
        config: Config | Mapping[str, Any] | None = None,
        version: int = 1,
        policy: Policy | Mapping[str, Any] | None = None,
        input: Any = None,
        prepare: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> Callable[[Any], Coroutine[Any, Any, Any]]:
        """Turn an operation into a command, whose activity is also called `name`.

        Args:
            input: The command's input type, where it is not the operation's own. Its fields
                are matched to the operation's by name.
            prepare: A pure function from the command's input to the operation's. Its
                parameter's annotation stands for `input`.
            options: Passed to `counterfoil.command`, such as `retry` and `on_duplicate`.
        """
        from counterfoil.connectors.framework.commands import as_command

        bound = self.operation(operation, config, version=version, policy=policy)
        return as_command(bound, name, key, input, prepare, options)

    def check_connection(self) -> Connection:
        """Find and check the connection's settings. Reads no secret and opens nothing."""
        model, name = self.provider.connection_type, self.config.connection
        if name is None:
            given = self._connection() if callable(self._connection) else self._connection
            return read_config(model, given, self.name, "connection")
        known = self._connections() if callable(self._connections) else self._connections or {}
        if name not in known:
            message = f"the runtime settings have no connection {name!r}{suggest(name, known)}"
            raise ConfigError(Problem((self.name, "config", "connection"), message))
        return read_config(model, known[name], "connections", name)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """Hold the binding. It starts on first use, and closes when its last holder leaves."""
        loop = asyncio.get_running_loop()
        self._runner()  # A worker with a wrong connection or a missing extra should not start.
        self._users[loop] += 1
        try:
            yield
        finally:
            self._users[loop] -= 1
            if not self._users[loop]:
                del self._users[loop]
                await self._running.pop(loop).close()

    def _runner(self) -> Running:
        loop = asyncio.get_running_loop()
        if loop not in self._running:
            if install := self.provider.missing_install():
                raise ConfigError(
                    f"binding {self.name!r} needs the {self.provider.name} client. Run: {install}"
                )
            provider = self.provider(self.config, self.check_connection())
            self._running[loop] = Running(self.name, provider)
        return self._running[loop]


class BoundOperation:
    """An operation with its binding, config and policy.

    `Binding.operation` makes one. `send` and `look_up` record nothing: they are for the command
    that wraps them, and for tests.
    """

    def __init__(
        self, binding: Binding, operation: Operation, config: Config, policy: Policy
    ) -> None:
        self.binding = binding
        self.operation = operation
        self.config = config
        self._policy = policy
        self.guarantees = operation.guarantees(config)

    async def send(self, value: Any, call: Call) -> Any:
        """Make the write once, and hold its confirmation against the policy."""
        try:
            result = await self._run(self.operation.method, value, call)
        except RetryableFailure as error:
            if self.guarantees.redrive or isinstance(error, NotStarted):
                raise
            raise TerminalFailure(str(error), conclusive=error.conclusive) from None
        if not isinstance(result, Confirmed):
            result = Confirmed(result, self.guarantees.confirmation)
        return self._policy.accept(result)

    async def look_up(self, value: Any, call: Call) -> Any:
        """The output of the write if it happened. Raises `NotFound` if there is no trace."""
        if not self.guarantees.lookup or self.operation.lookup_method is None:
            raise ConfigError(f"{self.operation.name}, as configured, has no lookup")
        result = await self._run(self.operation.lookup_method, value, call)
        if not isinstance(result, Confirmed):
            result = Confirmed(result, Confirmation.READ_AFTER_WRITE_VERIFIED)
        return self._policy.accept(result)

    def _target(self) -> str:
        """A digest of where a write goes now. Evidence from another place proves nothing."""
        try:
            return digest_of(self.binding._runner().target, self._own_target)
        except ConfigError:
            return "nowhere"  # The call meets the same error, and records that nothing was sent.

    @cached_property
    def _own_target(self) -> str:
        return digest_of(self.operation.name, self.config)

    async def _run(self, method: Callable[..., Any], value: Any, call: Call) -> Any:
        value = self._as_input(value)
        try:
            runner = self.binding._runner()
        except ConfigError as error:
            raise NotStarted(f"nothing was sent: {error}") from None
        return await runner.run(method, value, self.config, call)

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.operation.input_type)

    def _as_input(self, value: Any) -> Any:
        try:
            if type(value) is self.operation.input_type and not isinstance(value, dict):
                return value
            return self._adapter.validate_python(to_jsonable_python(value))
        except ValidationError as error:
            cause = "; ".join(str(problem) for problem in problems_of(error))
        except (ValueError, RecursionError) as error:
            cause = f"it cannot be written as JSON ({type(error).__name__})"
        raise TerminalFailure(
            f"nothing was sent: the input does not fit {self.operation.name}: {cause}"
        )
