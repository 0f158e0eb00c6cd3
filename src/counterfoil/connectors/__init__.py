"""Providers, bindings and the shipped connectors. Importing this loads no client library."""

from counterfoil.connectors.framework.binding import Binding, BoundOperation
from counterfoil.connectors.framework.config import Config, ConfigError, Connection, ProviderConfig
from counterfoil.connectors.framework.guarantees import Confirmation, Confirmed, Guarantees
from counterfoil.connectors.framework.provider import Call, Provider, operation
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.core.ledgers import Expected, LedgerPage, LedgerQuery

__all__ = [
    "Binding",
    "BoundOperation",
    "Call",
    "Config",
    "ConfigError",
    "Confirmation",
    "Confirmed",
    "Connection",
    "Expected",
    "Guarantees",
    "LedgerPage",
    "LedgerQuery",
    "Provider",
    "ProviderConfig",
    "Secret",
    "operation",
]
