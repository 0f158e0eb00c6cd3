import asyncio
import time
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from counterfoil.connectors import Binding, Call, ConfigError
from counterfoil.connectors.framework.config import read_config
from counterfoil.connectors.kafka import KafkaConnection, KafkaMessage, client_settings
from counterfoil.core.outcomes import AmbiguousOutcome, RetryableFailure, TerminalFailure
from counterfoil.testing import Fault, Subject, check_conformance
from tests.connectors.servers.kafka import mock_cluster
from tests.support import eventually, free_port

CALL = Call("announce:A-1", "key-1")
NOT_LEADER = 6


@pytest.fixture
async def cluster():
    async with mock_cluster() as running:
        yield running


@asynccontextmanager
async def publisher(address, config=None, **connection):
    binding = Binding("events", "kafka", connection={"bootstrap_servers": address, **connection})
    async with binding.lifespan():
        yield binding.operation("publish", {"topic": "orders"} if config is None else config)


async def test_it_conforms(cluster):
    def bind(port):
        cluster.advertised_port = port
        connection = {"bootstrap_servers": f"127.0.0.1:{port}"}
        return Binding("events", "kafka", connection=connection).operation("publish")

    async def writes(marker):
        return sum(marker.encode() in it.value() for it in await cluster.messages("orders"))

    subject = Subject(
        upstream=("127.0.0.1", cluster.port),
        bind=bind,
        sample=lambda marker: KafkaMessage({"text": [marker]}, "orders", headers={"a": "b"}),
        writes=writes,
    )
    trials = await check_conformance(subject)
    assert trials[Fault.REFUSE].state == "FAILED_RETRYABLE"


async def test_the_receipt_says_where_the_message_is(cluster):
    message = KafkaMessage({"total": "9 €"}, "paid", "A-1", {"trace": "a\r\nb"}, id="m-1")
    cluster.create("paid")
    async with publisher(cluster.address) as publish:
        receipt = await publish.send(message, CALL)

    (stored,) = await cluster.messages("paid")
    assert (receipt.topic, receipt.partition, receipt.offset) == ("paid", stored.partition(), 0)
    assert (stored.key(), stored.value()) == (b"A-1", '{"total":"9 €"}'.encode())
    assert dict(stored.headers()) == {
        "trace": b"a\r\nb",
        "counterfoil-key": b"key-1",
        "counterfoil-id": b"m-1",
    }


@pytest.mark.parametrize(
    ("format", "value", "stored"),
    [
        ("auto", "text", b"text"),
        ("auto", None, None),
        ("json", "text", b'"text"'),
        ("json", None, b"null"),
        ("base64", "AP8=", b"\x00\xff"),
    ],
)
async def test_the_format_decides_the_bytes(cluster, format, value, stored):
    async with publisher(cluster.address, {"topic": "orders", "format": format}) as publish:
        await publish.send(KafkaMessage(value), CALL)
    assert [message.value() for message in await cluster.messages("orders")] == [stored]


async def test_concurrent_messages_share_requests_and_each_is_stored_once(cluster):
    async with publisher(cluster.address) as publish:
        await asyncio.gather(*(publish.send(KafkaMessage(n), CALL) for n in range(500)))
    assert sorted(int(it.value()) for it in await cluster.messages("orders")) == list(range(500))
    assert cluster.produce_requests < 500


@pytest.mark.parametrize(
    ("message", "config", "cause"),
    [
        (KafkaMessage("x"), {}, "set `topic`"),
        (KafkaMessage("x", topic="a b"), None, "a Kafka topic is"),
        (KafkaMessage("x", topic=""), None, "a Kafka topic is"),
        (KafkaMessage(float("nan")), None, "JSON data"),
        (KafkaMessage("\ud800"), None, "Unicode text"),
        (KafkaMessage("x", key=7), None, "the key must be"),
        (KafkaMessage("%%"), {"topic": "orders", "format": "base64"}, "base64 text"),
        (KafkaMessage("x", headers={"counterfoil-key": "k"}), None, "reserved"),
        (KafkaMessage("x", headers={"a\0b": "k"}), None, "NUL"),
        (KafkaMessage("x" * 1_100_000), None, "message.max.bytes"),
    ],
)
async def test_a_bad_message_is_refused_unsent(cluster, message, config, cause):
    async with publisher(cluster.address, config) as publish:
        with pytest.raises(TerminalFailure, match=cause):
            await publish.send(message, CALL)
    assert cluster.produce_requests == 0


@pytest.mark.parametrize(
    ("fault", "outcome", "stored"),
    [
        pytest.param("drop", AmbiguousOutcome, 1, id="dropped"),
        pytest.param((7, True), AmbiguousOutcome, 1, id="request timed out"),
        pytest.param((20, True), AmbiguousOutcome, 1, id="too few replicas after the append"),
        pytest.param((56, True), AmbiguousOutcome, 1, id="storage error"),
        pytest.param((19, False), RetryableFailure, 0, id="too few replicas"),
        pytest.param((29, False), RetryableFailure, 0, id="not authorised"),
        pytest.param((10, False), RetryableFailure, 0, id="batch too large"),
        pytest.param((87, False), TerminalFailure, 0, id="invalid record"),
    ],
)
async def test_a_failed_request_is_classified_and_never_repeated(cluster, fault, outcome, stored):
    cluster.faults = [fault]
    async with publisher(cluster.address) as publish:
        with pytest.raises(outcome):
            await publish.send(KafkaMessage("x"), CALL)
    assert cluster.produce_requests == 1
    assert len(await cluster.messages("orders")) == stored


async def test_a_leader_change_causes_no_resend_even_after_the_deadline(cluster):
    async with publisher(cluster.address, timeout=200) as publish:
        await publish.send(KafkaMessage("first", key="k"), CALL)
        cluster.faults = [(NOT_LEADER, True)]
        with pytest.raises(AmbiguousOutcome):
            hurried = Call("announce:A-2", "key-2", deadline=time.monotonic() + 1.5)
            await publish.send(KafkaMessage("second", key="k"), hurried)
        # This would wait behind the second, had the deadline not cleared it from the queue.
        async with asyncio.timeout(60):
            await publish.send(KafkaMessage("third", key="k"), CALL)
    stored = [message.value() for message in await cluster.messages("orders")]
    assert stored == [b"first", b"second", b"third"]


async def test_a_cancelled_publish_leaves_the_queue_at_its_deadline(cluster):
    async with publisher(cluster.address, timeout=200) as publish:
        await publish.send(KafkaMessage("first", key="k"), CALL)
        cluster.faults = [(NOT_LEADER, False)]
        hurried = Call("announce:A-2", "key-2", deadline=time.monotonic() + 1.5)
        sending = asyncio.create_task(publish.send(KafkaMessage("second", key="k"), hurried))
        await eventually(lambda: cluster.produce_requests == 2)
        sending.cancel()
        await eventually(lambda: time.monotonic() > hurried.deadline)
        async with asyncio.timeout(60):
            await publish.send(KafkaMessage("third", key="k"), CALL)
    assert [it.value() for it in await cluster.messages("orders")] == [b"first", b"third"]


async def test_a_missing_topic_is_refused_until_someone_creates_it(cluster):
    async with publisher(cluster.address, {"topic": "odrers"}) as publish:
        with pytest.raises(RetryableFailure, match="UNKNOWN_TOPIC"):
            await publish.send(KafkaMessage("x"), CALL)
        assert "odrers" not in cluster.topics()
        assert cluster.produce_requests == 0
        cluster.create("odrers")
        assert (await publish.send(KafkaMessage("x"), CALL)).offset == 0


async def test_a_setting_lets_the_broker_create_a_missing_topic(cluster):
    settings = {"allow.auto.create.topics": True}
    async with publisher(cluster.address, {"topic": "new"}, settings=settings) as publish:
        await publish.send(KafkaMessage("x"), CALL)
    assert len(await cluster.messages("new")) == 1


async def test_an_unreachable_cluster_proves_that_nothing_was_sent():
    async with publisher(f"127.0.0.1:{free_port()}", timeout=0.5) as publish:
        with pytest.raises(RetryableFailure, match="nothing was sent: cannot reach topic orders"):
            await publish.send(KafkaMessage("x"), CALL)


@pytest.mark.parametrize(
    "name", ["retries", "acks", "topic.request.required.acks", "enable.idempotence"]
)
def test_a_setting_that_would_resend_or_weaken_the_receipt_is_refused(name):
    with pytest.raises(ConfigError, match=f"sets {name} itself"):
        read_config(KafkaConnection, {"bootstrap_servers": "127.0.0.1:1", "settings": {name: 1}})


def test_a_password_must_be_a_reference(monkeypatch):
    servers = {"bootstrap_servers": "127.0.0.1:1"}
    with pytest.raises(ConfigError, match="to `secrets`") as refusal:
        read_config(KafkaConnection, {**servers, "settings": {"sasl.password": "hunter2"}})
    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2")
    good = read_config(
        KafkaConnection, {**servers, "secrets": {"sasl.password": "env:KAFKA_PASSWORD"}}
    )
    assert client_settings(good)["sasl.password"] == "hunter2"
    assert "hunter2" not in f"{refusal.value} {good!r}"


async def test_a_setting_that_librdkafka_refuses_is_named_without_its_secret(cluster, monkeypatch):
    monkeypatch.setenv("PROTOCOL", "hunter2")
    async with publisher(cluster.address, secrets={"security.protocol": "env:PROTOCOL"}) as publish:
        with pytest.raises(RetryableFailure, match=r"security\.protocol") as refusal:
            await publish.send(KafkaMessage("x"), CALL)
    assert "hunter2" not in str(refusal.value)


def test_there_is_no_resend_window_until_the_user_declares_one():
    events = Binding("events", "kafka")
    assert events.operation("publish").guarantees.resend_within is None
    declared = events.operation("publish", {"resend_within": 3600})
    assert declared.guarantees.resend_within == timedelta(hours=1)
