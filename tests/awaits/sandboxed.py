"""Workflows as a user writes them, to run in Temporal's sandbox."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from temporalio import workflow

from counterfoil import hand_off, wait_for


@dataclass
class Delivered:
    at: datetime


@workflow.defn
class Invoice:
    @workflow.run
    async def run(self, year: int) -> int:
        return year


@workflow.defn
class Delivery:
    @workflow.run
    async def run(self, order_id: str) -> str:
        delivered = await wait_for("delivery", Delivered, key=order_id, timeout=timedelta(days=1))
        return await hand_off(Invoice.run, delivered.at.year, key=order_id)


@dataclass
class Granted:
    amount: int


@dataclass
class Denied:
    amount: int


@workflow.defn
class Loan:
    @workflow.run
    async def run(self) -> bool:
        decision = await wait_for("loan", Granted | Denied, key="A-1", timeout=timedelta(hours=1))
        return isinstance(decision, Denied)
