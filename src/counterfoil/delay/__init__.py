"""Delayed commands: run a command later, unless it is cancelled or moved first.

A workflow file may import this. The clients, which load SQLAlchemy, are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from counterfoil.core.errors import InvalidCommand
from counterfoil.delay.errors import NoResult, NotManaged, SubmitFailed
from counterfoil.delay.ids import Route
from counterfoil.delay.message import Event, Message, MessageState, Pruned, Quota
from counterfoil.delay.operations import Cancel, Custom, Reschedule
from counterfoil.delay.options import DelayOptions
from counterfoil.delay.prepared import Mode, NativeDelivery, PreparedCommand, load
from counterfoil.delay.receipts import (
    CommandAppliedReceipt,
    CommandQueuedReceipt,
    NativeReceipt,
    NotQueued,
    Outcome,
    QueryResult,
    QueryStatus,
    SubmitUncertain,
)
from counterfoil.delay.steps import applied, cancel, reschedule, schedule

if TYPE_CHECKING:
    from counterfoil.delay.blocking import BlockingDelayClient
    from counterfoil.delay.client import DelayClient

__all__ = [
    "BlockingDelayClient",
    "Cancel",
    "CommandAppliedReceipt",
    "CommandQueuedReceipt",
    "Custom",
    "DelayClient",
    "DelayOptions",
    "Event",
    "InvalidCommand",
    "Message",
    "MessageState",
    "Mode",
    "NativeDelivery",
    "NativeReceipt",
    "NoResult",
    "NotManaged",
    "NotQueued",
    "Outcome",
    "PreparedCommand",
    "Pruned",
    "QueryResult",
    "QueryStatus",
    "Quota",
    "Reschedule",
    "Route",
    "SubmitFailed",
    "SubmitUncertain",
    "applied",
    "cancel",
    "load",
    "reschedule",
    "schedule",
]


def __getattr__(name: str) -> Any:
    module = {"DelayClient": "client", "BlockingDelayClient": "blocking"}.get(name)
    if module is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
