import inspect
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from opentelemetry import trace
from temporalio.client import Client
from temporalio.contrib.opentelemetry import OpenTelemetryPlugin, TracingInterceptor
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from counterfoil import (
    CounterfoilPlugin,
    DuplicateCommand,
    TerminalFailure,
    command,
    execute,
    execute_many,
)
from counterfoil.delay import DelayClient
from counterfoil.engine.observer import CompositeObserver, Observer
from counterfoil.store import SqlStore
from counterfoil.telemetry.observer import Telemetry
from counterfoil.temporal.workflow import chunks
from tests.support import eventually
from tests.support.rig import NOW, Rig, outcome, parked
from tests.telemetry.conftest import CARD, pay, refund, ship


def ours(spans):
    return [span for span in spans() if span.instrumentation_scope.name == "counterfoil"]


@pytest.mark.parametrize("temporals", ["interceptor", "plugin"])
async def test_each_attempt_is_one_span_in_temporals_trace_and_a_replay_adds_none(
    spans, temporal_address, sqlite_url, temporals
):
    plugins, interceptors = [CounterfoilPlugin(sqlite_url)], []
    if temporals == "plugin":
        plugins.append(OpenTelemetryPlugin(add_temporal_spans=True))
    else:
        interceptors.append(TracingInterceptor())
    rig = Rig(await Client.connect(temporal_address, plugins=plugins, interceptors=interceptors))

    async def body():
        await execute(pay, "a", CARD)
        await execute(pay, "b", CARD, local=True)
        await execute_many(pay, [("c", CARD), ("d", CARD)])
        await execute(ship, "e")

    # With no cache, every workflow task replays all before it.
    async with rig.worker(pay, ship, max_cached_workflows=0):
        with trace.get_tracer("shop").start_as_current_span("checkout") as root:
            handle = await rig.start(body)
        await outcome(handle)
    replayer = Replayer(
        workflows=[rig.workflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        plugins=plugins,
        interceptors=interceptors,
    )
    await replayer.replay_workflow(await handle.fetch_history())

    attempts = sorted(ours(spans), key=lambda span: span.attributes["counterfoil.command_id"])
    assert [span.name for span in attempts] == ["Attempt:pay"] * 4 + ["Attempt:ship"]
    assert dict(attempts[0].attributes) == {
        "counterfoil.command": "pay",
        "counterfoil.command_id": "pay:a",
        "counterfoil.attempt": 1,
        "counterfoil.generation": 1,
        "counterfoil.cause": "first",
        "counterfoil.state": "SUCCEEDED",
        "counterfoil.recorded": False,
    }
    names = {span.context.span_id: span.name for span in spans()}
    for span in attempts:
        assert span.context.trace_id == root.get_span_context().trace_id
        assert names[span.parent.span_id].startswith("RunActivity:")
    [from_the_thread] = [span for span in spans() if span.name == "POST /labels"]
    assert names[from_the_thread.parent.span_id] == "Attempt:ship"


async def test_a_repeat_links_to_the_span_that_made_the_write(spans, sqlite_rig):
    async with sqlite_rig.worker(pay, ship) as rig:
        await rig.execute(pay, "a", CARD)
        await rig.execute(pay, "a", CARD)
        await rig.execute(ship, "a")
        with pytest.raises(DuplicateCommand):
            await rig.execute(ship, "a")
    paid, recorded, shipped, rejected = ours(spans)
    assert (recorded.name, rejected.name) == ("Recorded:pay", "Rejected:ship")
    assert recorded.attributes["counterfoil.recorded"] is True
    for repeat, first in ((recorded, paid), (rejected, shipped)):
        [link] = repeat.links
        assert link.context.trace_id == first.context.trace_id != repeat.context.trace_id
        assert link.context.span_id == first.context.span_id


async def test_each_delayed_attempt_is_a_trace_that_links_to_its_shard(
    spans, temporal_address, sqlite_url
):
    traced = {"interceptors": [TracingInterceptor()]}
    rig = await Rig.connect(temporal_address, sqlite_url, client=traced)
    async with rig.worker(pay), DelayClient(rig.client) as delays:
        for order in "ab":
            await delays.schedule(pay, order, task_queue=rig.queue, after=NOW)
        await eventually(lambda: len(ours(spans)) == 2)
    names = {span.context.span_id: span.name for span in spans()}
    assert len({span.context.trace_id for span in ours(spans)}) == 2
    for span in ours(spans):
        assert span.parent is None
        assert names[span.links[0].context.span_id] == "RunActivity:counterfoil.delay.shard"


async def test_a_failure_shows_its_state_and_an_operators_answer_links_to_nothing(
    spans, sqlite_rig
):
    async with sqlite_rig.worker(refund) as rig:
        handle = await rig.start(lambda: execute(refund, "a", CARD))
        await parked(handle)
        await rig.control.retry("refund:a")
        await parked(handle, "FAILED_RETRYABLE", 2)
        await rig.control.resolve("refund:a", "happened", output=CARD)
        await outcome(handle)
    first, second, recorded = ours(spans)
    assert (first.status.is_ok, first.status.description) == (False, "FAILED_RETRYABLE")
    assert second.attributes["counterfoil.attempt"] == 2
    assert second.attributes["counterfoil.cause"] == "retry"
    assert (recorded.name, recorded.links) == ("Recorded:refund", ())
    assert CARD not in "".join(span.to_json() for span in spans())


@pytest.mark.parametrize(("longest_short_list", "concurrency"), [(100, 64), (200, 64), (100, 16)])
async def test_only_the_large_sets_of_a_long_list_share_a_span(
    spans, sqlite_rig, monkeypatch, longest_short_list, concurrency
):
    monkeypatch.setattr(chunks, "_LONG_LIST", longest_short_list)

    @command("post", key="n")
    async def post(n: int) -> int:
        with trace.get_tracer("shop").start_as_current_span(f"POST {n}"):
            if n == 5:
                raise TerminalFailure("refused")
            return n

    async def body():
        await execute_many(post, range(200), concurrency=concurrency, return_exceptions=True)

    async with sqlite_rig.worker(post) as rig:
        await rig.run(body)
        await rig.execute(post, 6)

    named = {span.name: span for span in spans()}
    shared = [span for span in ours(spans) if span.name == "Attempts:post"]
    own = {s.attributes["counterfoil.command_id"]: s for s in spans() if s.name == "Attempt:post"}
    listed = [id for span in shared for id in span.attributes["counterfoil.command_ids"]]
    assert {*own, *listed} == {f"post:{n}" for n in range(200)}
    assert own["post:5"].status.description == "DLQ"
    if (longest_short_list, concurrency) != (100, 64):
        assert not shared
        return
    first = next(s for s in shared if "post:5" in s.attributes["counterfoil.command_ids"])
    assert own.keys() & listed == {"post:5"}
    assert first.status.is_ok
    assert named["POST 6"].parent.span_id == own["post:5"].parent.span_id == first.context.span_id
    assert named["Recorded:post"].links[0].context.span_id == first.context.span_id


async def test_the_users_observer_is_told_too(spans, scrape, temporal_address, sqlite_url):
    own = Observer()
    own.attempting, own.called, own.moved = Mock(wraps=own.attempting), Mock(), Mock()
    rig = await Rig.connect(temporal_address, sqlite_url, observer=own)
    rig.store.on_commit = committed = Mock()
    async with rig.worker(pay):
        await rig.execute(pay, "a", CARD)
    assert own.called.call_count == own.attempting.call_count == len(ours(spans)) == 1
    assert own.moved.call_count == scrape("transitions_total") == 2
    assert committed.call_count == scrape("store_commit_size_count") == 2


def test_with_no_sdk_a_call_passes_through_no_telemetry(sqlite_url):
    own = Observer()
    assert Telemetry(SqlStore(sqlite_url), None).observer() is None
    assert Telemetry(SqlStore(sqlite_url), own).observer() is own


@pytest.mark.parametrize("hook", [n for n in vars(Observer) if n[0] != "_" and n != "attempting"])
def test_both_observers_hear_every_hook(hook):
    first, second = SimpleNamespace(**{hook: Mock()}), SimpleNamespace(**{hook: Mock()})
    args = list(inspect.signature(getattr(Observer(), hook)).parameters)
    getattr(CompositeObserver(first, second), hook)(*args)
    for observer in (first, second):
        getattr(observer, hook).assert_called_once_with(*args)
