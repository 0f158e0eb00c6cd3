"""librdkafka's mock cluster, behind a relay that counts and disturbs Produce requests.

A broker tells clients its own address, so a plain proxy would be bypassed after the first
request. The relay rewrites that address.
"""

import asyncio
import logging
import struct
from contextlib import asynccontextmanager, suppress

from confluent_kafka import Consumer, Producer, TopicPartition

PRODUCE, METADATA = 0, 3
# The connector creates no topic, so these exist from the start.
TOPICS = ("orders", "later", "asks", "requests")
_QUIET = logging.getLogger("tests.kafka")


class Cluster:
    def __init__(self):
        self._owner = Producer({"test.mock.num.brokers": 1, "logger": _QUIET})
        (broker,) = self._owner.list_topics(timeout=30).brokers.values()
        self._broker = broker.host, broker.port
        self.port = 0
        self.advertised_port = 0
        self.produce_requests = 0
        self.faults = []  # for the next Produce requests: "drop", or (error code, is it written)
        self._links = set()
        for topic in TOPICS:
            self.create(topic)

    def create(self, topic):
        self._owner.list_topics(topic, timeout=30)

    def topics(self):
        return set(self._owner.list_topics(timeout=30).topics)

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    async def messages(self, topic):
        """What the broker holds, read past the relay."""
        return await asyncio.to_thread(self._read, topic)

    def _read(self, topic):
        partitions = self._owner.list_topics(topic, timeout=30).topics[topic].partitions
        consumer = Consumer(
            {
                "bootstrap.servers": "{}:{}".format(*self._broker),
                "group.id": "tests",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 5,
                "logger": _QUIET,
            }
        )
        try:
            consumer.list_topics(topic, timeout=30)
            consumer.assign([TopicPartition(topic, number, 0) for number in partitions])
            found, unfinished = [], set(partitions)
            while unfinished:
                message = consumer.poll(30)
                if message.error():
                    unfinished.discard(message.partition())
                else:
                    found.append(message)
            return found
        finally:
            consumer.close()

    def hang_up(self):
        for link in self._links:
            link.close()

    async def relay(self, client_in, client_out):
        broker_in, broker_out = await asyncio.open_connection(*self._broker)
        self._links.add(client_out)
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    request = await _frame(client_in)
                    reply = await self._exchange(request, broker_in, broker_out)
                    if reply is None:
                        break
                    client_out.write(_framed(reply))
        finally:
            self._links.discard(client_out)
            client_out.close()
            broker_out.close()

    async def _exchange(self, request, broker_in, broker_out):
        api, version = struct.unpack_from(">hh", request)
        fault = None
        if api == PRODUCE:
            self.produce_requests += 1
            fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, tuple) and not fault[1]:
            return _refusal(request, version, fault[0])
        broker_out.write(_framed(request))
        reply = await _frame(broker_in)
        if fault:
            return None if fault == "drop" else _refusal(request, version, fault[0])
        if api == METADATA:
            host, port = self._broker
            old, new = (host.encode() + struct.pack(">i", p) for p in (port, self.advertised_port))
            return reply.replace(old, new)
        return reply


def _refusal(request, version, code):
    """The reply that fails a Produce request for one partition, in the flexible versions."""
    assert 9 <= version <= 12
    at = 10 + struct.unpack_from(">h", request, 8)[0]  # past the client id
    at += 1 + 1 + 2 + 4 + 1  # tags, transactional id, acks, timeout, topic count
    end = at + request[at]
    topic, partition = request[at:end], request[end + 1 : end + 5]
    result = partition + struct.pack(">hqqq", code, -1, -1, -1) + b"\x01\x00\x00"
    return request[4:8] + b"\x00\x02" + topic + b"\x02" + result + b"\x00" + bytes(4) + b"\x00"


async def _frame(stream):
    return await stream.readexactly(int.from_bytes(await stream.readexactly(4)))


def _framed(body):
    return len(body).to_bytes(4) + body


@asynccontextmanager
async def mock_cluster():
    cluster = await asyncio.to_thread(Cluster)
    server = await asyncio.start_server(cluster.relay, "127.0.0.1", 0)
    cluster.port = cluster.advertised_port = server.sockets[0].getsockname()[1]
    try:
        yield cluster
    finally:
        server.close()
        cluster.hang_up()
        await server.wait_closed()
        await asyncio.to_thread(cluster._owner.close)
