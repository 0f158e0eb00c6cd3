"""The end of a run: `counterfoil reconcile --retry` settles what the bare provider left unknown."""

import asyncio
import csv
import json
import os
import sys
import time
from datetime import UTC, datetime

from benchmarks.chaos import plan
from benchmarks.chaos.check import Stored, Verdict
from benchmarks.chaos.plan import BARE
from benchmarks.chaos.providers import Provider
from benchmarks.chaos.workers import Settings, Workers
from counterfoil import Control, State

# The provider stays unreliable, so a retry may end unknown and need another reconciliation.
_MAX_ROUNDS = 6
_ROUND_SECONDS = 90.0


async def reconcile(
    settings: Settings, workers: Workers, provider: Provider, since: float, verdict: Verdict
) -> None:
    """Reconcile until no write of the bare provider is unsettled, with workers to send retries."""
    supervisor = asyncio.create_task(workers.supervise())
    try:
        async with Control(None, store=settings.store) as control:
            for _ in range(_MAX_ROUNDS):
                await _until_quiet(control)
                for found in await _reconcile_once(settings, provider, since, verdict):
                    verdict.count(BARE, f"reconciled: {found['finding']}")
                await _until_sent(control)
                if not await control.list(command=BARE, state=State.AMBIGUOUS, limit=1):
                    break
    except TimeoutError:
        verdict.violations.append(f"A reconciliation did not end in {_ROUND_SECONDS:.0f} s")
    finally:
        supervisor.cancel()
        await workers.stop()


def check_reconciled(
    verdict: Verdict, asked: list[str], provider: Provider, records: dict[str, Stored]
) -> None:
    """Each write must now be made exactly once, and be on record with its own receipt."""
    for write in (write for write in asked if write.startswith(f"{BARE}:")):
        receipts = [entry.receipt for entry in provider.ledger.get(write, ())]
        record = records.get(write, Stored("not on record"))
        if len(receipts) > 1:
            detail = f"was written {len(receipts)} times after reconciling"
            verdict.violate(write, "duplicates after reconciling", detail)
        elif record.state != "SUCCEEDED" or record.flag:
            detail = f"is {record.flag or record.state} after reconciling"
            verdict.violate(write, "left after reconciling", detail)
        elif [record.output] != receipts:
            verdict.violate(write, "contradicted", f"was reconciled as {record.output}")


async def _until_quiet(control: Control) -> None:
    """Wait until the deadline and the settling time of every unknown call have passed."""
    unknown = await control.list(command=BARE, state=State.AMBIGUOUS, limit=100_000)
    last = max((record.updated_at.timestamp() for record in unknown), default=0.0)
    await asyncio.sleep(last + plan.TIMEOUT + plan.SETTLE + 0.1 - time.time())


async def _until_sent(control: Control) -> None:
    async with asyncio.timeout(_ROUND_SECONDS):
        while await control.list(command=BARE, state=[State.PENDING, State.DISPATCHING], limit=1):
            await asyncio.sleep(0.2)


async def _reconcile_once(
    settings: Settings, provider: Provider, since: float, verdict: Verdict
) -> list[dict[str, str]]:
    path, until = settings.folder / "ledger.csv", datetime.now(UTC)
    with path.open("w", newline="") as file:
        rows = [(e.receipt, w.partition(":")[2]) for w, es in provider.ledger.items() for e in es]
        csv.writer(file).writerows([("receipt", "key"), *rows])
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "counterfoil", "reconcile"),
        *("benchmarks.chaos.application:Commands.bare", path, "--store", str(settings.store)),
        *("--key", "key", "--receipt", "receipt", "--output", "receipt"),
        *("--since", datetime.fromtimestamp(since, UTC).isoformat(), "--until", until.isoformat()),
        *("--complete", "--apply", "--retry", "--json"),
        env=os.environ | {"TEMPORAL_ADDRESS": settings.temporal},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        output, errors = await asyncio.wait_for(process.communicate(), _ROUND_SECONDS)
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        verdict.violations.append(f"reconcile exited with {process.returncode}: {errors.decode()}")
    return [json.loads(line) for line in output.splitlines()]
