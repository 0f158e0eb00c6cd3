"""Whatever Temporal takes as an activity can be a command."""

import dataclasses
import subprocess
import sys
from datetime import timedelta
from typing import Self

import pytest
from temporalio import workflow

from counterfoil import CommandConflict, Effects, command, execute_many


@dataclasses.dataclass
class Order:
    id: str


def lose_the_reply_of(id):
    if id == "lost":
        raise ConnectionResetError


@pytest.mark.parametrize("is_async", [True, False])
async def test_a_class_with_call(sqlite_rig, sqlite_url, command_tester, is_async):
    def send(self, order: Order) -> str:
        self.sent.append(order.id)
        lose_the_reply_of(order.id)
        return order.id

    async def send_async(self, order: Order) -> str:
        return send(self, order)

    @command("send", key="id")
    class Send:
        __call__ = send_async if is_async else send

        def __init__(self):
            self.sent = []

    @Send.lookup
    async def find(self, order: Order) -> str:
        return f"found in {self.sent[-1:]}"

    async def as_a_class():
        limit = timedelta(seconds=30)
        return await workflow.execute_activity_class(Send, Order("A"), start_to_close_timeout=limit)

    rig, instance = sqlite_rig, Send()
    async with rig.worker(instance):
        assert await rig.run(as_a_class) == await rig.execute(Send, Order("A")) == "A"
        assert await rig.plain("Send", Order("lost")) == "found in ['lost']"
        assert await rig.run(lambda: execute_many(Send, [Order("A"), Order("B")])) == ["A", "B"]
    async with Effects(sqlite_url) as effects:
        assert await effects.run(instance, Order("B")) == "B"
    assert instance.sent == ["A", "lost", "B"]
    assert await command_tester.run(instance, Order("lost")) == "found in ['lost']"


def test_a_class_without_call_is_refused():
    with pytest.raises(TypeError, match="needs a __call__ method"):
        command("send", key="id")(Order)


class Mailer:
    @classmethod
    @command("inner", key="id")
    async def inner(cls, order: Order) -> str:
        return f"{cls.__name__} {order.id}"

    @command("outer", key="id")
    @classmethod
    async def outer(cls: type[Self], order: Order) -> str:
        lose_the_reply_of(order.id)
        return f"{cls.__name__} {order.id}"

    @outer.lookup
    async def find(cls, order: Order) -> str:
        return f"found by {cls.__name__}"

    @command("static", key="id")
    @staticmethod
    def static(order: Order, **ignored) -> str:
        return f"Mailer {order.id}"


async def test_a_class_method_or_a_static_one_in_either_order(sqlite_rig):
    methods = Mailer.inner, Mailer.outer, Mailer.static
    async with sqlite_rig.worker(*methods) as rig:
        for method in methods:
            assert await rig.execute(method, Order("A")) == "Mailer A"
            await rig.record(f"{method.__name__}:A", "SUCCEEDED")
        assert await rig.execute(Mailer.outer, Order("lost")) == "found by Mailer"


def test_a_functions_first_parameter_may_be_called_cls(command_tester):
    @command("enrol", key="cls")
    def enrol(cls):
        return cls

    assert command_tester.run(enrol, "biology") == "biology"


async def test_any_number_of_arguments(sqlite_rig):
    sent = []

    @command("ship", key="parcel")
    async def ship(parcel: str, *orders: Order) -> list[str]:
        sent.append(parcel)
        return [order.id for order in orders]

    @command("tag", key="tags")
    async def tag(*tags: str) -> int:
        return len(tags)

    a, b = Order("a"), Order("b")
    async with sqlite_rig.worker(ship, tag) as rig:
        assert await rig.execute(ship, "none") == []
        assert await rig.execute(ship, "one", a) == ["a"]
        assert await rig.plain(ship, "two", a, b) == ["a", "b"]
        assert await rig.run(lambda: execute_many(ship, [("two", a, b)])) == [["a", "b"]]
        with pytest.raises(CommandConflict, match="orders"):
            await rig.execute(ship, "two", a, b, b)
        assert await rig.run(lambda: execute_many(tag, [("x", "y"), "z"])) == [2, 1]
        await rig.record("tag:x:y", "SUCCEEDED")
    assert sent == ["none", "one", "two"]


OLD_TESTS = """
import asyncio

import pytest
from temporalio import activity
from temporalio.testing import ActivityEnvironment

from counterfoil import CommandFailed, command, current_attempt

@command("charge", key="order")
async def charge(order: str, cents: int = 5) -> str:
    return current_attempt().command_id

@command("mail", key="to")
def mail(to: str) -> int:
    return activity.info().attempt

@command("both", key="order")
async def both(order: str) -> str:
    return await charge(order)

def test_called_directly():
    assert asyncio.run(charge(order="A")) == "charge:A"
    assert asyncio.run(both("A")) == "charge:A"

def test_in_an_activity_environment():
    assert ActivityEnvironment().run(mail, "kim") == 1

def test_a_command_that_has_a_record_still_calls_no_other(command_tester):
    with pytest.raises(CommandFailed, match="one command makes one write"):
        command_tester.run(both, "A")
"""


@pytest.mark.parametrize(("setting", "result"), [("true", "3 passed"), ("false", "2 failed")])
def test_a_pytest_setting_lets_old_tests_call_a_command(tmp_path, setting, result):
    (tmp_path / "test_old.py").write_text(OLD_TESTS)
    (tmp_path / "pytest.ini").write_text(f"[pytest]\ncounterfoil_direct_calls = {setting}\n")
    plugins = ["--disable-plugin-autoload", "-p", "counterfoil.testing.fixtures"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins], cwd=tmp_path, capture_output=True, text=True
    )
    assert result in done.stdout
    assert ("set counterfoil_direct_calls = true" in done.stdout) == (setting == "false")
