"""The pytest plugin. Every pytest run loads it, so it imports nothing until a test asks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from counterfoil.testing.tester import CommandTester


# In an async test, a check that is not awaited checks nothing, and Python only warns of it.
_CHECKS = r"(_check_replay_safe|check_conformance|undo|LocalWorker\.run)\b"


def pytest_addoption(parser: "pytest.Parser") -> None:
    parser.addini(
        "counterfoil_direct_calls",
        "Let a test call a command as a plain function, with no record and no protection.",
        type="bool",
        default=False,
    )


def pytest_configure(config: "pytest.Config") -> None:
    if config.getini("counterfoil_direct_calls"):
        from counterfoil.engine import unclaimed

        unclaimed.allowed_in_tests = True
        config.add_cleanup(lambda: setattr(unclaimed, "allowed_in_tests", False))
    for line in (
        f"error:coroutine '{_CHECKS}' was never awaited:RuntimeWarning",
        f"error:Exception ignored .*{_CHECKS}:pytest.PytestUnraisableExceptionWarning",
    ):
        config.addinivalue_line("filterwarnings", line)


@pytest.fixture
def command_tester() -> "Iterator[CommandTester]":
    """Runs Counterfoil commands on a new, empty store, with no Temporal server."""
    from counterfoil.testing.tester import CommandTester

    with CommandTester() as tester:
        yield tester
