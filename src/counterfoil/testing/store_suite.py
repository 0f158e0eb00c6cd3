"""What every `EffectStore` must do, as tests that its author inherits."""

import asyncio
import time
from functools import partial
from typing import Any
from unittest import SkipTest

from counterfoil.core import decisions, reports
from counterfoil.core.admission import Caller, ClaimRequest, admit
from counterfoil.core.decisions import DecisionRequest
from counterfoil.core.record import (
    BackoffSchedule,
    CallGuarantees,
    Cause,
    Change,
    Flag,
    Moment,
    Record,
)
from counterfoil.core.values import State
from counterfoil.store.protocol import EffectStore, Filter, read

AWKWARD = "O'Brien\"; DROP TABLE x; -- %s %(a)s :b ? \\ \t ✓ 𝄞"


def request(command_id: str, token: str = "t", **fields: Any) -> ClaimRequest:
    caller = Caller("default", "queue", "workflow", "step")
    name = command_id.partition(":")[0]
    return ClaimRequest(
        command_id, name, "v1:f", "1", None, CallGuarantees(), caller, token, 60.0
    )._replace(**fields)


async def claimed(store: EffectStore, command_id: str, **fields: Any) -> Record:
    record = (await store.update(command_id, partial(admit, request(command_id, **fields)))).record
    assert record is not None
    return record


async def ended(store: EffectStore, command_id: str, state: State, **fields: Any) -> Record:
    record = await claimed(store, command_id, **fields)
    rule = partial(reports.failed, record, reports.CallFailure(state, '"error"'))
    if state is State.SUCCEEDED:
        rule = partial(reports.succeeded, record, reports.CallSuccess("2"))
    return (await store.update(command_id, rule)).record or record


async def found(store: EffectStore, **where: Any) -> list[str]:
    return [record.id for record in await store.find(Filter(**where), None, 100)]


class StoreSuite:
    """The tests that every `EffectStore` must pass.

    Subclass it under a name that starts with `Test`, and provide an async pytest fixture named
    `store` that yields your store, open and empty.
    """

    async def test_an_unknown_id_has_no_record(self, store: EffectStore) -> None:
        assert await read(store, "a:1") is None
        assert await found(store) == []
        assert await store.history("a:1") == ([], [])

    async def test_every_field_reads_back_as_it_was_written(self, store: EffectStore) -> None:
        caller = Caller(AWKWARD, AWKWARD, AWKWARD, AWKWARD, AWKWARD, 3, True, False, AWKWARD)
        guarantees = CallGuarantees(86400.0, 0.5, BackoffSchedule(3, 0.1, 2.0, 9.0), "5eed")
        fields = {"caller": caller, "terms": guarantees, "input": AWKWARD, "own_key": AWKWARD}
        parked = await ended(store, f"a:{AWKWARD}", State.AMBIGUOUS, **fields)
        assert parked.unknown is not None
        assert parked.waiters
        texts = (
            "input",
            "output",
            "error",
            "reason",
            "own_key",
            "settled_by",
            "managed_by",
            "trace",
        )
        counts = ("attempt", "generation", "chain", "redone", "tries")
        rest: dict[str, Any] = dict.fromkeys(texts, AWKWARD) | dict.fromkeys(counts, 7)
        rest |= {"flag": Flag.LATE_SUCCESS, "cause": Cause.REDO, "earlier": ("v1:a", "v1:b")}
        rest |= {"new_key": True, "detached": True, "retry_at": 1.25, "rest_until": 2.5}
        # If this is lost, a write that the provider may still make can be sent again.
        rest |= {"may_finish_later": True}
        given = parked._replace(terms=guarantees, **rest)
        await store.update(given.id, lambda *_: Change(given))
        written = given._replace(version=given.version + 1)
        assert await read(store, given.id) == written
        assert await store.find(Filter(flagged=True), None, 10) == [written]

    async def test_an_update_tells_the_record_before_and_after(self, store: EffectStore) -> None:
        first = await store.update("a:1", partial(admit, request("a:1")))
        assert first.before is None
        assert first.record is not None
        assert first.record.created_at == first.now
        assert abs(first.now - time.time()) < 3600, "times are in seconds since the epoch"
        done = partial(reports.succeeded, first.record, reports.CallSuccess("2"))
        second = await store.update("a:1", done)
        assert (second.before, second.record) == (first.record, await read(store, "a:1"))
        unchanged = await store.update("a:1", lambda *_: None)
        assert unchanged.record is unchanged.before

    async def test_ids_that_differ_in_case_or_accent_are_apart(self, store: EffectStore) -> None:
        ids = ["a:E", "a:e", "a:e\u0301", "a:é"]
        for command_id in ids:
            await claimed(store, command_id)
        assert await found(store) == ids

    async def test_one_of_many_claims_wins(self, store: EffectStore) -> None:
        records = await asyncio.gather(*(claimed(store, "a:1", token=str(n)) for n in range(50)))
        assert len({record.claim for record in records}) == 1

    async def test_no_update_is_lost(self, store: EffectStore) -> None:
        def count(record: Record | None, _at: Moment) -> Change:
            assert record is not None
            return Change(record._replace(tries=record.tries + 1))

        async def ten_times() -> None:
            for _ in range(10):
                await store.update("a:1", count)

        first = await claimed(store, "a:1")
        await asyncio.gather(*(ten_times() for _ in range(10)))
        last = await read(store, "a:1")
        assert last is not None
        assert last.tries == 100
        assert last.version > first.version

    async def test_a_stale_hint_is_not_trusted(self, store: EffectStore) -> None:
        stale = await claimed(store, "a:1")
        await store.update("a:1", lambda *_: Change(stale._replace(tries=7)))
        applied = await store.update(
            "a:1", lambda record, _: record and Change(record._replace(reason="r")), stale
        )
        assert applied.record is not None
        assert (applied.record.tries, applied.record.reason) == (7, "r")
        assert (await store.update("a:1", lambda *_: None, stale)).record == applied.record

    async def test_a_step_that_raises_fails_alone(self, store: EffectStore) -> None:
        def broken(_record: Record | None, _at: Moment) -> None:
            raise ZeroDivisionError

        results = await asyncio.gather(
            claimed(store, "a:1"), store.update("a:2", broken), return_exceptions=True
        )
        assert [type(result) for result in results] == [Record, ZeroDivisionError]
        assert await found(store) == ["a:1"]

    async def test_history_is_appended_with_its_change(self, store: EffectStore) -> None:
        if not store.keeps_history:
            raise SkipTest("this store keeps no history, and is never asked to")
        for attempt in (1, 2):
            await ended(store, "a:1", State.FAILED_RETRYABLE, token=str(attempt))
            decision = DecisionRequest("a:1", attempt, AWKWARD, f"why {attempt}")
            await store.update("a:1", partial(decisions.retry, decision, False))
        attempts, decided = await store.history("a:1")
        assert [(a.number, a.state, a.error) for a in attempts] == [
            (number, State.FAILED_RETRYABLE, '"error"') for number in (1, 2)
        ]
        assert [(d.attempt, d.by, d.reason) for d in decided] == [
            (number, AWKWARD, f"why {number}") for number in (1, 2)
        ]

    async def test_filters_select_records(self, store: EffectStore) -> None:
        done = await ended(store, "a:1", State.SUCCEEDED)
        await asyncio.sleep(0.01)  # A clock may count in milliseconds.
        parked = await ended(store, "a:2", State.AMBIGUOUS)
        await claimed(store, "a:2", caller=Caller("default", "q", AWKWARD, "s", waits=True))
        await ended(store, "a-b:1", State.DLQ, caller=Caller(workflow_id="other"))
        assert await found(store, states=[State.SUCCEEDED, State.DLQ]) == ["a-b:1", "a:1"]
        assert await found(store, command="a") == ["a:1", "a:2"]
        assert await found(store, workflow_id="other") == ["a-b:1"]
        assert await found(store, workflow_id=AWKWARD) == ["a:2"]
        assert await found(store, older_than=3600) == await found(store, flagged=True) == []
        assert len(await found(store, newer_than=3600, older_than=0)) == 3
        assert await found(store, newer_than=0.005, states=[State.SUCCEEDED]) == []
        assert await found(store, since=done.updated_at, until=parked.updated_at) == ["a:1"]

    async def test_pages_follow_one_another(self, store: EffectStore) -> None:
        await asyncio.gather(*(claimed(store, f"a:{n}") for n in range(5)))
        page = await store.find(Filter(), "a:1", 2)
        assert [record.id for record in page] == ["a:2", "a:3"]

    async def test_only_records_whose_time_has_come_are_due(self, store: EffectStore) -> None:
        await claimed(store, "a:later")
        await claimed(store, "a:second", timeout=-10.0)
        await claimed(store, "a:first", timeout=-20.0)
        await claimed(store, "b:other", timeout=-30.0)
        await ended(store, "a:done", State.SUCCEEDED, timeout=-40.0)
        assert [record.id for record in await store.due(["a"], 10)] == ["a:first", "a:second"]
        assert [record.id for record in await store.due(["a", "b"], 1)] == ["b:other"]

    async def test_lookups_and_sends_are_due_too(self, store: EffectStore) -> None:
        await ended(store, "a:lookup", State.AMBIGUOUS, terms=CallGuarantees(settle=1.0))
        await ended(store, "a:parked", State.AMBIGUOUS)
        await ended(store, "a:send", State.FAILED_RETRYABLE)
        await store.update("a:send", lambda r, _: r and Change(r._replace(detached=True)))
        await asyncio.sleep(0.01)
        assert {record.id for record in await store.due(["a"], 10)} == {"a:lookup", "a:send"}

    async def test_counts_are_by_command_and_state(self, store: EffectStore) -> None:
        for command_id, state in (("a:1", State.DLQ), ("a:2", State.DLQ), ("b:1", State.SUCCEEDED)):
            await ended(store, command_id, state)
        assert [c[:3] for c in await store.counts()] == [
            ("a", State.DLQ, 2),
            ("b", State.SUCCEEDED, 1),
        ]
        assert [c.command for c in await store.counts([State.DLQ])] == ["a"]

    async def test_it_stays_open_until_its_last_user_closes_it(self, store: EffectStore) -> None:
        await store.open()
        await store.close()
        assert (await claimed(store, "a:1")).state is State.DISPATCHING
