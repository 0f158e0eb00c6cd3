import asyncio
import os
import time
import uuid
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta, timezone

import pulsar
import pytest

from counterfoil.connectors import Binding, Call, ConfigError
from counterfoil.connectors.framework.config import read_config
from counterfoil.connectors.pulsar import PulsarConnection, PulsarMessage, PulsarReceipt
from counterfoil.core.outcomes import AmbiguousOutcome, RetryableFailure, TerminalFailure
from counterfoil.testing import Fault, Subject, check_conformance
from tests.connectors.servers.pulsar import AUTHORIZATION_ERROR, TOPIC_TERMINATED, pulsar_stand_in
from tests.support import eventually, free_port

CALL = Call("remind:A-1", "key-1")


@pytest.fixture
async def broker():
    async with pulsar_stand_in() as running:
        yield running


@asynccontextmanager
async def publisher(url, topic="reminders", **connection):
    binding = Binding("events", "pulsar", connection={"url": url, **connection})
    async with binding.lifespan():
        yield binding.operation("publish", {"topic": topic})


async def test_it_conforms(broker):
    def bind(port):
        broker.advertised_port = port
        connection = {"url": f"pulsar://127.0.0.1:{port}"}
        return Binding("events", "pulsar", connection=connection).operation("publish")

    subject = Subject(
        upstream=("127.0.0.1", broker.port),
        bind=bind,
        sample=lambda marker: PulsarMessage([marker], "t", deliver_at=datetime.now(UTC)),
        writes=lambda marker: sum(marker.encode() in it.payload for it in broker.messages),
    )
    trials = await check_conformance(subject)
    assert trials[Fault.REFUSE].state == "FAILED_RETRYABLE"


async def test_the_message_reaches_the_wire_whole(broker, monkeypatch):
    monkeypatch.setenv("PULSAR_TOKEN", "t0ken")
    due = datetime(2030, 1, 1, 2, 0, 0, 1, timezone(timedelta(hours=2)))
    message = PulsarMessage({"to": "é"}, key="A-1", properties={"a": "b"}, deliver_at=due, id="m")
    async with publisher(broker.url, token="env:PULSAR_TOKEN") as publish:
        assert await publish.send(message, CALL) == PulsarReceipt("reminders", "7:1:-1")

    (got,) = broker.messages
    assert got.topic == "persistent://public/default/reminders"
    assert (got.payload, got.key) == ('{"to":"é"}'.encode(), "A-1")
    assert got.properties == {"a": "b", "counterfoil-key": "key-1", "counterfoil-id": "m"}
    assert got.deliver_at == 1_893_456_001_001  # This is one tick later, and rounded up.
    assert set(broker.tokens) == {b"t0ken"}


async def test_one_producer_serves_a_topic_with_rising_sequence_ids(broker):
    async with publisher(broker.url) as publish:
        await asyncio.gather(*(publish.send(PulsarMessage(n), CALL) for n in range(50)))
    assert broker.producers == 1
    assert [message.sequence_id for message in broker.messages] == list(range(50))
    assert {message.deliver_at for message in broker.messages} == {None}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (PulsarMessage("x", deliver_at=datetime(2030, 1, 1)), "time zone"),
        (PulsarMessage("x", topic="a/b"), "write the topic as"),
        (PulsarMessage("x", topic="non-persistent://a/b/c"), "write the topic as"),
        (PulsarMessage("x", properties={"n": 1}), "Unicode text"),
        (PulsarMessage("x" * 6_000_000), "size limit"),
    ],
)
async def test_a_bad_message_is_refused_unsent(broker, message, cause):
    async with publisher(broker.url) as publish:
        with pytest.raises(TerminalFailure, match=cause):
            await publish.send(message, CALL)
    assert broker.messages == []


async def test_a_dropped_connection_is_unknown_and_is_not_resent(broker):
    broker.faults = ["drop"]
    async with publisher(broker.url) as publish:
        with pytest.raises(AmbiguousOutcome, match="the connection dropped"):
            await publish.send(PulsarMessage("first"), CALL)
        await publish.send(PulsarMessage("second"), CALL)
    assert [message.payload for message in broker.messages] == [b"first", b"second"]


async def test_with_deduplication_the_client_resends_under_the_same_sequence_id(broker):
    broker.faults, broker.reconnect_delay = ["drop"], 0
    async with publisher(broker.url, deduplication=True) as publish:
        await publish.send(PulsarMessage("x"), CALL)
    assert [message.sequence_id for message in broker.messages] == [0, 0]


async def test_a_resend_after_a_topic_moves_is_one_that_deduplication_drops(broker, caplog):
    broker.faults, broker.reconnect_delay = ["move"], 0
    async with publisher(broker.url, deduplication=True) as publish:
        await publish.send(PulsarMessage("x"), CALL)
    assert [message.sequence_id for message in broker.messages] == [0, 0]
    assert "two copies" not in caplog.text


async def test_a_connection_without_deduplication_warns_once_of_two_copies(broker, caplog):
    async with publisher(broker.url) as publish:
        for _ in range(2):
            await publish.send(PulsarMessage("x"), CALL)
    assert caplog.text.count("two copies") == 1


@pytest.mark.parametrize(("tick", "late_ms"), [(0, 0), ("PT5S", 5000)])
async def test_deliver_at_allows_for_the_brokers_tick(broker, tick, late_ms):
    async with publisher(broker.url, delivery_tick=tick) as publish:
        await publish.send(PulsarMessage("x", deliver_at=datetime(2030, 1, 1, tzinfo=UTC)), CALL)
    assert broker.messages[0].deliver_at == 1_893_456_000_000 + late_ms


async def test_a_missing_receipt_is_unknown_and_the_producer_is_replaced(broker):
    async with publisher(broker.url) as publish:
        await publish.send(PulsarMessage("first"), CALL)
        broker.faults = ["stall"]
        hurried = Call("remind:A-2", "key-2", deadline=time.monotonic() + 1)
        with pytest.raises(AmbiguousOutcome, match="no receipt"):
            await publish.send(PulsarMessage("second"), hurried)
        await eventually(lambda: broker.closed_producers)
        await publish.send(PulsarMessage("third"), CALL)
    assert [message.payload for message in broker.messages] == [b"first", b"second", b"third"]


@pytest.mark.parametrize(
    ("refusal", "outcome", "cause"),
    [
        (AUTHORIZATION_ERROR, RetryableFailure, "AuthorizationError"),
        (TOPIC_TERMINATED, TerminalFailure, "TopicTerminated"),
    ],
)
async def test_a_refused_producer_sends_nothing_and_is_tried_afresh(
    broker, refusal, outcome, cause
):
    broker.refusal = refusal
    async with publisher(broker.url) as publish:
        with pytest.raises(outcome, match=cause):
            await publish.send(PulsarMessage("first"), CALL)
        broker.refusal = None
        await publish.send(PulsarMessage("second"), CALL)
    assert [message.payload for message in broker.messages] == [b"second"]


async def test_a_closed_port_proves_that_nothing_was_sent(capfd):
    async with publisher(f"pulsar://127.0.0.1:{free_port()}", timeout=1) as publish:
        with pytest.raises(RetryableFailure, match="nothing was sent: cannot publish"):
            await publish.send(PulsarMessage("x"), CALL)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("url", ["", "127.0.0.1:6650", "pulsar://me:secret@127.0.0.1:6650"])
def test_the_url_must_name_a_broker(url):
    with pytest.raises(ConfigError, match="write pulsar://host:port"):
        read_config(PulsarConnection, {"url": url})


@pytest.mark.skipif(
    not os.environ.get("COUNTERFOIL_TEST_PULSAR"),
    reason="opt-in: start the compose profile `pulsar`, and set COUNTERFOIL_TEST_PULSAR to its URL",
)
async def test_a_real_broker_holds_a_message_until_it_is_due():
    url, topic = os.environ["COUNTERFOIL_TEST_PULSAR"], f"counterfoil-{uuid.uuid4().hex}"
    client = pulsar.Client(url)
    try:
        consumer = client.subscribe(topic, "test", consumer_type=pulsar.ConsumerType.Shared)
        due = datetime.now(UTC) + timedelta(seconds=8)
        async with publisher(url, topic) as publish:
            await publish.send(PulsarMessage("later", deliver_at=due), CALL)
            await publish.send(PulsarMessage("now"), CALL)
        got = [await asyncio.to_thread(consumer.receive, 60_000) for _ in range(2)]
        assert [message.data() for message in got] == [b"now", b"later"]
        assert datetime.now(UTC) >= due
    finally:
        client.close()
