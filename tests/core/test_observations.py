"""Each cell of the table of evidence, on the pure rules."""

from functools import partial

import pytest

from counterfoil import State
from counterfoil.core import decisions, evidence, flags, reports
from counterfoil.core.admission import admit
from counterfoil.core.decisions import DecisionRequest, Resolution
from counterfoil.core.errors import Refused
from counterfoil.core.observations import Evidence, judge
from counterfoil.core.record import BackoffSchedule, CallGuarantees, Flag, Moment
from counterfoil.core.reports import CallFailure, CallSuccess
from counterfoil.testing.store_suite import request

EAGER = CallGuarantees(resend_within=1e6, settle=1.0, backoff=BackoffSchedule(9, 1.0, 1.0, 1.0))
LATE, TWICE, CONTRADICTED = Flag.LATE_SUCCESS, Flag.POSSIBLE_DUPLICATE, Flag.CONTRADICTED


class Write:
    """One record of a command that resends, looks up and retries whenever it may."""

    def __init__(self, state=None):
        self.record, self.now, self.calls = None, 1000.0, []
        if state is not None:
            self.ask()
        if state is State.PENDING:
            self.end(State.FAILED_RETRYABLE).decide("retry")
        elif state not in (None, State.DISPATCHING):
            self.end(state)

    def apply(self, rule):
        change = rule(self.record, Moment(self.now))
        self.record = change.record if change else self.record
        return self

    def ask(self):
        """A caller comes back much later. Returns whether it may call."""
        self.now += 100
        token = f"token-{self.now}"
        for _ in range(2):
            self.apply(partial(admit, request("a:1", token, terms=EAGER, timeout=10)))
        claimed = self.record.claim is not None and self.record.claim.token == token
        self.calls += [self.record] * claimed
        return claimed

    def end(self, state, reference="ref", call=-1):
        if state is State.SUCCEEDED:
            return self.apply(partial(reports.succeeded, self.calls[call], CallSuccess('"own"')))
        failure = CallFailure(state, reference=reference, completes_within=5000.0)
        return self.apply(partial(reports.failed, self.calls[call], failure))

    def decide(self, kind):
        order = DecisionRequest("a:1", self.record.attempt, "kim", "why")
        self.now += 20
        if kind in tuple(Resolution):
            return self.apply(partial(decisions.resolve, order, Resolution(kind), '"typed"'))
        rules = {
            "retry": partial(decisions.retry, order, False),
            "redo": partial(decisions.redo, order, None, False),
            "dismiss": partial(flags.dismiss, order, None),
        }
        return self.apply(rules[kind])

    def hear(self, outcome, **names):
        given = Evidence(outcome, "test", output='"theirs"' if outcome == "happened" else None)
        code, change = judge("a:1", given._replace(**names), self.record, Moment(self.now))
        self.record = change.record if change else self.record
        return (code, self.record.state, *self.record.flags) if self.record else (code,)


@pytest.mark.parametrize(
    ("state", "happened", "failed"),
    [
        (State.AMBIGUOUS, ("applied", "SUCCEEDED"), ("applied", "DLQ")),
        (State.ACCEPTED, ("applied", "SUCCEEDED"), ("applied", "DLQ")),
        (State.USER_ACTION_REQUIRED, ("applied", "SUCCEEDED"), ("applied", "DLQ")),
        (State.DISPATCHING, ("applied", "SUCCEEDED"), ("kept", "DISPATCHING")),
        (State.FAILED_RETRYABLE, ("applied", "SUCCEEDED", LATE), ("kept", "FAILED_RETRYABLE")),
        (State.PENDING, ("applied", "SUCCEEDED", LATE), ("kept", "PENDING")),
        (State.DLQ, ("applied", "SUCCEEDED", LATE), ("agrees", "DLQ")),
        (State.SUCCEEDED, ("agrees", "SUCCEEDED"), ("flagged", "SUCCEEDED", CONTRADICTED)),
        (None, ("early", "SUCCEEDED"), ("early",)),
    ],
)
def test_each_state_takes_each_outcome_once(state, happened, failed):
    for outcome, expected in (("happened", happened), ("failed", failed)):
        write = Write(state)
        assert write.hear(outcome) == expected
        once = write.record
        write.hear(outcome)
        assert write.record is once
        assert outcome == "failed" or not write.ask()


@pytest.mark.parametrize("state", [None, *(s for s in State if s not in ("SUCCEEDED", "UNDONE"))])
def test_a_success_without_its_output_stops_every_send_until_the_output_comes(state):
    write = Write(state)
    assert write.hear("happened", output=None)[0] in ("needs_output", "early")
    if state is State.DISPATCHING:
        write.end(State.FAILED_RETRYABLE)
    assert not write.ask()
    write.apply(partial(evidence.end_lookup, write.record, write.now, True))
    assert not write.ask()
    with pytest.raises(Refused):
        write.decide("not_happened")
    assert write.hear("happened")[:2] == ("applied", "SUCCEEDED")
    assert write.record.output == '"theirs"'


def test_a_refusal_settles_a_resent_write_only_by_its_reference():
    write = Write(State.AMBIGUOUS)
    assert write.ask()
    write.end(State.ACCEPTED)
    assert write.hear("failed") == ("kept", "ACCEPTED")
    assert write.hear("failed", provider_key=write.record.provider_key) == ("kept", "ACCEPTED")
    assert write.hear("failed", reference="another") == ("kept", "ACCEPTED")
    assert write.hear("failed", reference="ref") == ("applied", "DLQ")


def test_a_refusal_of_a_key_that_only_one_call_used_settles_it():
    write = Write(State.DLQ).decide("redo")
    first_key = write.calls[0].provider_key
    assert write.ask()
    write.end(State.AMBIGUOUS)
    assert write.hear("failed", provider_key=first_key) == ("kept", "AMBIGUOUS")
    assert write.hear("failed", provider_key=write.record.provider_key) == ("applied", "DLQ")


@pytest.mark.parametrize(
    ("ending", "state", "flagged"),
    [
        (State.AMBIGUOUS, State.DLQ, ()),
        (State.ACCEPTED, State.DLQ, ()),
        (None, State.DLQ, ()),
        (State.FAILED_RETRYABLE, State.FAILED_RETRYABLE, ()),
        (State.SUCCEEDED, State.SUCCEEDED, (CONTRADICTED,)),
    ],
)
def test_a_refusal_in_mid_call_counts_when_the_call_ends(ending, state, flagged):
    write = Write(State.DISPATCHING)
    write.hear("failed")
    write.end(ending) if ending else write.ask()
    assert (write.record.state, write.record.flags) == (state, flagged)


def test_a_call_that_is_refused_after_its_write_was_reported_is_contradicted():
    write = Write(State.DISPATCHING)
    write.hear("happened")
    assert write.end(State.DLQ).record.disputed


def test_a_redelivered_refusal_of_an_earlier_attempt_does_not_contradict_its_retry():
    write = Write(State.FAILED_RETRYABLE)
    write.hear("failed", receipt="r1")
    assert write.ask()
    write.end(State.SUCCEEDED)
    assert write.hear("failed", receipt="r1") == ("duplicate", "SUCCEEDED")


@pytest.mark.parametrize("order", [("happened", "failed"), ("failed", "happened")])
def test_both_outcomes_in_either_order_wait_for_a_person(order):
    write = Write(State.ACCEPTED)
    for outcome in order:
        write.hear(outcome, reference="ref")
    assert write.record.state is State.SUCCEEDED and write.record.disputed


def test_a_second_receipt_is_flagged_and_stays_dismissed():
    write = Write(State.SUCCEEDED)
    assert write.hear("happened", receipt="r1") == ("agrees", "SUCCEEDED")
    assert write.hear("happened", receipt="r1", reference="x") == ("agrees", "SUCCEEDED")
    assert write.hear("happened", receipt="r2") == ("flagged", "SUCCEEDED", TWICE)
    assert write.decide("dismiss").hear("happened", receipt="r2") == ("duplicate", "SUCCEEDED")


def test_last_months_write_does_not_vouch_for_todays():
    write = Write(State.SUCCEEDED).decide("redo")
    assert write.ask()
    write.end(State.AMBIGUOUS)
    old, new = (call.provider_key for call in write.calls)
    assert write.hear("happened", receipt="r1") == ("kept", "AMBIGUOUS")
    assert write.hear("happened", provider_key=old, receipt="r1") == ("kept", "AMBIGUOUS")
    assert write.hear("happened", provider_key=new, receipt="r2") == ("applied", "SUCCEEDED")
    assert write.hear("failed", provider_key=old) == ("kept", "SUCCEEDED")
    assert write.hear("happened", receipt="r3") == ("flagged", "SUCCEEDED", TWICE)


def test_the_id_settles_a_later_generation_if_no_earlier_one_wrote():
    write = Write(State.DLQ).decide("redo")
    assert write.ask()
    assert write.end(State.AMBIGUOUS).hear("happened") == ("applied", "SUCCEEDED")


def test_a_write_by_a_key_that_had_failed_stops_its_redo():
    write = Write(State.DLQ).decide("redo")
    key = write.calls[0].provider_key
    assert write.hear("happened", provider_key=key) == ("flagged", "AMBIGUOUS", TWICE)
    assert not write.ask()


def test_a_contradicted_write_is_sent_again_only_by_two_decisions_and_with_a_new_key():
    write = Write(State.ACCEPTED)
    write.hear("happened", receipt="r1")
    write.hear("failed", receipt="r1")
    assert not write.decide("not_happened").ask()
    assert write.hear("happened", receipt="r1") == ("duplicate", "FAILED_RETRYABLE")
    assert write.decide("retry").ask()
    assert write.record.generation == 2
    assert write.end(State.AMBIGUOUS).hear("happened") == ("kept", "AMBIGUOUS")


def test_an_accepted_write_is_never_resent_and_its_absence_proves_nothing():
    write = Write(State.ACCEPTED)
    for state in (State.ACCEPTED, State.AMBIGUOUS):
        assert not write.ask()
        write.apply(evidence.begin_lookup)
        write.apply(partial(evidence.end_lookup, write.record, write.now + 50, True))
        assert not write.ask()
        assert write.record.state is state
        write.now += 5000
    assert not write.decide("not_happened").ask()


def test_polls_grow_to_ten_minutes_and_do_not_run_out():
    write, waits = Write(State.ACCEPTED), []
    for _ in range(14):
        waits.append(write.record.unknown.lookup_at - write.now)
        write.now += waits[-1]
        write.apply(evidence.begin_lookup)
        write.apply(partial(evidence.end_lookup, write.record, write.now, False))
    assert waits == [*(2**n for n in range(10)), 600, 600, 600, 600]


@pytest.mark.parametrize("since", [(), ("not_happened",), ("not_happened", "retry")])
def test_an_acceptance_that_comes_late_calls_off_the_retry(since):
    write = Write(State.DISPATCHING)
    write.now += 11
    write.apply(evidence.expire)
    for kind in since:
        write.decide(kind)
    assert write.end(State.ACCEPTED).record.state is State.ACCEPTED
    assert not write.ask()


def test_a_call_that_is_refused_while_its_output_is_awaited_is_contradicted():
    write = Write(State.DISPATCHING)
    write.hear("happened", output=None)
    assert write.end(State.DLQ).record.disputed


@pytest.mark.parametrize(("reference", "flagged"), [("ref", ()), ("another", (TWICE,))])
def test_a_calls_reference_is_compared_with_what_was_reported(reference, flagged):
    write = Write(State.DISPATCHING)
    write.hear("happened", reference=reference)
    assert write.end(State.ACCEPTED).record.flags == flagged


@pytest.mark.parametrize(("reference", "flagged"), [("ref", ()), ("another", (TWICE,))])
def test_a_resend_is_accepted_after_the_call_that_it_repeats(reference, flagged):
    write = Write(State.DISPATCHING)
    assert write.ask() or write.ask()
    write.end(State.ACCEPTED, call=0).end(State.ACCEPTED, reference)
    assert (write.record.state, write.record.flags) == (State.ACCEPTED, flagged)


def test_a_late_reply_gives_the_reference_that_a_lookup_lacked():
    write = Write(State.DISPATCHING).end(State.ACCEPTED, None)
    assert write.end(State.ACCEPTED).record.reference == "ref"


def test_an_output_that_comes_during_the_only_poll_gets_a_look_of_its_own():
    write = Write(State.ACCEPTED)
    write.record = write.record._replace(terms=CallGuarantees())
    write.now += 1
    asked = write.apply(evidence.begin_lookup).record
    write.hear("happened", output=None)
    write.apply(partial(evidence.end_lookup, asked, write.now, False))
    assert evidence.lookup_due(write.record, write.now)
