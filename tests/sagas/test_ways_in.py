"""Undos of bound operations and of pipeline steps, and undos in users' own tests."""

from datetime import timedelta

import pytest
import stripe as library

from counterfoil import CommandFailed, CommandUndone, State, command, current_attempt
from counterfoil.connectors import Binding, ConfigError
from counterfoil.connectors.stripe import NewPaymentIntent
from counterfoil.pipeline import Pipeline
from counterfoil.testing import CommandTester, assert_replay_safe
from tests.connectors.servers.stripe import API_KEY, stripe_stand_in
from tests.connectors.servers.web import web_server
from tests.pipeline.conftest import App
from tests.sagas.shop import Payment, Shop

HOUR = timedelta(hours=1)
CANCEL = {"method": "DELETE", "path": "/bookings/{output.body.number}/{input.ref}"}


@pytest.fixture
def tester():
    with CommandTester() as opened:
        yield opened


@pytest.fixture
async def stripe(monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", API_KEY)
    monkeypatch.setattr(library, "enable_telemetry", False)
    async with stripe_stand_in() as running:
        yield running


def stripe_payment(stripe):
    payments = Binding("pay", "stripe", connection={"url": stripe.url, "token": "env:STRIPE_KEY"})
    return payments.command("pay", "payment_intent.create", key="id", undo=True)


@pytest.mark.parametrize(
    ("confirm", "status", "refunds"), [(True, "succeeded", [1999]), (False, "canceled", [])]
)
async def test_a_stripe_payment_is_refunded_or_else_cancelled(
    stripe, tester, confirm, status, refunds
):
    pay = stripe_payment(stripe)
    payment = NewPaymentIntent(1999, "usd", payment_method="pm_good", confirm=confirm, id="A")
    await tester.run(pay, payment)
    stripe.crash = "after"
    assert await tester.undo(pay, payment) is State.UNDONE
    assert [intent["status"] for intent in stripe.payments] == [status]
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == refunds
    assert [d.kind for d in tester.record("pay.undo:A:1").decisions] == ["found"]


async def test_a_stripe_payment_that_is_processing_is_left_for_a_later_try(stripe, tester):
    pay = stripe_payment(stripe)
    payment = NewPaymentIntent(1999, "usd", payment_method="pm_good", confirm=True, id="A")
    await tester.run(pay, payment)
    stripe.payments[0]["status"] = "processing"
    with pytest.raises(CommandFailed, match="still processing"):
        await tester.undo(pay, payment)
    stripe.payments[0]["status"] = "succeeded"
    tester.retry("pay.undo:A:1")
    await tester.undo(pay, payment)
    assert len(stripe.objects["refunds"]) == 1


async def test_an_http_request_is_undone_by_another_request(tester):
    async with web_server() as site:
        api = Binding("api", "http", connection={"url": site.url})
        book = api.command(
            "book", "request", key="ref", config={"path": "/bookings"}, undo={"config": CANCEL}
        )
        await tester.run(book, {"ref": "a/b"})
        for _ in range(2):
            await tester.undo(book, {"ref": "a/b"})
    seen = [(request.method, request.target) for request in site.requests]
    assert seen == [("POST", "/bookings"), ("DELETE", "/bookings/1/a%2Fb")]


@pytest.mark.parametrize(
    ("undo", "message"),
    [
        (True, "request has no undo of its own"),
        ("requets", "no operation 'requets'"),
        ({"confg": {}}, "no setting 'confg'"),
        ({"config": {"method": "UNDO"}}, "undo.config.method"),
    ],
)
def test_a_wrong_undo_of_an_operation_is_refused(undo, message):
    with pytest.raises(ConfigError, match=message):
        Binding("api", "http", connection={}).command("book", "request", key="ref", undo=undo)


PIPELINE = """
connectors: {api: {provider: http, config: {connection: api}}}
steps:
  - {name: Charge, kind: command, command: charge, key: order, keepInput: true, undo: refund}
  - name: Book
    kind: command
    using: api
    operation: request
    key: order
    keepInput: true
    config: {path: /bookings}
    undo: {config: {method: DELETE, path: "/bookings/{output.body.number}"}}
  - {name: Tell, kind: command, using: api, operation: request, key: order, keepInput: true,
     config: {path: /notes}, undo: skip}
  - {name: Ship, kind: command, command: ship-it, key: order}
"""


async def test_a_pipeline_that_fails_undoes_its_steps(tmp_path, temporal_address, sqlite_url):
    shop = Shop()
    shop.faults["ship"].append("refuse")

    @command("ship-it", key="order")
    async def ship(payment: Payment) -> str:
        return await shop.write("ship", payment.order)

    async with web_server() as site:
        (tmp_path / "pipeline.yaml").write_text(PIPELINE)
        (tmp_path / "counterfoil.yaml").write_text(f"connections: {{api: {{url: '{site.url}'}}}}")
        app = await App.connect(temporal_address, sqlite_url, pipelines=tmp_path / "pipeline.yaml")
        async with app.worker(shop.charge, ship):
            with pytest.raises(CommandFailed, match="ship was refused"):
                await app.result({"order": "A"})
            with pytest.raises(CommandUndone):
                await app.result({"order": "A"})
            assert await app.result({"order": "B"}) == "ship-4"
    assert (shop.kinds(), shop.refunded) == (["charge", "refund"], ["charge-1"])
    targets = [request.target for request in site.requests]
    assert targets == ["/bookings", "/notes", "/bookings/1", "/bookings", "/notes"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("kind: command, using: api, operation: request, key: a, undo: true", "no undo of its own"),
        ("kind: command, using: api, operation: request, key: a, undo: x", "no operation 'x'"),
        ("kind: command, command: refund, key: order_id, undo: true", "has no undo"),
        ("service: tests.pipeline.shop.split, undo: true", "is no command"),
    ],
)
def test_a_wrong_undo_in_a_pipeline_is_reported(tmp_path, step, message):
    path = tmp_path / "pipeline.yaml"
    path.write_text(f"connectors: {{api: {{provider: http}}}}\nsteps: [{{name: One, {step}}}]")
    (tmp_path / "counterfoil.yaml").write_text("names: {refund: tests.pipeline.shop.refund}")
    assert any(message in str(problem) for problem in Pipeline(path).check())


def test_the_tester_undoes_an_unknown_write_once_it_is_known(tester):
    shop = Shop()
    tester.fail_next(shop.charge, TimeoutError(), after_call=True)
    with pytest.raises(CommandFailed):
        tester.run(shop.charge, Payment("A"))
    assert tester.undo(shop.charge, Payment("A")) is State.AMBIGUOUS
    tester.resolve("charge:A", "happened", output={"id": "charge-1"})
    tester.crash_next(shop.refund, "after_save")
    assert tester.undo(shop.charge, Payment("A")) is State.UNDONE
    with pytest.raises(CommandUndone):
        tester.run(shop.charge, Payment("A"))
    assert (shop.kinds(), shop.refunded) == (["charge", "refund"], ["charge-1"])


@pytest.mark.parametrize("sends_key", [True, False])
def test_assert_replay_safe_finds_an_undo_that_can_run_twice(sends_key):
    charges, refunds = [], {}

    @command("charge", key="order")
    def charge(order: str, cents: int = 5) -> int:
        charges.append(order)
        return len(charges)

    @charge.undo(resend_within=HOUR)
    def refund(order, cents, number):
        assert (cents, charges[number - 1]) == (5, order)
        refunds[current_attempt().provider_key if sends_key else len(refunds)] = order

    def check():
        assert_replay_safe(
            charge, sample=str, writes=charges.count, undos=lambda m: [*refunds.values()].count(m)
        )

    if sends_key:
        check()
        assert len(refunds) == 5
    else:
        with pytest.raises(AssertionError, match="in the undo: the provider has 2 writes"):
            check()


def test_a_wrong_declaration_is_refused():
    shop = Shop()

    async def fits(order): ...

    async def too_many(order, output, more): ...

    for declare, message in (
        (lambda: shop.reserve.undo(fits), "already has an undo"),
        (lambda: shop.refund.undo(fits), "is an undo"),
        (lambda: shop.refund.batch(size=2)(fits), "take no batch"),
        (lambda: shop.ship.undo(too_many), r"must take \(order, output\)"),
        (lambda: shop.ship.undo(provider_key="order"), "cannot set provider_key"),
        (lambda: shop.ship.undo("recall"), "options by name"),
    ):
        with pytest.raises(TypeError, match=message):
            declare()
