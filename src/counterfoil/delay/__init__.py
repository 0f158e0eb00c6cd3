"""Delayed commands: run a command later, unless it is cancelled or moved first.

A workflow file may import this. The clients, which load SQLAlchemy, are imported on first use.
"""

from typing import TYPE_CHECKING

from counterfoil.common.lazy import lazy_exports
from counterfoil.core.errors import InvalidCommand
from counterfoil.delay.model.errors import NoResult, SubmitFailed
from counterfoil.delay.model.ids import NotManaged, Route
from counterfoil.delay.model.message import Event, Message, MessageState, Pruned, Quota
from counterfoil.delay.model.operations import Cancel, Custom, Reschedule
from counterfoil.delay.model.options import DelayOptions
from counterfoil.delay.model.prepared import Mode, NativeDelivery, PreparedCommand, load
from counterfoil.delay.model.receipts import (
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
    from counterfoil.delay.client.blocking import BlockingDelayClient
    from counterfoil.delay.client.client import DelayClient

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

__getattr__ = lazy_exports(
    __name__, {"DelayClient": "client.client", "BlockingDelayClient": "client.blocking"}
)
