"""The verb, on files with the columns of real reports. Every value in them is made up."""

import asyncio
import csv
import io
import os
import re
import shlex
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from temporalio.contrib.pydantic import pydantic_data_converter

from counterfoil import Control, command
from counterfoil.files import BadFile, open_input
from counterfoil.store import SqlStore
from tests.reconcile.billing import Books, Payment, found

EXPORTS = Path(__file__).parent / "exports"
PAGE = (Path(__file__).parents[2] / "docs/how-to/reconciling.md").read_text()
CHARGE = "tests.reconcile.billing:charge"
MARCH = ["--since", "2021-03-01T00:00Z", "--until", "2021-04-01T00:00Z", "--complete"]
PLAIN = shlex.split(
    "--key order --receipt id --where status=paid --compare cents=amount --output id"
)
CENTS = ["--scale", "cents=100"]
FINDINGS = {"charge:C": "different", "charge:lost": "not_happened", "charge:made": "happened"}
ROWS = [
    ["id", "order", "amount", "status"],
    ["ch_A", "A", "12.50", "paid"],
    ["ch_B", "B", "1234.50", "paid"],
    ["ch_made", "made", "12.50", "paid"],
    ["ch_C", "C", "12.05", "paid"],
]


async def fill(url):
    async with SqlStore(url) as store:
        books = Books(store)
        for value in ("A", Payment("B", 123450), "C"):
            await books.succeed(value)
        await books.fail("made")
        await books.fail("lost")


@pytest.fixture
def program(alone, sqlite_url, monkeypatch):
    asyncio.run(fill(sqlite_url))
    monkeypatch.setenv("COUNTERFOIL_STORE", sqlite_url)
    return alone


def findings(program, path, *flags):
    lines = program.json("reconcile", CHARGE, str(path), *MARCH, *flags, code=1)
    return {line["id"]: line["finding"] for line in lines}


def saved(rows, **dialect):
    with open("march.csv", "w", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return "march.csv"


@pytest.mark.parametrize(
    ("provider", "output"),
    [("Stripe", "ch_made"), ("PayPal", "ch_made"), ("Adyen", "8816150000000013")],
)
def test_each_providers_report_is_read_with_the_flags_in_the_manual(program, provider, output):
    [line] = [line for line in PAGE.splitlines() if line.startswith(f"| {provider}")]
    flags = shlex.split(line.split("`")[1])
    path = EXPORTS / f"{provider.lower()}.csv"
    assert findings(program, path, *flags, *CENTS, "--apply") == FINDINGS
    assert program.json("show", "charge:made")[0]["output"] == output


def test_the_session_in_the_manual_prints_what_it_shows(program):
    Path("march.csv").write_text(PAGE.split("```csv\n")[1].split("```")[0])
    session = PAGE.split("```console\n")[1].split("```")[0].replace("\\\n", "")
    for step in session.split("$ counterfoil ")[1:]:
        line, _, expected = step.partition("\n")
        args = shlex.split(line.replace("billing:charge", CHARGE))
        assert re.sub(r"  \d+s +", "  0s   ", program(*args, code=(0, 1)).stdout) == expected


@pytest.mark.parametrize(
    "rows",
    [
        [["Payments in March"], [], *ROWS, ["Total", "", "1271.55", ""]],
        [*ROWS, ["", "Total", "1271.55", "paid"], ["", "", "1271.55", ""], ["Sum", "1271.55"]],
        [["ID", "Order", "AMOUNT", " Status "], *([*r[:3], "Paid"] for r in ROWS[1:])],
        [ROWS[0], *([*r[:2], f"€ {r[2].replace('.', ',')}", r[3]] for r in ROWS[1:])],
        [ROWS[0], *([r[0], f'="{r[1]}"', f"{r[2]} EUR", r[3]] for r in ROWS[1:])],
        [["name", *ROWS[0]], *(["Total", *r] for r in ROWS[1:])],
        [ROWS[0], ["ch_A", "A", "1.25E+01", "\uff30\uff21\uff29\uff24"], *ROWS[2:]],
    ],
    ids=["title", "totals", "case", "symbol", "formula", "a customer named Total", "exponent"],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(program, rows):
    assert findings(program, saved(rows, delimiter=";"), *PLAIN, *CENTS) == FINDINGS


@pytest.mark.parametrize(
    ("rows", "flags", "problem"),
    [
        (ROWS, [], "add --scale cents=100"),
        ([ROWS[0], ["ch_B", "B", "-1234.50", "paid"]], CENTS, None),
        ([ROWS[0], ["ch_A", "A", "-1250", "paid"]], [], "add --scale cents=-1."),
        ([ROWS[0], ["ch_A", "A", "1.250", "paid"]], [], "--decimal"),
        ([["id", "order no", "amount", "status"], ROWS[1]], CENTS, "Did you mean 'order no'?"),
        ([*ROWS, ["ch_D", "D"]], CENTS, "line 6: it has 2 of the header's 4 cells"),
        ([*ROWS, ["ch_D", "1.2E+15", "1", "paid"]], CENTS, "rounded by a spreadsheet"),
    ],
)
def test_a_file_that_needs_a_flag_names_it_and_changes_nothing(program, rows, flags, problem):
    before = program.states()
    args = ("reconcile", CHARGE, saved(rows), *PLAIN, *flags, "--apply")
    if problem is None:
        assert "different" in program(*args, code=1).stdout
    else:
        assert problem in program(*args, code=2).stderr
        assert program.json("findings") == []
    assert program.states() == before


def test_a_workbook_reads_like_its_csv(program):
    book = openpyxl.Workbook()
    book.active.append(["Summary"])
    sheet = book.create_sheet("Payments")
    for cells in (["March"], [], ROWS[0], *([*r[:2], float(r[2]), r[3]] for r in ROWS[1:])):
        sheet.append(cells)
    sheet.append(["Total", None, "=SUM(C4:C7)"])
    sheet["E3"], sheet["E4"], sheet["E5"] = "Checked", "#N/A", "=C5>0"
    book["Sheet"]["B2"] = "=Payments!C8"
    book.save("march.xlsx")
    assert findings(program, "march.xlsx", *PLAIN, *CENTS, "--decimal", ",") == FINDINGS
    with open_input("march.xlsx") as file:
        assert file.columns() == [*ROWS[0], "Checked"]

    def refusal():
        book.save("march.xlsx")
        return program("reconcile", CHARGE, "march.xlsx", *PLAIN, *CENTS, code=2).stderr

    sheet["A4"] = 8816150000000011
    assert "rounded by a spreadsheet" in refusal()
    sheet["A4"], sheet["C4"] = "ch_A", "=25/2"
    assert "the formula in C4 has no saved result" in refusal()
    sheet["C4"] = "#REF!"
    assert "C4 holds the error '#REF!'" in refusal()
    sheet["C4"] = 12.5
    book.copy_worksheet(sheet)
    assert "both fit" in refusal()
    Path("cut.xlsx").write_bytes(Path("march.xlsx").read_bytes()[:900])
    assert "cut short" in program("reconcile", CHARGE, "cut.xlsx", *PLAIN, code=2).stderr


def test_run_refuses_a_workbook_with_an_error_in_any_cell(program):
    book = openpyxl.Workbook()
    for cells in (["order", "cents"], ["#N/A", 1250]):
        book.active.append(cells)
    book.save("orders.xlsx")
    assert "A2 holds the error '#N/A'" in program("run", CHARGE, "orders.xlsx", code=2).stderr


def test_nested_json_is_matched_by_dotted_names(program):
    Path("march.jsonl").write_text(
        "".join(
            f'{{"id":"{id}", "metadata": {{"order": "{order}"}}, "amount": {amount}, "ok": true}}\n'
            for id, order, amount, _ in ROWS[1:]
        )
    )
    flags = ["--key", "metadata.order", "--where", "ok=true", "--compare", "cents=amount"]
    assert findings(program, "march.jsonl", *flags, *CENTS) == FINDINGS
    wrong = program("reconcile", CHARGE, "march.jsonl", "--key", "metadata.ordr", code=2)
    assert "no column 'metadata.ordr'" in wrong.stderr


def test_no_cell_of_the_csv_report_is_a_formula_and_no_text_reaches_the_terminal_raw(program):
    path = saved([*ROWS, ["=1+1", "", "1", "paid"], ["ch_Z", "Z;=1+1", "1", "paid"]])
    program("reconcile", CHARGE, path, *PLAIN, *CENTS, "--apply", code=1)
    control = Control(None, store=os.environ["COUNTERFOIL_STORE"])
    asyncio.run(control.dismiss("charge:C", by="=cmd()\x1b[2J", reason="checked"))
    text = program("reconcile", CHARGE, path, *PLAIN, *CENTS, "--csv", code=1).stdout
    report = list(csv.DictReader(io.StringIO(text)))
    assert [line["finding"] for line in report] == ["extra", "different", "extra"]
    assert report[1]["message"] == "'=cmd()\\x1b[2J: checked"
    for delimiter in ",;":
        cells = [c for line in csv.reader(io.StringIO(text), delimiter=delimiter) for c in line]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


@dataclass
class Transfer:
    account: int
    day: date
    at: datetime
    amount: Decimal


@dataclass
class Booked:
    id: str
    cents: int
    day: date


@command("transfer", key=("account", "day"))
async def transfer(given: Transfer) -> Booked: ...


async def test_local_dates_and_amounts_serve_as_keys_comparisons_and_outputs(books, tmp_path):
    books = Books(books.store, transfer, pydantic_data_converter)
    at = datetime(2021, 3, 2, 23, 30, 15, 9, tzinfo=UTC)
    await books.fail(Transfer(7, date(2021, 3, 2), at, Decimal("1234.5")))
    path = tmp_path / "bank.csv"
    path.write_text("Nr.;Konto;Tag;Zeit;Betrag\nT1;007;02.03.2021;03.03.2021 00:30;1.234,50\n")
    options = {
        "key": ["Konto", "Tag"],
        "compare": {"amount": "Betrag", "at": "Zeit"},
        "output": {"id": "Nr.", "cents": "Betrag", "day": "Tag"},
        "apply": True,
    }
    for flag, fix in (
        ("--date-format", {"date_format": "DD.MM.YYYY"}),
        ("--time-zone", {"time_zone": ZoneInfo("Europe/Berlin")}),
        ("--scale cents=100", {"scale": {"cents": 100}}),
    ):
        with pytest.raises(BadFile) as refusal:
            await books.control.reconcile(transfer, path, **options)
        assert flag in " ".join([str(refusal.value), *refusal.value.problems])
        options |= fix
    report = await books.control.reconcile(transfer, path, **options)
    assert found(report) == [("transfer:7:2021-03-02", "happened")]
    record = await books.control.get("transfer:7:2021-03-02")
    assert record.output == {"id": "T1", "cents": 123450, "day": "2021-03-02"}
