import asyncio
import subprocess
import sys
import threading

import pytest
from pydantic import ValidationError

from counterfoil import AmbiguousOutcome, RetryableFailure, TerminalFailure, UserActionRequired
from counterfoil.connectors import Binding, ConfigError, Guarantees, operation
from tests.connectors.calls import call, look_up, send
from tests.connectors.toys import Desk, Note, Remote
from tests.support import eventually

TOP = {"drawer": "top"}


@pytest.fixture
def log():
    return []


def desk(log, **connection):
    return Binding("office", Desk, connection={"log": log, **connection})


def paths(raised):
    return [problem.path for problem in raised.value.problems]


async def test_a_binding_starts_once_on_first_use_and_closes_with_its_last_holder(log):
    binding = desk(log)
    file, sign = binding.operation("file", TOP), binding.operation("sign")
    async with binding.lifespan():
        assert log == []
        async with binding.lifespan():
            await asyncio.gather(*(op.send(Note("n"), call()) for op in (file, sign, file)))
        assert log == ["start", "n", "n", "n"]
    assert log[4:] == ["close"]
    await send(file, Note("again"))
    assert log[5:] == ["start", "again", "close"]


async def test_an_unused_binding_is_neither_started_nor_closed(log):
    async with desk(log).lifespan():
        pass
    assert log == []


async def test_a_failed_start_sends_nothing_and_is_tried_again(log, monkeypatch):
    file = desk(log, token="env:DESK_TOKEN").operation("file", TOP)
    async with file.binding.lifespan():
        with pytest.raises(RetryableFailure, match="env:DESK_TOKEN is unset"):
            await file.send(Note("first"), call())
        monkeypatch.setenv("DESK_TOKEN", "x")
        await file.send(Note("second"), call())
    assert log == ["start", "second", "close"]


async def test_a_clients_error_at_start_is_not_quoted():
    class Leaky(Desk):
        async def start(self):
            raise ValueError("bad key hunter2")

    with pytest.raises(RetryableFailure, match="ValueError") as raised:
        await send(Binding("office", Leaky).operation("sign"), Note("n"))
    assert "hunter2" not in str(raised.value)


async def test_a_call_that_waits_for_a_slot_past_its_deadline_is_never_sent(log):
    gate = asyncio.Event()
    file = desk(log, gate=gate, max_concurrency=2).operation("file", TOP)
    async with file.binding.lifespan():
        calls = asyncio.gather(*(file.send(Note("n"), call()) for _ in range(5)))
        await eventually(lambda: len(log) >= 3)
        with pytest.raises(RetryableFailure, match="2 slots stayed busy"):
            await file.send(Note("late"), call(seconds=0.05))
        assert log == ["start", "n", "n"]
        gate.set()
        assert await calls == ["top"] * 5
        with pytest.raises(RetryableFailure, match="sent nothing"):
            await file.send(Note("late"), call(seconds=-1))
    assert "late" not in log


async def test_a_blocking_call_runs_in_a_thread_and_keeps_its_slot_when_cancelled(log):
    gate = threading.Event()
    stamp = desk(log, gate=gate, max_concurrency=1).operation("stamp")
    async with stamp.binding.lifespan():
        first = asyncio.create_task(stamp.send(Note("first"), call()))
        await eventually(lambda: "first" in log)
        first.cancel()
        with pytest.raises(RetryableFailure, match="slots stayed busy"):
            await stamp.send(Note("second"), call(seconds=0.05))
        gate.set()
        assert (await stamp.send(Note("third"), call())).startswith("counterfoil-office")
    assert log == ["start", "first", "third", "close"]


async def test_closing_lets_a_call_end_and_sends_none_that_waited(log):
    gate = asyncio.Event()
    file = desk(log, gate=gate, max_concurrency=1).operation("file", TOP)
    async with file.binding.lifespan():
        running, waiting = (asyncio.create_task(file.send(Note(n), call())) for n in "ab")
        await eventually(lambda: "a" in log)
        asyncio.get_running_loop().call_soon(gate.set)
    assert await running == "top"
    with pytest.raises(RetryableFailure, match="closing"):
        await waiting
    assert log == ["start", "a", "close"]


async def test_a_named_connection_is_found_at_run_time(log):
    settings = {}
    binding = Binding("office", Desk, {"connection": "main"}, connections=lambda: settings)
    file = binding.operation("file", TOP)
    settings["mian"] = {}
    with pytest.raises(ConfigError, match=r"'main' \(did you mean 'mian'"):
        await send(file, Note("n"))
    settings["main"] = {"log": log, "maxConcurrency": 3}
    assert await send(file, Note("n")) == "top"


async def test_a_missing_client_passes_the_check_and_names_its_install_at_run_time():
    sign = Binding("far", Remote).operation("sign")
    with pytest.raises(ConfigError, match=r"pip install 'acme-remote\[client\]'"):
        await send(sign, Note("n"))


def test_checking_shipped_connectors_needs_no_client_and_no_secret():
    code = """
import sys
for client in ("aiohttp", "aiosmtplib", "standardwebhooks", "yarl", "sqlalchemy"):
    sys.modules[client] = None
from counterfoil.connectors import Binding
for name, operation, config, connection in [
    ("http", "webhook", {}, {"url": "https://example.com", "token": "env:UNSET"}),
    ("opensearch", "index.document", {"index": "a"}, {"url": "https://example.com"}),
    ("smtp", "send", {"sender": "a@example.com"}, {"host": "example.com"}),
]:
    binding = Binding("b", name, {"connection": "c"}, version=1, connections={"c": connection})
    binding.operation(operation, config)
    binding.check_connection()
    print(binding.provider.missing_install())
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    extras = ("http", "opensearch", "smtp")
    assert printed.stdout.splitlines() == [f"pip install 'counterfoil[{e}]'" for e in extras]


def test_every_mistake_in_a_step_is_reported_with_its_path(log):
    with pytest.raises(ConfigError, match="did you mean 'drawer'") as raised:
        desk(log).operation("file", {"drawr": "top"}, policy={"requireIdempotence": True})
    assert paths(raised) == [
        ("config", "drawer"),
        ("config", "drawr"),
        ("policy", "requireIdempotence"),
    ]


def test_unknown_operations_and_versions_are_named(log):
    with pytest.raises(ConfigError, match="did you mean 'file'"):
        desk(log).operation("fiel")
    with pytest.raises(ConfigError, match=r"operationVersion: .*known: 1, 2"):
        desk(log).operation("file", version=3)
    with pytest.raises(ConfigError, match=r"config\.url: unknown key"):
        Binding("office", Desk, {"url": "https://example.com"})
    with pytest.raises(ConfigError, match="keep one"):
        Binding("office", Desk, {"connection": "a"}, connection={})


def test_config_is_frozen(log):
    file = desk(log).operation("file", TOP)
    for config, name in ((file.config, "drawer"), (file.binding.config, "connection")):
        with pytest.raises(ValidationError, match="frozen"):
            setattr(config, name, "other")


def test_a_policy_that_asks_for_more_than_the_operation_proves_is_refused(log):
    policy = {
        "requireIdempotency": True,
        "requireReconciliation": True,
        "requireRetryRedrive": True,
        "requiredExecutionPosture": "attended",
        "minimumMachineConfirmation": "submitted",
        "requireUserConfirmation": True,
    }
    with pytest.raises(ConfigError) as raised:
        desk(log).operation("file", version=2, policy=policy)
    assert paths(raised) == [("policy", key) for key in policy]
    with pytest.raises(ConfigError) as raised:
        desk(log).operation("sign", policy=policy)
    assert paths(raised) == [("policy", "requireIdempotency")]
    keyed = desk(log).operation("file", {**TOP, "window": 60}, policy={"requireIdempotency": True})
    assert keyed.guarantees.resend_within.total_seconds() == 60


async def test_each_calls_confirmation_is_held_against_the_policy(log):
    policy = {
        "minimumMachineConfirmation": "PROVIDER_ACKNOWLEDGED",
        "requireUserConfirmation": True,
    }
    sign = desk(log).operation("sign", policy=policy)
    assert await send(sign, Note("a", by_user=True)) == "signed"
    with pytest.raises(AmbiguousOutcome, match="SUBMITTED"):
        await send(sign, Note("b", "SUBMITTED", by_user=True))
    with pytest.raises(UserActionRequired):
        await send(sign, Note("c"))
    with pytest.raises(UserActionRequired):
        await look_up(sign, Note("c"))


async def test_an_operation_that_cannot_be_redriven_fails_for_good(log):
    with pytest.raises(TerminalFailure, match="busy"):
        await send(desk(log).operation("file", version=2), Note("n"))


async def test_an_input_is_matched_by_field_and_one_that_does_not_fit_is_not_sent(log):
    file = desk(log).operation("file", TOP)
    await send(file, {"text": "plain", "more": 1})
    with pytest.raises(TerminalFailure, match="text: it should be a valid string") as raised:
        await send(file, {"text": ["private"]})
    assert "private" not in str(raised.value)
    assert log == ["start", "plain", "close"]


def test_an_operation_without_annotations_is_refused():
    with pytest.raises(TypeError, match="with those annotations"):
        operation("x", proves=Guarantees())(lambda self, value, config, call: None)
