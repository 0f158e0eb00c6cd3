"""Two requests conflict only if what was sent differs in meaning, and user code runs only once."""

import dataclasses
import uuid
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, AnyUrl, BaseModel, Field, PlainSerializer, SecretStr
from temporalio import activity, workflow
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import ActivityInboundInterceptor, Interceptor

from counterfoil import (
    Backoff,
    CommandConflict,
    CommandFailed,
    NotFound,
    RetryableFailure,
    command,
    current_attempt,
    execute,
    execute_many,
)
from counterfoil.core.errors import InvalidCommand
from counterfoil.testing import CommandTester
from tests.support.rig import Rig

PYDANTIC = {"data_converter": pydantic_data_converter}


class Payout(BaseModel):
    id: str
    amount: Decimal = Decimal(10)
    account: SecretStr = SecretStr("A")
    memo: str = Field("", exclude=True)
    lines: list[str] = Field(default_factory=list)
    to: Iterable[str] = ()
    url: AnyUrl | None = None
    salted: Annotated[str, AfterValidator(lambda text: f"{text}{uuid.uuid4()}")] = ""
    trace: uuid.UUID = Field(default_factory=uuid.uuid4)


@dataclasses.dataclass
class Traced:
    id: str
    amount: Decimal = Decimal(10)
    trace: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)


def repeat(kind, first, second, **options):
    @command("pay", key="id", **options)
    async def pay(payout: kind) -> str:
        return "paid"

    with CommandTester(pydantic_data_converter) as tester:
        tester.run(pay, {"id": "1"} | first)
        try:
            return tester.run(pay, {"id": "1"} | second)
        except CommandConflict as conflict:
            assert "second write" in conflict.message
            return conflict.fields
        finally:
            assert len(tester.calls) == 1


@pytest.mark.parametrize("kind", [Payout, Traced])
@pytest.mark.parametrize("options", [{}, {"fingerprint": ("amount", "trace")}])
def test_a_generated_default_that_neither_sent_is_no_conflict(kind, options):
    assert repeat(kind, {"amount": "10.0"}, {"amount": "10.00"}, **options) == "paid"
    assert repeat(kind, {}, {"amount": 11}, **options) == ("amount",)
    assert repeat(kind, {"trace": str(uuid.uuid4())}, {}, **options) == ("trace",)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {"amount": 10, "lines": [], "unknown": 1}, "paid"),
        ({"to": ["a"], "amount": "1.0"}, {"to": ["a"], "amount": 1}, "paid"),
        ({"url": "http://EXAMPLE.com"}, {"url": "http://example.com/"}, "paid"),
        ({"salted": "a", "memo": "m"}, {"memo": "m", "salted": "a"}, "paid"),
        ({"salted": "a"}, {"salted": "b"}, ("salted",)),
        ({"account": "A"}, {"account": "B"}, ("account",)),
        ({"memo": "a"}, {"memo": "b"}, ("memo",)),
        ({"lines": ["a"]}, {}, ("lines",)),
        ({"to": ["a"]}, {"to": ["b"]}, ("to[0]",)),
        ({"url": "http://example.com/a"}, {"url": "http://example.com/b"}, ("url",)),
    ],
)
def test_only_a_change_of_meaning_is_a_conflict(first, second, expected):
    assert repeat(Payout, first, second) == expected


def test_another_variant_with_equal_fields_is_a_conflict():
    class Credit(BaseModel):
        id: str
        cents: int = Field(validation_alias="credit")

    class Debit(BaseModel):
        id: str
        cents: int = Field(validation_alias="debit")

    assert repeat(Credit | Debit, {"credit": 5}, {"debit": 5}) == ("the variant",)


def test_a_key_from_a_generated_default_is_refused():
    @command("pay", key="trace")
    async def pay(payout: Traced) -> None: ...

    with CommandTester(pydantic_data_converter) as tester:
        with pytest.raises(InvalidCommand, match="new each time"):
            tester.run(pay, {"id": "1"})
        assert tester.calls == []


def test_a_lookup_by_a_value_that_a_validator_made_up_proves_no_absence():
    made = []

    @command("pay", key="id", settle=timedelta(0), retry=Backoff())
    async def pay(payout: Payout) -> None:
        made.append(payout.salted)
        raise ConnectionResetError

    @pay.lookup
    async def find(payout):
        if payout.salted not in made:
            raise NotFound

    with (
        CommandTester(pydantic_data_converter) as tester,
        pytest.raises(CommandFailed, match="AMBIGUOUS"),
    ):
        tester.run(pay, {"id": "1", "salted": "a"})
    assert len(made) == 1


async def test_a_validator_and_a_serializer_run_as_often_as_for_a_plain_activity(
    temporal_address, sqlite_url
):
    runs = Counter()

    def counting(name):
        return lambda text: runs.update([name]) or text

    class Note(BaseModel):
        id: Annotated[str, AfterValidator(counting("read")), PlainSerializer(counting("written"))]

    async def echo(note: Note) -> Note:
        return note

    send = command("send", key="id", activity_name="send")(echo)
    plain = activity.defn(echo)
    rig = await Rig.connect(temporal_address, sqlite_url, client=PYDANTIC)

    async def runs_of(step):
        async def body():
            await step(Note.model_construct(id=workflow.info().workflow_id))

        runs.clear()
        await rig.run(body)
        return dict(runs)

    limit = timedelta(seconds=30)
    async with rig.worker(send, plain):
        for step in (
            lambda note: workflow.execute_activity(plain, note, start_to_close_timeout=limit),
            lambda note: workflow.execute_activity(send, note, start_to_close_timeout=limit),
            lambda note: execute(send, note),
            lambda note: execute_many(send, [note]),
        ):
            assert await runs_of(step) == {"read": 2, "written": 2}


async def test_neither_a_key_function_nor_a_retry_empties_an_iterator(temporal_address, sqlite_url):
    @command("notify", key=lambda to: "-".join(to), retry=Backoff(initial=timedelta(0)))
    async def notify(to: Iterable[str]) -> list[str]:
        if current_attempt().number == 1:
            raise RetryableFailure
        return list(to)

    rig = await Rig.connect(temporal_address, sqlite_url, client=PYDANTIC)
    async with rig.worker(notify):
        assert await rig.run(lambda: execute(notify, iter("ab"))) == ["a", "b"]
        assert await rig.run(lambda: execute_many(notify, [iter("cd")])) == [["c", "d"]]
        assert [record.id for record in await rig.control.list()] == ["notify:a-b", "notify:c-d"]


async def test_the_users_interceptor_sees_values_and_may_replace_them(temporal_address, sqlite_url):
    seen = []

    class Doubling(ActivityInboundInterceptor):
        async def execute_activity(self, input):
            [given] = input.args
            input.args = [dataclasses.replace(given, amount=given.amount * 2)]
            seen.append(await super().execute_activity(input))
            return seen[-1]

    class Own(Interceptor):
        intercept_activity = staticmethod(Doubling)

    @command("pay", key="id")
    async def pay(payout: Traced) -> Decimal:
        return payout.amount

    rig = await Rig.connect(temporal_address, sqlite_url, client=PYDANTIC)
    sent = {"id": "1", "trace": str(uuid.uuid4())}
    async with rig.worker(pay, interceptors=[Own()]):
        assert [await rig.execute(pay, sent) for _ in range(2)] == ["20", "20"]
        assert (await rig.record("pay:1")).input["amount"] == "20"
    assert seen == [Decimal(20)] * 2
