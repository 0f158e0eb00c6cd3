"""Run the sample orders twice, on servers of its own, and show what reached the providers."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table
from temporalio.client import Client

from counterfoil import Control, CounterfoilPlugin, State
from sandbox.back_office import serve_console
from sandbox.ledger import Entry
from sandbox.servers import FOLDER, STORE, Servers, started
from workflows.fulfilment import FulfilOrder, Order

ROOT = Path(__file__).resolve().parent

# The provider of each command, and the name that it has for an order.
PROVIDERS = {
    "charge-card": ("gateway", "{}"),
    "charge-card.undo": ("refunds", "{}"),
    "pick-item": ("warehouse", "{}"),
    "index-order": ("search", "orders/{}"),
    "email-receipt": ("mail", "Receipt for order {}"),
}


@dataclass
class Demo:
    client: Client
    control: Control
    servers: Servers
    console: Console

    async def first_pass(self, orders: list[Order]) -> None:
        self.heading(f"First pass: {len(orders)} orders")
        running = [await self.start(order, "first") for order in orders]

        async def all_ended_or_parked() -> bool:
            parked = await self.control.list(command="charge-card", state=State.FAILED_RETRYABLE)
            return sum(task.done() for task in running) + len(parked) == len(orders)

        await self.servers.until(all_ended_or_parked)
        for record in await self.control.list(state=State.FAILED_RETRYABLE):
            self.console.print(f"  {record.workflow_id}: parked, {record.id} is {record.state}")
            self.console.print(f"      {record.reason}", style="yellow")
            self.console.print(f"      Retrying, as `counterfoil retry {record.id}` does")
            await self.control.retry(record.id, by="demo", reason="the issuer is back")
        await self.finish(running, since=0)

    async def second_pass(self, orders: list[Order]) -> None:
        self.heading("Second pass: the same orders, under new workflow ids")
        before = len(self.servers.ledger.entries())
        await self.finish([await self.start(order, "second") for order in orders], since=before)

    async def start(self, order: Order, prefix: str) -> asyncio.Task[None]:
        handle = await self.client.start_workflow(
            FulfilOrder.run, order, id=f"{prefix}-{order.order_id}", task_queue="orders"
        )

        async def report() -> None:
            done = await handle.result()
            if done.charge_id:
                self.console.print(f"  {handle.id}: fulfilled, charge {done.charge_id}")
            else:
                self.console.print(f"  {handle.id}: not paid, {done.unpaid_because}")
                charge = await self.control.get(f"charge-card:{order.order_id}")
                if charge and charge.undo and charge.undo.reversed:
                    self.console.print(f"      {charge.id} is {charge.state}: {charge.reason}")

        return asyncio.create_task(report())

    async def finish(self, running: list[asyncio.Task[None]], since: int) -> None:
        async def all_ended() -> bool:
            return all(task.done() for task in running)

        await self.servers.until(all_ended)
        await asyncio.gather(*running)
        new = self.servers.ledger.entries()[since:]
        self.console.print(
            f"  The providers got {len(new)} requests and made {_writes(new)} writes.", style="bold"
        )

    async def compare(self) -> None:
        columns = ("Record", "State", "Tries", "Ledger", "Writes")
        table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
        records, agree, made = await self.control.list(), True, 0
        for record in sorted(records, key=lambda r: (r.id.split(":")[1], r.created_at)):
            provider, reference = PROVIDERS[record.command]
            entries = self.servers.ledger.about(provider, reference.format(record.id.split(":")[1]))
            seen = ", ".join(entry.outcome for entry in entries)
            writes = _writes(entries)
            table.add_row(record.id, record.state, str(record.attempts), seen, str(writes))
            details = await self.control.get(record.id)
            was_undone = bool(details and details.undo and details.undo.reversed)
            was_made = record.state is State.SUCCEEDED or was_undone
            agree &= writes == was_made
            made += was_made
        self.heading("The store's records, beside the providers' own ledger")
        self.console.print(table)
        if not agree or made != _writes(self.servers.ledger.entries()):
            raise click.ClickException("The ledger and the store disagree.")
        self.console.print(
            f"They agree: {made} writes were made, each of them once.", style="green"
        )

    def heading(self, text: str) -> None:
        self.console.print(f"\n{text}", style="bold cyan")


def _writes(entries: list[Entry]) -> int:
    return sum(entry.wrote for entry in entries)


async def run(stay: bool) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    lines = (ROOT / "samples/orders.jsonl").read_text(encoding="utf-8-sig").splitlines()
    orders = [Order(**json.loads(line)) for line in lines if line.strip()]
    async with started(ROOT) as servers:
        console.print(f"Temporal: {servers.address}  UI: {servers.ui_url}")
        client = await Client.connect(servers.address, plugins=[CounterfoilPlugin(STORE)])
        async with Control(client) as control:
            demo = Demo(client, control, servers, console)
            await demo.first_pass(orders)
            await demo.second_pass(orders)
            await demo.compare()
        console.print(f"\nSee the records:  .venv/bin/counterfoil list --store {STORE}")
        if stay:
            await serve_console(client, FOLDER, servers.ui_url, console.print)
        else:
            console.print("Open the console: make run ARGS=--stay")


@click.command(help=__doc__)
@click.option("--stay", is_flag=True, help="Then serve the console, until Ctrl-C.")
def main(stay: bool) -> None:
    asyncio.run(run(stay))


if __name__ == "__main__":
    main()
