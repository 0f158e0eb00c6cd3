import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
import stripe as library
from aiohttp import web

from counterfoil.connectors import Binding, Call
from counterfoil.connectors.stripe import NewPaymentIntent, NewRefund, PaymentIntent
from counterfoil.core.outcomes import (
    AmbiguousOutcome,
    NotFound,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
)
from counterfoil.testing import Fault, Subject, check_conformance
from tests.connectors.servers.stripe import API_KEY, KEY_LIFE, error, stripe_stand_in
from tests.support import eventually

CALL = Call("charge:A-1", "key-1")
MARKER = {"counterfoil_key": "key-1"}
PAYMENT = NewPaymentIntent(1999, "usd", payment_method="pm_good", confirm=True)


@pytest.fixture
async def stripe(monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", API_KEY)
    monkeypatch.setattr(library, "enable_telemetry", False)  # It would write to the home folder.
    async with stripe_stand_in() as running:
        yield running


def bind(port):
    connection = {"url": f"http://127.0.0.1:{port}", "token": "env:STRIPE_KEY"}
    return Binding("payments", "stripe", connection=connection)


@asynccontextmanager
async def bound(stripe, operation, **config):
    binding = bind(stripe.port)
    async with binding.lifespan():
        yield binding.operation(operation, config)


@pytest.fixture
async def pay(stripe):
    async with bound(stripe, "payment_intent.create", lookup_pages=2) as operation:
        yield operation


@pytest.fixture
async def refund(stripe):
    async with bound(stripe, "refund.create") as operation:
        yield operation


@pytest.mark.parametrize("kind", ["payment_intent", "refund"])
async def test_it_conforms(stripe, kind):
    def sample(marker):
        if kind == "refund":
            return NewRefund(stripe.add("payment_intents")["id"], 10, metadata={"note": marker})
        return replace(PAYMENT, metadata={"note": marker})

    made = stripe.objects[f"{kind}s"]
    subject = Subject(
        upstream=("127.0.0.1", stripe.port),
        bind=lambda port: bind(port).operation(f"{kind}.create"),
        sample=sample,
        writes=lambda marker: sum(it["metadata"].get("note") == marker for it in made),
    )
    trials = await check_conformance(subject)
    assert trials[Fault.REFUSE].state == "FAILED_RETRYABLE"


async def test_a_payment_carries_its_key_and_marker_and_users_text_stays_text(stripe, pay):
    payment = replace(
        PAYMENT,
        description="é&amount=1\r\n",
        metadata={"order": "A&1"},
        params={"shipping": {"name": "N"}},
        account="acct_1",
        id="A-1",
    )
    intent = await pay.send(payment, CALL)

    assert intent == PaymentIntent(stripe.payments[0]["id"], "succeeded", 1999, "usd")
    ((_, _, headers, params),) = stripe.requests
    assert (headers["Idempotency-Key"], headers["Stripe-Account"]) == ("key-1", "acct_1")
    assert params.pop("confirm").lower() == "true"
    assert params == {
        "amount": "1999",
        "currency": "usd",
        "payment_method": "pm_good",
        "description": "é&amount=1\r\n",
        "shipping[name]": "N",
        "metadata[order]": "A&1",
        "metadata[counterfoil_key]": "key-1",
    }


async def test_a_resend_is_dropped_only_while_stripe_keeps_the_key(stripe, pay):
    first = await pay.send(PAYMENT, CALL)
    stripe.elapsed = pay.guarantees.resend_within.total_seconds()
    assert await pay.send(PAYMENT, CALL) == first
    stripe.elapsed = KEY_LIFE
    assert await pay.send(PAYMENT, CALL) != first


async def test_an_intent_that_is_not_confirmed_succeeds_uncharged(pay):
    unconfirmed = NewPaymentIntent(500, "usd")
    intent = await pay.send(unconfirmed, CALL)
    assert intent.status == "requires_payment_method"
    assert await pay.look_up(unconfirmed, CALL) == intent


async def test_a_hard_decline_is_terminal_and_its_intent_is_not_a_payment(stripe, pay):
    stolen = replace(PAYMENT, payment_method="pm_stolen")
    with pytest.raises(TerminalFailure, match="decline_code stolen_card") as declined:
        await pay.send(stolen, CALL)
    assert declined.value.conclusive
    assert "secret" not in str(declined.value)
    assert len(stripe.objects["payment_intents"]) == 1
    with pytest.raises(TerminalFailure, match="decline_code stolen_card") as found:
        await pay.look_up(stolen, CALL)
    assert found.value.conclusive


async def test_a_soft_decline_asks_for_the_new_key_that_a_retry_needs(stripe, pay):
    poor = replace(PAYMENT, payment_method="pm_no_funds")
    for stripe.funds in (False, True):
        with pytest.raises(RetryableFailure) as declined:
            await pay.send(poor, CALL)
        assert declined.value.new_key and declined.value.conclusive
    with pytest.raises(RetryableFailure, match="insufficient_funds") as found:
        await pay.look_up(poor, CALL)
    assert found.value.new_key and found.value.conclusive
    assert (await pay.send(poor, Call("charge:A-1", "key-2"))).status == "succeeded"


@pytest.mark.parametrize("method", ["pm_3ds", "pm_needs_customer"])
async def test_a_payment_that_waits_for_the_customer_is_not_a_success(stripe, pay, method):
    for ask in (pay.send, pay.look_up):
        with pytest.raises(UserActionRequired, match="cancel it before") as waiting:
            await ask(replace(PAYMENT, payment_method=method), CALL)
        assert stripe.objects["payment_intents"][0]["id"] in str(waiting.value)
        assert waiting.value.conclusive


async def test_a_500_stays_unknown_on_a_resend_and_the_lookup_settles_it(stripe, pay):
    stripe.crash = "after"
    for _ in range(2):
        with pytest.raises(AmbiguousOutcome, match="500"):
            await pay.send(PAYMENT, CALL)
    assert len(stripe.posts) == 2
    (payment,) = stripe.payments
    assert (await pay.look_up(PAYMENT, CALL)).id == payment["id"]


async def test_a_key_that_is_in_use_is_unknown(stripe, pay):
    stripe.gate = asyncio.Event()
    first = asyncio.create_task(pay.send(PAYMENT, CALL))
    await eventually(lambda: stripe.posts)
    with pytest.raises(AmbiguousOutcome, match="idempotency_key_in_use"):
        await pay.send(PAYMENT, CALL)
    stripe.gate.set()
    await first
    assert (len(stripe.posts), len(stripe.payments)) == (2, 1)


async def test_a_key_that_paid_another_amount_needs_a_person(pay):
    await pay.send(PAYMENT, CALL)
    with pytest.raises(UserActionRequired, match="other parameters") as mismatch:
        await pay.send(replace(PAYMENT, amount=5), CALL)
    assert not mismatch.value.conclusive
    with pytest.raises(AmbiguousOutcome, match="another amount"):
        await pay.look_up(replace(PAYMENT, amount=5), CALL)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (error(429, "invalid_request_error", "rate_limit"), RetryableFailure),
        (error(429, "invalid_request_error", "lock_timeout"), RetryableFailure),
        (error(403, "invalid_request_error"), RetryableFailure),
        (error(400, "invalid_request_error", "parameter_missing"), TerminalFailure),
        (error(424, "api_error"), AmbiguousOutcome),
        (error(503, "api_error"), AmbiguousOutcome),
        ((400, {"from": "a proxy"}), AmbiguousOutcome),
        ((200, {"from": "a proxy"}), AmbiguousOutcome),
        ((200, []), AmbiguousOutcome),
    ],
)
async def test_an_early_answer_speaks_for_one_attempt_only(
    stripe, pay, monkeypatch, answer, outcome
):
    monkeypatch.setattr(library, "max_network_retries", 5)
    stripe.before = [answer]
    with pytest.raises(outcome) as failure:
        await pay.send(PAYMENT, CALL)
    assert not getattr(failure.value, "conclusive", False)
    assert not getattr(failure.value, "new_key", False)
    assert len(stripe.requests) == 1


async def test_a_redirect_is_not_followed(stripe, pay):
    stripe.before = [web.Response(status=307, headers={"Location": "/v1/payment_intents"})]
    with pytest.raises(AmbiguousOutcome):
        await pay.send(PAYMENT, CALL)
    assert len(stripe.requests) == 1


async def test_a_wrong_api_key_is_retryable_and_is_shown_nowhere(pay, monkeypatch, caplog):
    monkeypatch.setenv("STRIPE_KEY", "sk_test_wrong")
    with caplog.at_level("DEBUG"), pytest.raises(RetryableFailure, match="401") as refusal:
        await pay.send(PAYMENT, CALL)
    assert "sk_test_wrong" not in f"{refusal.value} {caplog.text}"
    with pytest.raises(AmbiguousOutcome, match="401"):
        await pay.look_up(PAYMENT, CALL)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"amount": 19.99}, "whole number"),
        ({"amount": 0}, "whole number"),
        ({"amount": True}, "whole number"),
        ({"confirm": "no"}, "true or false"),
        ({"params": {"amount": 1}}, "not in params"),
        ({"params": {"metadata[counterfoil_key]": "x"}}, "square bracket"),
        ({"metadata": {"counterfoil_key": "x"}}, "reserved"),
        ({"description": "\ud800"}, "broken text"),
        ({"account": "acct\r\nX: y"}, "line break"),
    ],
)
async def test_a_bad_payment_is_refused_unsent(stripe, pay, change, cause):
    with pytest.raises(TerminalFailure, match=cause):
        await pay.send(replace(PAYMENT, **change), CALL)
    assert stripe.requests == []


async def test_a_lookup_reads_pages_and_never_guesses_past_its_limit(stripe, pay):
    payment = replace(PAYMENT, customer="cus_1")
    intent = await pay.send(payment, CALL)
    for _ in range(150):
        stripe.add("payment_intents")
    assert await pay.look_up(PAYMENT, CALL) == intent
    for _ in range(100):
        stripe.add("payment_intents")
    with pytest.raises(AmbiguousOutcome, match="raise lookup_pages"):
        await pay.look_up(PAYMENT, CALL)
    assert await pay.look_up(payment, CALL) == intent


async def test_a_lookup_reads_back_only_to_the_first_attempt(stripe, pay):
    call = replace(CALL, first_sent_at=time.time())
    for _ in range(250):
        stripe.add("payment_intents", created=int(call.first_sent_at) - 3600)
    with pytest.raises(NotFound):
        await pay.look_up(PAYMENT, call)
    intent = await pay.send(PAYMENT, call)
    stripe.payments[-1]["created"] -= 600  # Stripe's clock is behind the store's.
    assert await pay.look_up(PAYMENT, call) == intent


async def test_a_refusal_is_conclusive_once_stripe_replays_it(stripe, refund):
    whole = NewRefund(stripe.add("payment_intents", amount=700)["id"])
    assert (await refund.send(whole, CALL)).amount == 700
    again = Call("refund:A-2", "key-2")
    for replayed in (False, True):
        with pytest.raises(TerminalFailure, match="charge_already_refunded") as refusal:
            await refund.send(whole, again)
        assert refusal.value.conclusive is replayed
    with pytest.raises(NotFound):
        await refund.look_up(whole, again)


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        ("failed", TerminalFailure),
        ("canceled", TerminalFailure),
        ("requires_action", UserActionRequired),
        ("newly_invented", AmbiguousOutcome),
    ],
)
async def test_a_refund_that_moves_no_money_is_not_a_success(stripe, refund, status, outcome):
    stuck = stripe.add("refunds", status=status, payment_intent="pi_1", metadata=MARKER)
    stripe.before = [(200, stuck)]
    for ask in (refund.send, refund.look_up):
        with pytest.raises(outcome, match=stuck["id"]) as raised:
            await ask(NewRefund("pi_1"), CALL)
        assert outcome is AmbiguousOutcome or raised.value.conclusive


async def test_a_lookup_reports_a_payment_that_was_canceled(stripe, pay):
    stripe.add("payment_intents", amount=1999, status="canceled", metadata=MARKER)
    with pytest.raises(TerminalFailure, match="canceled"):
        await pay.look_up(PAYMENT, CALL)


async def test_a_lookup_prefers_a_payment_to_a_decline_with_the_same_key(stripe, pay):
    paid = stripe.add("payment_intents", amount=1999, metadata=MARKER)
    with pytest.raises(TerminalFailure):
        await pay.send(replace(PAYMENT, payment_method="pm_stolen"), CALL)
    assert len(stripe.objects["payment_intents"]) == 2
    assert (await pay.look_up(PAYMENT, CALL)).id == paid["id"]


async def test_a_refusal_that_stripe_has_forgotten_does_not_settle_a_later_attempt(stripe, pay):
    long_ago = int(time.time()) - KEY_LIFE
    stripe.add("payment_intents", amount=1999, status="canceled", metadata=MARKER, created=long_ago)
    with pytest.raises(AmbiguousOutcome, match="an earlier attempt"):
        await pay.look_up(PAYMENT, replace(CALL, attempt=2))


@pytest.mark.parametrize(
    "codes",
    [
        {"decline_code": "approve_with_id"},
        {"decline_code": "card_velocity_exceeded"},
        {"decline_code": "generic_decline", "advice_code": "try_again_later"},
    ],
)
async def test_a_decline_that_can_pass_is_retryable_under_a_new_key(stripe, pay, codes):
    stripe.before = [error(402, "card_error", "card_declined", **codes)]
    with pytest.raises(RetryableFailure) as declined:
        await pay.send(PAYMENT, CALL)
    assert declined.value.new_key


@pytest.mark.parametrize(
    ("status", "advice", "outcome"),
    [
        (400, "true", RetryableFailure),
        (400, "false", TerminalFailure),
        (500, "true", AmbiguousOutcome),
    ],
)
async def test_stripes_advice_to_retry_applies_to_refusals_only(
    stripe, pay, status, advice, outcome
):
    _, body = error(status, "invalid_request_error")
    stripe.before = [
        web.json_response(body, status=status, headers={"Stripe-Should-Retry": advice})
    ]
    with pytest.raises(outcome) as failure:
        await pay.send(PAYMENT, CALL)
    assert not getattr(failure.value, "new_key", False)
    assert len(stripe.requests) == 1
