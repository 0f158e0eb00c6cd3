"""What a worker does for delayed commands: start shards when there is work, and run them."""

import contextlib
import dataclasses
import json
from collections.abc import Callable
from typing import Any

from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError

from counterfoil.common.loops import poll_forever
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import DuplicateCommand, InvalidCommand, StoreError
from counterfoil.delay import steps
from counterfoil.delay.client.client import DelayClient
from counterfoil.delay.model.destination import has_field, with_field, with_key
from counterfoil.delay.model.errors import NoResult
from counterfoil.delay.model.operations import Schedule
from counterfoil.delay.model.options import DelayOptions
from counterfoil.delay.model.prepared import Mechanism, NativeDelivery, load
from counterfoil.delay.model.receipts import CommandQueuedReceipt, NativeReceipt, QueryStatus
from counterfoil.delay.shard.launcher import ShardLauncher
from counterfoil.delay.shard.loop import Shard
from counterfoil.delay.sql.log import RETRY_WINDOW_EXPIRED
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.delay.workflows import (
    NATIVE,
    SHARD,
    NativeWorkflow,
    ShardWorkflow,
    shard_workflow_id,
)
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import Job, in_thread
from counterfoil.store.sql.store import SqlStore
from counterfoil.temporal.wire import system_queue, unpack
from counterfoil.temporal.worker.runtime import WorkerRuntime, heartbeating

_INTERVAL = 0.5
# A shard starts this long before its next message is due, so that the message is on time.
_LEAD = 5.0


class DelayService:
    """The activities of delayed commands, and the loop that starts shards."""

    def __init__(self, runtime: WorkerRuntime, store: SqlStore, options: DelayOptions) -> None:
        self._runtime = runtime
        self._sql = DelaySql(store)
        self._options = options
        self._client = DelayClient(runtime.client, store=store)
        self.workflows: list[type] = [ShardWorkflow, NativeWorkflow]
        self.activities: list[Callable[..., Any]] = [
            self.shard,
            self.native,
            self.encode_body,
            self.submit,
            self.applied,
        ]

    async def sweep(self) -> None:
        lead = min(_LEAD, self._options.idle.total_seconds() / 2)
        launcher = ShardLauncher(self._sql, self._runtime.task_queue, lead)

        async def launch() -> None:
            if not self._runtime.engine.stopping:
                for shard in await in_thread(launcher.shards_to_start, ()):
                    await self._start(shard)
                await in_thread(launcher.follow_records, ())

        async with self._client:
            await poll_forever("Starting shards", launch, _INTERVAL)

    async def _start(self, shard: str) -> None:
        with contextlib.suppress(WorkflowAlreadyStartedError):
            await self._runtime.client.start_workflow(
                SHARD,
                args=[shard, self._options.takeover.total_seconds()],
                id=shard_workflow_id(shard),
                task_queue=system_queue(self._runtime.task_queue),
            )

    @activity.defn(name=SHARD)
    async def shard(self, name: str) -> None:
        runtime = self._runtime
        namespace = runtime.client.namespace
        shard = Shard(name, self._sql, runtime.engine, runtime.commands, namespace, self._options)
        # The SDK throttles heartbeats to one every 80% of the heartbeat timeout.
        async with heartbeating():
            await shard.run()

    @activity.defn(name=NATIVE)
    async def native(self, text: str) -> None:
        runtime, delivery = self._runtime, load(text)
        if not isinstance(delivery, NativeDelivery):
            raise InvalidCommand("This is not a native delivery.")
        fn = runtime.command(delivery.operation.route)
        definition = definition_of(fn)
        payloads, converter = await runtime.engine.codec.decode_payloads(delivery.operation.body)
        given = CommandInput(definition, converter, payloads)
        if delivery.mechanism is Mechanism.PULSAR:
            args = given.checked_args()
            if not args or not has_field(args[0], "deliver_at"):
                raise InvalidCommand(f"{definition.name} was not run: it is no Pulsar publish.")
            given = with_field(given, "deliver_at", delivery.operation.deliver_at)
        timeout = self._options.timeout.total_seconds()
        job = Job(
            fn, with_key(given, delivery.message_id), runtime.caller(), timeout, outlast_cancel=True
        )
        with contextlib.suppress(DuplicateCommand):
            async with heartbeating():
                await runtime.engine.run(job)

    @activity.defn(name=steps.ENCODE_BODY)
    async def encode_body(self, text: str, packed: RawValue) -> str:
        """Encode a workflow's arguments with the codec, and add them to its prepared command."""
        prepared, (_, payloads), info = load(text), unpack(packed), activity.info()
        if not isinstance(prepared.operation, Schedule):
            raise InvalidCommand("Only a schedule has a body.")
        codec, context = self._runtime.engine.codec, (info.namespace, info.workflow_id)
        if (fn := self._runtime.commands.get(prepared.operation.route)) is not None:
            # Invalid input fails the workflow now, instead of becoming a dead letter later.
            given = self._runtime.engine.input_for(fn, payloads, context)
            with_key(given, prepared.message_id).identify()
        body = await codec.encode_payloads(payloads, context)
        operation = dataclasses.replace(prepared.operation, body=body)
        return dataclasses.replace(prepared, operation=operation).text

    @activity.defn(name=steps.SUBMIT)
    async def submit(self, text: str) -> str:
        outcome = await self._client.submit(text)
        if isinstance(outcome, CommandQueuedReceipt):
            return outcome.to_json()
        assert not isinstance(outcome, NativeReceipt)
        if outcome.command_id is None or outcome.reason == RETRY_WINDOW_EXPIRED:
            raise InvalidCommand(outcome.reason)
        raise StoreError(f"{outcome.status}: {outcome.reason}")

    @activity.defn(name=steps.APPLIED)
    async def applied(self, text: str) -> str:
        try:
            # The wait is short, so that these activities cannot occupy every activity slot and keep
            # the shard from starting.
            receipt = await self._client.applied(CommandQueuedReceipt.from_json(text), timeout=5)
        except NoResult as error:
            final = error.status != QueryStatus.PENDING
            raise ApplicationError(str(error), type="NoResult", non_retryable=final) from None
        return json.dumps(dataclasses.asdict(receipt))
