"""The end of a run: `counterfoil reconcile --retry` settles what the bare provider left unknown."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial

from benchmarks.chaos import doctored, plan
from benchmarks.chaos.check import Stored, Verdict
from benchmarks.chaos.plan import BARE
from benchmarks.chaos.providers import Provider
from benchmarks.chaos.workers import Settings, Workers
from counterfoil import Control, State

# The provider stays unreliable, so a retry may end unknown and need another reconciliation.
_MAX_ROUNDS = 6
_ROUND_SECONDS = 90.0
# A write that a ledger had set off by mistake would reach the provider in this many seconds.
_WATCH_SECONDS = 3.0


async def reconcile(
    settings: Settings, workers: Workers, provider: Provider, since: float, verdict: Verdict
) -> None:
    """Reconcile until no write of the bare provider is unsettled, with workers to send retries."""
    supervisor = asyncio.create_task(workers.supervise())
    start, found = datetime.fromtimestamp(since, UTC), set()
    once = partial(_reconcile_once, settings, provider, start, verdict)
    try:
        async with Control(None, store=settings.store) as control:
            await _until_quiet(control)
            path = settings.folder / "doctored.csv"
            await doctored.check_doctored(control, provider, path, start, verdict)
            before = doctored.rows_of(provider)
            found |= await once()
            await asyncio.sleep(_WATCH_SECONDS)
            if doctored.rows_of(provider) != before:
                verdict.violations.append("Reconciling without --retry caused a write")
            for _ in range(_MAX_ROUNDS):
                await _until_quiet(control)
                found |= await once("--retry")
                await _until_sent(control)
                if not await control.list(command=BARE, state=State.AMBIGUOUS, limit=1):
                    break
    except TimeoutError:
        verdict.violations.append(f"A reconciliation did not end in {_ROUND_SECONDS:.0f} s")
    finally:
        supervisor.cancel()
        await workers.stop()
    for finding, _id in found:
        verdict.count(BARE, f"reconciled: {finding}")


def check_reconciled(
    verdict: Verdict,
    asked: list[str],
    provider: Provider,
    records: dict[str, Stored],
    answers: Mapping[str, str | None],
) -> None:
    """Each write must now be made exactly once, and be on record with its own receipt."""
    for write in (write for write in asked if write.startswith(f"{BARE}:")):
        receipts = [entry.receipt for entry in provider.ledger.get(write, ())]
        record = records.get(write, Stored("not on record"))
        # These workflows wait for only a second, and a success that comes later must be flagged.
        is_late = record.flag == "late-success" and answers.get(write) is None
        if len(receipts) > 1:
            detail = f"was written {len(receipts)} times after reconciling"
            verdict.violate(write, "duplicates after reconciling", detail)
        elif record.state != "SUCCEEDED" or (record.flag and not is_late):
            detail = f"is {record.flag or record.state} after reconciling"
            verdict.violate(write, "left after reconciling", detail)
        elif [record.output] != receipts:
            verdict.violate(write, "contradicted", f"was reconciled as {record.output}")


async def _until_quiet(control: Control) -> None:
    """Wait until the deadline and the settling time of every call have passed."""
    records = await control.list(command=BARE, limit=100_000)
    last = max((record.updated_at.timestamp() for record in records), default=0.0)
    await asyncio.sleep(last + plan.TIMEOUT + plan.SETTLE + 0.1 - time.time())


async def _until_sent(control: Control) -> None:
    async with asyncio.timeout(_ROUND_SECONDS):
        while await control.list(command=BARE, state=[State.PENDING, State.DISPATCHING], limit=1):
            await asyncio.sleep(0.2)


async def _reconcile_once(
    settings: Settings, provider: Provider, since: datetime, verdict: Verdict, *flags: str
) -> set[tuple[str, str]]:
    """Apply the provider's ledger, and return the kind and the id of each finding."""
    path, until = settings.folder / "ledger.csv", datetime.now(UTC)
    doctored.save(path, doctored.rows_of(provider))
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "counterfoil", "reconcile"),
        *("benchmarks.chaos.application:Commands.bare", path, "--store", str(settings.store)),
        *("--key", "key", "--receipt", "receipt", "--output", "receipt"),
        *("--since", since.isoformat(), "--until", until.isoformat()),
        *("--complete", "--apply", "--json", *flags),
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
    return {(found["finding"], found["id"]) for found in map(json.loads, output.splitlines())}
