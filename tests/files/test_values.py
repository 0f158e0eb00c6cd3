"""A row reaches a command exactly as the same JSON would reach a plain activity."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Annotated
from uuid import uuid4

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SecretStr,
)
from temporalio.api.common.v1 import RetryPolicy
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DataConverter

from counterfoil import command
from counterfoil.core.definition import definition_of
from counterfoil.files import Row
from counterfoil.files.arguments import Arguments
from counterfoil.files.values import read_output
from tests.cli import shop
from tests.cli.program import counts, ledger

pytestmark = pytest.mark.filterwarnings("ignore:.*(parse_obj|Pydantic v2)")
DEFAULT, PYDANTIC = DataConverter.default, pydantic_data_converter
HERE = __name__


def to_cents(given):
    return round(float(given.lstrip("$")) * 100) if isinstance(given, str) else given


class Counted(BaseModel):
    size: int


class Named(BaseModel):
    size: str


class Change(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    id: str = Field(alias="ref")
    name: str | None = Field(None, validation_alias=AliasChoices("name", "title"))
    password: SecretStr | None = None
    scaled: Annotated[int, AfterValidator(lambda n: n * 100), PlainSerializer(hex)] = 0
    cents: Annotated[int, BeforeValidator(to_cents)] = 0
    day: Annotated[date, BeforeValidator(lambda t: datetime.strptime(t, "%m/%d/%Y"))] | None = None
    flag: bool | int = False
    part: Counted | Named | None = None
    parts: list[int] | list[str] = []
    tags: Iterable[str] = ()
    trace: str = Field(default_factory=lambda: uuid4().hex)


def seen(change):
    values = {name: getattr(change, name) for name in sorted(change.model_fields_set)}
    values["tags"] = list(change.tags)
    values["password"] = change.password and change.password.get_secret_value()
    return repr(values)


@command("change", key="id")
async def change(given: Change) -> None:
    shop.write(seen=seen(given))


ROWS = [
    {"ref": "1"},
    {"id": "2", "title": "x", "password": "hunter2", "scaled": 5, "tags": ["a", "b"]},
    {"ref": "3", "cents": "12", "day": "01/02/2031", "flag": 1},
    {"ref": "4", "cents": 12, "part": {"size": "5"}, "parts": ["5"], "name": None},
]


@pytest.mark.parametrize("converter", ["DEFAULT", "PYDANTIC"])
def test_a_command_sees_what_a_plain_activity_would_and_a_second_run_is_no_conflict(cli, converter):
    plain = globals()[converter].payload_converter
    expected = [seen(plain.from_payloads(plain.to_payloads([row]), [Change])[0]) for row in ROWS]
    run = ("run", f"{HERE}:change", "-", "--converter", f"{HERE}:{converter}")
    assert cli.json(*run, stdin=json.dumps(ROWS))[-1]["summary"] == counts(sent=4)
    reordered = json.dumps([*ROWS, dict(reversed(ROWS[1].items()))])
    assert cli.json(*run, stdin=reordered)[-1]["summary"] == counts(recorded=5)
    assert [entry["seen"] for entry in sorted(ledger(), key=lambda e: e["id"])] == expected


def test_an_imported_input_matches_its_repeat(cli):
    rows = json.dumps([{"input": row} for row in ROWS])
    cli("import", "-", "--import", f"{HERE}:change", stdin=rows)
    again = cli.json("run", f"{HERE}:change", "-", stdin=json.dumps(ROWS))
    assert again[-1]["summary"] == counts(recorded=4)


def test_a_cell_that_only_the_users_validator_can_read_is_left_to_it():
    arguments = Arguments(definition_of(change), PYDANTIC.payload_converter)
    cells = {"ref": "1", "cents": "$1.50", "day": "01/02/2031", "name": ""}
    [read] = arguments.check(Row(1, cells, from_csv=True)).args
    assert (read.cents, read.day) == (150, date(2031, 1, 2))
    assert read.model_fields_set == {"id", "cents", "day"}


@command("set-policy", key="maximum_attempts")
async def set_policy(policy: RetryPolicy) -> RetryPolicy:
    shop.write(seen=[policy.initial_interval.seconds, *policy.non_retryable_error_types])
    return policy


@pytest.mark.parametrize("converter", ["DEFAULT", "PYDANTIC"])
def test_a_protobuf_message_is_read_from_json_and_from_cells(cli, converter):
    flags = ("--converter", f"{HERE}:{converter}")
    row = {"maximumAttempts": 3, "initialInterval": "5s", "nonRetryableErrorTypes": ["A"]}
    cli(
        "import",
        "-",
        "--import",
        f"{HERE}:set_policy",
        *flags,
        stdin=json.dumps({"input": row, "output": row}),
    )
    cells = "Maximum Attempts,initial_interval,non_retryable_error_types\n"
    cells += '3,5s,"[""A""]"\n4,6s,"[""B""]"\n'
    run = ("run", f"{HERE}:set_policy", "-", *flags)
    assert cli.json(*run, "--dry-run", stdin=cells)[0]["input"] == row
    assert cli.json(*run, stdin=cells)[-1]["summary"] == counts(sent=1, recorded=1)
    assert [entry["seen"] for entry in ledger()] == [[6, "B"]]


def test_an_operators_value_is_passed_on_as_written_or_as_its_message():
    converter, row = DEFAULT.payload_converter, Row(1, {"maximum_attempts": 3})
    assert Arguments(definition_of(change), converter).plain(Row(1, ROWS[1])) == ROWS[1]
    policy = RetryPolicy(maximum_attempts=3)
    assert Arguments(definition_of(set_policy), converter).plain(row) == policy
    assert read_output(RetryPolicy, converter, row) == policy


@command("upload", key="name")
async def upload(
    name: str = "-", folder: str = "inbox", data: bytes = b"", mode: int = 0
) -> None: ...


def test_a_gap_gets_its_default_and_bytes_get_the_converters_own_encoding():
    converter = DEFAULT.payload_converter
    checked = Arguments(definition_of(upload), converter).check(Row(1, {"name": "a", "data": "x"}))
    assert converter.from_payloads(checked.payloads) == ["a", "inbox", b"x"]


@dataclass
class Ticket:
    text: str
    id: str = field(default_factory=lambda: uuid4().hex)


@command("open-ticket", key="id")
async def open_ticket(ticket: Ticket) -> None: ...


def test_a_key_that_would_be_new_on_each_run_is_refused(alone):
    said = alone("run", f"{HERE}:open_ticket", "-", stdin="text\nhello\n", code=2).stderr
    assert "line 2, field id: its key comes from a default" in said
    assert not Path(".counterfoil").exists()


@command("log-in", key="name")
async def log_in(name: str, password: SecretStr = SecretStr("usual"), tries: int = 1) -> None: ...  # noqa: B008


def test_a_default_that_would_arrive_changed_is_not_sent(alone):
    said = alone("run", f"{HERE}:log_in", "-", stdin='{"name": "a", "tries": 2}', code=2).stderr
    assert "field password: its default cannot be sent" in said


def test_a_date_in_an_imported_key_gives_the_commands_own_id(alone):
    rows = json.dumps([{"key": ["a", "17 May 2031"]}, {"key": ["b", "01/02/2031"]}])
    flags = ("--import", "tests.cli.shop:credit", "--date-format", "DD/MM/YYYY")
    alone("import", "-", *flags, stdin=rows)
    assert [*alone.states()] == ["credit:a:2031-05-17", "credit:b:2031-02-01"]


def test_a_refused_last_row_with_gaps_and_amounts_is_called_totals(alone):
    rows = "account,day,cents\na,2031-05-17,5\n,,5\n"
    said = alone("run", "tests.cli.shop:credit", "-", stdin=rows, code=2).stderr
    assert "line 3" in said and "looks like a row of totals" in said


@dataclass
class Bill:
    due: date
    at: datetime


@command("bill", key="due")
async def bill(given: Bill) -> None: ...


def test_a_pipeline_reads_the_dates_in_its_rows_and_its_keys(alone):
    Path("counterfoil.yaml").write_text(f"names: {{bill: {HERE}.bill}}")
    Path("p.yaml").write_text("steps: [{name: B, kind: command, command: bill, key: due}]")
    rows = "due,at\n01.02.2031,17 May 2031 9:30\n"
    [row] = alone.json("run", "p.yaml", "-", "--dry-run", "--date-format", "DD.MM.YYYY", stdin=rows)
    assert row["id"] == "bill:2031-02-01"
    assert row["input"] == {"due": "2031-02-01", "at": "2031-05-17T09:30:00"}
