"""Providers and their operations. Everything here can be read without building a provider."""

import importlib.util
import inspect
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from counterfoil.connectors.framework.config import (
    Config,
    ConfigError,
    ConfigProblem,
    Connection,
    ProviderConfig,
    read_config,
    suggest,
)
from counterfoil.connectors.framework.guarantees import Confirmed, Guarantees, Policy
from counterfoil.core.ledgers import Expected, Ledger

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Call:
    """The ids and the deadline of one attempt, which an operation gets as its last argument.

    Attributes:
        command_id: The id of the command, as `name:key`.
        provider_key: The idempotency key or marker to send. It is the same on every resend.
        attempt: The number of this attempt, from 1.
        deadline: The `time.monotonic()` after which no write may start. A lookup has none.
        first_sent_at: Epoch seconds before which no attempt was made, if that is known.
        reference: In a lookup, what the operation gave to `Accepted`, if it did.
    """

    command_id: str
    provider_key: str
    attempt: int = 1
    deadline: float = math.inf
    first_sent_at: float | None = None
    reference: str | None = None

    @property
    def key(self) -> str:
        """The command id without the command's name."""
        return self.command_id.partition(":")[2]

    def time_left(self, at_most: float = math.inf) -> float:
        """Return the seconds until the deadline, to use as a client's timeout.

        The result is never zero, which many clients read as no limit.

        Args:
            at_most: The largest value to return.
        """
        return max(0.001, min(at_most, self.deadline - time.monotonic()))


class BatchCall(NamedTuple):
    """What `Operation.batch` declared."""

    method: Callable[..., Any]
    size: int
    keys_per_item: bool


class OwnUndo(NamedTuple):
    """What `Operation.undone_by` declared."""

    operation: str
    make_input: Callable[[Any, Any], Any]


class Operation:
    """One kind of write that a provider offers. `@operation` creates it."""

    def __init__(
        self,
        name: str,
        version: int,
        proves: Guarantees | Callable[[Any], Guarantees],
        method: Callable[..., Any],
    ) -> None:
        parameters = list(inspect.signature(method).parameters)[1:]
        hints = get_type_hints(method)
        if len(parameters) != 3 or not {*parameters[:2], "return"} <= hints.keys():
            raise TypeError(
                f"declare operation {name!r} as (self, input: Input, config: SomeConfig, "
                "call: Call) -> Output, with those annotations"
            )
        config_type, output = hints[parameters[1]], hints["return"]
        if not (isinstance(config_type, type) and issubclass(config_type, Config)):
            raise TypeError(f"the config of operation {name!r} must be Config or a subclass")
        self.name = name
        self.version = version
        self.summary = (inspect.getdoc(method) or "").partition("\n")[0]
        self.input_type: Any = hints[parameters[0]]
        self.config_type: type[Config] = config_type
        self.output_type: Any = get_args(output)[0] if get_origin(output) is Confirmed else output
        self.method = method
        self.lookup_method: Callable[..., Any] | None = None
        self.batch_call: BatchCall | None = None
        self.undo: OwnUndo | None = None
        self.ledger_call: Ledger | None = None
        self.depends_on_config = not isinstance(proves, Guarantees)
        self._proves = proves

    def lookup(self, method: Method) -> Method:
        """Declare the method that returns the write's output, or raises `NotFound`."""
        self.lookup_method = method
        return method

    def batch(self, *, size: int, keys_per_item: bool = False) -> Callable[[Method], Method]:
        """Declare a method that makes up to `size` of these writes in one request.

        It takes a list of inputs, the config and a list of `Call`s, and returns an output or an
        exception for each input. Pass `keys_per_item` if the provider drops the repeat of an item
        whichever others it is sent with. Without it, an item of a batch is never resent.
        """

        def declare(method: Method) -> Method:
            self.batch_call = BatchCall(method, size, keys_per_item)
            return method

        return declare

    def undone_by(self, operation: str) -> Callable[[Method], Method]:
        """Declare which of the provider's operations reverses this one, under `undo=True`.

        It decorates a static method from this operation's input and output to that one's input.
        """

        def declare(make_input: Method) -> Method:
            self.undo = OwnUndo(operation, make_input)
            return make_input

        return declare

    def ledger(self, *, expects: Callable[[Any], Expected | None]) -> Callable[[Method], Method]:
        """Declare a method that lists this operation's writes, for reconciling.

        It takes a `LedgerQuery`, the config and a `Call`, and returns a `LedgerPage`. `expects`
        takes an input, and says how the ledger shows its write, or returns None if it would not.
        """

        def declare(method: Method) -> Method:
            self.ledger_call = Ledger(method, expects)
            return method

        return declare

    def guarantees(self, config: Config) -> Guarantees:
        """What the operation can prove with this config."""
        has_lookup = self.lookup_method is not None
        if isinstance(self._proves, Guarantees):
            return replace(self._proves, lookup=has_lookup)
        declared = self._proves(config)
        return replace(declared, lookup=declared.lookup and has_lookup)

    def check(
        self,
        config: Config | Mapping[str, Any] | None = None,
        policy: Policy | Mapping[str, Any] | None = None,
    ) -> tuple[Config, Policy]:
        """Read a step's config and policy. One `ConfigError` holds every mistake in both."""
        problems: list[ConfigProblem] = []
        try:
            config = read_config(self.config_type, config, "config")
        except ConfigError as error:
            problems += error.problems
        try:
            policy = read_config(Policy, policy, "policy")
        except ConfigError as error:
            problems += error.problems
        if isinstance(policy, Policy) and not (problems and self.depends_on_config):
            offered = self.guarantees(config if isinstance(config, Config) else Config())
            problems += [problem.under("policy") for problem in policy.unmet(offered)]
        if problems:
            raise ConfigError(*problems)
        assert isinstance(config, Config) and isinstance(policy, Policy)
        return config, policy


def operation(
    name: str, *, proves: Guarantees | Callable[[Any], Guarantees], version: int = 1
) -> Callable[[Callable[..., Any]], Operation]:
    """Declare a provider's method as an operation. A plain `def` runs in a thread.

    Args:
        name: The name by which bindings and pipeline files ask for it.
        proves: Its guarantees, or a function from its config to them.
        version: Distinguishes operations that have the same name.

    Raises:
        TypeError: The method does not take an annotated input and config, and a `Call`.
    """
    return lambda method: Operation(name, version, proves, method)


class Provider:
    """The base class of a connector: an external system, with a method for each kind of write.

    Declare those methods with `@operation`. Import the client library in `start`, so that the class
    can be inspected where the library is not installed.

    Args:
        config: The binding's config, as a `config_type`.
        connection: The connection's settings, as a `connection_type`.

    Attributes:
        name: The name by which bindings and pipeline files ask for the provider.
        version: The provider's major version.
        config_type: The model of a binding's config.
        connection_type: The model of the connection's settings.
        requires: The modules that `start` imports.
        install: What to give `pip install` when one of those modules is missing.
        shares_retry_after: Whether one call's `retry_after` also holds back the binding's other
            commands in that process, as for a provider that limits a whole client.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    config_type: ClassVar[type[ProviderConfig]] = ProviderConfig
    connection_type: ClassVar[type[Connection]] = Connection
    requires: ClassVar[tuple[str, ...]] = ()
    install: ClassVar[str] = ""
    shares_retry_after: ClassVar[bool] = False

    def __init__(self, config: Any, connection: Any) -> None:
        self.config = config
        self.connection = connection

    def start(self) -> Any:
        """Open clients before the first call. Override it with `def` or `async def`.

        It must make no write: if it raises, the attempt is recorded as not sent.
        """

    def close(self) -> Any:
        """Release what `start` opened. Override it with `def` or `async def`."""

    @classmethod
    def missing_install(cls) -> str | None:
        """Return the `pip install` command for a missing client library, or None."""
        missing = [module for module in cls.requires if not _installed(module)]
        return f"pip install '{cls.install or missing[0]}'" if missing else None


def operations_of(provider: type[Provider]) -> list[Operation]:
    members = inspect.getmembers(provider, lambda member: isinstance(member, Operation))
    return sorted((found for _, found in members), key=lambda op: (op.name, op.version))


def find_operation(provider: type[Provider], name: str, version: int) -> Operation:
    operations = operations_of(provider)
    versions = {op.version: op for op in operations if op.name == name}
    if not versions:
        hint = suggest(name, (op.name for op in operations))
        message = f"{provider.name} has no operation {name!r}{hint}"
        raise ConfigError(ConfigProblem(("operation",), message))
    if version not in versions:
        message = f"{name} has no version {version!r} (known: {', '.join(map(str, versions))})"
        raise ConfigError(ConfigProblem(("operationVersion",), message))
    return versions[version]


def _installed(module: str) -> bool:
    return importlib.util.find_spec(module.partition(".")[0]) is not None
