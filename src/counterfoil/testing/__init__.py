"""Tools for testing commands and connectors. Each name is imported when it is first used."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from counterfoil.testing.conformance import ConformanceError, Subject, check_conformance
    from counterfoil.testing.proxy import Fault, FaultProxy
    from counterfoil.testing.replay import assert_replay_safe
    from counterfoil.testing.store_suite import StoreSuite
    from counterfoil.testing.tester import CommandTester

_MODULES = {
    "CommandTester": "tester",
    "ConformanceError": "conformance",
    "Fault": "proxy",
    "FaultProxy": "proxy",
    "StoreSuite": "store_suite",
    "Subject": "conformance",
    "assert_replay_safe": "replay",
    "check_conformance": "conformance",
}

__all__ = [
    "CommandTester",
    "ConformanceError",
    "Fault",
    "FaultProxy",
    "StoreSuite",
    "Subject",
    "assert_replay_safe",
    "check_conformance",
]


def __getattr__(name: str) -> Any:
    # Every pytest run imports this package, so it imports nothing itself.
    from counterfoil.common.lazy import lazy_exports

    return lazy_exports(__name__, _MODULES)(name)
