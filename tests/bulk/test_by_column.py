"""Seeded: what is worked out a field at a time is what is worked out for each value alone."""

import dataclasses
import random
import uuid
from typing import Any

import pydantic
import pytest

from counterfoil import command
from counterfoil.core.definition import definition_of
from counterfoil.core.plain_json import json_payload_of
from counterfoil.core.typed_converter import quickened
from counterfoil.engine.inputs.reading import CommandInput, identify_json, read_json
from counterfoil.files import BadRow, Row
from counterfoil.files.arguments import Arguments
from tests.identity.generated import CONVERTERS

PARTS = [
    ["", 'é\n"\\', "\U0001f4b3", "\x00\x7f"],
    [0, -1, 2**70],
    [0.1, -0.0, 2.0, 1e300, 1e-7],
    [1.5, float("inf"), float("nan")],
    [True, False],
    [None, 1, "1", 1.0, True],
    [[1.0, "a"], {"b": 1, "a": [None]}],
]


@dataclasses.dataclass
class Inner:
    z: Any
    é: Any


@dataclasses.dataclass
class Outer:
    ref: str
    part: Any
    inner: Inner | None


class Model(pydantic.BaseModel, extra="allow"):
    ref: str
    part: Any
    inner: Inner | None


def some_fields(chance):
    one, two, three = chance.choices(PARTS, k=3)
    is_mixed = chance.random() < 0.2
    for number in range(chance.randint(1, 5)):
        inner = Inner(chance.choice(two), chance.choice(three))
        yield {
            "ref": chance.choice(["r", "é:%"]) + str(number),
            "part": chance.choice(one),
            "inner": None if is_mixed and number % 2 else inner,
        }


def command_for(kind, **options):
    async def put(value):
        return None

    put.__annotations__ = {"value": kind}
    return definition_of(command("put", **{"key": "ref"} | options)(put))


def test_a_list_is_written_as_the_sdk_writes_each_item():
    chance, original = random.Random(15), CONVERTERS["default"].payload_converter
    for _ in range(300):
        values = [Outer(**fields) for fields in some_fields(chance)]
        expected = [payload.data for payload in original.to_payloads(values)]
        assert quickened(original).write_all(values) == expected
    for unlike in ([values[0], Inner(1, 2)], [Outer("a", {1}, None)], [None]):
        assert quickened(original).write_all(unlike) is None


@pytest.mark.parametrize(("name", "kind"), [("default", Outer), ("pydantic", Model)])
@pytest.mark.parametrize("key", ["ref", ("ref",), lambda value: value.ref.upper()])
def test_a_list_has_the_ids_and_fingerprints_of_its_items(name, kind, key):
    chance, definition = random.Random(15), command_for(kind, key=key)
    converter = quickened(CONVERTERS[name].payload_converter)
    for _ in range(150):
        extra = chance.choice([{}, {}, {"more": 1.0}]) if kind is Model else {}
        payloads = converter.to_payloads([kind(**one, **extra) for one in some_fields(chance)])
        sent = [payload.data for payload in payloads]
        found = identify_json(definition, sent, read_json(definition, converter, sent))
        alone = [CommandInput(definition, converter, [one]).identify()[:2] for one in payloads]
        assert list(found) == alone


@dataclasses.dataclass
class Traced:
    trace: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)


@dataclasses.dataclass
class Holder:
    ref: str
    traced: Traced | None = None


@pytest.mark.parametrize("first", [b'{"ref":"a"}', b'{"ref":"a","traced":{}}'])
def test_a_generated_default_in_any_item_leaves_the_list_to_the_steps_for_one(first):
    definition, converter = command_for(Holder), quickened(CONVERTERS["default"].payload_converter)
    sent = [first, b'{"ref":"b","traced":{}}']
    assert identify_json(definition, sent, read_json(definition, converter, sent)) is None


def test_a_row_is_checked_alike_with_and_without_its_fingerprint():
    converter = CONVERTERS["default"].payload_converter
    rows = [{"REF": "a"}, {"ref": "b", "traced": {"trace": "é"}}, {"ref": " c"}, {"ref": 5}, {}]

    def checked(row, hashed):
        try:
            found = Arguments(command_for(Holder), converter, hashed=hashed).check(Row(1, row))
        except BadRow as bad:
            return str(bad)
        assert found.payloads == [json_payload_of(found.sent)]
        return found._replace(fingerprint="")

    assert [checked(row, False) for row in rows] == [checked(row, True) for row in rows]
    assert checked(rows[0], False).sent == b'{"ref":"a"}'
