import uuid
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Annotated

import jsonschema
import pytest
from pydantic import BaseModel, ConfigDict, Field

from counterfoil import command
from counterfoil.agents import CommandTool
from counterfoil.agents.arguments import Arguments, BadArguments
from counterfoil.core.errors import InvalidCommand


@dataclass
class Account:
    tenant: str
    iban: str


class Transfer(BaseModel):
    model_config = ConfigDict(populate_by_name=True, extra="allow")
    ref: str = Field(alias="Reference")
    source: Account
    target: Account
    amount: Decimal


@command("bank.transfer", key=("ref", "source.tenant"))
async def transfer(request: Transfer) -> None:
    """Move money."""


@command("note", key="order")
async def note(order: str, stars: Annotated[int, Field(le=5)], text: str = "none") -> None: ...


GIVEN = {"source": {"iban": "1"}, "target": {"tenant": "b", "iban": "2"}, "amount": 0.1}


def test_fixed_fields_are_hidden_at_any_depth_and_come_from_the_context():
    arguments = Arguments(transfer, {"ref": "R", "source.tenant": lambda context: context})
    jsonschema.validate(GIVEN, arguments.schema)
    assert arguments.schema["required"] == ["source", "target", "amount"]
    assert list(arguments.schema["properties"]["source"]["properties"]) == ["iban"]
    assert arguments.schema["$defs"].keys() == {"Account"}
    [read] = arguments.read(GIVEN | {"note": "an extra field"}, "a")
    assert (read.ref, read.source, read.amount) == ("R", Account("a", "1"), Decimal("0.1"))
    nested = {"source": {"tenant": "mine", "iban": "1"}}
    for own in ({"ref": "mine"}, {"Reference": "mine"}, nested, {"source": 7}):
        with pytest.raises(BadArguments):
            arguments.read(GIVEN | own, "a")


@pytest.mark.parametrize("factory", [uuid.uuid4, date.today])
def test_a_default_that_is_new_each_time_must_be_fixed(factory):
    @dataclass
    class Tip:
        id: object = field(default_factory=factory)
        tags: list[str] = field(default_factory=list)

    @command("tip", key="id")
    async def tip(request: Tip) -> None: ...

    with pytest.raises(ValueError, match="'id' of tip has a default that is new each time"):
        CommandTool(tip)
    assert Arguments(tip, {"id": "A"}).read("{}", None) == [Tip("A")]


def test_several_parameters_keep_their_names_defaults_and_bounds():
    arguments = Arguments(note, {"order": "A"})
    assert arguments.schema["properties"]["stars"]["maximum"] == 5
    assert arguments.read('{"stars": 4}', None) == ["A", 4, "none"]


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ('{"stars": 6}', "stars: it should be less than or equal to 5"),
        ("", "stars: it is missing"),
        ('{"stars": 1, "txet": ""}', "txet: the tool has no such argument"),
        ('{"stars": NaN}', "one JSON object"),
        ('{"stars": 1, "text": "\\ud800"}', "one JSON object"),
        ('{"stars": ', "one JSON object"),
        ("[" * 100_000, "one JSON object"),
        (" " * 1_000_001, "over 1,000,000 characters"),
        ('{"stars": 1, "text": "%s"}' % ("é" * 200_000), "over 1,000,000 characters"),
    ],
    ids=range(9),
)
def test_bad_arguments_name_their_problem(given, problem):
    with pytest.raises(BadArguments, match=problem):
        Arguments(note, {"order": "A"}).read(given, None)


async def test_a_tool_is_named_after_its_command_and_checks_its_options():
    tool = CommandTool(transfer)
    assert (tool.name, tool.description) == ("bank_transfer", "Move money.")
    with pytest.raises(ValueError, match="fixed= names 'reff'"):
        CommandTool(transfer, fixed={"reff": "R"})
    with pytest.raises(TypeError, match="takes an Approval"):
        CommandTool(transfer, approval=True)
    with pytest.raises(InvalidCommand, match="that a workflow runs"):
        await tool.call(GIVEN)
