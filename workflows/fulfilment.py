"""Order fulfilment: a saga that charges and picks, and then an index entry and two emails."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from activities.payments import charge_card
    from activities.receipts import Receipt, email_receipt
    from activities.reviews import ReviewRequest, ask_for_review
    from activities.search import OrderDocument, index_order
    from activities.warehouse import Pick, pick_item
    from connectors.cards import Payment
    from counterfoil import CommandFailed, CommandUndone, delay, execute, saga


@dataclass(frozen=True)
class Order:
    order_id: str
    email: str
    item: str
    amount: int
    currency: str
    card: str


@dataclass(frozen=True)
class Fulfilment:
    order_id: str
    charge_id: str | None = None
    unpaid_because: str | None = None


@workflow.defn
class FulfilOrder:
    @workflow.run
    async def run(self, order: Order) -> Fulfilment:
        payment = Payment(order.order_id, order.amount, order.currency, order.card)
        try:
            # If the warehouse refuses, or the workflow is cancelled, the charge is refunded.
            async with saga():
                # A failure that may pass, or an unknown outcome, parks the workflow on its line.
                charge = await execute(charge_card, payment)
                await execute(pick_item, Pick(order.order_id, order.item))
        except CommandUndone:
            return Fulfilment(order.order_id, unpaid_because="the order was undone earlier")
        except CommandFailed as failure:
            return Fulfilment(order.order_id, unpaid_because=failure.reason)
        # Before any step that can park, so that a refund finds it. The key lets a refund name it.
        request = ReviewRequest(order.order_id, order.email, order.item)
        await delay.schedule(ask_for_review, request, after=timedelta(days=30), key=order.order_id)
        await execute(index_order, OrderDocument(order.order_id, order.item, charge.id))
        await execute(email_receipt, Receipt(order.order_id, order.email, order.item, charge.id))
        return Fulfilment(order.order_id, charge.id)
