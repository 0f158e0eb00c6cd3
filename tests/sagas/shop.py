"""A provider that counts its own writes, and the commands of an order."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from counterfoil import NotFound, TerminalFailure, command, current_attempt, execute, saga
from tests.support.waiting import eventually

NOW = timedelta(0)


@dataclass
class Payment:
    order: str
    card: str = "visa"


@dataclass
class Charge:
    id: str


class Shop:
    """`writes` has each write that the provider made, in order, as `(kind, order)`.

    `faults[kind]` lists what goes wrong with the next calls of that kind:
    `refuse`; `lose` (made, with no reply); `drop` (not made, with no reply); or an event, for
    which the call waits before it writes.
    """

    def __init__(self, *, again=False, lookups=(), **undo_options):
        self.writes = []
        self.calls = []
        self.refunded = []
        self.faults = defaultdict(list)
        self.found = {}
        self.answers_lookups = True
        shop = self

        def options(kind):
            return {"settle": NOW} if kind in lookups else {}

        @command("reserve", key="order")
        async def reserve(order: str) -> None:
            await shop.write("reserve", order)

        @reserve.undo(again=again)
        async def release(order: str) -> None:
            await shop.write("release", order)

        @command("charge", key="order", **options("charge"))
        async def charge(payment: Payment) -> Charge:
            return Charge(await shop.write("charge", payment.order))

        @charge.undo(again=again, **options("refund"), **undo_options)
        async def refund(payment: Payment, made: Charge) -> str:
            shop.refunded.append(made.id)
            return await shop.write("refund", payment.order)

        @command("ship", key="order", **options("ship"))
        async def ship(order: str) -> str:
            return await shop.write("ship", order)

        async def find(*_):
            if not shop.answers_lookups:
                raise ConnectionError
            if (key := current_attempt().provider_key) not in shop.found:
                raise NotFound
            return shop.found[key]

        async def find_charge(payment):
            return Charge(await find())

        for kind, cmd, lookup in (
            ("charge", charge, find_charge),
            ("refund", refund, find),
            ("ship", ship, find),
        ):
            if kind in lookups:
                cmd.lookup(lookup)
        self.reserve, self.charge, self.refund, self.ship = reserve, charge, refund, ship
        self.commands = (reserve, charge, ship)

    async def write(self, kind, order):
        self.calls.append((kind, order))
        fault = self.faults[kind].pop(0) if self.faults[kind] else None
        if fault == "refuse":
            raise TerminalFailure(f"{kind} was refused")
        if fault == "drop":
            raise TimeoutError
        if isinstance(fault, Exception):
            raise fault
        if isinstance(fault, asyncio.Event):
            await fault.wait()
        self.writes.append((kind, order))
        receipt = self.found[current_attempt().provider_key] = f"{kind}-{len(self.writes)}"
        if fault == "lose":
            raise TimeoutError
        return receipt

    def kinds(self, order="A"):
        return [kind for kind, of in self.writes if of == order]

    def hold(self, kind):
        """The next call of `kind` waits until the returned event is set."""
        self.faults[kind].append(event := asyncio.Event())
        return event

    async def called(self, kind, order="A"):
        await eventually(lambda: (kind, order) in self.calls)

    def fulfil(self, order="A", card="visa", **options):
        """The body of a workflow that reserves, charges and ships."""

        async def body():
            async with saga():
                await execute(self.reserve, order, **options)
                await execute(self.charge, Payment(order, card), **options)
                return await execute(self.ship, order, **options)

        return body
