"""Stripe's ledger, through Stripe's own client and against the stand-in."""

from dataclasses import replace

import pytest

from counterfoil.connectors.stripe import NewPaymentIntent, NewRefund
from counterfoil.core.outcomes import AmbiguousOutcome
from counterfoil.temporal.command import derive
from tests.connectors.test_stripe import bind, stripe  # noqa: F401
from tests.reconcile.billing import MARCH, MID_MARCH, UNTIL, Books, found

PAYMENT = NewPaymentIntent(1999, "USD", payment_method="pm_good", confirm=True)


def add(stripe, kind, record, **fields):  # noqa: F811
    made = {"created": int(MID_MARCH.timestamp()), "amount": 1999}
    marker = {"counterfoil_key": getattr(record, "provider_key", record)}
    return stripe.add(kind, metadata=marker, **(made | fields))


async def test_payment_intents_are_matched_by_their_marker(books, stripe):  # noqa: F811
    binding = bind(stripe.port)
    other = Books(books.store, binding.command("top-up", "payment_intent.create", key="id"))
    books = Books(books.store, binding.command("charge", "payment_intent.create", key="id"))

    async def unknown(id, **changes):
        return await books.fail(replace(PAYMENT, id=id, **changes))

    made = add(stripe, "payment_intents", await unknown("made"))
    add(stripe, "payment_intents", await unknown("other amount"), amount=5)
    add(stripe, "payment_intents", await unknown("3ds"), status="requires_action")
    add(stripe, "payment_intents", await unknown("held", confirm=False), status="canceled")
    add(stripe, "payment_intents", await other.fail(replace(PAYMENT, id="not this command's")))
    add(stripe, "payment_intents", "stranger")
    add(stripe, "payment_intents", "april", created=int(UNTIL.timestamp()) + 5)
    await unknown("lost")
    await unknown("connected", account="acct_1")
    for _ in range(150):
        stripe.add("payment_intents", created=int(MID_MARCH.timestamp()))

    report = await books.control.reconcile(books.cmd, **MARCH, apply=True)
    assert found(report) == [
        ("3ds", "excluded"),
        ("charge/provider_key=stranger", "extra"),
        ("held", "happened"),
        ("lost", "not_happened"),
        ("made", "happened"),
        ("other amount", "different"),
    ]
    assert report.undecided == 1
    assert (await books.control.get("charge:made")).output["id"] == made["id"]
    assert len(stripe.requests) == 2 and not stripe.posts


async def test_refunds_and_a_ledger_that_cannot_be_read(books, stripe, monkeypatch):  # noqa: F811
    books = Books(books.store, bind(stripe.port).command("refund", "refund.create", key="id"))
    add(stripe, "refunds", await books.fail(NewRefund("pi_1", id="made")), status="pending")
    add(stripe, "refunds", await books.fail(NewRefund("pi_2", id="failed")), status="failed")
    elsewhere = derive(books.cmd, target=lambda _: "another account")
    await Books(books.store, elsewhere).fail(NewRefund("pi_3", id="sent elsewhere"))
    report = await books.control.reconcile(books.cmd, **MARCH)
    assert found(report) == [("refund:failed", "excluded"), ("refund:made", "happened")]

    monkeypatch.setenv("STRIPE_KEY", "sk_test_wrong")
    with pytest.raises(AmbiguousOutcome, match="401"):
        await books.control.reconcile(books.cmd, **MARCH, apply=True)
    assert set((await books.states()).values()) == {"AMBIGUOUS"}
