"""Temporal's own features keep working when an activity becomes a command."""

import asyncio
import dataclasses
import uuid
from datetime import timedelta

import pytest
import sentry_sdk
from temporalio import activity, workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import (
    PauseActivityRequest,
    ResetActivityRequest,
)
from temporalio.client import ActivityFailureError
from temporalio.converter import DataConverter
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, Interceptor

from counterfoil import (
    Backoff,
    CommandFailed,
    CounterfoilPlugin,
    RetryableFailure,
    State,
    command,
    execute,
    execute_many,
    hand_off,
    wait_for,
)
from counterfoil.core.errors import InvalidCommand
from counterfoil.engine import call
from tests.cli.shop import Reversing
from tests.support import eventually
from tests.support.rig import Rig, outcome, parked

LIMIT = timedelta(seconds=60)
SOON = Backoff(attempts=3, initial=timedelta(milliseconds=10))


@command("pay", key="order")
async def pay(order: str) -> str:
    return f"paid {order}"


async def test_a_mock_under_execute_many_must_be_a_command(sqlite_rig):
    @activity.defn(name="pay")
    async def plain_mock(order: str) -> str:
        return "mocked"

    @command("pay", key="order")
    async def mock(order: str) -> str:
        return "mocked"

    rig = sqlite_rig
    async with rig.worker(plain_mock):
        assert await rig.execute(pay, "A") == "mocked"
        with pytest.raises(
            InvalidCommand, match=r"If it is a mock, declare it with @command\('pay'"
        ):
            await rig.run(lambda: execute_many(pay, ["A"]))
    async with rig.worker(mock):
        assert await rig.run(lambda: execute_many(pay, ["A"])) == ["mocked"]


@pytest.mark.parametrize("is_async", [True, False])
async def test_a_retry_under_execute_gets_the_heartbeat_details(
    temporal_address, sqlite_url, is_async
):
    seen = []

    def upload(file: str) -> None:
        seen.append(list(activity.info().heartbeat_details))
        if len(seen) == 1:
            activity.heartbeat("secret offset", 7)
        if len(seen) < 3:
            raise RetryableFailure

    async def upload_async(file: str) -> None:
        upload(file)

    cmd = command("upload", key="file", retry=SOON)(upload_async if is_async else upload)
    converter = dataclasses.replace(DataConverter.default, payload_codec=Reversing())
    rig = await Rig.connect(temporal_address, sqlite_url, client={"data_converter": converter})
    async with rig.worker(cmd):
        await outcome(handle := await rig.start(lambda: execute(cmd, "a.csv")))
    assert seen == [[], ["secret offset", 7], ["secret offset", 7]]
    events = (await handle.fetch_history()).events
    assert not any(b"secret offset" in event.SerializeToString() for event in events)


async def test_a_redo_does_not_resume_from_the_old_inputs_details(sqlite_rig):
    seen = []

    @command("upload", key="file")
    async def upload(file: str, rows: int) -> None:
        seen.append(list(activity.info().heartbeat_details))
        activity.heartbeat(len(seen))
        if rows == 10:
            raise RetryableFailure

    async with sqlite_rig.worker(upload) as rig:
        await parked(handle := await rig.start(lambda: execute(upload, "a", 10)))
        await rig.control.retry("upload:a")
        await parked(handle, attempt=2)
        await rig.control.redo("upload:a", input=["a", 20], reason="more rows")
        await outcome(handle)
    assert seen == [[], [1], []]


class Busy(Exception):
    pass


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (ApplicationError("no", type="Declined"), State.DLQ),
        (ApplicationError("later", type="Busy"), State.FAILED_RETRYABLE),
        (Busy(), State.FAILED_RETRYABLE),
        (ApplicationError("Declined", type="Other"), State.AMBIGUOUS),
        (type("BusyAfterWriting", (Busy,), {})(), State.AMBIGUOUS),
    ],
)
def test_errors_can_be_listed_by_the_names_that_temporal_gives_them(command_tester, error, state):
    cmd = command("pay", key="order", terminal="Declined", retryable=["Busy"])(pay.__wrapped__)
    command_tester.fail_next(cmd, error)
    with pytest.raises(CommandFailed):
        command_tester.run(cmd, "A")
    assert command_tester.state("pay:A") is state


@pytest.mark.parametrize("names", ["Exception", "", ["Declined", " "]])
def test_a_name_that_proves_nothing_is_refused(names):
    with pytest.raises((TypeError, ValueError), match="terminal="):
        command("pay", key="order", terminal=names)


@pytest.mark.parametrize("way", ["execute", "execute_activity"])
@pytest.mark.parametrize("verb", ["pause", "reset"])
async def test_a_long_call_that_is_paused_or_reset_gives_its_true_outcome(
    sqlite_rig, monkeypatch, verb, way
):
    monkeypatch.setattr(call, "GRACE", 0.0)
    calls = []

    @command("export", key="id")
    async def export(id: str) -> str:
        calls.append(id)
        while not activity.is_cancelled():
            activity.heartbeat()
            await asyncio.sleep(0.05)
        # A call that is to be cut off is cancelled well within this time.
        await asyncio.sleep(0.2)
        calls.append(activity.cancellation_details())
        return "exported"

    def body():
        start = execute if way == "execute" else workflow.execute_activity
        return start(export, "A", start_to_close_timeout=LIMIT, heartbeat_timeout=LIMIT)

    often = timedelta(milliseconds=100)
    async with sqlite_rig.worker(export, max_heartbeat_throttle_interval=often) as rig:
        handle, service = await rig.start(body), rig.client.workflow_service
        which = {"namespace": "default", "execution": WorkflowExecution(workflow_id=handle.id)}
        await eventually(lambda: calls)
        if verb == "pause":
            await service.pause_activity(PauseActivityRequest(**which, id="1"))
        else:
            await service.reset_activity(ResetActivityRequest(**which, id="1"))
        assert await outcome(handle) == "exported"
    assert len(calls) == 2
    assert calls[1].paused if verb == "pause" else calls[1].reset


class Declined(Exception):
    pass


class Reporting(Interceptor):
    """Reports each activity's error to Sentry, and lets it go on."""

    def __init__(self):
        self.events = []
        self.client = sentry_sdk.Client(default_integrations=False, transport=self.transport())

    def transport(self):
        events = self.events

        class InMemory(sentry_sdk.Transport):
            def capture_envelope(self, envelope):
                events.append(envelope.get_event())

        return InMemory()

    def intercept_activity(self, next):
        client = self.client

        class Inbound(ActivityInboundInterceptor):
            async def execute_activity(self, input):
                with sentry_sdk.isolation_scope() as scope:
                    scope.set_client(client)
                    try:
                        return await super().execute_activity(input)
                    except Exception:
                        scope.capture_exception()
                        raise

        return Inbound(next)


@pytest.mark.parametrize("way", ["execute", "plain"])
async def test_sentry_sees_the_commands_own_exception(sqlite_rig, way):
    @command("charge", key="order", terminal=Declined)
    async def charge(order: str) -> None:
        raise Declined("no funds") from OSError("a secret in the chain")

    sentry = Reporting()
    async with sqlite_rig.worker(charge, interceptors=[sentry]) as rig:
        with pytest.raises(CommandFailed) as failure:
            await getattr(rig, way)(charge, "A")
    [event] = sentry.events
    chain = {error["type"]: error for error in event["exception"]["values"]}
    assert chain.keys() == {"CommandFailed", "Declined", "OSError"}
    assert chain["Declined"]["stacktrace"]["frames"][-1]["function"] == "charge"
    # The history has only the error as it was stored.
    assert (failure.value.cause.type, failure.value.cause.cause) == ("Declined", None)


async def test_a_worker_with_only_workflows_needs_no_store(temporal_address, sqlite_rig):
    tries = []

    @command("flaky", key="order")
    async def flaky(order: str) -> str:
        tries.append(order)
        if len(tries) == 1:
            raise RetryableFailure
        return "paid"

    async def body():
        return [await execute(flaky, "A"), *await execute_many(pay, ["B"])]

    bare = await Rig.connect(temporal_address, None)
    bare.queue = sqlite_rig.queue
    async with bare.worker(), sqlite_rig.worker(flaky, pay, own_workflow=False):
        await parked(handle := await bare.start(body))
        await handle.signal("counterfoil.retry")
        assert await outcome(handle) == ["paid", "paid B"]


async def test_what_needs_a_store_says_so(temporal_address):
    bare = await Rig.connect(temporal_address, None)
    async with bare.worker():
        with pytest.raises(InvalidCommand, match="has no store"):
            await bare.run(lambda: hand_off("Next", 1, key="A"))
        with pytest.raises(InvalidCommand, match="need the SQL store"):
            await bare.run(lambda: wait_for("approve", str, key="A", timeout=LIMIT))
        with pytest.raises(InvalidCommand, match="has no store"):
            await bare.control.stats()
    with pytest.raises(ValueError, match=r"has the command pay\. .* has no store"):
        async with bare.worker(pay):
            pass
    with pytest.raises(ValueError, match="has no store"):
        CounterfoilPlugin(None, pipelines="pipeline.yaml")


async def test_a_standalone_activity_shares_its_record_with_workflows(sqlite_rig):
    calls = []

    @command("charge", key="order", retry=SOON, terminal=Declined)
    async def charge(order: str) -> str:
        calls.append(order)
        if order == "declined":
            raise Declined
        if len(calls) == 1:
            raise RetryableFailure
        return f"charge {len(calls)}"

    def standalone(order):
        options = {"id": str(uuid.uuid4()), "task_queue": rig.queue}
        return rig.client.execute_activity(charge, order, start_to_close_timeout=LIMIT, **options)

    async with sqlite_rig.worker(charge) as rig:
        outputs = [await standalone("A"), await standalone("A"), await rig.execute(charge, "A")]
        with pytest.raises(ActivityFailureError) as failure:
            await standalone("declined")
    assert outputs == ["charge 2"] * 3
    assert CommandFailed.of(failure.value).state is State.DLQ
    assert calls == ["A", "A", "declined"]
