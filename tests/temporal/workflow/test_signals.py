"""Signals that are early, doubled or malformed, and wake-ups that race with an attempt."""

import asyncio
from collections.abc import Sequence

from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.worker import ActivityInboundInterceptor, Interceptor

from counterfoil import Backoff, RetryableFailure, execute
from tests.recovery.helpers import events, failure, park, refusal, start, together
from tests.recovery.provider import LOST_REPLY, Gate, Payment, Provider, receipt, s
from tests.support import eventually
from tests.support.rig import outcome, parked

BUSY = RetryableFailure("busy")
RETRY, RESOLVE, WAKE = "counterfoil.retry", "counterfoil.resolve", "counterfoil.wake"
NOT_JSON = RawValue(Payload(metadata={"encoding": b"json/plain"}, data=b"{oops"))
MALFORMED = [
    (RETRY, [7]),
    (RETRY, [["charge:A"]]),
    (RETRY, [b"bytes"]),
    (RETRY, [NOT_JSON]),
    (RETRY, [{}, {}]),
    (RETRY, [{"commandId": "charge:A"}]),
    (RETRY, [{"command_id": None}]),
    (RETRY, [{"command_id": "charge:other"}]),
    (RETRY, [{"command_id": "charge:A\x00", "attempt": 1}]),
    (RETRY, [{"command_id": "charge:A", "attempt": "1"}]),
    (RETRY, [{"command_id": "charge:A", "attempt": True}]),
    (RETRY, [{"command_id": "charge:A", "attempt": 10**30}]),
    (RETRY, [{"attempt": 1}]),
    (RETRY, [{"attempt": 0}]),
    (RESOLVE, []),
    (RESOLVE, [{"outcome": "abandon"}]),
    (RESOLVE, [{"command_id": "charge:A"}]),
    (RESOLVE, [{"command_id": "charge:A", "outcome": "maybe"}]),
    (RESOLVE, [{"command_id": "charge:A", "outcome": "happened", "output": [1]}]),
    (WAKE, []),
    (WAKE, [{"id": 1}, None, [[2]]]),
]


async def test_malformed_signals_change_nothing_and_fail_no_workflow_task(sqlite_rig):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command()
    provider.script("A", BUSY)
    async with rig.worker(charge):
        handle = await park(rig, charge, "A")
        for name, args in MALFORMED:
            await handle.signal(name, args=args)
        await handle.signal(RESOLVE, {"command_id": "charge:A", "outcome": "Abandon", "by": "ana"})
        assert (await failure(outcome(handle))).state == "DLQ"
        assert [(d.kind, d.by) for d in (await rig.record("charge:A")).decisions] == [
            ("abandon", "ana")
        ]
    assert await events(handle, "workflow_task_failed") == []
    assert provider.count("A") == (1, 0)


async def test_a_retry_with_no_payload_is_of_the_steps_parked_at_that_moment(sqlite_rig):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge = provider.command()
    provider.script("parked", BUSY, (held := Gate(), BUSY))
    provider.script("unknown", LOST_REPLY)
    provider.script("running", (gate, BUSY))
    orders = ["parked", "unknown", "running"]

    async def states():
        steps = await handle.query("counterfoil.steps")
        return [(step["state"], step["attempt"]) for step in steps]

    async def become(*expected):
        async def reached():
            return await states() == list(expected)

        await eventually(reached)

    async with rig.worker(charge):
        handle = await rig.start(
            lambda: asyncio.gather(*(execute(charge, Payment(order)) for order in orders))
        )
        await become(("FAILED_RETRYABLE", 1), ("AMBIGUOUS", 1), ("RUNNING", None))
        await handle.signal(RETRY)
        await held.reached()
        await handle.signal(RETRY)  # a second click, while the first is being acted on
        gate.open()
        held.open()
        await become(("FAILED_RETRYABLE", 2), ("AMBIGUOUS", 1), ("FAILED_RETRYABLE", 1))

        async def refusals():
            told = [step["refused"] for step in await handle.query("counterfoil.steps")]
            return told[0] and told

        doubled, unknown, running = await eventually(refusals)
    assert "attempt 1 was ignored" in doubled
    assert "does not apply to AMBIGUOUS" in unknown
    assert running is None
    assert [len(provider.calls(order)) for order in orders] == [2, 1, 1]


async def test_signals_resolve_a_step_and_a_refusal_says_why(sqlite_rig):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command()

    async def case(order, **options):
        provider.script(order, LOST_REPLY)
        handle = await park(rig, charge, order, **options)
        said = {"command_id": f"charge:{order}", "attempt": 1, "outcome": "happened"}
        await handle.signal(RESOLVE, said | {"output": {"receipt": 7}})
        assert "not an output of charge" in await refusal(handle)
        await handle.signal(RESOLVE, said | {"output": {"receipt": "seen"}})
        assert await outcome(handle) == {"receipt": "seen"}
        assert provider.count(order) == (1, 1)

    async with rig.worker(charge):
        await together(case("remote"), case("local", local=True))


async def test_did_not_happen_said_during_the_call_is_not_kept_for_after_it(sqlite_rig):
    rig, provider, gate = sqlite_rig, Provider(), Gate()
    charge = provider.command(retry=Backoff(initial=s(0)))
    provider.script("A", (gate, *LOST_REPLY))
    async with rig.worker(charge):
        handle = await start(rig, charge, "A", timeout=s(3))
        await gate.reached()
        said = {"command_id": "charge:A", "attempt": 1}
        await handle.signal(RESOLVE, said | {"outcome": "not_happened"})
        await rig.record("charge:A", "AMBIGUOUS")
        await parked(handle)
        await handle.signal(RESOLVE, said | {"outcome": "abandon"})
        gate.open()
        assert (await failure(outcome(handle))).state == "DLQ"
        assert [d.kind for d in (await rig.record("charge:A")).decisions] == ["abandon"]


@workflow.defn
class HearsEverything:
    def __init__(self):
        self.heard = []

    @workflow.signal(dynamic=True)
    def anything(self, name: str, args: Sequence[RawValue]) -> None:
        self.heard.append(name)

    @workflow.query(dynamic=True)
    def any_query(self, name: str, args: Sequence[RawValue]) -> str:
        return "the user's"

    @workflow.run
    async def run(self) -> list[str]:
        await execute(Provider().command(), Payment("A"))
        return self.heard


async def test_early_signals_reach_neither_a_later_step_nor_the_users_dynamic_handler(sqlite_rig):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command()
    provider.script("A", BUSY)
    handle = await rig.client.start_workflow(HearsEverything, id=rig.queue, task_queue=rig.queue)
    for name in (RETRY, "their-own", RESOLVE, WAKE):
        await handle.signal(name)
    await handle.signal(RESOLVE, {"command_id": "charge:A", "attempt": 1, "outcome": "abandon"})
    async with rig.worker(charge, workflows=[HearsEverything]):
        await parked(handle, "FAILED_RETRYABLE", attempt=1)
        assert await handle.query("other") == "the user's"
        await handle.signal(RETRY, {"by": "ana"})
        assert await outcome(handle) == ["their-own"]
        assert [d.by for d in (await rig.record("charge:A")).decisions] == ["ana"]
    assert provider.count("A") == (2, 1)


async def test_a_wake_up_that_overtakes_the_attempts_own_answer_is_not_lost(sqlite_rig):
    rig, provider, answer = sqlite_rig, Provider(), Gate()
    charge = provider.command()
    provider.script("A", BUSY)

    class Slow(ActivityInboundInterceptor):
        async def execute_activity(self, input):
            try:
                return await self.next.execute_activity(input)
            finally:
                await answer()

    class Delays(Interceptor):
        def intercept_activity(self, next):
            return Slow(next)

    async with rig.worker(charge, interceptors=[Delays()]):
        handle = await start(rig, charge, "A")
        await answer.reached()
        await rig.control.retry("charge:A")
        assert len(await events(handle, "workflow_execution_signaled")) == 1
        await handle.query("counterfoil.steps")  # the workflow has handled the wake-up
        answer.open()
        assert await outcome(handle) == receipt("A")
    assert provider.count("A") == (2, 1)
