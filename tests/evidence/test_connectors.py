"""HTTP 202 from a real server, and Stripe's events about the stand-in's objects."""

import hashlib
import hmac
import itertools
import json
import time

import pytest
from aiohttp import web

from counterfoil import CommandFailed, Control, Effects, State
from counterfoil.connectors import Binding, ConfigError
from counterfoil.connectors.stripe import BadStripeEvent, NewPaymentIntent, NewRefund, StripeWebhook
from counterfoil.pipeline import Pipeline
from counterfoil.testing import CommandTester
from tests.awaits.test_http import serving
from tests.connectors.servers.web import web_server
from tests.connectors.test_stripe import bind, stripe  # noqa: F401
from tests.pipeline.conftest import App
from tests.support import eventually
from tests.support.rig import NOW, outcome

SECRET = "whsec_of_the_endpoint"
ACCEPTED = {"completesWithin": 60, "reference": "id", "status": "status", "succeeded": ["paid"]}
LOOKUP = {"path": "/transfers/{$reference}", "match": {"ref": "{ref}"}}


def finishing_as(*statuses):
    later = iter(statuses)

    def answer(request):
        if request.method == "POST":
            return web.json_response({"id": 71}, status=202)
        status = next(later)
        if isinstance(status, int):
            return web.Response(status=status)
        return web.json_response({"id": 71, "ref": "A", "status": status})

    return answer


@pytest.mark.parametrize("last", ["paid", "returned"])
async def test_a_202_is_polled_until_its_status_is_final(last):
    config = {"accepted": ACCEPTED | {"failed": ["returned"]}, "lookup": LOOKUP}
    async with web_server() as site:
        site.answer = finishing_as(404, 202, "queued", last)
        api = Binding("bank", "http", connection={"url": site.url})
        send = api.command("send", "request", key="ref", config=config)
        with CommandTester() as tester:
            if last == "paid":
                assert (await tester.run(send, {"ref": "A"})).body["status"] == "paid"
            else:
                with pytest.raises(CommandFailed, match="is DLQ"):
                    await tester.run(send, {"ref": "A"})
    assert [seen.target for seen in site.requests] == ["/", *["/transfers/71"] * 4]


async def test_a_202_whose_reference_is_missing_is_neither_refused_nor_resent():
    config = {"accepted": ACCEPTED, "lookup": LOOKUP, "resendWithin": 9000}
    async with web_server() as site:
        site.answer = lambda _: web.Response(status=202, text="thanks")
        api = Binding("bank", "http", connection={"url": site.url})
        send = api.command("send", "request", key="ref", config=config)
        with CommandTester() as tester, pytest.raises(CommandFailed, match="is AMBIGUOUS"):
            await tester.run(send, {"ref": "A"})
    assert len(site.requests) == 1


def test_a_lookup_that_would_take_a_pending_write_for_done_is_refused():
    api = Binding("bank", "http", connection={"url": "https://bank.example.com"})
    with pytest.raises(ConfigError, match=r"set accepted\.status"):
        api.operation("request", {"accepted": {"completesWithin": 60}, "lookup": LOOKUP})


PIPELINE = """
version: 3
connectors:
  bank: {provider: http, version: 1, config: {connection: bank}}
steps:
  - name: Send
    kind: command
    operation: request
    using: bank
    key: [ref]
    config: {accepted: {completesWithin: PT1M, reference: id}}
"""


async def test_a_pipelines_step_waits_for_the_webhook(temporal_address, sqlite_url, tmp_path):
    async with web_server() as site:
        site.answer = finishing_as()
        (tmp_path / "pipeline.yaml").write_text(PIPELINE)
        (tmp_path / "counterfoil.yaml").write_text(f"connections: {{bank: {{url: '{site.url}'}}}}")
        pipelines = [Pipeline(tmp_path / "pipeline.yaml")]
        app = await App.connect(temporal_address, sqlite_url, pipelines=pipelines)
        async with app.worker():
            run = await app.submit({"ref": "A"})
            await eventually(lambda: app.control.list(state=State.ACCEPTED))
            await app.control.observe("happened", reference="71", output={"status": 200})
            assert (await outcome(run))["status"] == 200
    assert len(site.requests) == 1


def event(found, kind="updated", secret=SECRET, age=0, about=None, **changes):
    fields = {"type": f"{found['object']}.{kind}", "data": {"object": found | changes}}
    body = json.dumps(fields | (about or {})).encode()
    at = int(time.time()) - age
    digest = hmac.new(secret.encode(), b"%d.%s" % (at, body), hashlib.sha256).hexdigest()
    return body, f"t={at},v1={digest}"


@pytest.fixture
async def shop(stripe, sqlite_url):  # noqa: F811
    binding = bind(stripe.port)
    stripe.pay = binding.command("pay", "payment_intent.create", key="id")
    stripe.refund = binding.command("refund", "refund.create", key="id")
    stripe.control = Control(None, store=sqlite_url, commands=[stripe.pay, stripe.refund])
    stripe.hook = StripeWebhook(stripe.control, ["whsec_older", SECRET])
    async with Effects(sqlite_url) as stripe.effects, stripe.control:
        yield stripe


async def pay(shop, id, method="pm_good", confirm=True):
    intent = NewPaymentIntent(1999, "usd", payment_method=method, confirm=confirm, id=id)
    await shop.effects.run_many(shop.pay, [intent], wait=NOW, return_exceptions=True)
    return shop.objects["payment_intents"][-1]


async def test_a_payments_events_settle_it_in_any_order_and_twice(shop):
    story = [("created", "requires_action"), ("payment_failed", "requires_payment_method")]
    story += [("succeeded", "succeeded")]
    for number, order in enumerate(itertools.permutations(story)):
        intent = await pay(shop, str(number), "pm_3ds")
        assert (await shop.control.get(f"pay:{number}")).state is State.USER_ACTION_REQUIRED
        for kind, status in order * 2:
            await shop.hook.handle(*event(intent, kind, status=status))
        record = await shop.control.get(f"pay:{number}")
        assert (record.state, record.flag, len(record.decisions)) == (State.SUCCEEDED, None, 1)
        assert record.output == {
            "id": intent["id"],
            "status": "succeeded",
            "amount": 1999,
            "currency": "usd",
        }
    assert len(shop.posts) == 6


async def test_only_news_that_the_write_failed_counts_against_it(shop):
    abandoned = await pay(shop, "A", "pm_3ds")
    assert (await shop.hook.handle(*event(abandoned, status="canceled"))).state is State.DLQ
    never_charged = await pay(shop, "B", confirm=False)
    assert await shop.hook.handle(*event(never_charged, status="canceled")) is None
    assert await shop.hook.handle(*event(never_charged, status="succeeded", metadata={})) is None

    debit = await pay(shop, "C", "pm_3ds")
    output = {"id": debit["id"], "status": "processing", "amount": 1999, "currency": "usd"}
    await shop.control.resolve("pay:C", "happened", output=output)
    said = await shop.hook.handle(*event(debit, "payment_failed", status="requires_payment_method"))
    assert said.flags == ("contradicted",)

    await shop.effects.run(shop.refund, NewRefund((await pay(shop, "D"))["id"], id="D"))
    said = await shop.hook.handle(*event(shop.objects["refunds"][-1], "failed", status="failed"))
    assert (said.id, said.flags) == ("refund:D", ("contradicted",))


async def test_an_event_that_stripe_did_not_just_sign_changes_nothing(shop):
    intent = await pay(shop, "A", "pm_3ds") | {"status": "succeeded"}
    body, signature = event(intent)
    forged = [event(intent, secret="whsec_other"), event(intent, age=600), (body + b" ", signature)]
    forged += [(body, None), (body, "t=1,v1=é"), (b"\xff", signature)]
    for request in forged:
        with pytest.raises(BadStripeEvent):
            await shop.hook.handle(*request)
    with pytest.raises(ValueError, match="whsec_"):
        StripeWebhook(shop.control, "")
    async with serving(shop.control, stripe_secrets=SECRET) as send:
        assert (await send("/stripe", data=body, headers={}))[0] == 400
        status, said = await send("/stripe", data=body, headers={"Stripe-Signature": signature})
    assert (status, said["code"]) == (200, "applied")


async def test_a_connected_accounts_test_event_settles_no_live_payment(shop):
    intent = await pay(shop, "A", "pm_3ds") | {"status": "succeeded"}
    test, live = ({"account": "acct_1", "livemode": mode} for mode in (False, True))
    assert await shop.hook.handle(*event(intent, about=test)) is None
    assert (await shop.hook.handle(*event(intent, about=live))).code == "applied"
    staging = StripeWebhook(shop.control, SECRET, livemode=False)
    assert await staging.handle(*event(intent, about=live)) is None
    assert (await staging.handle(*event(intent, about=test))).code == "duplicate"


async def test_the_events_of_an_undo_are_read_as_such(stripe, sqlite_rig):  # noqa: F811
    payment = bind(stripe.port).command("pay", "payment_intent.create", key="id", undo=True)
    async with sqlite_rig.worker(payment) as rig:
        hook = StripeWebhook(rig.control, SECRET)
        for id, confirm in (("paid", True), ("unpaid", False)):
            intent = NewPaymentIntent(1999, "usd", payment_method="pm_good", confirm=confirm, id=id)
            await rig.execute(payment, intent)
            await rig.control.undo(f"pay:{id}")
        for id in ("paid", "unpaid"):
            await rig.record(f"pay:{id}", State.UNDONE)
        assert await hook.handle(*event(stripe.payments[-1], "canceled")) is None

        [refund] = stripe.objects["refunds"]
        recorded = (await rig.control.get("pay.undo:paid:1")).output
        # This empties the undo's output, so that the event has to supply it.
        await rig.control.observe("failed", id="pay.undo:paid:1")
        await rig.control.resolve("pay.undo:paid:1", "abandon")
        assert (await hook.handle(*event(refund))).code == "applied"
        assert (await rig.control.get("pay.undo:paid:1")).output == recorded
