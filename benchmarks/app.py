"""The measured application: the same write as a plain activity and as a command."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow

from counterfoil import Breaker, Limit, command, execute, execute_many

TIMEOUT = timedelta(seconds=60)


@dataclass
class Payment:
    order_id: str
    cents: int
    latency: float = 0.0


@dataclass
class Plan:
    how: str
    prefix: str
    steps: int
    at_once: int = 1
    latency: float = 0.0


async def provider(payment: Payment) -> str:
    if payment.latency:
        await asyncio.sleep(payment.latency)
    return f"ch_{payment.order_id}"


@activity.defn
async def plain_charge(payment: Payment) -> str:
    return await provider(payment)


@activity.defn
async def plain_loop(payments: list[Payment]) -> list[str]:
    return [await provider(payment) for payment in payments]


@command("charge", key="order_id")
async def charge(payment: Payment) -> str:
    return await provider(payment)


NEVER_REACHED = Limit("never-reached", rate=100_000, concurrency=1000)


@command("limited", key="order_id", limit=NEVER_REACHED, breaker=Breaker())
async def limited(payment: Payment) -> str:
    return await provider(payment)


@workflow.defn
class Charges:
    @workflow.run
    async def run(self, plan: Plan) -> int:
        payments = [Payment(f"{plan.prefix}-{n}", 1000, plan.latency) for n in range(plan.steps)]
        if plan.how == "many":
            outputs = await execute_many(charge, payments, concurrency=plan.at_once)
        elif plan.how == "limited":
            outputs = await execute_many(limited, payments, concurrency=plan.at_once)
        elif plan.how == "loop":
            outputs = await workflow.execute_activity(
                plain_loop, payments, start_to_close_timeout=TIMEOUT
            )
        else:
            lanes = [payments[lane :: plan.at_once] for lane in range(plan.at_once)]
            done = await asyncio.gather(*(_one_by_one(plan.how, lane) for lane in lanes))
            outputs = [output for lane in done for output in lane]
        return len(set(outputs))


async def _one_by_one(how: str, payments: list[Payment]) -> list[str]:
    if how == "plain":
        return [
            await workflow.execute_activity(plain_charge, payment, start_to_close_timeout=TIMEOUT)
            for payment in payments
        ]
    return [await execute(charge, payment, local=how == "local") for payment in payments]


COMMANDS, PLAIN = [charge, limited], [plain_charge, plain_loop]
