"""Callers, workers, lookups and operators act on a real store in any order, with time skipping."""

import asyncio
import itertools
import os
from functools import partial

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from counterfoil import State
from counterfoil.core import decisions, evidence, reports
from counterfoil.core.admission import Caller, admit
from counterfoil.core.errors import Refused
from counterfoil.core.record import BackoffSchedule, CallGuarantees, Flag, Moment
from counterfoil.store import SqlStore
from counterfoil.store.protocol import read
from counterfoil.testing.store_suite import request

EXAMPLES = int(os.environ.get("COUNTERFOIL_TEST_EXAMPLES", "100"))
TIMEOUT, SETTLE, WINDOW = 10.0, 20.0, 100.0
PROVEN = [State.FAILED_RETRYABLE, State.DLQ, State.USER_ACTION_REQUIRED]


class OneRecord(RuleBasedStateMachine):
    """The model keeps its own account of why a call may be made, apart from the rules."""

    def __init__(self, store, run, numbers, seen):
        super().__init__()
        self.store, self.run, self.numbers, self.seen = store, run, numbers, seen
        self.id = f"a:{next(numbers)}"
        self.now = 1000.0
        self.calls = []  # claimed, and not yet reported
        self.lookups = []
        self.open = []  # calls that may have written, which nothing has cleared
        self.permitted = True  # by being first, or by a decision
        self.succeeded = False
        self.outputs = set()
        self.history = ([], [])
        self.record, self.unchecked = None, False

    @initialize(window=st.booleans(), lookup=st.booleans(), backoff=st.booleans())
    def declare(self, window, lookup, backoff):
        schedule = BackoffSchedule(3, 1.0, 2.0, 5.0) if backoff else None
        self.terms = CallGuarantees(
            WINDOW if window else None, SETTLE if lookup else None, schedule
        )
        self.caller_arrives(1, False)

    def apply(self, step):
        applied = self.run(self.store.update(self.id, lambda r, _: step(r, Moment(self.now))))
        self.record = applied.record
        self.unchecked |= applied.record is not applied.before
        return applied

    @rule(seconds=st.sampled_from([1, 12, 35, 120]), arrives=st.booleans())
    def time_passes(self, seconds, arrives):
        self.now += seconds
        self.apply(evidence.expire)
        if arrives:
            self.caller_arrives(1, True)

    @rule(activity_try=st.integers(1, 2), waits=st.booleans())
    def caller_arrives(self, activity_try, waits):
        token = str(next(self.numbers))
        caller = Caller("n", "q", "w", "s", "activity", activity_try, waits)
        asked = request(self.id, token, terms=self.terms, timeout=TIMEOUT, caller=caller)
        record = self.apply(partial(admit, asked)).record
        if record.claim is None or record.claim.token != token:
            return
        assert not self.succeeded, "called again after a success"
        if self.open:
            first, last = self.open[0], self.open[-1]
            assert self.terms.resend_within, "called again while an outcome was unknown"
            assert record.provider_key == first.provider_key
            assert self.now > last.claim.deadline
            assert self.now + TIMEOUT <= first.claim.at + WINDOW
        else:
            assert self.permitted or self.terms.backoff or self.terms.resend_within
        self.seen.add(record.cause)
        self.permitted = False
        self.open.append(record)
        self.calls.append(record)

    @precondition(lambda self: self.calls)
    @rule(which=st.integers(0, 3))
    def call_succeeds(self, which):
        call = self.calls.pop(which % len(self.calls))
        output = str(next(self.numbers))
        before, record, _ = self.apply(
            partial(reports.succeeded, call, reports.CallSuccess(output))
        )
        self.outputs.add(output)
        if call.attempt >= record.redone:
            self.succeeded = True
        if call not in self.open and before.state is not State.SUCCEEDED:
            assert record.flag, "a success that had been ruled out was not flagged"
            self.seen.add(record.flag)

    @precondition(lambda self: self.calls)
    @rule(
        state=st.sampled_from([State.FAILED_RETRYABLE, *PROVEN, State.AMBIGUOUS]),
        sure=st.booleans(),
        key=st.booleans(),
    )
    def call_fails(self, state, sure, key):
        call = self.calls.pop()
        failure = reports.CallFailure(state, conclusive=sure, new_key=key)
        self.apply(partial(reports.failed, call, failure))
        if state in PROVEN and self.open[-1:] == [call] and (sure or len(self.open) == 1):
            self.open = []

    @precondition(lambda self: self.calls)
    @rule()
    def call_overruns(self):
        before, record, _ = self.apply(partial(reports.still_running, self.calls[-1]))
        if before.state is State.FAILED_RETRYABLE and record.state is State.AMBIGUOUS:
            self.open = self.calls[-1:]  # it withdrew a "not found"

    @precondition(lambda self: self.record and evidence.lookup_due(self.record, self.now))
    @rule()
    def lookup_begins(self):
        before, record, _ = self.apply(evidence.begin_lookup)
        if record is not before and record.unknown.looking:
            assert self.terms.settle
            self.lookups.append((record, self.now))

    @precondition(lambda self: self.lookups)
    @rule(absent=st.booleans())
    def lookup_finds_nothing_or_fails(self, absent):
        asked, began = self.lookups.pop(0)
        before, record, _ = self.apply(partial(evidence.end_lookup, asked, began, absent))
        if record.state is not before.state:
            assert absent
            assert all(began >= call.claim.deadline + SETTLE for call in self.open)
            self.open = []
            self.seen.add("not found")

    @precondition(lambda self: self.record and self.record.state is State.FAILED_RETRYABLE)
    @rule(deliberate=st.booleans())
    def it_is_tried_again(self, deliberate):
        if deliberate:
            self.operator_decides("retry", 0)
        self.time_passes(12, True)

    @precondition(lambda self: self.calls)
    @rule(
        kind=st.sampled_from(["not_happened", "abandon", None]),
        thaws=st.sampled_from(["now", "after a retry", "later"]),
    )
    def a_frozen_worker_is_given_up_on(self, kind, thaws):
        self.time_passes(35, False)
        if kind:
            self.operator_decides(kind, 0)
        elif evidence.lookup_due(self.record, self.now):
            self.lookup_begins()
            self.lookup_finds_nothing_or_fails(True)
        if thaws == "after a retry":
            self.it_is_tried_again(True)
        if thaws != "later":
            self.call_succeeds(0)

    @rule(
        kind=st.sampled_from(["retry", "retry", "redo", *decisions.Resolution, "not_happened"]),
        stale=st.sampled_from([0, 0, 0, 1]),
    )
    def operator_decides(self, kind, stale):
        before = self.record
        order = decisions.DecisionRequest(self.id, before.attempt - stale, "op", "why")
        step = {
            "retry": partial(decisions.retry, order, False),
            "redo": partial(decisions.redo, order, None, False),
        }.get(kind) or partial(decisions.resolve, order, decisions.Resolution(kind), "0")
        try:
            record = self.apply(step).record
        except Refused:
            assert self.run(read(self.store, self.id)) == before
            return
        assert not stale
        self.seen.add(str(kind))
        if kind == "retry":
            assert not self.open, "retried while an outcome was unknown"
        if kind == "not_happened":
            assert all(self.now >= call.claim.deadline for call in self.open)
        if kind == "redo" and self.open and not self.succeeded:
            assert record.provider_key == before.provider_key
        if kind in ("redo", "not_happened"):
            self.open = []
        self.permitted = kind in ("retry", "redo")
        self.succeeded = kind == "happened"

    @precondition(lambda self: self.unchecked)
    @invariant()
    def no_success_is_lost_and_history_only_grows(self):
        self.unchecked = False
        record = self.run(read(self.store, self.id))
        attempts, decided = history = self.run(self.store.history(self.id))
        for old, new in zip(self.history, history, strict=True):
            assert new[: len(old)] == old
        self.history = history
        if record is not None:
            assert [a.number for a in attempts] == list(range(1, record.attempt))
            assert (record.state is State.SUCCEEDED) == self.succeeded
            kept = {record.output, *(a.output for a in attempts), *(d.data for d in decided)}
            assert self.outputs <= kept


def walk_the_rare_paths(new):
    """Which paths the search reaches changes with Hypothesis, so these are always taken."""
    for window, ending in ((False, State.FAILED_RETRYABLE), (True, State.AMBIGUOUS)):
        machine = new()
        machine.declare(window=window, lookup=False, backoff=not window)
        machine.call_fails(ending, sure=False, key=False)
        machine.time_passes(12, arrives=True)
        machine.no_success_is_lost_and_history_only_grows()
    for kind, thaws in ((None, "now"), ("not_happened", "after a retry")):
        machine = new()
        machine.declare(window=False, lookup=kind is None, backoff=False)
        machine.a_frozen_worker_is_given_up_on(kind, thaws)
        machine.operator_decides("redo", stale=0)
        machine.no_success_is_lost_and_history_only_grows()


def test_no_order_of_events_repeats_a_call_or_loses_a_success(store_url):
    store, seen = SqlStore(store_url), set()
    with asyncio.Runner() as runner:
        runner.run(store.open())
        new = partial(OneRecord, store, runner.run, itertools.count(1), seen)
        try:
            walk_the_rare_paths(new)
            run_state_machine_as_test(
                new,
                settings=settings(
                    max_examples=EXAMPLES,
                    stateful_step_count=30,
                    derandomize=True,
                    database=None,
                    deadline=None,
                    suppress_health_check=list(HealthCheck),
                ),
            )
        finally:
            runner.run(store.close())
    # The run proves little unless it reached these.
    flags = {Flag.LATE_SUCCESS, Flag.POSSIBLE_DUPLICATE}
    assert seen >= {"resend", "backoff", "retry", "redo", "not_happened", "not found", *flags}
