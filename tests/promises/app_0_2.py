"""A program written against release 0.2, with each kind of step that it added. Only add to it."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow

from counterfoil import (
    Accepted,
    Breaker,
    CommandFailed,
    LedgerEntry,
    Limit,
    command,
    current_attempt,
    execute,
    execute_many,
    saga,
    undo,
)
from counterfoil.agents import Approval, CommandTool
from tests.promises.app import CALLS, SECOND, Payment, charge, provider

CENTURY = timedelta(days=36500)


@command("pay", key="order_id")
async def pay(payment: Payment) -> str:
    return provider(payment)


@pay.undo(again=True)
async def refund(payment: Payment, paid: str) -> str:
    CALLS.append(current_attempt().command_id)
    return f"{paid} refunded"


@command("transfer", key="order_id", completes_within=CENTURY)
async def transfer(payment: Payment) -> str:
    CALLS.append(current_attempt().command_id)
    raise Accepted(f"tr-{payment.order_id}")


@command("payout", key="order_id", limit=Limit("bank", rate=100, concurrency=2), breaker=Breaker())
async def payout(payment: Payment) -> str:
    return provider(payment)


@payout.batch(size=2)
async def payout_many(payments: list[Payment]) -> list[str | Exception]:
    return [payment.order_id for payment in payments]


@payout.ledger
async def payouts(since, until):
    yield LedgerEntry(key="b0", receipt="r0", fields={"cents": 100})
    yield LedgerEntry(key="b1", receipt="r1", fields={"cents": 101})
    yield LedgerEntry(key="not-ours", receipt="r2")


@command("book", key="order_id", transactional=True)
def book(payment: Payment) -> int:
    return current_attempt().connection.exec_driver_sql("SELECT 1").scalar()


COMMANDS = [pay, transfer, payout, book]


@workflow.defn
class AddedSteps:
    @workflow.run
    async def run(self, kind: str) -> None:
        await getattr(self, kind)()

    async def batched(self):
        await execute_many(payout, [Payment(f"b{n}") for n in range(5)])
        await execute(book, Payment("booked"))

    async def saga_completed(self):
        async with saga():
            await execute(pay, Payment("kept"))
            async with saga():
                await execute(pay, Payment("returned"), local=True)
        assert (await undo(pay, Payment("returned"))).undone

    async def saga_failed(self):
        with suppress(CommandFailed):
            async with saga():
                await execute(pay, Payment("first"))
                await execute_many(pay, [Payment("second"), Payment("third")])
                await execute(pay, Payment("declined-pay"))
        await execute(pay, Payment("first"))

    async def saga_cancelled(self):
        async with saga():
            await execute(pay, Payment("lost-pay"))

    async def saga_held_back(self):
        with suppress(CommandFailed):
            async with saga():
                await execute(pay, Payment("before-shipping"))
                await execute(charge, Payment("lost-shipping"), park_for=SECOND / 10)

    async def accepted(self):
        await execute(transfer, Payment("observed"))

    async def still_accepted(self):
        await execute(transfer, Payment("open"))

    async def paused(self):
        await execute(payout, Payment("paused"))

    async def paused_many(self):
        await execute_many(payout, [Payment(f"p{n}") for n in range(3)])

    async def tool_calls(self):
        approval = Approval(CENTURY, when=lambda payment: payment.cents > 100)
        tool = CommandTool(charge, approval=approval)
        for order, cents in (("tool", 100), ("tool", 100), ("approved", 200), ("lost-tool", 100)):
            await tool.call({"order_id": order, "cents": cents})

    async def repeated(self):
        for _ in range(2):
            await workflow.execute_activity(
                charge, Payment("shadowed"), start_to_close_timeout=60 * SECOND
            )
