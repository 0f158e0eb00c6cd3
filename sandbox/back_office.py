"""Gives the demo's console something to settle in each view: a bad morning in accounts payable.

The commands and workflows are real. Their providers are pretend, and live in this process.
"""

import asyncio
import csv
import getpass
import logging
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Literal

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from counterfoil import (
    Backoff,
    Breaker,
    Control,
    Limit,
    RetryableFailure,
    State,
    TerminalFailure,
    UserActionRequired,
    command,
    current_attempt,
    execute,
    execute_many,
    wait_for,
)

# Not public. A project of your own would run `counterfoil console`, or mount `console`.
from counterfoil.control.console_app import actions
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.local import LocalConsole
from counterfoil.control.console_app.requests import Item, Stage
from counterfoil.control.console_app.site import Site
from counterfoil.control.console_app.uploads import Uploads
from counterfoil.delay import DelayClient, MessageState, Route

QUEUE = "back-office"
SUPPLIERS = ("Timber yard", "Glassworks", "Cable supplier", "Packaging", "Freight")
PAID, TIMED_OUT, TO_SIGN = range(4001, 4025), range(4025, 4037), range(4037, 4039)
UNPOSTED, REMITTED = range(4001, 4018), range(4001, 4005)
MAIL_OUTAGE_SECONDS = 300


@dataclass
class Transfer:
    transfer_id: str


@dataclass
class Approval:
    decision: Literal["approve", "reject"]
    note: str = ""


@dataclass
class Bill:
    number: str
    supplier: str
    cents: int
    currency: str = "EUR"


def bill(number: int) -> Bill:
    return Bill(
        f"INV-{number}", SUPPLIERS[number % len(SUPPLIERS)], number * 79_193 % 480_000 + 12_000
    )


def _first_try_of(given: Bill, numbers: range) -> bool:
    return current_attempt().number == 1 and int(given.number.removeprefix("INV-")) in numbers


class Providers:
    """A bank, an accounting system and a mail service. `transfers` is the bank's own ledger."""

    def __init__(self) -> None:
        self.transfers: list[Bill] = []
        self._mail_is_back_at = time.monotonic() + MAIL_OUTAGE_SECONDS

    @command("pay-supplier", key="number", limit=Limit("bank", rate=50))
    async def pay(self, given: Bill) -> Transfer:
        if _first_try_of(given, TO_SIGN):
            raise UserActionRequired("a new payee must be confirmed in the bank's portal")
        # Of the calls that time out, the last three never reach the bank.
        if not _first_try_of(given, TIMED_OUT[-3:]):
            self.transfers.append(given)
        if _first_try_of(given, TIMED_OUT):
            raise TimeoutError("the bank did not answer")
        return Transfer(f"tr_{given.number[4:]}")

    @command("post-invoice", key="number")
    async def post(self, given: Bill) -> None:
        if _first_try_of(given, UNPOSTED):
            raise RetryableFailure("the accounting period is locked")

    @command(
        "send-remittance",
        key="number",
        retry=Backoff(attempts=50, initial=timedelta(seconds=30)),
        breaker=Breaker(failures=3, cool_down=timedelta(minutes=1)),
    )
    async def remit(self, given: Bill) -> None:
        if time.monotonic() < self._mail_is_back_at:
            raise RetryableFailure("the mail service answered 503")

    @command("chase-credit-note", key="number")
    async def chase(self, given: Bill) -> None:
        if current_attempt().number == 1 and given.number == "INV-3990":
            raise TerminalFailure("the supplier's mailbox is full")

    def write_statement(self, path: Path) -> None:
        """The bank's export, with one amount that differs and one transfer that nobody ordered."""
        with path.open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["Transfer", "Invoice", "Payee", "Amount", "Status"])
            for paid in [*self.transfers, bill(3977)]:
                cents = paid.cents + 900 * (paid.number == "INV-4007")
                amount = Decimal(cents).scaleb(-2)
                rows.writerow([f"tr_{paid.number[4:]}", paid.number, paid.supplier, amount, "paid"])


@workflow.defn
class PaymentRun:
    @workflow.run
    async def run(self) -> None:
        await asyncio.gather(
            execute_many(Providers.post, [bill(n) for n in (*PAID, *TIMED_OUT)]),
            execute_many(
                Providers.pay,
                [bill(n) for n in (*PAID, *TIMED_OUT, *TO_SIGN)],
                timeout=timedelta(seconds=10),
            ),
            *(execute(Providers.remit, bill(n)) for n in REMITTED),
            return_exceptions=True,
        )


@workflow.defn
class LargeInvoice:
    @workflow.run
    async def run(self, given: Bill) -> None:
        answer = await wait_for(
            "approve-invoice",
            Approval,
            key=given.number,
            timeout=timedelta(days=3),
            payload=given,
            assignee="finance",
        )
        if answer.decision == "approve":
            await execute(Providers.pay, given)


@asynccontextmanager
async def staged(client: Client, statement: Path, queue: str = QUEUE) -> AsyncIterator[Providers]:
    """Runs the morning, and keeps a worker up to carry out what is decided about it."""
    providers = Providers()
    async with (
        Worker(
            client,
            task_queue=queue,
            workflows=[PaymentRun, LargeInvoice],
            activities=[providers.pay, providers.post, providers.remit, providers.chase],
            workflow_runner=UnsandboxedWorkflowRunner(),
        ),
        Control(client) as control,
        DelayClient(client) as delays,
    ):
        await client.start_workflow(PaymentRun.run, id=f"{queue}-payment-run", task_queue=queue)
        for large in (bill(4101), bill(4102)):
            id = f"{queue}-{large.number}"
            await client.start_workflow(LargeInvoice.run, large, id=id, task_queue=queue)
        route = Route("chase-credit-note", queue, partitions=1)
        for number, days in ((3990, 0), (3991, 3), (3992, 14)):
            await delays.schedule(route, bill(number), after=timedelta(days=days), key=str(number))
        async with asyncio.timeout(120):
            while not await _has_played_out(control, delays):
                await asyncio.sleep(0.1)
        providers.write_statement(statement)
        await control.observe("failed", id="post-invoice:INV-4020", source="the ledger's webhook")
        last_week = [{"Invoice": "INV-3950"}]
        await control.reconcile(providers.pay, last_week, key="Invoice", apply=True)
        await _ask_for_a_redo(control, "pay-supplier:INV-4003")
        yield providers


async def _has_played_out(control: Control, delays: DelayClient) -> bool:
    counts = {(count[0], count[1]): count[2] for count in await control.stats()}
    expected = {
        ("pay-supplier", State.SUCCEEDED): PAID,
        ("pay-supplier", State.AMBIGUOUS): TIMED_OUT,
        ("pay-supplier", State.USER_ACTION_REQUIRED): TO_SIGN,
        ("post-invoice", State.FAILED_RETRYABLE): UNPOSTED,
        ("post-invoice", State.SUCCEEDED): range(UNPOSTED.stop, TIMED_OUT.stop),
    }
    return (
        all(counts.get(key) == len(numbers) for key, numbers in expected.items())
        and len(await control.awaits(step="approve-invoice")) == 2
        and bool(await delays.list(state=MessageState.DEAD_LETTER))
        and any(gate.kind == "breaker" for gate in await control.limits())
    )


async def _ask_for_a_redo(control: Control, id: str) -> None:
    site = Site(control, Uploads(None, 1), second_person=True, temporal_ui=None)
    records, _ = await site.read([id])
    await site.requests.add(
        Stage.WAITING,
        [Item(id, actions.seen(records[id]))],
        action=actions.REDO.name,
        reason="The supplier says that the transfer was returned",
        asked_by="support-desk",
        needs_approval=True,
        orphans=True,
    )


async def serve_console(
    client: Client, folder: Path, temporal_ui: str | None, say: Callable[[str], None]
) -> None:
    """Serves the console until Ctrl-C."""
    # The failures are staged, so Temporal's tracebacks of them would only hide the link.
    logging.getLogger("temporalio").setLevel(logging.ERROR)
    logging.getLogger("counterfoil").setLevel(logging.ERROR)
    statement = folder / "bank-statement.csv"
    say("Staging a bad morning in accounts payable, for you to settle...")
    async with staged(client, statement), Control(client) as control:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            options = {"roles": list(Role), "temporal_ui": temporal_ui}
            local = LocalConsole(control, listener, getpass.getuser(), **options)
            say(f"\nThe console:      {local.link}")
            say(f"To reconcile pay-supplier, upload {statement}")
            say("The link works once. The console and the UI stay up until you press Ctrl-C.")
            with suppress(asyncio.CancelledError):
                await local.serve()
