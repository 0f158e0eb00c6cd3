"""Stripe and the brokers as commands, through a real Temporal server and the default converter."""

from datetime import UTC, datetime, timedelta

import pytest
from temporalio.common import RetryPolicy

from counterfoil import Backoff, CommandFailed, State
from counterfoil.connectors import Binding
from counterfoil.connectors.kafka import KafkaMessage
from counterfoil.connectors.pulsar import PulsarMessage
from counterfoil.connectors.stripe import NewPaymentIntent
from tests.connectors import test_commands, test_stripe
from tests.connectors.servers.kafka import mock_cluster
from tests.connectors.servers.pulsar import pulsar_stand_in
from tests.support import eventually

serve, stripe = test_commands.serve, test_stripe.stripe


def payment(method):
    return NewPaymentIntent(1999, "usd", payment_method=method, confirm=True, id="A-1")


def charge(stripe, **options):
    return test_stripe.bind(stripe.port).command(
        "charge", "payment_intent.create", key="id", **options
    )


async def test_a_charge_that_ends_in_a_500_is_found_and_made_once(serve, stripe):
    stripe.crash = "after"
    async with serve(charge(stripe)) as run:
        results = [await run("charge", payment("pm_good")) for _ in range(2)]
    (paid,) = stripe.payments
    assert [result["id"] for result in results] == [paid["id"]] * 2


async def charge_with_no_resend(rig, command, method):
    """Leave the record to its lookup. The timeout is short, since "not found" counts after it."""
    once = RetryPolicy(maximum_attempts=1)
    with pytest.raises(CommandFailed):
        await rig.plain(command, payment(method), timeout=timedelta(seconds=5), retry_policy=once)


@pytest.mark.parametrize(
    ("method", "state"),
    [
        ("pm_stolen", "DLQ"),
        ("pm_no_funds", "FAILED_RETRYABLE"),
        ("pm_3ds", "USER_ACTION_REQUIRED"),
    ],
)
async def test_a_lookup_records_the_refusal_that_a_500_hid(sqlite_rig, stripe, method, state):
    stripe.crash, command = "after", charge(stripe)
    async with sqlite_rig.worker(command):
        await charge_with_no_resend(sqlite_rig, command, method)
        await sqlite_rig.record("charge:A-1", state)
    assert len(stripe.posts) == 1


async def test_a_charge_that_stripe_finishes_long_after_a_500_is_never_not_found(
    sqlite_rig, stripe
):
    stripe.crash, command = "before", charge(stripe, config={"settle": 0})
    async with sqlite_rig.worker(command):
        await charge_with_no_resend(sqlite_rig, command, "pm_good")
        # Each lookup makes one request. The fourth comes after the deadline and `settle`.
        await eventually(lambda: len(stripe.requests) - len(stripe.posts) >= 4)
        ((_, _, headers, _),) = stripe.posts
        marker = {"counterfoil_key": headers["Idempotency-Key"]}
        stripe.add("payment_intents", amount=1999, metadata=marker)
        await sqlite_rig.record("charge:A-1", "SUCCEEDED")
    assert len(stripe.posts) == 1


async def test_a_soft_decline_is_retried_under_a_new_key(serve, stripe):
    retry = Backoff(attempts=2, initial=timedelta(milliseconds=10))
    async with serve(charge(stripe, retry=retry)) as run:
        _, reason = await run("charge", payment("pm_no_funds"))
    assert "insufficient_funds" in reason
    assert len({headers["Idempotency-Key"] for _, _, headers, _ in stripe.posts}) == 2


@pytest.mark.parametrize("resend_within", [None, 3600])
async def test_an_unknown_publish_is_resent_only_if_consumers_drop_repeats(serve, resend_within):
    async with mock_cluster() as cluster:
        cluster.faults = ["drop"]
        events = Binding("events", "kafka", connection={"bootstrap_servers": cluster.address})
        config = {"topic": "orders", "resend_within": resend_within}
        async with serve(events.command("announce", "publish", key="id", config=config)) as run:
            result = await run("announce", KafkaMessage({"n": 1}, id="A-1"), 5)
        keys = [dict(it.headers())["counterfoil-key"] for it in await cluster.messages("orders")]
    if resend_within:
        assert (result["topic"], keys) == ("orders", [keys[0]] * 2)
    else:
        assert (result[0], len(keys)) == (State.AMBIGUOUS, 1)


async def test_a_delayed_pulsar_message_is_published_once(serve):
    message = PulsarMessage("hello", "t", deliver_at=datetime(2030, 1, 1, tzinfo=UTC), id="A-1")
    async with pulsar_stand_in() as broker:
        events = Binding("events", "pulsar", connection={"url": broker.url})
        async with serve(events.command("remind", "publish", key="id")) as run:
            assert await run("remind", message) == await run("remind", message)
    assert [got.deliver_at for got in broker.messages] == [1_893_456_001_000]
