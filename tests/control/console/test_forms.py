from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest

from counterfoil.control.console_app.forms import FormErrors, ValueForm
from counterfoil.files.schemas import schemas_for


@dataclass
class Money:
    amount: Decimal
    currency: str = "EUR"


@dataclass
class Transfer:
    id: str
    paid: Money
    on: date
    instant: bool
    memo: str | None
    legs: list[int]


@dataclass
class Node:
    next: "Node"


def form_for(kind):
    [schema], shared = schemas_for([kind])
    return ValueForm(schema | shared, "Result")


def read(form, **typed):
    return form.read(lambda name: typed.get(name.replace(".", "_"), ""))


def test_each_field_of_a_type_gets_an_input_and_is_read_as_its_type():
    form = form_for(Transfer)
    assert [(field.label, field.kind, field.optional) for field in form.fields] == [
        ("Id", "text", False),
        ("Paid / Amount", "text", False),
        ("Paid / Currency", "text", True),
        ("On", "text", False),
        ("Instant", "choice", False),
        ("Memo", "text", True),
        ("Legs", "json", False),
    ]
    typed = {"id": " 007 ", "paid_amount": "12.50", "on": "2026-03-31", "instant": "No"}
    assert read(form, value_legs="[1]", **{f"value_{k}": v for k, v in typed.items()}) == {
        "id": "007",
        "paid": {"amount": "12.50"},
        "on": "2026-03-31",
        "instant": False,
        "memo": None,
        "legs": [1],
    }


def test_every_wrong_field_is_named_at_once_and_an_unclear_amount_is_not_guessed():
    with pytest.raises(FormErrors) as caught:
        read(form_for(Transfer), value_paid_amount="1,234", value_on="3/4/2026", value_legs="[")
    problems = caught.value.problems
    assert {name.partition(".")[2] for name in problems} == {
        "id",
        "paid.amount",
        "on",
        "instant",
        "legs",
    }
    assert "more than one way" in problems["value.paid.amount"]
    assert not any("--" in problem for problem in problems.values())


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [(str, "12", "12"), (int, "12", 12), (type(None), "", None), (int | None, "", None)],
)
def test_a_plain_value_has_at_most_one_input(kind, typed, value):
    assert read(form_for(kind), value=typed) == value


def test_what_has_no_simple_form_is_typed_as_json():
    assert [field.kind for field in form_for(Node).fields] == ["json"]
    for schema in ({}, {"$ref": "https://example.com/a/b"}, {"$ref": "#"}):
        assert read(ValueForm(schema, "Answer"), value='{"a": [1]}') == {"a": [1]}
