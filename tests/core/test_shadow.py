"""Whatever shadow mode's tries do, their record is safe for an enforcing worker to act on."""

from hypothesis import given, settings
from hypothesis import strategies as st

from counterfoil.core import observations, shadow
from counterfoil.core.admission import Caller, ClaimRequest, admit
from counterfoil.core.record import BackoffSchedule, CallGuarantees, Flag, Moment
from counterfoil.core.reports import CallFailure, CallSuccess
from counterfoil.core.shadow_tally import SHADOW, Finding
from counterfoil.core.values import State

BACKOFF = CallGuarantees(backoff=BackoffSchedule(1000, 1.0, 1.0, 1.0))
WINDOW = BACKOFF._replace(resend_within=3600.0)
BUSY, LOST = CallFailure(State.FAILED_RETRYABLE), CallFailure(State.AMBIGUOUS)
PROVEN = [BUSY, CallFailure(State.DLQ), CallFailure(State.USER_ACTION_REQUIRED)]
MADE = CallSuccess('"made"')


def request(token, number=1, *, activity="a", input="x", terms=BACKOFF, predates=False):
    caller = Caller(activity=activity, activity_try=number, predates=predates)
    return ClaimRequest("pay:A", "pay", input, input, None, terms, caller, token, 10.0)


class Store:
    """Applies each rule twice, as the engine does after a reply that was lost."""

    def __init__(self):
        self.record, self.now = None, 0.0

    def apply(self, rule, *args):
        self.now += 0.1
        for _ in range(2):
            change = rule(*args, self.record, Moment(self.now))
            self.record = change.record if change else self.record
        return self.record

    def begin(self, number, late=False, **options):
        asked = request(f"{SHADOW}{number}{options}", number, **options)
        differs = self.record is not None and self.record.fingerprint != asked.fingerprint
        one = shadow.Try(asked, differs, late)
        return one, self.apply(shadow.begin, one)

    def run(self, number, outcome, **options):
        return self.apply(shadow.end, *self.begin(number, **options), outcome)

    def lets_enforcing_call(self, number=1, **options):
        self.now += 30
        for _ in range(2):
            self.apply(admit, request("enforcing", number, **options))
        return self.record.claim.token == "enforcing"


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([MADE, LOST, None, *PROVEN]), min_size=1, max_size=5), st.data())
def test_tries_in_any_order_are_counted_and_never_hidden(outcomes, data):
    """An outcome of None is a crash."""
    store, begun = Store(), {}
    for index in data.draw(st.permutations([*range(len(outcomes))] * 2)):
        if index not in begun:
            begun[index] = store.begin(1, activity=str(index))
        elif outcomes[index] is not None:
            store.apply(shadow.end, *begun[index], outcomes[index])
    made, unknown = outcomes.count(MADE), outcomes.count(LOST) + outcomes.count(None)
    found = store.record.shadow.findings(store.now + 60)
    assert store.record.shadow.tries == len(outcomes)
    assert (Finding.TWICE in found) == (made > 1)
    assert (Finding.MAYBE_TWICE in found) == (made <= 1 < made + unknown)
    assert (Finding.UNKNOWN in found) == (unknown > 0)
    assert (store.record.state is State.SUCCEEDED) == (made > 0)
    if made or unknown:
        assert not store.lets_enforcing_call()
    elif set(outcomes) == {BUSY}:
        assert store.lets_enforcing_call()


def test_a_try_that_no_worker_recorded_leaves_the_write_in_doubt():
    first_unseen, second_unseen, last_unseen, none_unseen = (Store() for _ in range(4))
    first_unseen.run(2, BUSY, terms=WINDOW)
    for store in (second_unseen, last_unseen, none_unseen):
        store.run(1, BUSY, terms=WINDOW)
    second_unseen.run(3, BUSY, terms=WINDOW)
    assert not first_unseen.lets_enforcing_call(3, terms=WINDOW)
    assert not second_unseen.lets_enforcing_call(4, terms=WINDOW)
    assert not last_unseen.lets_enforcing_call(3, terms=WINDOW, predates=True)
    assert none_unseen.lets_enforcing_call(2, terms=WINDOW, predates=True)


def test_a_resend_needs_one_input_and_true_times():
    plain, late, changed = Store(), Store(), Store()
    plain.run(1, LOST, terms=WINDOW)
    late.run(1, LOST, terms=WINDOW, late=True)
    changed.run(1, LOST, terms=WINDOW, input="y")
    changed.run(2, LOST, terms=WINDOW)
    resent = [store.lets_enforcing_call(terms=WINDOW) for store in (plain, late, changed)]
    assert resent == [True, False, False]


def test_a_repeat_that_the_provider_drops_is_not_a_second_write():
    store = Store()
    store.run(1, LOST, terms=WINDOW)
    store.run(2, MADE, terms=WINDOW)
    assert store.record.shadow.findings(store.now) == [Finding.UNKNOWN]
    store.now += 3600
    store.run(1, MADE, activity="b", terms=WINDOW)
    assert Finding.TWICE in store.record.shadow.findings(store.now)


def test_two_inputs_at_once_keep_the_output_with_its_own_input():
    store = Store()
    first, second = store.begin(1, input="x"), store.begin(1, activity="b", input="y")
    store.apply(shadow.end, *first, CallSuccess("of x"))
    record = store.apply(shadow.end, *second, CallSuccess("of y"))
    assert (record.input, record.output) == ("x", "of x")
    assert record.shadow.findings(store.now) == [Finding.CONFLICT]


def test_a_call_that_missed_an_enforced_record_flags_it():
    store = Store()
    store.apply(admit, request("enforcing"))
    one, record = store.begin(1, activity="b", late=True)
    assert record.shadow is None
    assert store.apply(shadow.end, one, None, MADE).flag is Flag.POSSIBLE_DUPLICATE


def test_temporal_may_retry_for_ever():
    store = Store()
    for number in range(1, 1100):
        store.run(number, LOST)
    assert store.record.shadow.unknown == 1099


def report(store, outcome="happened", output='"reported"'):
    return store.apply(
        observations.observe, "pay:A", observations.Evidence(outcome, "hook", output=output)
    )


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([MADE, LOST, *PROVEN]), min_size=1, max_size=3), st.data())
def test_the_providers_word_stops_no_try_and_is_never_forgotten(outcomes, data):
    words = [("happened", '"reported"'), ("happened", None), ("failed", None)]
    said = data.draw(st.lists(st.sampled_from(words), min_size=1, max_size=2))
    store, begun = Store(), {}
    for event in data.draw(st.permutations([*said, *[*range(len(outcomes))] * 2])):
        if event in said:
            report(store, *event)
        elif event not in begun:
            begun[event] = one, record = store.begin(1, activity=str(event), terms=WINDOW)
            assert record.shadow.is_running(one.request.token)
        else:
            store.apply(shadow.end, *begun[event], outcomes[event])
    assert store.record.shadow.made == outcomes.count(MADE)
    if any(outcome == "happened" for outcome, _ in said):
        assert not store.lets_enforcing_call(terms=WINDOW)


def test_a_webhook_that_outruns_the_reply_is_no_repeat():
    store = Store()
    begun = store.begin(1)
    report(store)
    change = shadow.end(*begun, MADE, store.record, Moment(store.now))
    assert "repeated" not in [decision.kind for decision in change.decisions]
    assert (change.record.flags, change.record.shadow.findings(store.now)) == ((), [])


def test_a_key_that_never_changes_does_not_fill_the_history():
    store, listed = Store(), 0
    for number in range(150):
        change = shadow.end(*store.begin(1, activity=str(number)), MADE, store.record, Moment(0))
        store.record, listed = change.record, listed + len(change.decisions)
    assert (listed, store.record.shadow.made) == (99, 150)
