import asyncio
import json

from confluent_kafka import Consumer, Producer, TopicPartition

from counterfoil import execute
from counterfoil.connectors import Binding
from counterfoil.connectors.kafka import KafkaMessage
from counterfoil.connectors.kafka_replies import kafka_replies
from tests.awaits.support import NO, YES, approval, reaches, waiting
from tests.connectors.servers.kafka import mock_cluster
from tests.support import eventually
from tests.support.rig import outcome


async def test_a_request_goes_out_once_and_the_first_fit_reply_completes_it(sqlite_rig, caplog):
    rig = sqlite_rig
    async with mock_cluster() as cluster:
        connection = {"bootstrap_servers": cluster.address}
        binding = Binding("broker", "kafka", connection=connection)
        ask = binding.command("ask", "publish", key="id", config={"topic": "requests"})

        async def request(interaction):
            await execute(ask, KafkaMessage("Approve?", key=interaction.id, id=interaction.id))

        async with rig.worker(ask):
            handle = await waiting(rig, approval(transport="kafka", request=request))
            await rig.record("ask:approval%3AA-1", "SUCCEEDED")
            [asked] = await cluster.messages("requests")
            replies = [
                b"sesame",
                json.dumps({"payload": {"approved": "sesame"}}),
                json.dumps({"payload": YES}),
                json.dumps({"id": "approval:A-1", "payload": NO}),
                json.dumps({"step": "approval", "key": "A-2", "payload": NO}),
            ]
            producer = Producer({"bootstrap.servers": cluster.address})
            for reply in replies:
                producer.produce("replies", reply, key=asked.key())
            await eventually(lambda: producer.flush(0) == 0)

            async with kafka_replies(rig.client, connection, topic="replies", group="shop"):
                assert await outcome(handle) == YES
                await reaches(rig, "EARLY", "approval:A-2")
            assert await asyncio.to_thread(committed, cluster, "shop") >= 4
    assert "offset 0 was passed over: it is not JSON" in caplog.text
    assert "offset 1 was passed over: approval:A-1 is still open: field approved" in caplog.text
    assert "sesame" not in caplog.text


def committed(cluster, group):
    consumer = Consumer({"bootstrap.servers": cluster.address, "group.id": group})
    try:
        found = consumer.committed([TopicPartition("replies", n) for n in range(4)], 30)
        return max(partition.offset for partition in found)
    finally:
        consumer.close()


async def test_a_reply_waits_on_the_topic_until_the_store_can_keep_it(sqlite_rig, caplog):
    rig, reply = sqlite_rig, json.dumps({"step": "approval", "key": "A-1", "payload": YES})

    def rename(old, new):
        with rig.store.database.write() as conn:
            conn.exec_driver_sql(f"ALTER TABLE {old} RENAME TO {new}")

    async with mock_cluster() as cluster, rig.control:
        producer = Producer({"bootstrap.servers": cluster.address})
        producer.produce("replies", reply)
        await eventually(lambda: producer.flush(0) == 0)
        rename("counterfoil_awaits", "away")
        connection = {"bootstrap_servers": cluster.address}
        async with kafka_replies(rig.client, connection, topic="replies", group="shop"):
            await eventually(lambda: "offset 0 will be tried again" in caplog.text)
            rename("away", "counterfoil_awaits")
            assert (await reaches(rig, "EARLY")).answer == YES


async def test_a_damaged_await_holds_up_only_its_own_reply_and_keeps_its_offset(sqlite_rig):
    rig = sqlite_rig
    async with mock_cluster() as cluster, rig.control:
        await rig.control.complete("approval", "damaged", YES)
        with rig.store.database.write() as conn:
            conn.exec_driver_sql("UPDATE counterfoil_awaits SET detail = '{'")
        producer = Producer({"bootstrap.servers": cluster.address})
        for key in ("damaged", "A-1"):
            reply = json.dumps({"step": "approval", "key": key, "payload": YES})
            producer.produce("replies", reply, partition=0)
        await eventually(lambda: producer.flush(0) == 0)
        connection = {"bootstrap_servers": cluster.address}
        async with kafka_replies(rig.client, connection, topic="replies", group="shop"):
            await reaches(rig, "EARLY")
        assert await asyncio.to_thread(committed, cluster, "shop") <= 0
