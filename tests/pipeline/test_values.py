"""A command step must see what a plain activity sees, however its write is made or found."""

import asyncio
import random
import uuid
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field, SecretStr, field_serializer, field_validator
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DataConverter

from counterfoil import CommandConflict, NotFound, RetryableFailure, command
from counterfoil.connectors import Call, Config, Guarantees, Provider, operation
from tests.pipeline import loans, shop
from tests.pipeline.test_unions import ASK, NAMES, steps
from tests.support.rig import outcome, parked

SEEN = defaultdict(list)
TOKENS = defaultdict(set)


class Transfer(BaseModel):
    ref: str
    payee: str = Field("nobody", alias="payeeName")
    account: SecretStr | None = None
    cents: int = 0
    tags: Iterable[str] = ()
    rate: Decimal | None = None
    token: uuid.UUID = Field(default_factory=uuid.uuid4)

    @field_validator("cents")
    @classmethod
    def from_dollars(cls, dollars):
        return dollars * 100


class Receipt(BaseModel):
    total: int = Field(serialization_alias="Total")

    @field_serializer("total")
    def doubled(self, total):
        return total * 2


def view(transfer):
    account = transfer.account and transfer.account.get_secret_value()
    fields = (transfer.payee, account, transfer.cents, list(transfer.tags), str(transfer.rate))
    return (*fields, sorted(transfer.model_fields_set))


def see(transfer):
    """Notes what the code got, and returns how often it has been run for this transfer."""
    SEEN[transfer.ref].append(view(transfer))
    return len(SEEN[transfer.ref])


async def make(transfer):
    runs = see(transfer)
    if runs == 1 and transfer.ref.startswith("retried"):
        raise RetryableFailure("busy")
    if runs == 1 and transfer.ref.startswith(("found", "resent")):
        raise ConnectionResetError
    return Receipt(total=transfer.cents)


async def find(transfer):
    see(transfer)
    if transfer.ref.startswith("resent"):
        raise NotFound("no such transfer")
    return Receipt(total=transfer.cents)


@command("transfer", key="ref", settle=timedelta(0))
async def send_transfer(transfer: Transfer) -> Receipt:
    TOKENS[transfer.ref].add(transfer.token)
    return await make(transfer)


@send_transfer.lookup
async def find_transfer(transfer: Transfer) -> Receipt:
    TOKENS[transfer.ref].add(transfer.token)
    return await find(transfer)


@command("transfer-again", key="ref", resend_within=timedelta(hours=1))
async def resend_transfer(transfer: Transfer) -> Receipt:
    TOKENS[transfer.ref].add(transfer.token)
    return await make(transfer)


class Bank(Provider):
    name = "bank"

    @operation("send", proves=Guarantees(settle=timedelta(0)))
    async def send(self, value: Transfer, config: Config, call: Call) -> Receipt:
        return await make(value)

    @send.lookup
    async def look(self, value: Transfer, config: Config, call: Call) -> Receipt:
        return await find(value)


def generated(chance, way):
    options = {
        "payeeName": f"p{chance.randrange(99)}",
        "account": f"secret-{chance.randrange(99)}",
        "cents": chance.randrange(1, 99),
        "tags": chance.sample("abcd", chance.randrange(1, 4)),
        "rate": chance.choice(["0.10", None]),
    }
    sent = {key: value for key, value in options.items() if chance.random() < 0.75}
    return {"ref": f"{way}-{chance.getrandbits(40):x}", **sent}


def as_a_plain_activity(converter, sent):
    """What the SDK would give an activity for this JSON, and its output, serialised once."""
    convert = converter.payload_converter
    [transfer] = convert.from_payloads(convert.to_payloads([sent]), [Transfer])
    return view(transfer), {"Total": transfer.cents * 2}


@pytest.mark.filterwarnings("ignore:.*[Pp]ydantic")
@pytest.mark.parametrize(
    "converter", [DataConverter.default, pydantic_data_converter], ids=["default", "pydantic"]
)
async def test_a_command_step_sees_what_a_plain_activity_sees(write, deploy, converter):
    SEEN.clear(), TOKENS.clear()
    chance, here = random.Random(12), "tests.pipeline.test_values"
    step = f"{{name: Send, kind: command, key: ref, input: {here}.Transfer, %s}}"
    bank = f"connectors: {{bank: {{provider: {here}.Bank}}}}"
    pipelines = (
        # A resend waits until the first call's time is up.
        write(steps(step % "command: transfer"), "timeout: PT3S", name="plain.yaml"),
        write(steps(step % "command: transfer-again"), name="again.yaml"),
        write(steps(step % "using: bank, operation: send", top=bank), name="bank.yaml"),
    )
    ways = [(name, way) for name in ("plain", "bank") for way in ("called", "found", "retried")]
    async with deploy(*pipelines, client={"data_converter": converter}) as app:

        async def compare(name, way, sent):
            expected, output = as_a_plain_activity(converter, sent)
            handle = await app.submit(sent, name)
            if way == "retried":
                await parked(handle, "FAILED_RETRYABLE")
                await app.control.retry(f"{'send' if name == 'bank' else 'transfer'}:{sent['ref']}")
            assert await outcome(handle) == await app.result(sent, name) == output
            assert SEEN[sent["ref"]] == [expected] * (1 if way == "called" else 2)
            assert len(TOKENS[sent["ref"]]) <= 1
            with pytest.raises(CommandConflict):
                await app.result(sent | {"account": "another"}, name)

        cases = [
            (name, way, generated(chance, way)) for name, way in [*ways, ("again", "resent")] * 2
        ]
        await asyncio.gather(*(compare(*case) for case in cases))


async def test_a_python_workflow_gets_the_output_of_a_steps_record(write, deploy):
    pipeline = write(steps("{name: a, kind: command, command: charge-card, key: order_id}"))
    async with deploy(pipeline, activities=[shop.charge_card]) as app:
        charge = await app.result({"order_id": "A", "amount": 10})
        assert await app.execute(shop.charge_card, shop.Payment("A", 10)) == charge
    assert len(shop.written()) == 1


async def test_config_reaches_a_command_and_a_missing_list_is_empty(write, deploy):
    types = "types: {Row: {fields: [[id, string], {name: notes, repeated: string}]}}"
    note = "{name: n, kind: command, command: note-down, input: Row, key: id, config: {page: 7}}"
    ask = ("{output: Row, " + ASK % "" + "}").replace("loan_id", "id")
    async with deploy(
        write(steps(note, ask, top=types), NAMES), activities=[loans.note_down]
    ) as app:
        await app.control.complete("ask", "A", {"id": "B"})
        assert await app.result({"id": "A"}) == {"id": "B", "notes": []}
    assert shop.written() == [{"value": {"id": "A", "notes": []}, "config": {"page": 7}}]


def test_config_needs_a_parameter(marked):
    step = "{name: a, kind: command, command: pay-granted, input: loans.Granted, key: loan_id, config: {a: 1}}"  # noqa: E501
    marked(steps(f"{step}  # ! has no parameter for the step's `config`"), NAMES)
