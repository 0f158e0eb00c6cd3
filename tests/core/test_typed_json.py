import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Generic, Literal, TypeVar

import pytest
from pydantic import BaseModel, ConfigDict, Field, RootModel, field_validator, model_validator
from typing_extensions import TypeAliasType, TypedDict

from counterfoil.core import typed_json
from counterfoil.core.decoding import DecodeError

T = TypeVar("T")


@dataclass(frozen=True)
class Granted:
    loan_id: str


@dataclass(frozen=True)
class Denied:
    loan_id: str


@dataclass(frozen=True)
class GrantedLate(Granted):
    pass


@dataclass
class Referred:
    loan_id: str
    to: str


@dataclass
class Approved:
    approved: bool


@dataclass
class Vetoed:
    approved: bool


class Colour(Enum):
    RED = "r"


class Grade(Enum):
    REJECT = "r"


Verdict = Granted | Denied


class File(BaseModel):
    model_config = ConfigDict(strict=True)

    at: datetime
    last: Verdict | None = Field(alias="lastVerdict")


class Folder(TypedDict):
    verdict: Verdict


@dataclass
class Box(Generic[T]):
    item: T


class Sum(BaseModel):
    op: Literal["sum"] = "sum"
    of: "Sum | Product | None"


class Product(BaseModel):
    op: Literal["product"] = "product"
    of: "Sum | Product | None"


def nested(depth):
    return (Sum, Product)[depth % 2](of=nested(depth - 1)) if depth else None


DENIED, TAGGED = Denied("L"), {"denied": {"loan_id": "L"}}
NOON = datetime(2031, 5, 17, 12)


@pytest.mark.parametrize(
    ("kind", "value", "written"),
    [
        (Verdict, DENIED, TAGGED),
        (Verdict | None, None, None),
        (Verdict | str, "no", "no"),
        (Annotated[Verdict, Field(union_mode="left_to_right")], DENIED, TAGGED),
        (TypeAliasType("Alias", Verdict), DENIED, TAGGED),
        (Granted | GrantedLate, GrantedLate("L"), {"granted_late": {"loan_id": "L"}}),
        (Granted | Referred, Referred("L", "x"), {"loan_id": "L", "to": "x"}),
        (Referred | Granted, Granted("L"), {"loan_id": "L"}),
        (Approved | Vetoed, Approved(True), {"approved": {"approved": True}}),
        (Approved | Denied, Approved(True), {"approved": True}),
        (Colour | Grade, Grade.REJECT, {"grade": "r"}),
        (list[Verdict], [DENIED], [TAGGED]),
        (list[Granted] | list[Denied], [DENIED], [TAGGED]),
        (frozenset[Verdict], frozenset([DENIED]), [TAGGED]),
        (tuple[Decimal, Verdict], (Decimal("1.50"), DENIED), ["1.50", TAGGED]),
        (dict[int, Verdict], {1: DENIED}, {"1": TAGGED}),
        (Folder, {"verdict": DENIED}, {"verdict": TAGGED}),
        (Box[Verdict], Box(DENIED), {"item": TAGGED}),
        (RootModel[Verdict], RootModel[Verdict](DENIED), TAGGED),
        (File, File(at=NOON, lastVerdict=DENIED), {"at": NOON.isoformat(), "lastVerdict": TAGGED}),
        (Sum | Product, nested(8), nested(8).model_dump()),
    ],
    ids=range(21),
)
def test_a_variant_comes_back_and_has_a_tag_only_if_it_needs_one(kind, value, written):
    payload = typed_json.to_payload(value, kind)
    assert json.loads(payload.data) == written
    assert typed_json.from_payload(payload, kind) == value
    assert typed_json.checked_payload(written, kind) == payload


def test_a_lazy_field_gets_its_variants():
    payload = typed_json.json_payload({"item": [TAGGED]})
    assert list(typed_json.from_payload(payload, Box[Iterable[Verdict]]).item) == [DENIED]


@pytest.mark.parametrize(
    ("kind", "value"), [(Verdict, {"loan_id": "L"}), (list[Verdict], [{"loan_id": "L", "x": 1}])]
)
def test_a_bare_value_that_fits_several_variants_is_refused(kind, value):
    with pytest.raises(DecodeError, match=r'fits Granted and Denied alike.*\{"denied": \.\.\.\}'):
        typed_json.checked_payload(value, kind)


def test_each_validator_of_a_variant_runs_once():
    class Fee(BaseModel):
        cents: int

        @field_validator("cents")
        @classmethod
        def convert(cls, dollars):
            return dollars * 100

        @model_validator(mode="after")
        def add_tax(self):
            self.cents += 1
            return self

    class Fine(Fee):
        pass

    payload = typed_json.json_payload([{"fine": {"cents": 2}}])
    [read] = typed_json.from_payload(payload, list[Fee | Fine])
    assert (type(read), read.cents) == (Fine, 201)


def test_only_known_variants_differ():
    granted, denied = (typed_json.to_payload(v, Verdict) for v in (Granted("L"), DENIED))
    assert typed_json.variants_differ(granted, denied, Verdict)
    assert not typed_json.variants_differ(denied, denied, Verdict)
    assert not typed_json.variants_differ(
        typed_json.json_payload({"loan_id": "L"}), denied, Verdict
    )
