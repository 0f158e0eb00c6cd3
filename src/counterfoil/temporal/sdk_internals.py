"""All that the library needs from Temporal's SDK and that the SDK does not make public.

Each of these has a test, so that a new version of the SDK cannot break one in silence.
"""

import asyncio
import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from temporalio import activity, common
from temporalio.converter import DataConverter, PayloadConverter
from temporalio.worker._activity import _ThreadExceptionRaiser

# The UI sends this query to show a workflow's current details.
METADATA_QUERY = "__temporal_workflow_metadata"
# What `activity.raise_complete_async()` raises.
CompleteAsync = activity._CompleteAsyncError


def is_activity(fn: object) -> bool:
    return hasattr(fn, "__temporal_activity_definition")


def activity_type_of(fn: object) -> str | None:
    return getattr(getattr(fn, "__temporal_activity_definition", None), "name", None)


def workflow_type_of(workflow: object) -> str | None:
    """The type name of a workflow's class or run method."""
    return getattr(getattr(workflow, "__temporal_workflow_definition", None), "name", None)


def with_payload_converter(original: DataConverter, converter: PayloadConverter) -> DataConverter:
    """A copy that activities convert with `converter`. Workflows still make one from the class."""
    changed = copy.copy(original)
    object.__setattr__(changed, "payload_converter", converter)
    return changed


def is_unset(result: object) -> bool:
    """Whether an activity was completed with no result."""
    return result is common._arg_unset


def client_behind(outbound: Any) -> Any:
    """The client whose chain of interceptors has `outbound`."""
    while not hasattr(outbound, "_client") or hasattr(outbound, "next"):
        outbound = outbound.next
    return outbound._client


def shutdown_event(worker: Any) -> asyncio.Event:
    """The event that `worker.shutdown()` sets, before any activity is cancelled."""
    event: asyncio.Event = worker._shutdown_event
    return event


@contextmanager
def awaited_at_exit(worker: Any) -> Iterator[None]:
    """Have `async with worker` wait for this block, as it does by itself on a recent SDK.

    An older one cancels a plugin's clean-up once `shutdown()` returns, and the user's task with it.
    """
    if "plugin_shutdown_timeout" in worker.config():
        yield
        return
    complete = worker._shutdown_complete_event
    complete.set = lambda: None
    try:
        yield
    finally:
        del complete.set
        complete.set()


def interrupt_thread_on_cancel(inbound: Any) -> None:
    """Undo `no_thread_cancel_exception` for the one activity that `inbound` is about to run."""
    while hasattr(inbound, "next"):
        inbound = inbound.next
    inbound._running_activity.cancel_thread_raiser = _ThreadExceptionRaiser()
