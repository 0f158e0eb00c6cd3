"""Evidence, in any order and repeated, among calls, crashes, lookups, decisions and undos."""

import asyncio
import itertools
import os
import random
from collections import Counter
from functools import partial

from counterfoil import State
from counterfoil.core import decisions, evidence, flags, observations, reports
from counterfoil.core.admission import admit
from counterfoil.core.decisions import DecisionRequest, Resolution
from counterfoil.core.errors import Refused
from counterfoil.core.observations import Evidence
from counterfoil.core.record import BackoffSchedule, CallGuarantees, Flag, Moment
from counterfoil.core.reports import CallFailure, CallSuccess
from counterfoil.sagas import rules as undos
from counterfoil.store import SqlStore
from counterfoil.store.protocol import read
from counterfoil.testing.store_suite import request

SEEDS = int(os.environ.get("COUNTERFOIL_TEST_EXAMPLES", "100")) * 20
STEPS, TIMEOUT, WITHIN = 40, 10.0, 200.0
FAILURES = {
    "refused": State.DLQ,
    "busy": State.FAILED_RETRYABLE,
    "lost": State.AMBIGUOUS,
    "asked": State.USER_ACTION_REQUIRED,
}


class World:
    """One command id. It keeps its own account of what the provider did and has said.

    A write is named by its receipt, which is also its reference and its output.
    """

    def __init__(self, seed, seen):
        self.random, self.seen = random.Random(seed), seen
        self.id, self.now, self.record = f"a:{seed}", 1000.0, None
        self.terms = CallGuarantees(
            self.maybe(500.0), self.maybe(5.0), self.maybe(BackoffSchedule(5, 1.0, 1.0, 1.0))
        )
        self.numbers = itertools.count()
        self.calls = []  # Claimed, and not yet reported.
        self.writes = {}  # The call that made each write, by receipt.
        self.unfinished, self.returned, self.events = [], set(), []
        # The provider keys under which the store was told that the provider has a write.
        self.barred = set()
        self.refusals = 0
        self.has_undo = self.random.random() < 0.3
        self.known_to_have_written = set()  # These are generations.

    def maybe(self, value):
        return self.random.choice([value, None])

    def apply(self, rule):
        change = rule(self.record, Moment(self.now))
        self.record = change.record if change else self.record

    def run(self):
        actions = [self.ask] * 3 + [self.end_call] * 3 + [self.deliver] * 4
        actions += [self.wait, self.wait, self.finish, self.finish, self.look_up, self.decide]
        actions += [self.undo] * self.has_undo
        if self.random.random() < 0.05:
            self.say("happened", self.write(None))
        for _ in range(STEPS):
            before, action = self.record, self.random.choice(actions)
            action()
            if before is not None and action not in (self.decide, self.undo):
                assert before.state is not State.SUCCEEDED or self.record.state is State.SUCCEEDED
                assert set(before.extra_flags) <= set(self.record.extra_flags)
            if self.record is not None:
                self.seen.update([self.record.state, *self.record.flags])
                assert self.refusals or not self.record.disputed

    def wait(self):
        self.now += self.random.choice([1, 12, 30, 250])
        self.apply(evidence.expire)

    def ask(self):
        token = f"token-{next(self.numbers)}"
        self.apply(partial(admit, request(self.id, token, terms=self.terms, timeout=TIMEOUT)))
        if self.record.claim is not None and self.record.claim.token == token:
            assert self.record.provider_key not in self.barred, "sent a write that was reported"
            assert not self.record.unwanted, "sent a write that is no longer wanted"
            self.seen[self.record.cause] += 1
            self.calls.append(self.record)

    def write(self, call):
        self.writes[receipt := f"r{next(self.numbers)}"] = call
        return receipt

    def say(self, outcome, receipt, reference=None):
        """The provider queues a webhook, with some of the names that it has for the write."""
        call = self.writes[receipt]
        output = f'"{receipt}"' if outcome == "happened" and self.random.random() < 0.7 else None
        names = self.maybe(call and call.provider_key), self.maybe(reference), self.maybe(receipt)
        self.events.append((receipt, Evidence(outcome, "provider", *names, output)))

    def end_call(self):
        if not self.calls:
            return
        call = self.calls.pop(self.random.randrange(len(self.calls)))
        fate = self.random.choice(["made", "accepted", "accepted", *FAILURES])
        receipt = self.write(call)
        if fate == "made":
            self.say("happened", receipt)
            report = partial(reports.succeeded, call, CallSuccess(f'"{receipt}"'))
        elif fate == "accepted":
            self.unfinished.append(receipt)
            accepted = CallFailure(State.ACCEPTED, reference=receipt, completes_within=WITHIN)
            report = partial(reports.failed, call, accepted)
        else:
            if fate == "refused":
                self.refusals += 1
                self.say("failed", receipt)
            elif fate in ("lost", "asked") and self.maybe(True):
                self.say("happened", receipt)
            failure = CallFailure(FAILURES[fate], new_key=self.maybe(True))
            report = partial(reports.failed, call, failure)
        # The webhook may outrun the reply, and the worker may crash before it saves that.
        if self.random.random() < 0.3:
            self.finish()
            self.deliver()
        if self.random.random() < 0.3:
            self.seen["crash"] += 1
            return
        current = call.attempt >= self.record.chain
        self.apply(report)
        is_calling = self.record.state is State.DISPATCHING and self.record.claim == call.claim
        assert not is_calling, "dropped the outcome of a call"
        if fate in ("made", "accepted") and current:
            self.barred.add(call.provider_key)

    def finish(self):
        if self.unfinished:
            receipt = self.unfinished.pop(0)
            for outcome in self.random.choice([["happened"], ["failed"], ["happened", "failed"]]):
                self.say(outcome, receipt, receipt)

    def deliver(self):
        if not self.events:
            return
        receipt, event = self.random.choice(self.events)
        before, call = self.record, self.writes[receipt]
        self.refusals += event.outcome == "failed"
        code, _ = observations.judge(self.id, event, before, Moment(self.now))
        self.apply(partial(observations.observe, self.id, event))
        self.seen[code] += 1
        after = self.record
        if after is None:
            return
        self.apply(partial(observations.observe, self.id, event))
        assert self.record == after, "a redelivery changed the record"
        ours = call is None or call.generation == after.generation
        moved = before is not None and before.state is not after.state
        if event.outcome == "failed" and moved:
            # A provider that drops repeats has one write for a call and its resends.
            by_reference = event.reference is not None and call.chain == after.chain
            assert after.state is State.DLQ and (call.attempt == after.attempt or by_reference)
        if event.outcome == "happened" and code in ("applied", "needs_output", "early"):
            self.barred.add(after.provider_key)
            if not ours and call.generation in self.known_to_have_written:
                raise AssertionError("an earlier generation vouched for this one")
        if event.outcome == "happened" and ours and after.generation == 1:
            assert code == "duplicate" or after.flags or after.confirmed or after.output

    def undo(self):
        """An operator lets the write go, or a worker takes that as far as it can."""
        if (seen := self.record) is None or seen.unclaimed:
            return
        if not seen.unwanted:
            order = DecisionRequest(self.id, seen.attempt, "kim", "why")
            self.apply(partial(undos.undo_for_operator, order, "a.undo"))
        elif undos.needs_undo(seen):
            self.apply(partial(undos.begin, seen))
            if undos.may_send(seen, self.record):
                assert not seen.disputed, "undid a write that may have failed"
                self.apply(partial(undos.reversed_by, "a.undo:1", seen))
                self.seen["reversed"] += 1
        else:
            self.apply(undos.settle)
            if self.record.state is State.UNDONE and not self.record.reversed:
                assert seen.provider_key not in self.barred or self.refusals, "lost an undo"

    def look_up(self):
        if self.record is None or not evidence.lookup_due(self.record, self.now):
            return
        self.apply(evidence.begin_lookup)
        # The provider's search may lag for ever behind a write that it has reported.
        self.apply(partial(evidence.end_lookup, self.record, self.now, True))
        if self.record.state is State.FAILED_RETRYABLE:
            assert self.record.provider_key not in self.barred, "believed an absence"
            self.seen["not found"] += 1

    def decide(self):
        if (before := self.record) is None:
            return
        order = DecisionRequest(self.id, before.attempt, "kim", "why")
        kind = self.random.choice(["retry", "redo", "redo", "dismiss", *Resolution])
        rule = {
            "retry": partial(decisions.retry, order, False),
            "redo": partial(decisions.redo, order, None, False),
            "dismiss": partial(flags.dismiss, order, self.random.choice([*before.flags, None])),
        }.get(kind) or partial(decisions.resolve, order, kind, '"typed"')
        try:
            self.apply(rule)
        except Refused:
            return
        self.seen[str(kind)] += 1
        if before.state is State.SUCCEEDED:
            self.known_to_have_written |= {before.generation}
        if kind in ("redo", "not_happened"):
            self.barred.discard(before.provider_key)


class StoredWorld(World):
    """The same, with each rule applied by a store and its record read back."""

    def __init__(self, seed, seen, store, run):
        super().__init__(seed, seen)
        self.store, self.wait_for = store, run

    def apply(self, rule):
        update = self.store.update(self.id, lambda record, _: rule(record, Moment(self.now)))
        written = self.wait_for(update).record
        self.record = self.wait_for(read(self.store, self.id))
        assert self.record == written


def play(world):
    try:
        world.run()
    except Exception as error:
        error.add_note(f"The seed is in the id of {world.record}")
        raise


def test_no_order_of_evidence_repeats_a_write_or_settles_the_wrong_one():
    seen = Counter()
    for seed in range(SEEDS):
        play(World(seed, seen))
    # The run proves little unless it reached these.
    codes = set(observations.ObservationCode) - {"bad_output"}
    raised = {Flag.LATE_SUCCESS, Flag.POSSIBLE_DUPLICATE, Flag.CONTRADICTED}
    events = {"crash", "resend", "backoff", "not found", "retry", "redo", "dismiss", *Resolution}
    assert not ({*State, "reversed"} | codes | raised | events) - seen.keys()


def test_a_store_keeps_all_that_those_rules_need(store_url):
    store = SqlStore(store_url)
    with asyncio.Runner() as runner:
        runner.run(store.open())
        try:
            for seed in range(SEEDS // 200):
                stored, plain = (
                    StoredWorld(seed, Counter(), store, runner.run),
                    World(seed, Counter()),
                )
                play(stored)
                play(plain)
                assert stored.record._replace(version=0) == plain.record
        finally:
            runner.run(store.close())
