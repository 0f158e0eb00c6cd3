"""A command, and a store whose records the real rules made at chosen times in March 2021."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from temporalio.converter import DataConverter

from counterfoil import Backoff, Control, State, command
from counterfoil.core import decisions, reports
from counterfoil.core.admission import Caller, admit
from counterfoil.core.reports import CallFailure, CallSuccess
from counterfoil.engine.engine import Engine
from counterfoil.engine.job import Job
from counterfoil.store.admin.exporting import export

SINCE, UNTIL = datetime(2021, 3, 1, tzinfo=UTC), datetime(2021, 4, 1, tzinfo=UTC)
MID_MARCH = datetime(2021, 3, 15, tzinfo=UTC)
MARCH = {"since": SINCE, "until": UNTIL, "complete": True}
TIMEOUT = 30.0


@dataclass
class Payment:
    order: str
    cents: int
    currency: str = "eur"


@command("charge", key="order", retry=Backoff(initial=timedelta(0)))
async def charge(payment: Payment) -> str:
    raise AssertionError("No worker runs this command.")


class Books:
    def __init__(self, store, cmd=charge, converter=DataConverter.default):
        self.store, self.cmd = store, cmd
        self.engine = Engine(store, converter)
        self.control = Control(None, store=store, commands=[cmd], data_converter=converter)

    async def claim(self, value, at=MID_MARCH, **caller):
        payloads = self.engine.codec.converter(("default", "w")).to_payloads([value])
        given = self.engine.input_for(self.cmd, payloads, ("default", "w"))
        job = Job(self.cmd, given, Caller("default", "queue", "w", **caller), TIMEOUT)
        request, _ = await self.engine.request_for(job)
        return await self.apply(request.id, partial(admit, request), at)

    async def apply(self, command_id, rule, at=MID_MARCH):
        def backdated(record, moment):
            return rule(record, moment._replace(now=at.timestamp()))

        return (await self.store.update(command_id, backdated)).record

    async def succeed(self, value, at=MID_MARCH):
        claimed = await self.claim(_payment(value), at)
        output = await self.engine.codec.encode([f"ch_{claimed.id[7:]}"], ("default", "w"))
        return await self.apply(
            claimed.id, partial(reports.succeeded, claimed, CallSuccess(output)), at
        )

    async def fail(self, value, state=State.AMBIGUOUS, at=MID_MARCH, **failure):
        claimed = await self.claim(_payment(value), at)
        rule = partial(reports.failed, claimed, CallFailure(state, **failure))
        return await self.apply(claimed.id, rule, at)

    async def redo(self, record):
        request = decisions.DecisionRequest(record.id, record.attempt, "kim", "refunded")
        return await self.apply(record.id, partial(decisions.redo, request, None, False))

    async def reconcile(self, ledger, **options):
        columns = {"key": "order", "receipt": "id", "where": {"status": "paid"}, "output": "id"}
        columns["compare"] = {"cents": "amount"}
        return await self.control.reconcile(self.cmd, ledger, **(columns | MARCH | options))

    async def states(self):
        listed = await self.control.list(limit=10_000)
        return {r.id.partition(":")[2]: " ".join([r.state, *r.flags]) for r in listed}

    async def snapshot(self):
        """Every row of the store, versions included."""
        return list(export(self.store))


def _payment(value):
    return Payment(value, 1250) if isinstance(value, str) else value


def row(order, **changes):
    return {"id": f"ch_{order}", "order": order, "amount": 1250, "status": "paid"} | changes


def found(report):
    return sorted((f.id.removeprefix("charge:"), f.finding) for f in report.findings)
