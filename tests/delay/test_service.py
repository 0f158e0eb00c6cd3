"""Shards as the plugin runs them, on a real Temporal server."""

import asyncio
import dataclasses
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from temporalio import activity
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import EventType
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError, WorkflowHistory
from temporalio.converter import DataConverter, PayloadCodec
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from counterfoil import command, delay
from counterfoil.connectors import Binding
from counterfoil.connectors.kafka import KafkaMessage
from counterfoil.connectors.pulsar import PulsarMessage
from counterfoil.core.errors import InvalidCommand
from counterfoil.delay import DelayClient, DelayOptions, Mode, NotManaged, Route
from counterfoil.delay.workflows import NativeWorkflow, ShardWorkflow
from tests.connectors.servers.kafka import mock_cluster
from tests.connectors.servers.pulsar import pulsar_stand_in
from tests.delay.shard_rig import MONTH, NOW, Destination, Note, ShardRig
from tests.recovery.helpers import reset
from tests.support import eventually
from tests.support.rig import Rig, outcome

GOLDEN = Path(__file__).parent / "golden"


class Reversing(PayloadCodec):
    async def encode(self, payloads):
        return [
            Payload(metadata={"encoding": b"reversed"}, data=p.SerializeToString()[::-1])
            for p in payloads
        ]

    async def decode(self, payloads):
        return [Payload.FromString(p.data[::-1]) for p in payloads]


def shard_handle(rig):
    return rig.client.get_workflow_handle(f"counterfoil.delay.shard:{rig.queue}/0")


async def test_a_shard_runs_only_while_there_is_work(temporal_address, store_url):
    options = DelayOptions(idle=timedelta(seconds=0.4))
    rig, remind = await Rig.connect(temporal_address, store_url, delay=options), Destination()
    route = Route(remind.command, rig.queue)
    async with rig.worker(remind.command), DelayClient(rig.client) as client:
        await rig.execute(remind.command, Note("by hand"))
        with pytest.raises(RPCError, match="not found"):
            await shard_handle(rig).describe()
        batch = [await client.prepare_schedule(route, Note(str(n)), after=NOW) for n in range(50)]
        batch.append(await client.prepare_schedule(route, Note("next month"), after=MONTH))
        await client.applied((await client.submit_many(batch))[-1])
        await shard_handle(rig).result()
        first = await shard_handle(rig).describe()
        assert len(remind.calls) == 51
        assert first.history_length <= 11

        # It ends with this message waiting, and the sweep brings it back in time.
        await client.reschedule(batch[-1].message_id, after=timedelta(seconds=2))
        message = await ShardRig(client).reaches(batch[-1].message_id, "PUBLISHED")
        assert remind.times[-1] >= message.deliver_at.timestamp()
        assert (await shard_handle(rig).describe()).run_id != first.run_id


async def test_a_stopping_worker_hands_its_shard_on_and_a_killed_one_would_within_30_seconds(
    sqlite_rig,
):
    rig = sqlite_rig

    @command("beat", key="id")
    def beat(note: Note) -> str:
        activity.heartbeat()
        return note.id

    async with DelayClient(rig.client) as client:
        for key in "ab":
            async with rig.worker(beat):
                receipt = await client.schedule(beat, Note(key), task_queue=rig.queue, after=NOW)
                await ShardRig(client).reaches(receipt.message_id, "PUBLISHED")
    [scheduled] = [
        event.activity_task_scheduled_event_attributes
        for event in (await shard_handle(rig).fetch_history()).events
        if event.event_type == EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED
    ]
    retry_after = scheduled.retry_policy.initial_interval.seconds
    assert 20 <= scheduled.heartbeat_timeout.seconds + retry_after < 30


async def test_a_workflow_schedules_moves_and_cancels_through_the_codec(
    temporal_address, store_url
):
    converter = dataclasses.replace(DataConverter.default, payload_codec=Reversing())
    rig = await Rig.connect(temporal_address, store_url, client={"data_converter": converter})
    remind = Destination()

    async def body():
        dropped = await delay.schedule(remind.command, Note("a"), after=MONTH, key="a")
        moved = await delay.schedule("remind", Note("b"), after=MONTH)
        await delay.schedule(remind.command, Note("c", "s3cret"), after=MONTH)
        receipts = [
            await delay.cancel(dropped.message_id, reason="refund"),
            await delay.applied(moved),
            await delay.reschedule(moved.message_id, after=NOW),
        ]
        return moved.message_id, [receipt.outcome for receipt in receipts]

    async with rig.worker(remind.command), DelayClient(rig.client) as client:
        shards = ShardRig(client)
        message_id, outcomes = await rig.run(body)
        assert outcomes == ["CANCELED", "SCHEDULED", "RESCHEDULED"]
        assert (await shards.reaches(message_id, "PUBLISHED")).evidence == "sent b"
        [stored] = [row.body for row in await shards.rows(shards.sql.messages.select()) if row.body]
        assert await client._codec.decode(stored) == [{"id": "c", "text": "s3cret"}]
        assert json.loads(stored[1:])[2] is True
        assert "s3cret" not in stored
        assert (await DelayClient(store=store_url).get(message_id)).evidence is None
    assert remind.calls == ["b"]


async def test_a_reset_schedules_only_what_the_first_run_did_not(sqlite_rig):
    rig, remind, keys = sqlite_rig, Destination().command, ["a", "a"]

    async def body():
        return [(await delay.schedule(remind, Note(k), after=MONTH)).message_id for k in keys]

    async with rig.worker(remind), DelayClient(rig.client) as client:
        handle = await rig.start(body)
        first = await outcome(handle)
        keys.insert(0, "new")
        new, *again = await outcome(await reset(rig, handle))
        assert again == first
        assert (await client.cancel(new)).outcome == "CANCELED"
        assert len(await client.list(state="SCHEDULED")) == 2
        assert not {new, *first} & {*await rig.run(body)}


async def test_a_bad_schedule_fails_its_workflow_at_once(sqlite_rig):
    remind = Destination().command
    async with sqlite_rig.worker(remind):
        with pytest.raises(InvalidCommand, match="INVALID_DELIVERY_WINDOW"):
            await sqlite_rig.run(lambda: delay.schedule(remind, Note("a"), at=datetime(2130, 1, 1)))
        with pytest.raises(InvalidCommand, match="does not fit Note"):
            await sqlite_rig.run(lambda: delay.schedule(remind, {"text": "x"}, after=MONTH))


async def test_a_kafka_message_with_no_id_takes_the_message_id(sqlite_rig):
    rig = sqlite_rig
    async with mock_cluster() as cluster:
        kafka = Binding("events", "kafka", connection={"bootstrap_servers": cluster.address})
        publish = kafka.command("publish", "publish", key="id", config={"topic": "later"})
        async with rig.worker(publish), DelayClient(rig.client) as client:
            receipt = await client.schedule(
                publish, KafkaMessage({"n": 1}), task_queue=rig.queue, after=NOW, key="k"
            )
            message = await ShardRig(client).reaches(receipt.message_id, "PUBLISHED")
        assert message.effect_id == f"publish:{rig.queue}/0/publish%3Ak"
        assert (message.evidence["topic"], message.evidence["offset"]) == ("later", 0)
        assert len(await cluster.messages("later")) == 1


async def test_auto_fast_that_is_not_eligible_is_the_managed_command(rig, store_url):
    at = datetime.now(UTC) + MONTH
    fixed = {"task_queue": "q", "at": at, "request_id": "r", "retry_until": at}
    online, offline = DelayClient(rig.client), DelayClient(store=store_url)
    for client, options in [
        (online, {"expire_at": at + MONTH}),
        (online, {"key": "k"}),
        (online, {"tenant": "acme"}),
        (offline, {}),
    ]:
        fast, managed = [
            await client.prepare_schedule("remind", Note("a"), mode=mode, **fixed, **options)
            for mode in (Mode.AUTO_FAST, Mode.MANAGED)
        ]
        assert fast.to_bytes() == managed.to_bytes()
    assert type(await online.prepare_schedule("remind", 1, **fixed)) is delay.PreparedCommand


async def test_a_native_delivery_whose_reply_is_lost_is_uncertain_and_never_falls_back(rig):
    remind, start = Destination(), rig.client.start_workflow

    async def reply_lost(*args, **options):
        await start(*args, **options)
        raise RPCError("gone", RPCStatusCode.UNAVAILABLE, b"")

    async with rig.worker(remind.command), DelayClient(rig.client) as client:
        route, shards = Route(remind.command, rig.queue), ShardRig(client)
        sealed = await client.prepare_schedule(
            route, Note("a"), after=timedelta(seconds=1), mode=Mode.AUTO_FAST
        )
        rig.client.start_workflow = reply_lost
        assert (await client.submit(sealed)).status == "NATIVE_UNCERTAIN"
        del rig.client.start_workflow
        receipt = await client.submit(sealed.to_bytes())
        assert (receipt.status, receipt.mechanism) == ("NATIVE_ACCEPTED", "temporal")
        assert (await client.query(receipt)).status == "NOT_APPLICABLE"
        for verb in (client.cancel, client.get):
            with pytest.raises(NotManaged, match="do not apply"):
                await verb(receipt.message_id)
        await rig.client.get_workflow_handle(receipt.reference).result()
        assert await client.submit(sealed) == receipt
        assert remind.calls == ["a"]
        assert remind.times[0] >= sealed.operation.deliver_at.timestamp()
        assert await shards.rows(shards.sql.log.select()) == []
        offline = await DelayClient(store=rig.store).submit(sealed)
        assert offline.status == "DEFINITELY_NOT_QUEUED"


async def test_cutting_start_delay_short_does_not_send_early(sqlite_rig):
    rig, remind = sqlite_rig, Destination()
    async with rig.worker(remind.command), DelayClient(rig.client) as client:
        handles = []
        for key in "ab":
            sealed = await client.prepare_schedule(
                remind.command, Note(key), task_queue=rig.queue, after=MONTH, mode=Mode.AUTO_FAST
            )
            handles.append(rig.client.get_workflow_handle((await client.submit(sealed)).reference))
        cancelled, signalled = handles
        await cancelled.cancel()
        with pytest.raises(WorkflowFailureError):
            await cancelled.result()
        await rig.client.start_workflow(
            "counterfoil.delay.native", id=signalled.id, task_queue="any", start_signal="poke"
        )

        async def waits_again():
            events = (await signalled.fetch_history()).events
            return events[-1].event_type == EventType.EVENT_TYPE_TIMER_STARTED

        await eventually(waits_again)
        assert (await cancelled.describe()).status is WorkflowExecutionStatus.CANCELED
    assert remind.calls == []


async def test_pulsar_does_the_waiting_on_a_route_that_is_declared_fit(sqlite_rig):
    rig, at = sqlite_rig, datetime(2130, 1, 1, tzinfo=UTC)
    async with pulsar_stand_in() as broker:
        pulsar = Binding("events", "pulsar", connection={"url": broker.url})
        publish = pulsar.command("publish", "publish", key="id", config={"topic": "later"})
        async with rig.worker(publish), DelayClient(rig.client) as client:

            async def prepare(value, **declared):
                route = Route(publish, rig.queue, **declared)
                return await client.prepare_schedule(route, value, at=at, mode=Mode.AUTO_FAST)

            assert (await prepare(PulsarMessage("x"))).mechanism == "temporal"
            with pytest.raises(InvalidCommand, match="PulsarMessage"):
                await prepare(Note("a"), broker_delay=True)
            sealed = await prepare(PulsarMessage("x"), broker_delay=True)
            for _ in range(2):
                assert (await client.submit(sealed, timeout=90)).status == "NATIVE_ACCEPTED"
            assert [m.deliver_at for m in broker.messages] == [at.timestamp() * 1000 + 1000]

            broker.faults.append("drop")
            lost = await prepare(PulsarMessage("y"), broker_delay=True)
            for _ in range(2):
                assert (await client.submit(lost, timeout=90)).status == "NATIVE_UNCERTAIN"
            assert len(broker.messages) == 2
            assert await client.list() == []


def test_a_workflow_file_can_import_delay_without_sqlalchemy():
    code = "import sys, counterfoil.delay; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", ["shard", "native"])
async def test_recorded_histories_keep_replaying(name):
    history = WorkflowHistory.from_json(name, (GOLDEN / f"{name}-history.json").read_text())
    replayer = Replayer(
        workflows=[ShardWorkflow, NativeWorkflow], workflow_runner=UnsandboxedWorkflowRunner()
    )
    assert (await asyncio.wait_for(replayer.replay_workflow(history), 60)).replay_failure is None
