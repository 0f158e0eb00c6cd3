"""Unknown outcomes that resends and lookups settle, and those that they must not."""

import asyncio
from functools import partial

from counterfoil import Backoff, RetryableFailure, TerminalFailure
from counterfoil.core import evidence, reports
from counterfoil.core.admission import Caller, ClaimRequest, admit
from counterfoil.core.record import BackoffSchedule, CallGuarantees
from tests.recovery.helpers import failure, park, start, together
from tests.recovery.provider import LOST_REPLY, LOST_REQUEST, Payment, Provider, receipt, s
from tests.support import eventually
from tests.support.rig import Rig, outcome


async def test_an_unknown_outcome_is_resent_with_the_same_key_while_the_window_is_open(rig):
    provider = Provider(keys=True)
    charge = provider.command(resend_within=s(100), retryable=ConnectionRefusedError)

    async def resent(order, first, **options):
        provider.script(order, first)
        assert await rig.execute(charge, Payment(order), timeout=s(2), **options) == receipt(order)
        assert provider.count(order) == (2, 1)
        one, two = provider.calls(order)
        assert one == two
        history = (await rig.record(f"charge:{order}")).history
        # On a busy machine a deadline this short can pass first, which adds an attempt and no call.
        earlier, later = [attempt for attempt in history if "TooLate" not in attempt.reason]
        assert (earlier.state, later.cause) == ("AMBIGUOUS", "resend")
        assert later.started_at - earlier.started_at >= s(2)

    async def whose_call_would_not_fit():
        provider.script("long", LOST_REPLY)
        error = await failure(rig.execute(charge, Payment("long"), timeout=s(50)))
        assert (error.state, error.retry_in, provider.count("long")) == ("AMBIGUOUS", None, (1, 1))

    async def meets(order, answer):
        provider.script(order, LOST_REPLY, *[answer] * 10)
        handle = await start(rig, charge, order, timeout=s(2))

        async def resend_failed():
            record = await rig.record(f"charge:{order}")
            return type(answer).__name__ in record.reason and record

        record = await eventually(resend_failed)
        assert record.state == "AMBIGUOUS"
        assert "says nothing of the first call" in record.reason
        await handle.terminate()

    async def meets_the_providers_own_answer(order, answer, state):
        provider.script(order, LOST_REQUEST, answer)
        error = await failure(rig.execute(charge, Payment(order), timeout=s(2)))
        assert (error.state, provider.count(order)) == (state, (2, 0))

    async with rig.worker(charge):
        await together(
            resent("reply", LOST_REPLY),
            resent("request", LOST_REQUEST),
            resent("local", LOST_REPLY, local=True),
            whose_call_would_not_fit(),
            meets("refused", ConnectionRefusedError()),
            meets("expired-api-key", TerminalFailure("401")),
            meets_the_providers_own_answer("declined", TerminalFailure(conclusive=True), "DLQ"),
            meets_the_providers_own_answer(
                "busy", RetryableFailure(conclusive=True), "FAILED_RETRYABLE"
            ),
        )


async def test_an_outage_that_carries_a_due_resend_past_the_window_cancels_it(rig):
    provider = Provider(keys=True)
    charge = provider.command(resend_within=s(5.5))
    provider.script("A", LOST_REPLY)
    async with rig.worker(charge, max_cached_workflows=0):
        handle = await start(rig, charge, "A", timeout=s(2), park_for=s(0))
        await rig.record("charge:A", "AMBIGUOUS")
    await asyncio.sleep(3.5)  # the outage
    async with rig.worker(charge):
        assert (await failure(outcome(handle))).state == "AMBIGUOUS"
    history = await handle.fetch_history()
    assert "It goes on by itself" in history.to_json()
    assert provider.count("A") == (1, 1)


async def test_a_later_deploy_cannot_vouch_for_an_earlier_call(rig):
    provider = Provider()
    provider.script("A", LOST_REQUEST)
    async with rig.worker(before := provider.command()):
        await failure(rig.execute(before, Payment("A"), timeout=s(1)))
    after = provider.command(resend_within=s(600), lookup=True, settle=s(0), retry=Backoff())
    async with rig.worker(after):
        error = await failure(rig.execute(after, Payment("A"), timeout=s(1)))
    assert (error.state, error.retry_in, provider.count("A")) == ("AMBIGUOUS", None, (1, 0))


async def test_a_lookup_finds_at_any_time_and_its_silence_counts_only_after_settle(rig):
    provider = Provider()
    charge = provider.command(lookup=True, settle=s(2))

    async def found():
        provider.script("A", LOST_REPLY)
        assert await rig.execute(charge, Payment("A"), timeout=s(600)) == receipt("A")
        assert [(d.kind, d.by) for d in (await rig.record("charge:A")).decisions] == [
            ("found", "lookup")
        ]
        assert provider.count("A") == (1, 1)

    async def too_early():
        provider.script("B", LOST_REQUEST)
        await park(rig, charge, "B", "AMBIGUOUS", timeout=s(600))
        assert "B" in provider.lookups
        assert (await rig.record("charge:B")).state == "AMBIGUOUS"

    async def settled():
        provider.script("C", LOST_REQUEST)
        handle = await park(rig, charge, "C", "FAILED_RETRYABLE", timeout=s(1))
        record = await rig.record("charge:C")
        assert record.decisions[0].at - record.history[0].started_at >= s(3)
        await rig.control.retry("charge:C")
        assert await outcome(handle) == receipt("C")
        one, two = provider.calls("C")
        assert one.key == two.key

    async with rig.worker(charge):
        await together(found(), too_early(), settled())


async def test_a_lookup_that_raises_proves_nothing_and_goes_on_for_an_orphan(rig):
    provider = Provider()
    charge = provider.command(lookup=True, settle=s(0), retry=Backoff(initial=s(0)))
    provider.script("A", LOST_REPLY)
    provider.lookup_error = ConnectionRefusedError()
    async with rig.worker(charge):
        handle = await park(rig, charge, "A", "AMBIGUOUS", timeout=s(1))
        await eventually(lambda: len(provider.lookups) >= 2)
        await handle.terminate()
        assert (await rig.record("charge:A")).state == "AMBIGUOUS"
        provider.lookup_error = None
        assert (await rig.record("charge:A", "SUCCEEDED")).output == receipt("A")
    assert provider.count("A") == (1, 1)


async def test_word_that_the_call_is_still_running_overrules_a_lookup_that_found_nothing(rig):
    terms = CallGuarantees(settle=0.0, backoff=BackoffSchedule(5, 0.0, 1.0, 0.0))
    request = ClaimRequest("charge:A", "charge", "f", "{}", None, terms, Caller(), "first", 1.0)

    async def apply(step, later):
        def shifted(record, at):
            return step(record, at._replace(now=at.now + later))

        return await rig.store.update("charge:A", shifted)

    async with rig.control:
        _, claimed, _ = await apply(partial(admit, request), 0)
        # The worker cannot reach the store, so another one's sweep settles the record.
        _, asked, now = await apply(evidence.expire, 10)
        _, settled, _ = await apply(partial(evidence.end_lookup, asked, now + 10, True), 10)
        assert settled.state == "FAILED_RETRYABLE"
        await apply(partial(reports.still_running, claimed), 10)
        _, record, _ = await apply(partial(admit, request._replace(token="second")), 11)
    assert (record.state, record.attempt) == ("AMBIGUOUS", 1)


async def test_not_found_counts_only_from_the_task_queue_that_made_the_call(
    temporal_address, store_url
):
    # One command, deployed once for each account at the provider.
    ours, theirs = Provider(), Provider()
    home, other = [await Rig.connect(temporal_address, store_url) for _ in range(2)]
    options = {"lookup": True, "settle": s(0), "retry": Backoff(initial=s(0))}
    charge = ours.command(**options)
    ours.script("A", LOST_REPLY)
    ours.lookup_error = ConnectionRefusedError()
    async with home.worker(charge, max_cached_workflows=0):
        handle = await park(home, charge, "A", "AMBIGUOUS", timeout=s(1))
    await asyncio.sleep(2)  # the deadline and `settle`
    async with other.worker(theirs.command(**options)):
        await eventually(lambda: theirs.lookups)
    ours.lookup_error = None
    async with home.worker(charge):
        assert await outcome(handle) == receipt("A")
    assert ours.count("A") == (1, 1)
