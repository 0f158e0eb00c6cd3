"""The user's code that the tests' pipelines name. Writes go to a file, one line each."""

import itertools
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from counterfoil import NotFound, RetryableFailure, TerminalFailure, command, current_attempt
from counterfoil.connectors import (
    Call,
    Config,
    Confirmation,
    Confirmed,
    Connection,
    Guarantees,
    Provider,
    Secret,
    operation,
)


@dataclass
class Payment:
    order_id: str
    amount: int


@dataclass
class Charge:
    order_id: str
    charge_id: str


@dataclass
class Basket:
    order_id: str
    amounts: list[int]


@dataclass
class Decision:
    approved: bool


def writes_file():
    return Path(os.environ["SHOP_WRITES"])


def written():
    lines = writes_file().read_text().splitlines() if writes_file().exists() else []
    return [json.loads(line) for line in lines]


def note(**entry):
    with writes_file().open("a") as file:
        file.write(json.dumps(entry) + "\n")


@command("charge-card", key="order_id")
async def charge_card(payment: Payment) -> Charge:
    if writes_file().with_name("closed").exists():
        raise RetryableFailure("the gateway is closed")
    if payment.amount > 1000:
        raise TerminalFailure("declined")
    note(id=current_attempt().command_id, **asdict(payment))
    return Charge(payment.order_id, f"ch_{payment.order_id}")


@command("refund", key="order_id", resend_within=timedelta(hours=1))
def refund(charge: Charge) -> Charge:
    note(id=current_attempt().command_id)
    return charge


def payment_id(payment: Payment) -> str:
    return f"pay-{payment.order_id}"


def charge_id(charge: Charge) -> str:
    return charge.charge_id


class PaymentIds:
    def command_id(self, payment: Payment) -> tuple[str, int]:
        return payment.order_id, payment.amount


def split(basket: Basket) -> Iterator[Payment]:
    for number, amount in enumerate(basket.amounts):
        yield Payment(f"{basket.order_id}-{number}", amount)


class Totals:
    async def process(self, charges: list[Charge]) -> list[str]:
        return [charge.charge_id for charge in charges]

    @staticmethod
    def double(payment: Payment) -> Payment:
        return Payment(payment.order_id, payment.amount * 2)


def padded(value):
    return "x" * 300_000


def length(text):
    return len(text)


def broken(value):
    raise KeyError("a bug")


def endless(value):
    return itertools.count()


def needs_two(first, second): ...


def as_payment(charge: Charge) -> Payment:
    return Payment(f"fee-{charge.order_id}", 1)


def discounted(payment: Payment, decision: Decision) -> Payment:
    return Payment(payment.order_id, payment.amount - 5 * decision.approved)


class BookConnection(Connection):
    token: Secret | None = None


class Entry(Config):
    page: str
    confirms: Confirmation = Confirmation.PROVIDER_ACKNOWLEDGED
    loses_reply: bool = False


class Books(Provider):
    name = "books"
    connection_type = BookConnection

    def start(self) -> None:
        if self.connection.token:
            self.connection.token.reveal()

    @operation(
        "enter",
        proves=Guarantees(confirmation=Confirmation.PROVIDER_ACKNOWLEDGED, user_confirmation=True),
    )
    async def enter(self, value: dict[str, Any], config: Entry, call: Call) -> Confirmed[str]:
        note(id=call.command_id, page=config.page, value=value)
        return Confirmed(config.page, config.confirms)

    @operation("post", proves=Guarantees(settle=timedelta(0), redrive=False))
    async def post(self, value: Payment, config: Entry, call: Call) -> Charge:
        note(id=call.command_id, page=config.page)
        if config.loses_reply:
            raise ConnectionResetError
        return Charge(value.order_id, config.page)

    @post.lookup
    async def find(self, value: Payment, config: Entry, call: Call) -> Charge:
        if {"id": call.command_id, "page": config.page} not in written():
            raise NotFound("no such entry")
        return Charge(value.order_id, f"found on {config.page}")


class Unbuildable(Books):
    def __init__(self, config, connection):
        raise AssertionError("a check built a provider")
