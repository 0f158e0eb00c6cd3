"""The test kit gives a command, and a provider, the value that a worker would."""

from collections.abc import Iterable
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr
from temporalio.contrib.pydantic import pydantic_data_converter

from counterfoil import Backoff, command
from counterfoil.connectors import Binding, Call, Config, Guarantees, Provider, operation
from counterfoil.testing import CommandTester, assert_replay_safe


class Basket(BaseModel):
    id: str
    items: Iterable[int]


class Granted(BaseModel):
    id: str
    cents: Annotated[int, AfterValidator(lambda cents: cents + 1)] = 0


class Denied(BaseModel):
    id: str
    reason: str


class Login(BaseModel):
    password: SecretStr = Field(serialization_alias="pw")


class Echo(Provider):
    name = "echo"

    @operation("decide", proves=Guarantees())
    async def decide(self, value: Granted | Denied, config: Config, call: Call) -> str:
        return repr(value)

    @operation("post", proves=Guarantees())
    async def post(self, value: dict[str, str], config: Config, call: Call) -> str:
        return repr(value)


@pytest.fixture
def tester():
    with CommandTester(pydantic_data_converter) as tester:
        yield tester


def test_a_lazy_argument_is_whole_for_the_command_its_retry_and_calls(tester):
    @command("total", key="id", retryable=(KeyError,), retry=Backoff())
    async def total(basket: Basket) -> int:
        return sum(basket.items)

    tester.fail_next(total, KeyError(), after_call=True)
    assert tester.run(total, Basket(id="a", items=iter([1, 2]))) == 3
    assert [list(call.args[0].items) for call in tester.calls] == [[1, 2], [1, 2]]


def test_the_tester_validates_an_input_once(tester):
    seen = []

    class Order(BaseModel):
        id: Annotated[str, AfterValidator(lambda id: seen.append(id) or id)]

    @command("place", key="id")
    async def place(order: Order) -> None:
        pass

    tester.run(place, {"id": "a"})
    assert seen == ["a"]


def test_a_sample_is_decoded_before_its_key_is_read_and_is_sent_whole_each_time():
    written = []

    @command("total", key=lambda basket: basket.id)
    async def total(basket: Basket) -> None:
        written.append((basket.id, sum(basket.items)))

    assert_replay_safe(
        total,
        sample=lambda marker: {"id": marker, "items": (n for n in (1, 2))},
        writes=lambda marker: written.count((marker, 3)),
        data_converter=pydantic_data_converter,
    )
    assert {total for _, total in written} == {3}


def test_an_operation_gets_a_union_that_was_validated_once(tester):
    decide = Binding("echo", Echo).command("decide", "decide", key=lambda value: value.id)
    assert tester.run(decide, {"id": "a", "cents": 1}) == "Granted(id='a', cents=2)"


def test_an_operation_gets_a_prepared_secret_and_not_its_mask(tester):
    def login(word: str) -> Login:
        return Login(password=SecretStr(word))

    post = Binding("echo", Echo).command("post", "post", key=lambda word: "a", prepare=login)
    assert tester.run(post, "sesame") == "{'pw': 'sesame'}"
