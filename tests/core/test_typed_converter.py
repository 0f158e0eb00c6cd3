"""The quick converter against the SDK's own, on seeded types and values."""

import dataclasses
import enum
import json
import random
import uuid
from datetime import UTC, datetime
from typing import Any, NamedTuple, Optional

import pytest
from temporalio.api.common.v1 import Payload, WorkflowExecution
from temporalio.common import RawValue
from temporalio.contrib.pydantic import PydanticPayloadConverter, ToJsonOptions
from temporalio.converter import (
    CompositePayloadConverter,
    DefaultPayloadConverter,
    JSONPlainPayloadConverter,
    JSONTypeConverter,
)

from counterfoil.common.compact_json import compact_json
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.typed_converter import quickened
from tests.identity.generated import CONVERTERS, cases, shown

pytestmark = pytest.mark.filterwarnings("ignore:If you're using", "ignore::DeprecationWarning")


class Colour(enum.StrEnum):
    RED = "red"


class Level(enum.IntEnum):
    HIGH = 3


class Pair(NamedTuple):
    left: int
    right: str


@dataclasses.dataclass
class Tree:
    name: str
    branches: list["Tree"]


@dataclasses.dataclass
class Totalled:
    cents: int
    total: int = dataclasses.field(init=False, default=7)


LEAVES = {
    str: ["", 'é\n"\\', "\ud800", "\U0001f4b3", "\x00\x7f"],
    int: [0, -1, 2**70, True],
    float: [0.1, -0.0, 1e300, 1e-7, 2, float("inf"), float("nan")],
    bool: [True, False],
    bytes: [b"", b"\xff"],
    type(None): [None],
    datetime: [datetime(2031, 5, 17, tzinfo=UTC), datetime(1, 1, 1)],
    uuid.UUID: [uuid.UUID(int=5)],
    Colour: [Colour.RED],
    Level: [Level.HIGH],
    Pair: [Pair(1, "a")],
    Tree: [Tree("a", [Tree("b", [])])],
    Totalled: [Totalled(1)],
    set[int]: [{1, 2}],
    Any: [{"b": 1, "a": [None]}, {2: 1, 1: 2}, {1: 1, "a": 2}, object()],
    WorkflowExecution: [WorkflowExecution(workflow_id="é")],
    RawValue: [RawValue(Payload(data=b"x"))],
}


def typed_value(chance, depth=0):
    shape = chance.choice(["leaf", "list", "dict", "tuple", "optional", "union", "class", "class"])
    if depth == 3 or shape == "leaf":
        kind = chance.choice([*LEAVES, str, int, float, bool])
        return kind, chance.choice(LEAVES[kind])
    (kind, value), (other, second) = (typed_value(chance, depth + 1) for _ in range(2))
    if shape == "class":
        made = dataclasses.make_dataclass("Data", [("z", kind), ("a", other), ("n", int, 1)])
        return made, made(value, second)
    return {
        "list": (list[kind], [value, value]),
        "dict": (dict[str, kind], {"b": value, "a": value}),
        "tuple": (tuple[kind, other], (value, second)),
        "optional": (Optional[kind], chance.choice([value, None])),  # noqa: UP045
        "union": (other | kind, value),
    }[shape]


def written(converter, value):
    try:
        return converter.to_payloads([value])
    except Exception as error:
        return type(error)


def read(converter, payloads, kind, show=repr):
    try:
        return show(decode(converter, payloads, [kind])[0])
    except DecodeError as error:
        return str(error)


@pytest.mark.parametrize("name", CONVERTERS)
def test_it_writes_the_same_bytes_and_reads_the_same_values_and_errors(name):
    chance, original = random.Random(15), CONVERTERS[name].payload_converter
    quick, earlier, fitted = quickened(original), str, 0
    assert quick is not original
    for _ in range(500):
        kind, value = typed_value(chance)
        payloads = written(original, value)
        assert written(quick, value) == payloads
        if isinstance(payloads, list):
            for wanted in (kind, earlier, None):
                assert read(quick, payloads, wanted) == read(original, payloads, wanted)
            fitted += not read(original, payloads, kind).startswith("it does not fit")
        earlier = kind
    assert fitted > 150


@pytest.mark.parametrize("name", CONVERTERS)
def test_it_agrees_on_aliases_secrets_validators_and_iterators(name):
    original = CONVERTERS[name].payload_converter
    for case in cases(CONVERTERS[name]):
        payloads = original.to_payloads([case.send()])
        assert quickened(original).to_payloads([case.send()]) == payloads
        if "trace" not in getattr(case.kind, "__annotations__", ()):
            assert read(quickened(original), payloads, case.kind, shown) == read(
                original, payloads, case.kind, shown
            )


@pytest.mark.parametrize(
    "data",
    [b"", b"{", b"-0", b"1E400", b'{"a":1,"a":2}', b"\xef\xbb\xbf1", b"[" * 300 + b"]" * 300],
)
def test_json_that_another_sdk_wrote_is_read_alike(data):
    original = CONVERTERS["default"].payload_converter
    payloads = [Payload(metadata={"encoding": b"json/plain"}, data=data)]

    assert read(quickened(original), payloads, Any) == read(original, payloads, Any)


def test_a_converter_that_the_user_has_changed_is_left_alone():
    class Types(JSONTypeConverter):
        def to_typed_value(self, hint, value):
            return JSONTypeConverter.Unhandled

    class Subclass(DefaultPayloadConverter):
        pass

    *others, _ = DefaultPayloadConverter.default_encoding_payload_converters
    for converter in (
        Subclass(),
        CompositePayloadConverter(
            *others, JSONPlainPayloadConverter(custom_type_converters=[Types()])
        ),
        PydanticPayloadConverter(ToJsonOptions(exclude_unset=True)),
    ):
        assert quickened(converter) is converter


def test_compact_json_is_what_the_standard_library_writes():
    value = {"b": [1e300, float("nan"), None, True], "a": {"é\ud800": 2**70}}

    assert compact_json()(value) == json.dumps(value, sort_keys=True, separators=(",", ":"))
