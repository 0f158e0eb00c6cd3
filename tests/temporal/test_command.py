import subprocess
import sys
from datetime import timedelta

import pytest
from temporalio import activity
from temporalio.exceptions import ApplicationError

from counterfoil import Backoff, State, command, current_attempt
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import InvalidCommand
from counterfoil.engine.classify import classify


async def write(order: dict, line: int = 1) -> None:
    raise AssertionError("it must not be called")


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("id", "a:7"),
        ("line", "a:1"),
        ("order.id", "a:7"),
        ("buyer.name", "a:kim"),
        (("id", "line"), "a:7:1"),
        (lambda order, line: f"{order['id']}-{line}", "a:7-1"),
    ],
)
def test_a_key_is_a_parameter_a_field_a_path_a_tuple_or_a_function(key, expected):
    definition = definition_of(command("a", key=key)(write))
    assert definition.command_id([{"id": 7, "buyer": {"name": "kim"}}]) == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a:b", {}, "cannot name a command"),
        (write, {}, "cannot name a command"),
        ("a", {"key": ()}, "key= takes"),
        ("a", {"key": write}, "async"),
        ("a", {"retryable": Exception}, "proves nothing"),
        ("a", {"terminal": (404,)}, "exception classes"),
        ("a", {"retryable": KeyError, "terminal": KeyError}, "both"),
        ("a", {"retry": 3}, "takes a Backoff"),
        ("a", {"resend_within": 60}, "timedelta"),
        ("a", {"settle": timedelta(seconds=-1)}, "zero or more"),
    ],
)
def test_a_bad_declaration_is_refused_at_once(name, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        command(name, **({"key": "id"} | options))


def test_a_backoff_needs_an_attempt():
    with pytest.raises(ValueError, match="1 or more"):
        Backoff(attempts=0)


def test_it_replaces_the_activity_decorator():
    with pytest.raises(TypeError, match="in place of"):
        command("a", key="id")(activity.defn(lambda id: None))


def test_a_lookup_takes_the_commands_arguments():
    with pytest.raises(TypeError, match="same arguments"):
        command("a", key="id")(write).lookup(lambda: None)


async def test_a_direct_call_is_refused():
    with pytest.raises(InvalidCommand, match="CounterfoilPlugin"):
        await command("a", key="id")(write)({"id": 1})
    with pytest.raises(RuntimeError, match="inside a command"):
        current_attempt()


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (ConnectionRefusedError(), State.FAILED_RETRYABLE),
        (PermissionError(), State.DLQ),
        (TimeoutError(), State.AMBIGUOUS),
        (KeyError(), State.AMBIGUOUS),
        (ApplicationError("x"), State.AMBIGUOUS),
        (ApplicationError("x", non_retryable=True), State.DLQ),
        (InvalidCommand("a command inside this one was refused"), State.AMBIGUOUS),
    ],
)
def test_only_a_declared_error_proves_anything(error, state):
    declared = command("a", key="id", retryable=OSError, terminal=PermissionError)(write)
    assert classify(error, definition_of(declared)).state is state


def test_a_workflow_file_loads_neither_sql_nor_a_connector():
    program = "from counterfoil import *; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "counterfoil.plugin" in loaded
    heavy = ("sqlalchemy", "alembic", "psycopg", "aiohttp", "counterfoil.connectors")
    assert [name for name in loaded if name.startswith(heavy)] == []
