"""The user's code for the tests of unions. `Granted` and `Denied` have the same fields."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from counterfoil import NotFound, RetryableFailure, command
from counterfoil.connectors import Call, Config, Guarantees, Provider, operation
from tests.pipeline.shop import note, writes_file, written


@dataclass
class Loan:
    loan_id: str


@dataclass
class Granted:
    loan_id: str


@dataclass
class Denied:
    loan_id: str


@dataclass
class Letter:
    loan_id: str


Verdict = Granted | Denied


@dataclass
class Case:
    loan_id: str
    verdicts: list[Verdict]


@dataclass
class Fee:
    amount: Decimal


def judge(loan: dict) -> Verdict:
    return (Granted if loan["loan_id"].startswith("G") else Denied)(loan["loan_id"])


def judge_unannotated(loan):
    return judge(loan)


def judge_both(loan: dict) -> Iterator[Verdict]:
    yield from (judge({"loan_id": letter + loan["loan_id"]}) for letter in "DGD")


def echo(value):
    return value


def file_case(verdict: Verdict) -> Case:
    return Case(verdict.loan_id, [verdict, Granted("G")])


def kinds(case: Case) -> list[str]:
    return [type(verdict).__name__ for verdict in case.verdicts]


def all_kinds(verdicts: list[Verdict]) -> list[str]:
    return [type(verdict).__name__ for verdict in verdicts]


def kind(value: Granted | Denied | Letter) -> str:
    return type(value).__name__


def apologise(denied: Denied) -> Letter:
    return Letter(denied.loan_id)


def appeal(request: Verdict, answer: Verdict) -> Case:
    return Case(request.loan_id, [request, answer])


def same(verdict: Verdict) -> Verdict:
    return verdict


@command("pay-out", key="loan_id", settle=timedelta(0))
async def pay_out(verdict: Verdict) -> Verdict:
    if writes_file().with_name("closed").exists():
        raise RetryableFailure("the bank is closed")
    note(did="call", got=type(verdict).__name__)
    if verdict.loan_id.endswith("lost"):
        raise ConnectionResetError
    return verdict


@pay_out.lookup
async def find_payment(verdict: Verdict) -> Verdict:
    if {"did": "call", "got": type(verdict).__name__} not in written():
        raise NotFound("no payment")
    return verdict


@command("pay-from", key="loan_id")
async def pay_from(verdict: Verdict, config: dict) -> Verdict:
    return verdict


@command("pay-granted", key="loan_id")
async def pay_granted(granted: Granted) -> Granted:
    note(paid=granted.loan_id)
    return granted


@command("charge-fee", key="amount")
async def charge_fee(fee: Fee) -> Fee:
    note(amount=str(fee.amount))
    return fee


@command("note-down", key=lambda value, config=None: "unused")
async def note_down(value: dict, config: dict | None = None) -> dict:
    note(value=value, config=config)
    return value


class Registry(Provider):
    name = "registry"

    @operation("file", proves=Guarantees())
    async def file(self, value: Case, config: Config, call: Call) -> Verdict:
        note(filed=kinds(value))
        return value.verdicts[0]

    @operation("enter", proves=Guarantees())
    async def enter(self, value: Verdict, config: Config, call: Call) -> Verdict:
        note(entered=type(value).__name__)
        return value
