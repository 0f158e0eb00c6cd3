"""A user's module, loaded by the default sandbox and by worker processes."""

import asyncio
import os
import signal
import sys
from dataclasses import dataclass
from datetime import timedelta

import pydantic
from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker

from counterfoil import CounterfoilPlugin, OnDuplicate, command, execute, execute_many
from counterfoil.engine.observer import Observer, Point

TIMEOUT = timedelta(seconds=30)


@dataclass
class Card:
    order_id: str
    number: str


class Address(pydantic.BaseModel):
    order_id: str
    street: str


class Shop:
    def __init__(self):
        self.calls = []

    @command("charge", key="order_id")
    async def charge(self, card: Card) -> Card:
        self.calls.append("charge")
        return card

    @command("ship", key="order_id")
    def ship(self, address: Address) -> Address:
        self.calls.append("ship")
        return address

    @command("note", key=("order_id", "line"))
    async def note(self, order_id: str, line: int, text: str) -> str:
        self.calls.append("note")
        if text == "secret failure":
            raise KeyError(text)
        return text


@workflow.defn
class Order:
    @workflow.run
    async def run(self, with_pydantic: bool) -> list[str]:
        card = await execute(Shop.charge, Card("A", "secret card"))
        notes = await execute_many(Shop.note, [("A", 1, "secret note")])
        plain = await workflow.execute_activity_method(
            Shop.note, args=["A", 1, "secret note"], start_to_close_timeout=TIMEOUT
        )
        found = [card.number, *notes, plain]
        if with_pydantic:
            address = await execute(Shop.ship, Address(order_id="A", street="secret street"))
            found.append(address.street)
        return found


async def _ask_provider(port: int) -> str:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    answer = await reader.read()
    writer.close()
    return answer.decode()


@command("pay", key="order_id")
async def pay(order_id: str, port: int) -> str:
    return await _ask_provider(port)


@command("pay-once", key="order_id", on_duplicate=OnDuplicate.FAIL)
async def pay_once(order_id: str, port: int) -> str:
    return await _ask_provider(port)


@workflow.defn
class Pay:
    @workflow.run
    async def run(self, once: bool, port: int) -> str:
        timeout = timedelta(seconds=3) if once else TIMEOUT
        return await workflow.execute_activity(
            pay_once if once else pay, args=["A", port], start_to_close_timeout=timeout
        )


class DiesAfterSave(Observer):
    def reached(self, point, command_id):
        if point is Point.AFTER_SAVE:
            os.kill(os.getpid(), signal.SIGKILL)


async def serve(address, queue, store, dies=""):
    plugin = CounterfoilPlugin(store, observer=DiesAfterSave() if dies else None)
    client = await Client.connect(address, plugins=[plugin])
    options = {"sticky_queue_schedule_to_start_timeout": timedelta(seconds=1)}
    worker = Worker(
        client, task_queue=queue, workflows=[Pay], activities=[pay, pay_once], **options
    )
    async with worker:
        while not worker.is_running:
            await asyncio.sleep(0.05)
        print("ready", flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    from tests.identity import shop

    asyncio.run(shop.serve(*sys.argv[1:]))
