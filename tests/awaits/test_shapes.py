from datetime import datetime
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field

from counterfoil.awaits.schema_check import answer_problem


class Parcel(BaseModel):
    grams: int = Field(gt=0)


class Delivery(BaseModel):
    model_config = ConfigDict(extra="forbid")
    parcels: list[Parcel] = []
    spare: Parcel | None = None
    note: str | None = None
    at: datetime = datetime(2030, 1, 1)
    door: Literal["front", "back"] = "front"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"parcels": [{"grams": 1}], "at": "2030-01-02T03:04:05Z", "note": None}, None),
        ("sesame", "the payload must be object"),
        ({"parcels": [{"grams": 1}, {}]}, "field parcels.1.grams is missing"),
        ({"spare": {"grams": "sesame"}}, "field spare.grams must be integer"),
        ({"parcels": [{"grams": -7}]}, "field parcels.0.grams must meet exclusiveMinimum 0"),
        ({"note": 7}, "field note must be string or null"),
        ({"at": "sesame"}, 'field at must meet format "date-time"'),
        ({"door": "sesame"}, 'field door must meet enum ["front", "back"]'),
        ({"dor\n": "sesame"}, "field dor\\n is not known"),
    ],
)
def test_a_refusal_names_the_field_and_never_its_value(value, message):
    assert answer_problem(Delivery.model_json_schema(), value) == message


def test_a_reference_outside_the_schema_is_not_followed(tmp_path):
    other = tmp_path / "other.json"
    other.write_text('{"type": "integer"}')
    assert "leads nowhere" in answer_problem({"$ref": other.as_uri()}, 7)
