"""Bindings: a named provider with its config, shared by its operations."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from typing import Any

from counterfoil.connectors.framework.commands import as_command
from counterfoil.connectors.framework.config import (
    Config,
    ConfigError,
    ConfigProblem,
    Connection,
    ProviderConfig,
    read_config,
    suggest,
)
from counterfoil.connectors.framework.guarantees import Policy
from counterfoil.connectors.framework.invoker import Invoker
from counterfoil.connectors.framework.provider import Call, Operation, Provider, find_operation
from counterfoil.connectors.framework.registry import find_provider
from counterfoil.connectors.framework.runtime import RunningProvider
from counterfoil.connectors.framework.undos import UndoChoice, UndoSetting, choose
from counterfoil.core.limits import Breaker, Limit, check_options
from counterfoil.temporal.command import derive

Settings = Connection | Mapping[str, Any]
Connections = Mapping[str, Settings]


class Binding:
    """A provider with its config, from which commands are made.

    Creating a binding opens no connection and reads no secret.

    Args:
        name: Names the binding in errors and logs.
        provider: A `Provider` class, or the name of an installed one.
        config: The provider's config. Its `connection` names one of `connections`.
        version: The provider's version, where several are installed.
        connections: Connections by name, or a function that returns them at run time.
        connection: The settings of an unnamed connection, or a function that returns them.
        limit: The limit of each of its commands, unless one is given its own.
        breaker: The same for a breaker.

    Raises:
        ConfigError: The provider is unknown, or the config is wrong.
        TypeError: `limit` or `breaker` has the wrong type.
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
        limit: Limit | None = None,
        breaker: Breaker | None = None,
    ) -> None:
        check_options(limit, breaker)
        self._gates = {"limit": limit, "breaker": breaker}
        self.name = name
        self.provider = find_provider(provider, version)
        self.config = read_config(self.provider.config_type, config, "config")
        if connection is not None and self.config.connection is not None:
            raise ConfigError(f"binding {name!r} names a connection and is given one; keep one")
        self._connections = connections
        self._connection = connection
        self._running: dict[asyncio.AbstractEventLoop, RunningProvider] = {}
        self._holders: Counter[asyncio.AbstractEventLoop] = Counter()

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
        """Check an operation's config and policy, and join them to this binding.

        Args:
            name: The operation's name.
            config: The operation's config.
            version: The operation's version.
            policy: What the operation must be able to prove.

        Raises:
            ConfigError: The operation is unknown, or does not accept the config or the policy.
        """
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
        undo: UndoSetting = False,
        **options: Any,
    ) -> Callable[[Any], Coroutine[Any, Any, Any]]:
        """Turn an operation into a command, whose activity is also called `name`.

        Args:
            name: The command's name, which begins each of its ids.
            operation: The operation's name. `config`, `version` and `policy` are as for the
                method `operation`.
            key: The fields of the input that identify one write, or a function of the input.
            input: The command's input type, where it is not the operation's own. Its fields
                are matched to the operation's by name.
            prepare: A pure function from the command's input to the operation's. Its
                parameter's annotation stands for `input`.
            undo: How a saga reverses the write. True is the operation's own undo, and text names
                another operation. A mapping may have `operation`, `config`, `version`, `again`,
                `retry`, and `prepare`, a function of the command's input and output.
            options: Passed to `counterfoil.command`, such as `retry` and `on_duplicate`.

        Raises:
            ConfigError: The operation, its config, `prepare` or an option is wrong.
        """
        bound = self.operation(operation, config, version=version, policy=policy)
        reverse = None if undo is False else self._undo_of(bound.operation, undo)
        options = self._gates | options
        declared = as_command(
            invoker_of(bound), self.provider.name, name, key, input, prepare, options, reverse
        )
        return derive(declared, lifespans=(self.lifespan,))

    def _undo_of(self, write: Operation, setting: UndoSetting) -> tuple[UndoChoice, Invoker]:
        """Check how an operation is to be undone, and return the invoker that does it."""
        choice = choose(write, setting)
        try:
            bound = self.operation(choice.operation, choice.config, version=choice.version)
        except ConfigError as error:
            raise ConfigError(*(problem.under("undo") for problem in error.problems)) from None
        return choice, invoker_of(bound)

    def check_connection(self) -> Connection:
        """Return the validated settings of the connection, without opening it or reading a secret.

        Raises:
            ConfigError: The connection is not defined, or its settings are wrong.
        """
        model, name = self.provider.connection_type, self.config.connection
        if name is None:
            given = self._connection() if callable(self._connection) else self._connection
            return read_config(model, given, self.name, "connection")
        known = self._connections() if callable(self._connections) else self._connections or {}
        if name not in known:
            message = f"the runtime settings have no connection {name!r}{suggest(name, known)}"
            raise ConfigError(ConfigProblem((self.name, "config", "connection"), message))
        return read_config(model, known[name], "connections", name)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """Keep the provider available for the length of an `async with` block.

        The provider starts at its first call, and closes when the last such block on this event
        loop ends. A worker does this for you.

        Raises:
            ConfigError: The connection's settings are wrong, or the client library is missing.
        """
        loop = asyncio.get_running_loop()
        # This fails early, so that a worker with a wrong connection or no client does not start.
        self._running_provider()
        self._holders[loop] += 1
        try:
            yield
        finally:
            self._holders[loop] -= 1
            if not self._holders[loop]:
                del self._holders[loop]
                await self._running.pop(loop).close()

    def _running_provider(self) -> RunningProvider:
        loop = asyncio.get_running_loop()
        if loop not in self._running:
            if install := self.provider.missing_install():
                raise ConfigError(
                    f"binding {self.name!r} needs the {self.provider.name} client. Run: {install}"
                )
            provider = self.provider(self.config, self.check_connection())
            self._running[loop] = RunningProvider(self.name, provider)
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
        self._invoker = Invoker(operation, config, policy, binding._running_provider)
        self.guarantees = self._invoker.guarantees

    async def send(self, value: Any, call: Call) -> Any:
        """Make the write once, and check its confirmation against the policy.

        Args:
            value: The operation's input, or a value with the same fields.
            call: The ids and the deadline of this attempt.

        Raises:
            TerminalFailure: The value does not fit. The provider's own failures pass through.
        """
        return await self._invoker.send(self._invoker.read(value), call)

    async def look_up(self, value: Any, call: Call) -> Any:
        """Ask the provider whether the write happened, and return its output if it did.

        Args:
            value: The input that `send` was given.
            call: The ids of the attempt to look for.

        Raises:
            NotFound: The provider has no trace of the write.
            ConfigError: The operation has no lookup under this config.
        """
        return await self._invoker.look_up(self._invoker.read(value), call)


def invoker_of(bound: BoundOperation) -> Invoker:
    """Return the invoker behind `bound`, which can send an input without converting it again."""
    return bound._invoker
