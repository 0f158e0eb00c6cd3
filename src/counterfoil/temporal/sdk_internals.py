"""All that the library needs from Temporal's SDK and that the SDK does not make public.

Each of these has a test, so that a new version of the SDK cannot break one in silence.
"""

import asyncio
from typing import Any

# The UI sends this query to show a workflow's current details.
METADATA_QUERY = "__temporal_workflow_metadata"


def is_activity(fn: object) -> bool:
    return hasattr(fn, "__temporal_activity_definition")


def workflow_type_of(workflow: object) -> str | None:
    """The type name of a workflow's class or run method."""
    return getattr(getattr(workflow, "__temporal_workflow_definition", None), "name", None)


def shutdown_event(worker: Any) -> asyncio.Event:
    """The event that `worker.shutdown()` sets, before any activity is cancelled."""
    event: asyncio.Event = worker._shutdown_event
    return event
