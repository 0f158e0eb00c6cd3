"""The cases. Each counts at the provider, and adds what it found to its `Findings`."""

import asyncio
import contextlib
import statistics
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path

import sqlalchemy as sa
from temporalio.api.enums.v1 import EventType
from temporalio.client import Client

from benchmarks.chaos.limits.deployment import Deployment, Load, expect
from benchmarks.chaos.limits.provider import FAULTS, HANGS, REFUSES, Account
from benchmarks.chaos.limits.worker import (
    ACCOUNT_RATE,
    EVIDENCE,
    FAILURES,
    IN_FLIGHT,
    KEYS,
    LOOKUP,
    NEITHER,
    PLAIN,
    PROBE,
    RATE,
    SLOTS,
    Write,
)
from benchmarks.chaos.uptime.check import Findings
from benchmarks.chaos.uptime.deployment import Stalled
from counterfoil.core.limits import pause_retry_in
from counterfoil.store import SqlStore
from counterfoil.store.sql.gate_schema import GateTables

OUTAGE = "outage"
CASES = (OUTAGE, "rate", "accounts", "held", "slots")
_HOUR = 3600.0
# A quarter of the events and of the bytes at which Temporal ends a workflow.
_MOST_EVENTS, _MOST_BYTES = 12_800, 12_500_000

Results = dict[str, Findings]


def _writes(count: int, prefix: str = "w") -> list[Write]:
    return [Write(f"{prefix}{number}") for number in range(count)]


def _require(found: Findings, what: str, count: float, least: float, most: float) -> None:
    found.counts[what] = round(count)
    if not least <= count <= most:
        found.violations.append(f"{what}: {count:.4g} is not from {least:g} to {most:g}")


def _note_duplicates(found: Findings, account: Account) -> None:
    _require(found, "written twice", sum(n > 1 for n in account.writes.values()), 0, 0)


async def rate(deployment: Deployment, found: Findings) -> None:
    account, count = deployment.provider.accounts["rate"], 150 if deployment.short else 1500
    load = await deployment.send("rate", _writes(count), count // 50)
    await load.ended()
    await expect("every write", lambda: len(account.writes) == count)
    _require(found, "calls in the busiest second", account.busiest_second(), 1, RATE * 1.1)
    # The last writes are single ones that were told to come back, and so are no backlog.
    times = sorted(call.began for call in account.calls)[: count * 9 // 10]
    speed = (len(times) - 1) / (times[-1] - times[0])
    _require(found, "calls a second", speed, 0 if deployment.short else RATE * 0.9, RATE * 1.1)
    _note_duplicates(found, account)


async def slots(deployment: Deployment, found: Findings) -> None:
    """Kill workers whose calls the provider goes on with, and then fill every slot again."""
    account = deployment.provider.accounts["slots"]
    account.latency, kills = (0.02, 1) if deployment.short else (0.1, 3)
    for round_ in range(kills + 1):
        account.holding = True
        count = 40 if deployment.short else 200
        await deployment.send("slots", _writes(count, f"round{round_}-"), count // 40)
        await expect(
            f"{SLOTS} calls of live workers in flight",
            lambda: sum(call.pid not in account.dead for call in account.in_flight()) >= SLOTS,
        )
        if round_ < kills:
            calls = Counter(call.pid for call in account.in_flight())
            victim = max(deployment.workers, key=lambda worker: calls[worker.pid])
            account.dead.add(victim.pid)
            deployment.kill(victim)
            found.counts.update({"workers killed": 1, "their calls in flight": calls[victim.pid]})
            deployment.start_worker()
        account.holding = False
        if not deployment.short:
            await expect("the writes", lambda n=(round_ + 1) * count: len(account.writes) == n)  # type: ignore[misc]
    _require(found, "most calls in flight", account.most_in_flight(), SLOTS, SLOTS)
    _note_duplicates(found, account)


async def accounts(deployment: Deployment, found: Findings) -> None:
    """The busy account's writes are spread through the lists, and need ten minutes or more."""
    account, quiet = deployment.provider.accounts["accounts"], 100 if deployment.short else 10_000
    busy = max(quiet // 5, 600 * ACCOUNT_RATE // (10 if deployment.short else 1))
    writes = [(n / busy, Write(f"busy{n}", "busy")) for n in range(busy)]
    writes += [(n / quiet, Write(f"quiet{n}", f"account{n}")) for n in range(quiet)]
    began = time.monotonic()
    ordered = [write for _, write in sorted(writes, key=lambda pair: pair[0])]
    load = await deployment.send("accounts", ordered, 2 if deployment.short else 10)

    def made(prefix: str) -> int:
        return sum(key.startswith(prefix) for key in list(account.writes))

    await expect("the quiet accounts' writes", lambda: made("quiet") == quiet, 180)
    seconds = time.monotonic() - began
    found.counts.update({"quiet accounts": quiet, "seconds for them": round(seconds)})
    _require(found, "busy writes still waiting", busy - made("busy"), busy / 2, busy - 1)
    await load.abandon()
    calls = [call for call in account.calls if call.key.startswith("busy")]
    _require(
        found, "its busiest second", Account(calls=calls).busiest_second(), 1, ACCOUNT_RATE + 1
    )
    if not deployment.short:
        async with SqlStore(deployment.store) as store:
            ids = GateTables(store.names).gates.c.id
            query = sa.select(sa.func.count()).where(ids.startswith("group:"))

            async def at_most_the_busy_one_is_left() -> bool:
                [(found.counts["counters left"],)] = await store.database.rows(query)
                return found.counts["counters left"] <= 1

            await expect("idle counters to be deleted", at_most_the_busy_one_is_left)


async def held(deployment: Deployment, found: Findings, seconds: float) -> None:
    """Pause a command that declares nothing. A shorter pause than an hour is scaled up to one."""

    async def other_ms() -> float:
        times = []
        for _ in range(3 if deployment.short else 30):
            began = time.monotonic()
            await deployment.one_write("other")
            times.append(time.monotonic() - began)
        return statistics.median(times) * 1000

    account, count = deployment.provider.accounts["paused"], 200 if deployment.short else 10_000
    await deployment.control.pause("paused")
    before, began = await other_ms(), time.monotonic()
    await asyncio.sleep(began + 2 - time.monotonic())  # Workers have this long to see a pause.
    listed = await deployment.start("execute_many", "paused", _writes(count, "listed"))
    load = await deployment.send("paused", _writes(count // 40), count // 200)
    # `Effects` raises under a pause, since its caller is a request or a task that cannot wait.
    raised = len(load.tasks)
    await asyncio.sleep(began + seconds - time.monotonic())
    found.counts.update({"writes held": count + count // 40, "seconds": round(seconds)})
    ratio = 100 * await other_ms() / before
    _require(
        found, "time of another command, % of before", ratio, 0, 1e9 if deployment.short else 200
    )
    _require(found, "calls while paused", len(account.calls), 0, 0)

    events = (await listed.fetch_history()).events
    timers = [n for n, e in enumerate(events) if e.event_type == EventType.EVENT_TYPE_TIMER_STARTED]
    if len(timers) < 2:
        raise Stalled("the list was not asked about twice")
    look, more = events[timers[-2] : timers[-1]], max(_looks_within(_HOUR) - len(timers), 0)
    await deployment.control.resume("paused")
    await asyncio.gather(load.ended(), listed.result())
    await expect("every write", lambda: len(account.writes) == count + count // 40 - raised)
    events = (await listed.fetch_history()).events
    size = sum(e.ByteSize() for e in events) + more * sum(e.ByteSize() for e in look)
    _require(found, "events after an hour", len(events) + more * len(look), 0, _MOST_EVENTS)
    _require(found, "bytes after an hour", size, 0, _MOST_BYTES)
    _note_duplicates(found, account)


def _looks_within(seconds: float) -> int:
    age, looks = 0.0, 0
    while age < seconds:
        age, looks = age + pause_retry_in(age), looks + 1
    return looks


async def outage(deployment: Deployment, found: Findings, fault: str, evidence: str) -> None:
    name, short = f"{fault}-{evidence}", deployment.short
    account, count = deployment.provider.accounts[name], 80 if short else 2000
    account.fault, account.down_after = fault, count // 10
    account.down_for = 4 if short else 120
    load = await deployment.send(name, _writes(count), 1 if short else 5)
    opened_at = None
    if not short:
        await expect("the outage", lambda: account.down_at)
        await asyncio.sleep(account.down_for / 2)
        gates = [view for view in await deployment.control.limits() if view.name == name]
        opened_at = next((view.since.timestamp() for view in gates if view.since), 0.0)
    await load.ended(account.down_for + 240)
    recovers = fault == REFUSES or evidence in (KEYS, LOOKUP)

    async def settled() -> dict[str, int] | None:
        states = await deployment.states(name)
        ended = states.get("SUCCEEDED", 0) + (0 if recovers else states.get("AMBIGUOUS", 0))
        return states if ended == count else None

    with contextlib.suppress(Stalled):
        await expect("the delayed messages", settled, 60)
    states = await deployment.states(name)
    cool_downs = _cool_downs_within(account.down_for, deployment.pace.cool_down)
    allowed = IN_FLIGHT + FAILURES + (0 if evidence == PROBE else cool_downs)
    found.counts.update({"writes": count, "allowed": 0 if recovers else allowed})
    _require(found, "calls while down", account.calls_while_down, 1, allowed)
    if opened_at is not None and account.down_at is not None:
        # A call that had its claim as the breaker opened may arrive a moment later.
        first, last = opened_at + deployment.pace.cool_down / 2, account.down_at + account.down_for
        trials = sum(first < call.began < last for call in account.calls)
        _require(found, "of them trials", trials, 0, 0 if evidence == PROBE else cool_downs)
    for_a_person = count - states.get("SUCCEEDED", 0)
    _require(found, "for a person", for_a_person, 0, found.counts["allowed"])
    _require(found, "never tried", count - sum(states.values()), 0, 0)
    _require(
        found, "recorded but not written", max(count - for_a_person - len(account.writes), 0), 0, 0
    )
    _note_duplicates(found, account)


def _cool_downs_within(seconds: float, first: float) -> int:
    count, ends_at = 0, first
    while ends_at < seconds:
        count += 1
        ends_at += first * 2**count
    return count


async def plain_outage(deployment: Deployment, found: Findings) -> None:
    """The same writes as plain activities, with Temporal's default retries. Nothing is judged."""
    account, count = deployment.provider.accounts[PLAIN], 30 if deployment.short else 2000
    account.fault, account.down_after = HANGS, count // 10
    account.down_for = 4 if deployment.short else 120
    load, writes = Load(), _writes(count)
    for first in range(0, count, 200):
        load.workflows.append(await deployment.start(PLAIN, PLAIN, writes[first : first + 200]))
    await load.ended(account.down_for + 240)
    found.counts.update({"writes": count, "calls while down": account.calls_while_down})
    found.counts["written twice"] = sum(times > 1 for times in account.writes.values())


async def run_cases(
    temporal: str, store: str, logs: Path, cases: Collection[str], short: bool, hold: float = 45
) -> Results:
    """The rate is measured alone. The outages mostly wait, so two other cases run meanwhile."""
    deployment = Deployment(
        await Client.connect(temporal), store, "short" if short else "full", logs
    )
    results: Results = {}
    began = time.monotonic()

    async def case(name: str, run: Callable[..., Awaitable[None]], *args: object) -> None:
        results[name] = found = Findings()
        try:
            await run(deployment, found, *args)
        except Stalled as stall:
            found.violations.append(str(stall))
        seconds = time.monotonic() - began
        print(f"{seconds:.0f} s: {name}: {dict(found.counts)}", *found.violations, file=sys.stderr)

    outages = [(fault, evidence) for fault in FAULTS for evidence in EVIDENCE]
    if short:
        outages = [
            (REFUSES, KEYS),
            (HANGS, KEYS),
            ("fails", LOOKUP),
            ("fails", NEITHER),
            ("fails", PROBE),
        ]
    meanwhile: list[tuple[str, Callable[..., Awaitable[None]], tuple[float, ...]]] = [
        ("held", held, (6 if short else hold,)),
        ("accounts", accounts, ()),
    ]
    async with deployment.running():
        if "rate" in cases:
            await case("rate", rate)
        async with asyncio.TaskGroup() as tasks:
            if OUTAGE in cases:
                for pair in outages:
                    tasks.create_task(case("it {}, with {}".format(*pair), outage, *pair))
                tasks.create_task(case("it hangs, with plain activities", plain_outage))
                # The cases that measure time begin once every list has been held back.
                await asyncio.sleep(0 if short else 30)
            for name, run, args in meanwhile:
                if name in cases:
                    task = tasks.create_task(case(name, run, *args))
                    if not short:
                        await task
        if "slots" in cases:
            await case("slots", slots)
    return results
