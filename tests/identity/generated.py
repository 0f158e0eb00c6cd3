"""Seeded types and values, and a command and a plain activity for each that say what they saw."""

import dataclasses
import json
import random
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, SecretStr
from temporalio import activity
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DataConverter

from counterfoil import NotFound, RetryableFailure, command, current_attempt

SEED = 2031
CONVERTERS = {"default": DataConverter.default, "pydantic": pydantic_data_converter}
DEFAULT, PYDANTIC = CONVERTERS.values()
LEFT_OUT = object()


class Money:
    def __init__(self, cents):
        self.cents = cents

    def __repr__(self):
        return f"Money({self.cents})"


@dataclasses.dataclass
class Card:
    kind: Literal["card"]
    number: str


@dataclasses.dataclass
class Cash:
    kind: Literal["cash"]
    number: str


def word(chance):
    return chance.choice(["R1", "é:%", " a\nb ", "", "null", "#", "10.0", "\U0001f4b3"])


def moment(chance):
    edges = ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59.999999-12:00"]
    return chance.choice([*edges, "2031-05-17T12:00:00+05:30", "2031-05-17T12:00:00"])


def fresh():
    return f"generated-{uuid.uuid4()}"


def or_left_out(make):
    return lambda chance: make(chance) if chance.random() < 0.5 else LEFT_OUT


def words(chance):
    return [word(chance) for _ in range(chance.randint(1, 3))]


# By field name: the annotation, the options of the field, and what is sent for it.
ANY_CLASS = {
    "text": (str, {}, word),
    "big": (int, {}, lambda chance: chance.choice([0, -1, 2**64 + 1])),
    "ratio": (float, {}, lambda chance: chance.choice([0.1, 1e300, 2.0])),
    "at": (datetime, {}, moment),
    "lazy": (Iterable[str], {}, words),
    "tags": (frozenset[str], {}, words),
    "either": (int | str, {}, lambda chance: chance.choice([7, "7"])),
    "way": (Card | Cash, {}, lambda c: {"kind": c.choice(["card", "cash"]), "number": word(c)}),
    "note": (str | None, {"default": "none"}, or_left_out(lambda c: c.choice([None, word(c)]))),
    "trace": (str, {"default_factory": fresh}, lambda chance: LEFT_OUT),
}
MODELS_ONLY = {
    "aliased": (str | None, {"default": None, "validation_alias": "externalRef"}, word),
    "secret": (SecretStr, {}, word),
    "hidden": (str, {"default": "", "exclude": True}, word),
    "prefixed": (Annotated[str, AfterValidator(lambda text: f"inv-{text}")], {}, word),
    "suffixed": (Annotated[str, PlainSerializer(lambda text: f"{text}!")], {}, word),
    "amount": (
        Decimal,
        {},
        lambda chance: chance.choice(["10.50", "1E+3", "0.1" + "0" * 30 + "1"]),
    ),
    "day": (date, {}, lambda chance: chance.choice(["0001-01-01", "9999-12-31"])),
    "price": (
        Annotated[
            Money,
            PlainValidator(lambda given: given if isinstance(given, Money) else Money(given)),
            PlainSerializer(lambda money: money.cents),
        ],
        {},
        lambda chance: chance.randint(1, 999),
    ),
}


def shown(value):
    """All that code could learn from `value`, as text. It uses up iterators."""
    if isinstance(value, pydantic.BaseModel):
        fields = {name: shown(part) for name, part in value}
        return f"{type(value).__name__}{fields} set {sorted(value.model_fields_set)}"
    if dataclasses.is_dataclass(value):
        return (
            f"{type(value).__name__}{ {name: shown(part) for name, part in vars(value).items()} }"
        )
    if isinstance(value, SecretStr):
        return f"secret {value.get_secret_value()!r}"
    if isinstance(value, list | Iterator):
        return f"{type(value).__name__}{[shown(part) for part in value]}"
    return repr(sorted(value) if isinstance(value, frozenset) else value)


@dataclasses.dataclass
class Case:
    """`send()` makes what a caller passes, and `output()` what the provider's code returns."""

    name: str
    kind: Any
    send: Callable[[], Any]
    output: Callable[[], Any]

    def __post_init__(self):
        self.seen = defaultdict(list)

        async def plain(id: str, value: self.kind) -> self.kind:
            self.seen[id].append(("call", shown(value)))
            return self.output()

        async def write(id: str, value: self.kind) -> self.kind:
            self.seen[id].append(("call", shown(value)))
            if id == "file":
                Path("seen.json").write_text(json.dumps(self.seen[id]))
            if current_attempt().number == 1 and id in ("resend", "lookup"):
                raise ConnectionResetError
            if current_attempt().number == 1 and id == "orphan":
                raise RetryableFailure
            return self.output()

        async def find(id, value):
            self.seen[id].append(("lookup", shown(value)))
            if id != "lookup":
                raise NotFound
            return self.output()

        self.plain = activity.defn(name=f"plain-{self.name}")(plain)
        declare = command(
            self.name, key="id", activity_name=self.name, resend_within=timedelta(hours=1)
        )
        self.command = declare(write)
        self.command.lookup(find)


def record_case(name, names, chance, converter):
    """A model, or a dataclass if it can be one, sent as JSON in the shape that it reads."""
    specs = {field: (ANY_CLASS | MODELS_ONLY)[field] for field in names}
    if any(field in MODELS_ONLY for field in names):
        fields = {field: (kind, Field(**options)) for field, (kind, options, _) in specs.items()}
        kind = pydantic.create_model("Model", **fields)
    else:
        fields = [
            (f, kind, dataclasses.field(**options)) for f, (kind, options, _) in specs.items()
        ]
        kind = dataclasses.make_dataclass("Data", fields, kw_only=True)
    sent = {o.get("validation_alias", f): make(chance) for f, (_, o, make) in specs.items()}
    sent = {field: value for field, value in sent.items() if value is not LEFT_OUT}

    def instance():
        payloads = converter.payload_converter.to_payloads([sent])
        return converter.payload_converter.from_payloads(payloads, [kind])[0]

    as_json = name == "all" or "trace" in names or chance.random() < 0.6
    return Case(name, kind, (lambda: sent) if as_json else instance, instance)


def carried(case, converter):
    """Whether a plain activity could take this input and return this output at all."""
    payloads = converter.payload_converter
    try:
        for value in (case.send(), case.output()):
            shown(payloads.from_payloads(payloads.to_payloads([value]), [case.kind])[0])
    except Exception:
        return False
    return True


def cases(converter):
    """First a type with every field that `converter` can carry, and then mixtures of a few."""
    chance = random.Random(SEED)
    usable = [
        name
        for name in ANY_CLASS | MODELS_ONLY
        if carried(record_case("trial", [name, "hidden"], chance, converter), converter)
    ]
    found = [record_case("all", usable, chance, converter)]
    for number in range(6):
        names = chance.sample([n for n in usable if number % 2 or n in ANY_CLASS], 4)
        found.append(record_case(f"mixed-{number}", names, chance, converter))

    def letters():
        return (letter for letter in "abc")

    def execution():
        return WorkflowExecution(workflow_id="é", run_id="1")

    found.append(Case("lazy", Iterable[str], letters, letters))
    found.append(Case("protobuf", WorkflowExecution, execution, execution))
    return [case for case in found if carried(case, converter)]


def __getattr__(name):
    """Gives `counterfoil run` the first case's command, as `all_default` or `all_pydantic`."""
    if not name.startswith("all_"):
        raise AttributeError(name)
    return cases(CONVERTERS[name.removeprefix("all_")])[0].command
