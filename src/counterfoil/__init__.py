"""Safe external writes from Temporal workflows. All of this may be imported in a workflow file."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from counterfoil.awaits.rules import Interaction
    from counterfoil.awaits.wait import wait_for
    from counterfoil.control import Control
    from counterfoil.core.errors import (
        AwaitTimedOut,
        CommandConflict,
        CommandFailed,
        CommandUndone,
        DuplicateCommand,
    )
    from counterfoil.core.ledgers import LedgerEntry
    from counterfoil.core.limits import Breaker, Limit
    from counterfoil.core.outcomes import (
        Accepted,
        AmbiguousOutcome,
        NotFound,
        RetryableFailure,
        TerminalFailure,
        UserActionRequired,
    )
    from counterfoil.core.values import Backoff, OnDuplicate, State
    from counterfoil.effects import Effects
    from counterfoil.engine.attempt import current_attempt, current_attempts
    from counterfoil.plugin import CounterfoilPlugin
    from counterfoil.sagas.workflow import saga, undo
    from counterfoil.temporal.command import command
    from counterfoil.temporal.worker.lifecycle import run_worker
    from counterfoil.temporal.workflow.execute import execute, execute_detailed
    from counterfoil.temporal.workflow.handoff import hand_off
    from counterfoil.temporal.workflow.many import execute_many

__all__ = [
    "Accepted",
    "AmbiguousOutcome",
    "AwaitTimedOut",
    "Backoff",
    "Breaker",
    "CommandConflict",
    "CommandFailed",
    "CommandUndone",
    "Control",
    "CounterfoilPlugin",
    "DuplicateCommand",
    "Effects",
    "Interaction",
    "LedgerEntry",
    "Limit",
    "NotFound",
    "OnDuplicate",
    "RetryableFailure",
    "State",
    "TerminalFailure",
    "UserActionRequired",
    "command",
    "current_attempt",
    "current_attempts",
    "execute",
    "execute_detailed",
    "execute_many",
    "hand_off",
    "run_worker",
    "saga",
    "undo",
    "wait_for",
]

# Each name is imported on first use, so that `counterfoil --help` does not load Temporal's SDK.
_MODULES = {
    "Accepted": "core.outcomes",
    "AmbiguousOutcome": "core.outcomes",
    "AwaitTimedOut": "core.errors",
    "Backoff": "core.values",
    "Breaker": "core.limits",
    "CommandConflict": "core.errors",
    "CommandFailed": "core.errors",
    "CommandUndone": "core.errors",
    "Control": "control",
    "CounterfoilPlugin": "plugin",
    "DuplicateCommand": "core.errors",
    "Effects": "effects",
    "Interaction": "awaits.rules",
    "LedgerEntry": "core.ledgers",
    "Limit": "core.limits",
    "NotFound": "core.outcomes",
    "OnDuplicate": "core.values",
    "RetryableFailure": "core.outcomes",
    "State": "core.values",
    "TerminalFailure": "core.outcomes",
    "UserActionRequired": "core.outcomes",
    "command": "temporal.command",
    "current_attempt": "engine.attempt",
    "current_attempts": "engine.attempt",
    "execute": "temporal.workflow.execute",
    "execute_detailed": "temporal.workflow.execute",
    "execute_many": "temporal.workflow.many",
    "hand_off": "temporal.workflow.handoff",
    "run_worker": "temporal.worker.lifecycle",
    "saga": "sagas.workflow",
    "undo": "sagas.workflow",
    "wait_for": "awaits.wait",
}

# Type checkers must not see `__getattr__`, or they would accept a misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name):
        from counterfoil.common.lazy import lazy_exports

        return lazy_exports(__name__, _MODULES)(name)

    def __dir__() -> list[str]:
        return list(__all__)
