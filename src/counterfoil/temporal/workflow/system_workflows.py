"""The one-step workflows that act for an operator. They run on the library's own task queue."""

from datetime import timedelta
from typing import Any

from temporalio import workflow

from counterfoil.temporal import wire


@workflow.defn(name=wire.SEND)
class Send:
    """Sends a record that has no caller left."""

    @workflow.run
    async def run(self, command_id: str) -> None:
        # The record's own timeout bounds the call.
        await workflow.execute_activity(
            wire.SEND,
            command_id,
            start_to_close_timeout=timedelta(days=365),
            heartbeat_timeout=timedelta(seconds=15),
        )


@workflow.defn(name=wire.CONVERT)
class Convert:
    """Checks an output or a corrected input against the command's types."""

    @workflow.run
    async def run(self, command_id: str, is_input: bool, value: Any) -> Any:
        return await workflow.execute_activity(
            wire.CONVERT,
            args=[command_id, is_input, value],
            start_to_close_timeout=timedelta(seconds=10),
        )
