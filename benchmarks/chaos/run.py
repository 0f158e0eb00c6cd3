"""One side of a run: its own servers, providers and workers, under the planned faults."""

import asyncio
import contextlib
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from benchmarks.chaos import plan, reconciling
from benchmarks.chaos.check import Evidence, Pause, Stored, Verdict, check
from benchmarks.chaos.plan import Fault, Job, Round, Size
from benchmarks.chaos.providers import Provider
from benchmarks.chaos.workers import Settings, Workers
from counterfoil import Control
from tests.support.postgres import PostgresServer
from tests.support.temporal import TemporalServer

_GAP = 1.0  # the least time between two faults
_OPEN_WORKFLOWS = 40
# The flag is the thawed worker's own report, so it is given this long with the store up.
_RESPITE = 3.0


@dataclass
class Outcome:
    verdict: Verdict
    faults: Counter[str]
    seconds: float


async def run_side(commands: bool, size: Size, seed: int, logs: Path | None) -> Outcome:
    """The workers' output is kept in the folder `logs`, if there is one."""
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="counterfoil-chaos-")))
        # The plain side has no use for PostgreSQL, but waits out the same restarts.
        postgres, temporal = PostgresServer(), TemporalServer(folder / "temporal.db", ui=False)
        stack.callback(postgres.close)
        stack.callback(temporal.kill)
        await finishing(postgres.start)
        await finishing(temporal.start)
        providers = {name: Provider(name, seed) for name in plan.PROVIDERS}
        ports = {}
        for name, provider in providers.items():
            server = await provider.serve()
            stack.callback(server.close)
            ports[name] = server.sockets[0].getsockname()[1]
        settings = Settings(temporal.address, postgres.url if commands else None, ports, folder)
        if logs is not None:
            logs.mkdir(parents=True, exist_ok=True)
            name = "counterfoil.log" if commands else "plain.log"
            (folder / "workers.log").symlink_to(logs.absolute() / name)
        workers = Workers(settings)
        stack.callback(workers.kill)
        # The client would warn of each restart.
        quiet = Runtime(telemetry=TelemetryConfig(logging=None))
        client = await Client.connect(temporal.address, runtime=quiet)
        run = _Run(client, settings, workers, providers, postgres, temporal)
        return await run.play(plan.rounds(size, seed), size.patience)


class _Run:
    def __init__(
        self,
        client: Client,
        settings: Settings,
        workers: Workers,
        providers: dict[str, Provider],
        postgres: PostgresServer,
        temporal: TemporalServer,
    ) -> None:
        self._client = client
        self._settings = settings
        self._workers = workers
        self._providers = providers
        self._postgres = postgres
        self._temporal = temporal
        self._answers: dict[str, str | None] = {}
        self._faults: Counter[str] = Counter()
        self._pauses: list[Pause] = []
        self._spared: set[int] = set()
        self._open = 0
        self._store_up_since = 0.0

    async def play(self, rounds: list[Round], patience: float) -> Outcome:
        began, since = time.monotonic(), time.time() - 60
        supervisor = asyncio.create_task(self._workers.supervise())
        late = False
        try:
            async with asyncio.timeout(patience), asyncio.TaskGroup() as tasks:
                for number, round_ in enumerate(rounds, 1):
                    # A workflow that never ends slows the run down, and does not stop it.
                    await until(lambda: self._open <= _OPEN_WORKFLOWS, 10)
                    for job in round_.jobs:
                        tasks.create_task(self._workflow(job))
                    await self._strike(round_, tasks)
                    if number % 10 == 0:
                        note = f"{number} of {len(rounds)} faults, {len(self._answers)} answers"
                        print(note, file=sys.stderr, flush=True)
                    await asyncio.sleep(_GAP)
                await self._provoke(tasks)
        except TimeoutError:
            late = True
        finally:
            supervisor.cancel()
        await self._workers.stop()
        jobs = [*(job for round_ in rounds for job in round_.jobs), plan.provocation()]
        asked = [write for job in jobs for write in job.writes]
        verdict = check(
            Evidence(
                asked,
                {w: entries for p in self._providers.values() for w, entries in p.ledger.items()},
                await read_records(self._settings.store) if self._settings.store else None,
                self._answers,
                self._pauses,
            )
        )
        if store := self._settings.store:
            bare = self._providers[plan.BARE]
            await reconciling.reconcile(self._settings, self._workers, bare, since, verdict)
            records = await read_records(store)
            reconciling.check_reconciled(verdict, asked, bare, records, self._answers)
        if late:
            verdict.violations.insert(0, f"The run did not end in {patience:.0f} s")
        faults = sum((provider.mishaps for provider in self._providers.values()), self._faults)
        return Outcome(verdict, faults, time.monotonic() - began)

    async def _workflow(self, job: Job) -> None:
        self._open += 1
        started = False
        while True:
            try:
                if not started:
                    with contextlib.suppress(WorkflowAlreadyStartedError):
                        await self._client.start_workflow(
                            "Writes",
                            job,
                            id=job.id,
                            task_queue=plan.QUEUE,
                            task_timeout=timedelta(seconds=5),
                            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                        )
                    started = True
                answers = await self._client.get_workflow_handle(job.id).result()
                self._answers.update(answers)
                break
            except RPCError:
                await asyncio.sleep(0.5)
            except WorkflowFailureError:
                break  # the check reports each of its writes
        self._open -= 1

    async def _strike(self, round_: Round, tasks: asyncio.TaskGroup) -> None:
        while True:
            # A fault that finds a call in flight is worth waiting for.
            await asyncio.sleep(0.02)
            await until(lambda: not self._open or any(map(self._calls, self._targets())), 20)
            pid = max(self._targets(), key=self._calls, default=None)
            if pid is not None:
                calling = self._calls(pid) > 0
                if await self._inflict(round_, pid, tasks):
                    break
        self._faults[round_.fault] += 1
        self._faults["faults with a call in flight"] += calling

    async def _inflict(self, round_: Round, pid: int, tasks: asyncio.TaskGroup) -> bool:
        match round_.fault:
            case Fault.KILL:
                return self._workers.signal(pid, signal.SIGKILL)
            case Fault.POSTGRES:
                self._store_up_since = float("inf")
                await finishing(lambda: self._postgres.restart(crash=True))
                self._store_up_since = time.time()
            case Fault.TEMPORAL:
                await finishing(lambda: self._temporal.restart(crash=True))
            case Fault.PAUSE | Fault.LONG_PAUSE:
                if not self._workers.signal(pid, signal.SIGSTOP):
                    return False
                self._spared.add(pid)
                tasks.create_task(self._thaw_after(pid, round_.seconds))
        return True

    async def _thaw_after(self, pid: int, seconds: float) -> None:
        start = time.time()
        try:
            await asyncio.sleep(seconds)
        finally:
            end = self._thaw(pid, start)
        if seconds > plan.TIMEOUT + plan.SETTLE:
            await until(lambda: time.time() > max(end, self._store_up_since) + _RESPITE)
        self._spared.discard(pid)

    def _thaw(self, pid: int, start: float) -> float:
        end = time.time()
        self._pauses.append(Pause(pid, start, end))
        self._workers.signal(pid, signal.SIGCONT)
        return end

    async def _provoke(self, tasks: asyncio.TaskGroup) -> None:
        """Keep the worker that froze itself asleep until another has made its write."""
        ledger, frozen = self._providers[plan.LOOKUP].ledger, self._settings.frozen
        tasks.create_task(self._workflow(plan.provocation()))
        await until(lambda: plan.PROVOKED in ledger)
        pid, start = frozen.read_text().split()
        await asyncio.sleep(float(start) + plan.TIMEOUT + plan.SETTLE + 0.1 - time.time())
        self._thaw(int(pid), float(start))
        await until(lambda: len(ledger[plan.PROVOKED]) > 1, 15)

    def _targets(self) -> list[int]:
        return [pid for pid in self._workers.pids if pid not in self._spared]

    def _calls(self, pid: int) -> int:
        return sum(provider.in_flight[pid] for provider in self._providers.values())


async def until(reached: Callable[[], bool], seconds: float = float("inf")) -> None:
    give_up = time.monotonic() + seconds
    while not reached() and time.monotonic() < give_up:
        await asyncio.sleep(0.02)


async def finishing(work: Callable[[], object]) -> None:
    """Run `work` in a thread, to its end even on Ctrl-C, so that no server starts after cleanup."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(task)
    finally:
        await asyncio.wait([task])


async def read_records(store: str) -> dict[str, Stored]:
    records: dict[str, Stored] = {}
    after = None
    async with Control(None, store=store) as control:
        while page := await control.list(after=after, limit=1000):
            for r in await asyncio.gather(*(control.get(listed.id) for listed in page)):
                assert r is not None
                records[r.id] = Stored(r.state, r.output, r.flag)
            after = page[-1].id
    return records
