import os
import subprocess
import sys
import uuid
from datetime import timedelta

import pytest
from temporalio import activity

from counterfoil import Backoff, NotFound, OnDuplicate, TerminalFailure, command, current_attempt
from counterfoil.testing import assert_replay_safe

KEYED = {"resend_within": timedelta(hours=1)}
FORGETFUL = """
import asyncio
from counterfoil import command
from counterfoil.testing import assert_replay_safe

def test_a_run(command_tester):
    async def body():
        command_tester.run(command("write", key="id")(lambda id: None), "1")

    asyncio.run(body())

def test_a_check():
    async def body():
        assert_replay_safe(print, sample=str, writes=len)

    asyncio.run(body())
"""


class Provider:
    def __init__(self):
        self.ledger = []
        self.keys = set()

    def write(self, order, key):
        if key is None or key not in self.keys:
            self.ledger.append(order)
        self.keys.add(key)

    def command(self, key=lambda: current_attempt().provider_key, finds=None, **options):
        @command("pay", key="order", **options)
        def pay(order: str, cents: int) -> str:
            self.write(order, key())
            return "paid"

        if finds is not None:

            @pay.lookup
            def find(order: str, cents: int) -> str:
                if not finds(order):
                    raise NotFound
                return "paid"

        return pay

    def check(self, cmd, **changes):
        given = {"sample": lambda marker: (marker, 5), "writes": self.ledger.count}
        return assert_replay_safe(cmd, **(given | changes))


@pytest.fixture
def provider():
    return Provider()


def test_a_command_that_promises_nothing_is_safe_since_it_parks(provider):
    provider.check(provider.command(key=lambda: None, on_duplicate=OnDuplicate.FAIL))
    assert len(provider.ledger) == 4  # all but the crash between the claim and the call


def test_a_command_that_sends_its_key_is_safe(provider):
    provider.check(provider.command(**KEYED))
    assert len(provider.ledger) == 5


async def test_an_honest_lookup_is_safe_and_the_ledger_may_be_async(provider):
    async def writes(marker):
        return provider.ledger.count(marker)

    pay = provider.command(key=lambda: None, finds=provider.ledger.count)
    await provider.check(pay, writes=writes)
    assert len(provider.ledger) == 5


@pytest.mark.parametrize("key", [lambda: None, uuid.uuid4, lambda: current_attempt()])
def test_a_resend_window_without_the_same_key_fails(provider, key):
    with pytest.raises(AssertionError, match=r"at after_call: .* 2 writes.*provider_key"):
        provider.check(provider.command(key=key, **KEYED))


def test_a_lookup_does_not_hide_a_missing_key(provider):
    with pytest.raises(AssertionError, match="with the lookup down: the provider has 2 writes"):
        provider.check(provider.command(key=lambda: None, finds=provider.ledger.count, **KEYED))


@pytest.mark.parametrize(
    ("found", "options", "message"),
    [
        (True, {}, "after_claim: the record is SUCCEEDED, and the provider has no write"),
        (False, {}, "after_call: the record is FAILED_RETRYABLE, and the provider has the write"),
        (False, {"retry": Backoff()}, "after_call: the provider has 2 writes"),
    ],
)
def test_a_lookup_that_is_wrong_fails(provider, found, options, message):
    with pytest.raises(AssertionError, match=message):
        provider.check(provider.command(key=lambda: None, finds=lambda _: found, **options))


def test_a_resend_does_not_hide_a_lookup_that_misses(provider):
    with pytest.raises(AssertionError, match="past the resend window: the record is FAILED_RETR"):
        provider.check(provider.command(finds=lambda _: False, **KEYED))


def test_a_lookup_that_always_raises_fails(provider):
    with pytest.raises(AssertionError, match="after_call: the lookup failed"):
        provider.check(provider.command(finds={}.pop))


def test_a_window_shorter_than_the_timeout_is_tried_too(provider):
    with pytest.raises(AssertionError, match="2 writes"):
        provider.check(provider.command(key=lambda: None, resend_within=timedelta(seconds=30)))


@pytest.mark.parametrize("field", ["workflow_id", "workflow_run_id", "activity_id"])
def test_a_key_that_another_workflow_would_not_send_fails(provider, field):
    with pytest.raises(AssertionError, match="after_call: the provider has 2 writes"):
        provider.check(provider.command(key=lambda: getattr(activity.info(), field), **KEYED))


@pytest.mark.parametrize("options", [{"retryable": ConnectionError}, {"terminal": TimeoutError}])
def test_a_lost_reply_that_is_declared_a_failure_fails(provider, options):
    with pytest.raises(AssertionError, match=r"lost reply .* has the write.* retryable="):
        provider.check(provider.command(**options))


def test_a_ledger_that_cannot_show_a_second_write_is_refused(provider):
    unsafe = provider.command(key=lambda: None, **KEYED)
    with pytest.raises(TypeError, match="not a bool"):
        provider.check(unsafe, writes=provider.ledger.__contains__)
    with pytest.raises(AssertionError, match="counts 1 before any call"):
        provider.check(unsafe, writes=lambda _: 1)


def test_a_run_or_a_check_that_is_not_awaited_fails_its_test(tmp_path):
    (tmp_path / "test_forgetful.py").write_text(FORGETFUL)
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "counterfoil.testing.fixtures"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "2 failed" in done.stdout and "was never awaited" in done.stdout, done.stdout


def test_a_check_that_could_prove_nothing_fails(provider):
    def refuse():
        raise TerminalFailure("no")

    with pytest.raises(AssertionError, match=r"writes\(\) counts 0"):
        provider.check(provider.command(), writes=lambda marker: 0)
    with pytest.raises(AssertionError, match="must succeed"):
        provider.check(provider.command(key=refuse))
    with pytest.raises(AssertionError, match="must put the marker in the key"):
        provider.check(provider.command(), sample=lambda _: ("same", 5), writes=lambda _: 1)
