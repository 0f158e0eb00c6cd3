"""One side of the saga scenario: its servers, its orders and faults, and its reconciliation."""

import asyncio
import contextlib
import os
import random
import signal
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError

from benchmarks.chaos.run import finishing
from benchmarks.chaos.sagas import report, worker
from benchmarks.chaos.sagas.check import check
from benchmarks.chaos.sagas.provider import STEPS, Shop
from benchmarks.chaos.uptime.check import Findings
from counterfoil import Control, State
from counterfoil.core.definition import commands_among
from counterfoil.devserver.child import Child
from tests.support.postgres import PostgresServer
from tests.support.temporal import TemporalServer

OURS, BY_HAND = SIDES = ("sagas", "sagas-by-hand")
ROOT = Path(__file__).parents[3]
_UNSETTLED = [state for state in State if state not in (State.SUCCEEDED, State.UNDONE)]
_AT_ONCE = 30
# An order that takes longer than this, as one that waits for the ledger does, lets another begin.
_SLOT_SECONDS = 2.5


class Size(NamedTuple):
    orders: int
    kills: int
    patience: float


FULL, SHORT = Size(1002, 4, 900), Size(45, 0, 200)


class Order(NamedTuple):
    """`refused_at` names a step. So does `cancel_at`, or is "start"; the cancel comes `after`."""

    id: str
    refused_at: str | None = None
    cancel_at: str | None = None
    after: float = 0.0


def plan(count: int, seed: int) -> list[Order]:
    """Every third order fails: a third of those by a refusal, and the rest by a cancellation."""
    dice, orders = random.Random(seed), [Order(f"o{number}") for number in range(count)]
    for turn, number in enumerate(range(0, count, 3)):
        if turn % 3 == 0:
            orders[number] = orders[number]._replace(refused_at=dice.choice(STEPS))
        else:
            at, after = dice.choice(("start", *STEPS)), dice.expovariate(1 / 0.03)
            orders[number] = orders[number]._replace(cancel_at=at, after=after)
    return orders


async def run_sides(
    sides: list[str], short: bool, seed: int, logs: Path | None
) -> dict[str, Findings]:
    """Run the sides and report on them. With `logs`, the workers' output is kept under it."""
    found = {}
    for side in sides:
        print(f"Running {side}, seed {seed}", file=sys.stderr, flush=True)
        async with contextlib.AsyncExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="counterfoil-chaos-"))
            folder = (logs or Path(scratch)) / side
            folder.mkdir(parents=True, exist_ok=True)
            temporal, store = TemporalServer(ui=False), ""
            stack.callback(temporal.kill)
            await finishing(temporal.start)
            if side == OURS:
                postgres = PostgresServer()
                stack.callback(postgres.close)
                await finishing(postgres.start)
                store = postgres.url
            size = SHORT if short else FULL
            found[side] = await play(temporal.address, store, size, seed, folder)
    print(report.table(found), end="\n\n", flush=True)
    if not short and len(found) == len(SIDES):
        report.publish(found, seed)
    return found


async def play(address: str, store: str, size: Size, seed: int, logs: Path) -> Findings:
    """Run the orders on these servers. With no `store`, the sagas are the hand-written ones."""
    orders = plan(size.orders, seed)
    shop = Shop(seed, {(order.refused_at, order.id) for order in orders if order.refused_at})
    server = await shop.serve()
    run = _Run(await Client.connect(address), store, shop, server.sockets[0].getsockname()[1], logs)
    began, findings = time.monotonic(), run.findings
    listed: set[str] = set()
    try:
        async with asyncio.timeout(size.patience):
            listed = await run.play(orders, size.kills)
    except TimeoutError:
        findings.violate("stalls", f"the run did not end in {size.patience:.0f} s")
    finally:
        server.close()
        for child in run.workers:
            child.stop(signal.SIGKILL)
    check(run.completed, shop.made, listed, findings)
    findings.counts.update(shop.mishaps, orders=len(orders), seconds=int(time.monotonic() - began))
    return findings


class _Run:
    def __init__(self, client: Client, store: str, shop: Shop, port: int, logs: Path) -> None:
        self.findings = Findings()
        self.completed: dict[str, bool] = {}
        self.workers: list[Child] = []
        self._client = client
        self._store = store
        self._shop = shop
        self._port = port
        self._logs = logs
        self._since = datetime.now(UTC) - timedelta(minutes=1)

    async def play(self, orders: list[Order], kills: int) -> set[str]:
        """Returns the orders that are left listed for a person."""
        # A run that kills a worker needs a second one to go on with.
        for _ in range(2 if kills else 1):
            self._start_worker()
        slots, between_kills = asyncio.Semaphore(_AT_ONCE), len(orders) // (kills + 1) + 1
        async with asyncio.TaskGroup() as tasks:
            for number, order in enumerate(orders, 1):
                await slots.acquire()
                placed = tasks.create_task(self._place(order))
                slot = tasks.create_task(asyncio.wait([placed], timeout=_SLOT_SECONDS))
                slot.add_done_callback(lambda _: slots.release())
                if number % between_kills == 0:
                    self.workers.pop(0).stop(signal.SIGKILL)
                    self.findings.counts["workers killed"] += 1
                    self._start_worker()
            listed = await self._reconcile_until_settled(len(orders)) if self._store else set()
        while self._shop.in_flight:
            await asyncio.sleep(0.05)
        return listed

    def _start_worker(self) -> None:
        address = self._client.service_client.config.target_host
        argv = [sys.executable, "-m", worker.__name__, address, self._store]
        environment = os.environ | {worker.PORT: str(self._port)}
        self.workers.append(Child(argv, self._logs / "workers.log", cwd=ROOT, env=environment))

    async def _place(self, order: Order) -> None:
        handle = await self._client.start_workflow(
            "Order",
            order.id,
            id=f"{self._port}/{order.id}",
            task_queue=worker.QUEUE,
            task_timeout=timedelta(seconds=5),
        )
        self.findings.counts["refused"] += order.refused_at is not None
        if order.cancel_at is not None:
            if order.cancel_at != "start":
                await self._shop.called[order.cancel_at, order.id].wait()
            await asyncio.sleep(order.after)
            # The order may have completed by now.
            with contextlib.suppress(RPCError):
                await handle.cancel()
            self.findings.counts["cancelled"] += 1
        try:
            await handle.result()
        except WorkflowFailureError:
            self.completed[order.id] = False
        else:
            self.completed[order.id] = True

    async def _reconcile_until_settled(self, count: int) -> set[str]:
        """Hold the store against every ledger, with `retry`, until nothing is unknown or due."""
        async with Control(self._client, store=self._store, commands=worker.COMMANDS) as control:
            while True:
                await asyncio.sleep(0.5)
                for name in commands_among(worker.COMMANDS):
                    if await control.list(command=name, state=State.AMBIGUOUS, limit=1):
                        await self._reconcile(control, name)
                if len(self.completed) < count or await control.list(state=_UNSETTLED, limit=1):
                    continue
                flagged = await control.list(flagged=True, limit=10 * count)
                blocked = {record.id for record in flagged if "undo-blocked" in record.flags}
                if not await self._undo_is_due(control, blocked):
                    # A parcel is flagged too, if it left after its workflow had closed.
                    return {record.id.split(":")[1] for record in flagged}

    async def _reconcile(self, control: Control, name: str) -> None:
        until = datetime.now(UTC)
        rows = [entry._asdict() for entry in self._shop.ledger[name]]
        await control.reconcile(
            name,
            rows,
            provider_key="key",
            receipt="receipt",
            output="receipt",
            since=self._since,
            until=until,
            complete=True,
            apply=True,
            retry=True,
        )

    async def _undo_is_due(self, control: Control, blocked: set[str]) -> bool:
        failed = [order for order, completed in self.completed.items() if not completed]
        for command_id in {f"{step}:{order}" for step in STEPS[:2] for order in failed} - blocked:
            record = await control.get(command_id)
            unwanted = record and record.undo and record.undo.unwanted_at
            if record and unwanted and record.state is not State.UNDONE:
                return True
        return False
