"""The four scenarios. Each has its own servers, provider and workers."""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import psycopg
from temporalio.client import Client

from benchmarks.chaos.run import finishing, until
from benchmarks.chaos.uptime.check import Findings, check
from benchmarks.chaos.uptime.deployment import STREAMS, Deployment, Stalled, expect
from benchmarks.chaos.uptime.provider import CountingProvider
from benchmarks.chaos.uptime.worker import ASYNC, WAYS, Order
from tests.store.proxy import Proxy
from tests.support.postgres import PostgresServer
from tests.support.temporal import TemporalServer


@dataclass
class Setup:
    """What a scenario works with. `stack` is closed after the check."""

    deployment: Deployment
    postgres: PostgresServer
    standby: PostgresServer | None
    findings: Findings
    stack: contextlib.AsyncExitStack
    short: bool

    def count_fault(self, calls_in_flight: int) -> None:
        self.findings.counts.update({"faults": 1, "calls in flight": calls_in_flight})

    async def recover(self) -> None:
        """Wait until the same workers are past the fault, and note how long that took."""
        began = time.monotonic()
        await self.deployment.progress()
        counts, seconds = self.findings.counts, round(time.monotonic() - began)
        counts["seconds to recover"] = max(counts["seconds to recover"], seconds)


async def rolling_restarts(setup: Setup) -> None:
    """Replace workers one at a time, until SIGTERM has met a call of every stream."""
    deployment, provider = setup.deployment, setup.deployment.provider
    unmet = set(STREAMS)
    restarts = 2 if setup.short else 6
    async with deployment.under_load():
        while setup.findings.counts["faults"] < restarts or unmet:
            if setup.findings.counts["faults"] == restarts + len(STREAMS):
                raise Stalled(f"no SIGTERM met a call of {sorted(unmet)}")
            await deployment.next_write(deployment.start_worker())
            provider.replying.clear()
            await until(lambda: deployment.streams_in_flight() >= (unmet or STREAMS), 2)
            worker = max(
                deployment.workers, key=lambda w: len(unmet & deployment.streams_in_flight(w))
            )
            unmet.difference_update(deployment.streams_in_flight(worker))
            setup.count_fault(list(provider.in_flight.values()).count(worker.pid))
            deployment.terminate(worker)
            await asyncio.sleep(1)  # A worker that does not wait for its calls drops them by now.
            provider.replying.set()
        await deployment.progress()


async def locked_row(setup: Setup) -> None:
    """Lock a record between two attempts, and ask for it on every way in."""
    deployment, provider = setup.deployment, setup.deployment.provider
    locked, others = f"{ASYNC}:locked", [f"beside-{n}" for n in range(20)]
    holder = await setup.stack.enter_async_context(
        await psycopg.AsyncConnection.connect(deployment.store)
    )

    async def count(where: str, lock: str = "") -> int:
        rows = await holder.execute(f"SELECT 1 FROM counterfoil_records WHERE {where} {lock}")
        return rows.rowcount

    async with deployment.under_load() as tasks:
        provider.refusing.add(locked)
        askers = [tasks.create_task(deployment.place(Order("execute", ASYNC, ["locked"])))]
        await expect(
            "the record to be refused",
            lambda: count(f"id = '{locked}' AND state = 'FAILED_RETRYABLE'", "FOR UPDATE"),
        )
        provider.refusing.clear()
        setup.count_fault(len(provider.in_flight))
        for way in WAYS:
            keys = [*others[:10], "locked", *others[10:]] if way == "execute_many" else ["locked"]
            if way != "execute":
                askers.append(tasks.create_task(deployment.place(Order(way, ASYNC, keys))))

        async def others_succeeded() -> bool:
            return await count(f"id LIKE '{ASYNC}:beside-%' AND state = 'SUCCEEDED'") == len(others)

        await expect("the batch's other items to succeed", others_succeeded)
        first = list(deployment.workers)
        await expect(
            "a worker to log the lock",
            lambda: any(deployment.logged(w, "is locked") for w in first),
        )
        deployment.start_worker()
        await setup.recover()
        # Both are stopped, because either may be the one that retries the local activity.
        for worker in first:
            deployment.terminate(worker)
        await expect(
            "the workers to stop while the row is locked", lambda: not any(w.running for w in first)
        )
        for _ in range(0 if setup.short else 2):
            await deployment.progress()
        await deployment.end_load()
        if provider.receipts.get(locked):
            setup.findings.violate("contradicted", f"{locked} was written while it was locked")
        await holder.rollback()
        await expect("the locked id to end", lambda: all(task.done() for task in askers))


async def hung_proxy(setup: Setup) -> None:
    """Swallow every byte on the workers' open connections, and let new connections work."""
    deployment = setup.deployment
    proxy = setup.stack.enter_context(Proxy(deployment.store))
    deployment.workers_store = str(proxy.url)
    async with deployment.under_load():
        await expect("a call", lambda: deployment.provider.in_flight)
        proxy.break_open_links("swallow")
        setup.count_fault(len(deployment.provider.in_flight))
        await setup.recover()
        await expect(
            "every worker to log the cause",
            lambda: all(deployment.logged(w, "did not answer for") for w in deployment.workers),
        )


async def failover(setup: Setup) -> None:
    """Kill the primary, and promote its synchronous standby."""
    deployment = setup.deployment
    assert setup.standby
    async with deployment.under_load():
        for _ in range(0 if setup.short else 5):
            await deployment.progress()
        await expect("a call", lambda: deployment.provider.in_flight)
        setup.count_fault(len(deployment.provider.in_flight))
        await finishing(setup.postgres.kill)
        await asyncio.sleep(2)  # The workers meet a time with no server that accepts writes.
        await finishing(setup.standby.promote)
        await setup.recover()


SCENARIOS: dict[str, Callable[[Setup], Awaitable[None]]] = {
    "restarts": rolling_restarts,
    "locked-row": locked_row,
    "hung-proxy": hung_proxy,
    "failover": failover,
}


async def run_scenario(name: str, short: bool, seed: int, logs: Path | None) -> Findings:
    """The workers' output is kept in a folder under `logs`, if that is given."""
    scenario, findings = SCENARIOS[name], Findings()
    async with contextlib.AsyncExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="counterfoil-chaos-"))
        folder = (logs or Path(scratch)) / name
        folder.mkdir(parents=True, exist_ok=True)
        postgres, temporal = PostgresServer(), TemporalServer(ui=False)
        stack.callback(postgres.close)
        stack.callback(temporal.kill)
        await finishing(postgres.start)
        await finishing(temporal.start)
        store, standby = postgres.url, None
        if scenario is failover:
            standby = PostgresServer(standby_of=postgres)
            stack.callback(standby.close)
            await finishing(standby.start)
            await finishing(postgres.require_standby)
            # The standby comes first, so a client that takes the first host cannot write.
            hosts = f"127.0.0.1:{standby.port},127.0.0.1:{postgres.port}"
            store = f"postgresql://postgres@{hosts}/postgres?target_session_attrs=read-write"
        provider = CountingProvider(seed)
        server = await provider.serve()
        stack.callback(server.close)
        port = server.sockets[0].getsockname()[1]
        deployment = Deployment(
            await Client.connect(temporal.address), provider, port, store, folder
        )
        stack.callback(deployment.kill_workers)

        began = time.monotonic()
        try:
            await scenario(Setup(deployment, postgres, standby, findings, stack, short))
            await deployment.stop_workers()
        except* Stalled as stalls:
            for stall in stalls.exceptions:
                findings.violate("stalls", str(stall))
        findings.counts["seconds"] = round(time.monotonic() - began)
        check(
            await deployment.observe(), findings, allow_unknown=scenario in (hung_proxy, failover)
        )
    return findings
