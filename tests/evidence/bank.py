"""A provider that answers now and finishes later, and counts its own calls."""

from dataclasses import dataclass
from datetime import timedelta

import pytest

from counterfoil import (
    Accepted,
    CommandFailed,
    Effects,
    NotFound,
    TerminalFailure,
    command,
    current_attempt,
)
from tests.support.rig import NOW

DAY = timedelta(days=1)


@dataclass
class Transfer:
    ref: str
    cents: int = 100


@dataclass
class Receipt:
    id: str


class Bank:
    """`status` says what a lookup finds for each reference. `during` runs inside each call."""

    def __init__(self):
        self.calls, self.polls, self.status = [], [], {}
        self.during = None

    def command(self, *, lookup=False, batch=False, **options):
        @command("transfer", key="ref", **({"completes_within": DAY} | options))
        async def transfer(t: Transfer) -> Receipt:
            self.calls.append(t.ref)
            if self.during and (answer := await self.during(t)):
                return answer
            raise Accepted(f"tr_{t.ref}")

        async def find(t: Transfer) -> Receipt:
            self.polls.append(reference := current_attempt().reference)
            match self.status.get(reference):
                case "paid":
                    return Receipt(reference)
                case "returned":
                    raise TerminalFailure("the account is closed")
                case "missing":
                    raise NotFound
            raise Accepted(f"tr_{t.ref}")

        async def transfer_many(items: list[Transfer]) -> list[Receipt | Exception]:
            self.calls += [t.ref for t in items]
            return [Accepted(f"tr_{t.ref}") for t in items]

        if lookup:
            transfer.lookup(find)
        if batch:
            transfer.batch(size=10)(transfer_many)
        return transfer


def paid(control, ref, **more):
    output = Receipt(f"tr_{ref}")
    return control.observe("happened", **({"reference": f"tr_{ref}", "output": output} | more))


async def accept(url, transfer, *refs, **options):
    async with Effects(url, **options) as effects:
        for ref in refs:
            with pytest.raises(CommandFailed, match="is ACCEPTED"):
                await effects.run(transfer, Transfer(ref), wait=NOW)
