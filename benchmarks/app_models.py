"""The write of `app`, with pydantic models as its input and its output."""

from pydantic import BaseModel
from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from benchmarks.app import Plan
    from counterfoil import command, execute_many


class Payment(BaseModel):
    order_id: str
    cents: int
    latency: float = 0.0


class Charge(BaseModel):
    id: str
    cents: int


@command("charge", key="order_id")
async def charge(payment: Payment) -> Charge:
    return Charge(id=f"ch_{payment.order_id}", cents=payment.cents)


@workflow.defn(name="Charges")
class Charges:
    @workflow.run
    async def run(self, plan: Plan) -> int:
        payments = [Payment(order_id=f"{plan.prefix}-{n}", cents=1000) for n in range(plan.steps)]
        charges = await execute_many(charge, payments, concurrency=plan.at_once)
        return len({one.id for one in charges})


COMMANDS = [charge]
