"""The write as a real HTTP request: in a loop, as a command, and as a command with batches."""

import asyncio
import os
from functools import cache
from typing import Any

from temporalio import activity, workflow

with workflow.unsafe.imports_passed_through():
    import aiohttp

    from benchmarks.app import TIMEOUT, Payment, Plan
    from counterfoil import command, current_attempt, current_attempts, execute_many


@cache
def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(os.environ["PROVIDER"], connector=aiohttp.TCPConnector(limit=0))


async def _post(path: str, body: Any) -> Any:
    async with _session().post(path, json=body, raise_for_status=True) as reply:
        return await reply.json()


def _body(payment: Payment, key: str) -> dict[str, Any]:
    return {"order_id": payment.order_id, "cents": payment.cents, "key": key}


@activity.defn
async def plain_loop(payments: list[Payment], at_once: int) -> list[str]:
    outputs, todo = [""] * len(payments), enumerate(payments)

    async def send() -> None:
        for index, payment in todo:
            outputs[index] = await _post("/charge", _body(payment, payment.order_id))

    await asyncio.gather(*(send() for _ in range(at_once)))
    return outputs


@command("charge", key="order_id")
async def charge(payment: Payment) -> str:
    return str(await _post("/charge", _body(payment, current_attempt().provider_key)))


@command("batched", key="order_id")
async def batched(payment: Payment) -> str:
    raise AssertionError("`execute_many` must use the batch function")


@batched.batch(size=100)
async def charge_all(payments: list[Payment]) -> list[str]:
    pairs = zip(payments, current_attempts(), strict=True)
    return list(await _post("/charges", [_body(p, attempt.provider_key) for p, attempt in pairs]))


@workflow.defn(name="Charges")
class Charges:
    @workflow.run
    async def run(self, plan: Plan) -> int:
        payments = [Payment(f"{plan.prefix}-{n}", 1000) for n in range(plan.steps)]
        if plan.how == "loop":
            outputs = await workflow.execute_activity(
                plain_loop, args=[payments, plan.at_once], start_to_close_timeout=TIMEOUT
            )
        else:
            cmd = batched if plan.how == "batched" else charge
            outputs = await execute_many(cmd, payments, concurrency=plan.at_once)
        return len(set(outputs))


COMMANDS, PLAIN = [charge, batched], [plain_loop]
