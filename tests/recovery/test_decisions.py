"""Retries and resolutions: each acts once, and reaches every workflow that waits."""

import asyncio
from contextlib import aclosing
from datetime import UTC, datetime

import pytest
from temporalio.client import Client

from counterfoil import (
    Backoff,
    Control,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
    execute_many,
)
from counterfoil.control.control import combining_wakeups
from counterfoil.core.errors import Refused
from counterfoil.store import SqlStore
from tests.recovery.helpers import (
    did_not_happen,
    events,
    failure,
    park,
    refusal,
    reports,
    start,
    together,
)
from tests.recovery.provider import (
    LOST_REPLY,
    LOST_REQUEST,
    WRITE,
    Charge,
    Gate,
    Payment,
    Provider,
    receipt,
    s,
)
from tests.support import eventually
from tests.support.rig import Rig, outcome, parked

BUSY = RetryableFailure("busy")


async def test_a_retry_acts_once_and_wakes_every_waiter(rig, store_url):
    provider = Provider()
    charge = provider.command()

    async def signalled_twice():
        provider.script("A", BUSY, BUSY)
        handle = await park(rig, charge, "A")
        order = {"command_id": "charge:A", "attempt": 1, "by": "ana", "reason": "it is back"}
        await handle.signal("counterfoil.retry", order)
        await parked(handle, attempt=2)
        await handle.signal("counterfoil.retry", order)
        assert "attempt 1 was ignored" in await refusal(handle)
        record = await rig.record("charge:A")
        assert [(a.number, a.cause) for a in record.history] == [(1, "first"), (2, "retry")]
        assert [(d.by, d.reason) for d in record.decisions] == [("ana", "it is back")]
        assert provider.count("A") == (2, 0)

    async def from_two_operators():
        provider.script("B", BUSY, BUSY)
        handle = await park(rig, charge, "B")
        elsewhere = Control(rig.client, store=store_url)
        clicks = [c.retry("charge:B", attempt=1) for c in (rig.control, elsewhere)]
        answers = await asyncio.gather(*clicks, return_exceptions=True)
        assert sorted(type(answer).__name__ for answer in answers) == ["Refused", "Report"]
        await parked(handle, attempt=2)
        assert provider.count("B") == (2, 0)

    async def with_two_workflows_parked():
        provider.script("C", BUSY)
        handles = [await park(rig, charge, "C"), await park(rig, charge, "C", local=True)]
        assert len((await rig.record("charge:C")).waiters) == 2
        await handles[1].signal("counterfoil.retry")
        assert [await outcome(handle) for handle in handles] == [receipt("C")] * 2
        assert provider.count("C") == (2, 1)

    async def whose_operator_never_signals():
        provider.script("D", BUSY)
        handle = await park(rig, charge, "D")
        # With no client, this writes and ends, as a process that died before its signal would.
        await Control(None, store=store_url).retry("charge:D")
        assert await outcome(handle) == receipt("D")
        assert provider.count("D") == (2, 1)

    async with rig.worker(charge):
        await together(
            signalled_twice(),
            from_two_operators(),
            with_two_workflows_parked(),
            whose_operator_never_signals(),
        )


async def test_a_retry_of_any_other_state_is_refused_with_the_next_step(rig):
    provider = Provider()
    charge = provider.command()

    async def case(order, ending, state, next_step):
        provider.script(order, ending)
        handle = await start(rig, charge, order)
        before = await rig.record(f"charge:{order}", state)
        with pytest.raises(Refused, match=f"is {state}, and cannot be retried.*{next_step}"):
            await rig.control.retry(before.id)
        after = await rig.record(before.id)
        assert (after.history, after.decisions) == (before.history, ())
        return handle

    gate = Gate()
    async with rig.worker(charge):
        await together(
            case("A", WRITE, "SUCCEEDED", "counterfoil redo"),
            case("B", LOST_REPLY, "AMBIGUOUS", "counterfoil resolve"),
            case("C", UserActionRequired(), "USER_ACTION_REQUIRED", "counterfoil resolve"),
            case("D", TerminalFailure(), "DLQ", "counterfoil redo"),
            case("E", gate, "DISPATCHING", "wait for its outcome"),
        )
        gate.open()
        with pytest.raises(Refused, match="no record charge:F"):
            await rig.control.retry("charge:F")
    assert sorted(call.order for call in provider.received) == list("ABCDE")


async def test_a_store_without_attempt_history_refuses_every_second_attempt(
    temporal_address, store_url
):
    class Forgetful(SqlStore):
        keeps_history = False

    rig, provider = await Rig.connect(temporal_address, Forgetful(store_url)), Provider()
    charge = provider.command(retry=Backoff(initial=s(0)))
    provider.script("A", BUSY)
    async with rig.worker(charge):
        handle = await park(rig, charge, "A")
        with pytest.raises(Refused, match="keeps no attempt history"):
            await rig.control.retry("charge:A")
        await handle.signal("counterfoil.retry")
        assert "keeps no attempt history" in await refusal(handle)
    assert provider.count("A") == (1, 0)


async def test_an_operator_resolves_what_nobody_else_can(rig, store_url):
    provider = Provider()
    charge = provider.command()
    # Like the CLI, it does not have the command, so a worker checks its values.
    remote = Control((await Rig.connect(address(rig), store_url)).client)

    async def happened(order, control):
        provider.script(order, LOST_REPLY)
        handle = await park(rig, charge, order)
        before = await rig.record(f"charge:{order}")
        for wrong in ({"receipt": 7}, {}, None):
            with pytest.raises(Refused, match="not an output of charge"):
                await control.resolve(before.id, "happened", output=wrong)
        assert await rig.record(before.id) == before
        await control.resolve(
            before.id, "happened", output={"receipt": "r"}, by="bo", reason="seen"
        )
        assert await outcome(handle) == {"receipt": "r"}
        [decision] = (await rig.record(before.id)).decisions
        assert (decision.kind, decision.by, decision.reason) == ("happened", "bo", "seen")
        assert provider.count(order) == (1, 1)

    async def not_happened_before_the_deadline():
        provider.script("C", LOST_REQUEST)
        handle = await park(rig, charge, "C", timeout=s(600))
        with pytest.raises(Refused, match="may still arrive"):
            await rig.control.resolve("charge:C", "not_happened")
        await rig.control.resolve("charge:C", "abandon")
        assert "whether it happened is unknown" in (await failure(outcome(handle))).reason

    async def not_happened():
        provider.script("D", LOST_REQUEST)
        handle = await park(rig, charge, "D", timeout=s(1))
        await did_not_happen(rig, "charge:D")
        await parked(handle, "FAILED_RETRYABLE")
        assert provider.count("D") == (1, 0)

    async def a_person_acted():
        provider.script("E", UserActionRequired("approve it"))
        handle = await park(rig, charge, "E", "USER_ACTION_REQUIRED")
        await rig.control.resolve("charge:E", "happened", output=Charge("approved"))
        assert await outcome(handle) == {"receipt": "approved"}

    async with rig.worker(charge):
        await together(
            happened("A", rig.control),
            happened("B", remote),
            not_happened_before_the_deadline(),
            not_happened(),
            a_person_acted(),
        )


def address(rig):
    return rig.client.service_client.config.target_host


async def test_a_redo_with_corrected_input_is_a_new_generation(rig):
    provider = Provider(keys=True)
    charge = provider.command()
    provider.script("A", TerminalFailure("declined"))
    async with rig.worker(charge):
        await failure(rig.execute(charge, Payment("A", 10_000)))
        with pytest.raises(Refused, match="belongs to charge:B"):
            await rig.control.redo("charge:A", reason="typo", input=Payment("B", 100))
        await rig.control.redo("charge:A", reason="typo", input=Payment("A", 100))
        record = await rig.record("charge:A", "SUCCEEDED")
        for amount in (10_000, 100):
            assert await rig.execute(charge, Payment("A", amount)) == receipt("A")
    assert [(a.generation, a.state) for a in record.history] == [(1, "DLQ"), (2, "SUCCEEDED")]
    assert record.decisions[0].data == {"order": "A", "amount": 10_000}
    declined, paid = provider.calls("A")
    assert (declined.amount, paid.amount) == (10_000, 100)
    assert declined.key != paid.key


async def test_false_successes_are_redone_once_each_though_the_job_is_interrupted(rig):
    provider, orders = Provider(keys=True), [f"o{i:03}" for i in range(200)]
    charge = provider.command()
    for order in orders:
        provider.script(order, ())  # the bug: it returns, and writes nothing
    bad = {f"charge:{order}" for order in orders}
    async with rig.worker(charge):
        await rig.execute(charge, Payment("before"))
        where = {
            "command": "charge",
            "state": "SUCCEEDED",
            "since": datetime.now(UTC),
            "rate": None,
        }
        await rig.run(lambda: execute_many(charge, map(Payment, orders)))
        with pytest.raises(Refused, match="needs a reason"):
            rig.control.redo_all(reason=" ", **where)
        rehearsal = await reports(rig.control.redo_all(reason="bug", dry_run=True, **where))
        assert rehearsal == dict.fromkeys(bad, "would_apply")
        assert {record.attempts for record in await rig.control.list(limit=500)} == {1}

        async with aclosing(rig.control.redo_all(reason="bug", **where)) as job:
            first = {(await anext(job)).id for _ in range(10)}
        for command_id in first:
            await rig.record(command_id, "SUCCEEDED", attempts=2)
        again = await reports(rig.control.redo_all(reason="bug", **where))
        assert again == dict.fromkeys(bad, "applied") | dict.fromkeys(first, "refused")
        await eventually(lambda: len(provider.ledger) == len(orders) + 1, timeout=150)
    assert {provider.count(order) for order in orders} == {(2, 1)}
    assert provider.count("before") == (1, 1)


async def retry_by_filter(control, _ids):
    return [report async for report in control.retry_all(rate=200)]


async def retry_by_name(control, ids):
    async with control, combining_wakeups(control):
        return [await control.retry(command_id) for command_id in ids]


@pytest.mark.parametrize("retry", [retry_by_filter, retry_by_name])
async def test_a_bulk_retry_wakes_a_workflow_once_for_many_records(sqlite_rig, retry):
    rig, provider = sqlite_rig, Provider()
    charge, orders = provider.command(), [f"o{i}" for i in range(300)]
    for order in orders:
        provider.script(order, BUSY)

    async def all_parked():
        return len(await rig.control.list(state="failed_retryable", limit=300)) == 300

    async with rig.worker(charge):
        handle = await rig.start(lambda: execute_many(charge, map(Payment, orders)))
        await eventually(all_parked)
        decided = await retry(rig.control, [f"charge:{order}" for order in orders])
        assert [report.code for report in decided] == ["applied"] * 300
        assert await outcome(handle) == [receipt(order) for order in orders]
    assert len(await events(handle, "workflow_execution_signaled")) < 60


async def test_a_refusal_by_a_worker_keeps_its_code(sqlite_rig, sqlite_url):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command()
    provider.script("A", LOST_REPLY)
    async with rig.worker(charge):
        await park(rig, charge, "A")
        client = await Client.connect(
            rig.client.service_client.config.target_host,
            namespace=rig.client.namespace,
            data_converter=rig.client.data_converter,
        )
        with pytest.raises(Refused) as caught:
            await Control(client, store=SqlStore(sqlite_url)).resolve(
                "charge:A", "happened", output=[]
            )
    assert caught.value.code == "bad_value"
