from datetime import UTC, datetime, timedelta

from temporalio.worker import Worker

from activities.payments import charge_card
from activities.receipts import email_receipt
from activities.reviews import ask_for_review
from activities.search import index_order
from activities.warehouse import pick_item
from counterfoil.delay import DelayClient, Route
from tests.delay.shard_rig import ShardRig
from workflows.fulfilment import FulfilOrder, Order
from workflows.refunds import OrderRefunded


async def test_a_refund_cancels_the_review_reminder(sqlite_rig, sandbox, monkeypatch):
    for name, value in sandbox.settings.items():
        monkeypatch.setenv(name, value)
    client, queue = sqlite_rig.client, sqlite_rig.queue
    kept, refunded = map(Route(ask_for_review, queue).message_id, ("R-1", "R-2"))
    worker = Worker(
        client,
        task_queue=queue,
        workflows=[FulfilOrder, OrderRefunded],
        activities=[charge_card, pick_item, index_order, email_receipt, ask_for_review],
    )

    def run(workflow, argument, name):
        return client.execute_workflow(workflow, argument, id=f"{queue}-{name}", task_queue=queue)

    async with worker, DelayClient(client) as delays:
        for order_id in ("R-1", "R-2"):
            order = Order(order_id, "buyer@example.com", "Ink", 900, "EUR", "tok_visa")
            await run(FulfilOrder.run, order, order_id)
        assert await run(OrderRefunded.run, "R-2", "refund") == "CANCELED"
        assert (await delays.get(kept)).deliver_at > datetime.now(UTC) + timedelta(days=29)
        moved = [await delays.reschedule(each, after=timedelta(0)) for each in (refunded, kept)]
        assert [answer.outcome for answer in moved] == ["ALREADY_CANCELED", "RESCHEDULED"]
        await ShardRig(delays).reaches(kept, "PUBLISHED")
    mails = [entry["reference"] for entry in sandbox.ledger() if entry["provider"] == "mail"]
    assert [subject for subject in mails if "How was" in subject] == ["How was order R-1?"]
