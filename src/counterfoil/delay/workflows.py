"""The workflows of delayed commands. They run on the library's own task queue."""

import hashlib
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

SHARD = "counterfoil.delay.shard"
NATIVE = "counterfoil.delay.native"

_YEAR = timedelta(days=365)
_LONGEST_ID = 255


def shard_workflow_id(shard: str) -> str:
    """The id of a shard's workflow. A long name is hashed, since a server may refuse it."""
    workflow_id = f"{SHARD}:{shard}"
    if len(workflow_id) <= _LONGEST_ID:
        return workflow_id
    return f"{SHARD}:{hashlib.sha256(shard.encode()).hexdigest()}"


@workflow.defn(name=SHARD)
class ShardWorkflow:
    """Keeps a shard's activity running. Retries add no events, so the history does not grow."""

    @workflow.run
    async def run(self, shard: str, takeover: float) -> None:
        await workflow.execute_activity(
            SHARD,
            shard,
            start_to_close_timeout=_YEAR,
            heartbeat_timeout=timedelta(seconds=takeover),
            retry_policy=RetryPolicy(backoff_coefficient=1.0),
        )


@workflow.defn(name=NATIVE)
class NativeWorkflow:
    """Runs one native delivery, not before `start_at`."""

    @workflow.run
    async def run(self, prepared: str, start_at: float) -> None:
        # A cancel or a signal-with-start cuts `start_delay` short, and a client's clock may be off.
        if (early := start_at - workflow.time()) > 0:
            await workflow.sleep(early)
        await workflow.execute_activity(
            NATIVE,
            prepared,
            start_to_close_timeout=_YEAR,
            heartbeat_timeout=timedelta(seconds=15),
        )
