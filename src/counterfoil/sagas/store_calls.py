"""How a saga reaches the store. This is workflow code."""

from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from counterfoil.core.errors import CommandUndone
from counterfoil.sagas.messages import packed

T = TypeVar("T")

WRITES_AT_ONCE = 250
STORE_TIMEOUT = timedelta(seconds=60)


async def in_store(name: str, message: Any, title: str | None) -> RawValue:
    """Run an activity that needs only the store, with no wait for a task queue."""
    try:
        reply: RawValue = await workflow.execute_local_activity(
            name,
            packed(message),
            result_type=RawValue,
            start_to_close_timeout=STORE_TIMEOUT,
            summary=title,
        )
    except FailureError as error:
        if undone := CommandUndone.of(error):
            raise undone from None
        raise
    return reply


def parts(items: list[T]) -> list[list[T]]:
    """`items` in lists that one activity can take."""
    return [items[at : at + WRITES_AT_ONCE] for at in range(0, len(items), WRITES_AT_ONCE)]
