import contextlib
import json
import random
from pathlib import Path

import pytest

from counterfoil.core.definition import definition_of
from counterfoil.files import BadFile, BadRow, Row, jsons, open_input
from counterfoil.files.arguments import Arguments
from counterfoil.files.coercion import RowCoercer
from counterfoil.files.rows import MAX_DEPTH, MAX_ROW_CHARS
from counterfoil.runner.user_code import load_converter
from tests.cli import shop
from tests.cli.program import SHOP

ROWS = [
    {"order_id": "007", "amount": "19.99", "currency": "GBP", "card": "café"},
    {"order_id": "A-2", "amount": "1200", "currency": "EUR", "card": "good"},
]
CSV = "order_id,amount,currency,card\n007,19.99,GBP,café\nA-2,1200,EUR,\n"
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
ARRAY = json.dumps(ROWS, indent=2, ensure_ascii=False)


def inputs(cli, text, *args, command="charge"):
    found = cli.json("run", f"{SHOP}:{command}", "-", "--dry-run", *args, stdin=text)
    return [row["input"] for row in found]


def refusal(cli, text, *args, command="charge"):
    said = cli("run", f"{SHOP}:{command}", "-", *args, stdin=text, code=2).stderr
    assert not Path(".counterfoil").exists()
    return said


@pytest.mark.parametrize("text", [CSV, LINES, ARRAY], ids=["csv", "lines", "array"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n\n"])
def test_a_file_reads_the_same_however_it_was_saved(alone, text, encoding, ending):
    assert inputs(alone, f"\n{text}".replace("\n", ending).encode(encoding)) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        "sep=;\n" + CSV.replace(",", ";"),
        "Payments for May,,,\n,,,\n" + CSV + ",,,\n",
        CSV.replace("order_id,amount", "Order ID,AMOUNT").replace("GBP", "gbp"),
        CSV.replace(",", " , "),
        CSV.replace("\n", ",\n"),
        CSV.replace("A-2", "\ufefforder_id,amount,currency,card\nA-2"),
        CSV.replace("007", '"007"').rstrip(),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps(ROWS),
    ],
)
def test_what_spreadsheets_and_tools_add_is_no_part_of_the_data(alone, text):
    assert inputs(alone, text) == ROWS


@pytest.mark.parametrize(
    ("text", "options", "amount"),
    [
        ("1.234", ["--decimal", "."], "1.234"),
        ("1.234", ["--decimal", ","], "1234"),
        ("1.234,50", ["--decimal", ","], "1234.50"),
        ("1,234.50", ["--decimal", "."], "1234.50"),
        ("0.125", [], "0.125"),
    ],
)
def test_separators_are_read_once_the_decimal_mark_is_named(alone, text, options, amount):
    assert inputs(alone, f"order_id;amount\nA;{text}\n", *options)[0]["amount"] == amount


def test_a_json_number_keeps_all_its_digits_as_a_decimal(alone):
    [found] = inputs(alone, '{"order_id": "A", "amount": 12345678901234567.891}')
    assert found["amount"] == "12345678901234567.891"


def test_cells_take_the_types_of_nested_fields(alone):
    text = (
        "ref,at,price,paid,tags,address.city,address.floor\n"
        '007,2031/05/17 09:00Z,5,Yes,"[""a""]",Oslo,3\n008,2031-05-17T09:00Z,5,,,,\n'
    )
    full, bare = inputs(alone, text, command="book")
    assert full["at"] == bare["at"] == "2031-05-17T09:00:00Z"
    assert (full["paid"], full["tags"], full["address"]) == (
        True,
        ["a"],
        {"city": "Oslo", "floor": 3},
    )
    assert (bare["paid"], bare["tags"], bare["address"]) == (False, [], None)


@pytest.mark.parametrize(
    ("command", "text", "expected"),
    [
        ("credit", "cents,account,day\n5,007,2031-05-17", [["007", "2031-05-17", 5, "none"]]),
        ("credit", '["a", "2031-05-17", 5]\n' * 2, [["a", "2031-05-17", 5, "none"]] * 2),
        ("note", "id,n\n007,1\n", [{"id": "007", "n": "1"}]),
        ("ping", "host\n007\n", ["007"]),
        ("ping", '["a", {"host": "b"}]', ["a", "b"]),
        ("mailer.send", "to\nx\n", ["x"]),
    ],
)
def test_a_row_gives_any_shape_of_arguments(alone, command, text, expected):
    assert inputs(alone, text, command=command) == expected


def test_the_worker_reads_what_was_written_even_if_serialising_would_change_it():
    converter = load_converter(None).payload_converter
    row = Row(1, {"name": "a", "password": "hunter2", "cents": 5})
    checked = Arguments(definition_of(shop.log_in), converter).check(row)
    [login] = converter.from_payloads(checked.payloads, [shop.Login])
    assert (login.password.get_secret_value(), login.cents) == ("hunter2", 500)


HEAD = "order_id,amount\nA,1\n"
GOOD = '{"order_id": "A", "amount": 1}'
BAD = {
    "line 3, field amount: '1.234' may be a fraction or thousands": HEAD + "B,1.234",
    "line 3, field amount: '1,234' has separators": HEAD + 'B,"1,234"',
    "line 3, field amount: '1.2E+15' may have been rounded": HEAD + "B,1.2E+15",
    "line 3, field amount: 'NaN' is not a number": HEAD + "B,NaN",
    "line 3, field amount: it is empty": HEAD + "B,",
    "line 3: '234' is under no column": HEAD + "B,1,234",
    "line 3: it has 1 of the header's 2 cells": HEAD + "B",
    "line 3: a quote is left open": HEAD + '"B,1\nC,2\n',
    "line 3, field order_id: its key 'order_id' is empty": HEAD + ",2",
    "line 3: line 2 has the same key, charge:A, with another input": HEAD + "A,2",
    "line 3: byte 0xE9 is not valid": HEAD.encode() + b"\xe9,2",
    "line 1: the header has two columns named 'amount'": "order_id,amount,amount\nA,1,2",
    "line 1: the first line must name the columns": "A,1\n",
    "Did you mean currency? To leave it out: --ignore-unknown (and 1 more row)": (
        "order_id,amount,curency\nA,1,GBP\nB,1,GBP"
    ),
    "line 2, field currency: 'USD' is not one of EUR, GBP": "order_id,amount,currency\nA,1,USD",
    "line 2, field amount: it is missing": GOOD + '\n{"order_id": "B"}',
    "line 1, field amount: true is not a number": GOOD.replace("1", "true"),
    "line 1, field order_id: 7 must be text": GOOD.replace('"A"', "7"),
    "line 1: 'amount' is given twice": GOOD.replace("}", ', "amount": 2}'),
    "line 2: it is not valid JSON at column 18": f"{GOOD}\n{GOOD[:17]}\n{GOOD}",
    "line 3: the file ends before the array does": f"[\n{GOOD},\n",
    "line 2: there is more after the end": f"[{GOOD}]\n{GOOD}",
    "half of a Unicode surrogate pair": GOOD.replace("A", "\\ud800"),
    f"nested more than {MAX_DEPTH} deep": '{"a": ' + "[" * 51 + "]" * 51 + "}",
    f"line 1: it is nested more than {MAX_DEPTH}": "[" * 100_000,
    "line 2: the row is over the limit": f'{GOOD}\n"{"x" * MAX_ROW_CHARS}"',
    "line 1: the row is over the limit": f'["{"x" * 3 * MAX_ROW_CHARS}"]',
    "is a workbook": b"PK\x03\x04",
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_row_is_named_and_nothing_starts(alone, message):
    assert message in refusal(alone, BAD[message])


@pytest.mark.parametrize("day", ['"01/02/2031"', "20310517", '"48000"'])
def test_a_date_is_never_guessed(alone, day):
    said = refusal(alone, f'{{"account": "a", "day": {day}, "cents": 1}}', command="credit")
    assert "line 1, field day" in said and "--date-format" in said


@pytest.mark.parametrize(
    ("day", "options"),
    [
        *((day, []) for day in ("17 May 2031", "17.05.2031", "May 17, 2031", "5/17/2031")),
        ("17/05/31", ["--date-format", "%d/%m/%y"]),
    ],
)
def test_a_date_with_one_reading_is_read(alone, day, options):
    [found] = inputs(alone, f"account;day;cents\na;{day};1", *options, command="credit")
    assert found[1] == "2031-05-17"


def test_a_file_has_one_order_of_day_and_month(alone):
    text = "account,day,cents\na,17/05/2031,1\nb,{},1"
    assert "has the month first" in refusal(alone, text.format("05/18/2031"), command="credit")
    options = ("--date-format", "DD/MM/YYYY")
    assert (
        inputs(alone, text.format("01/02/2031"), *options, command="credit")[1][1] == "2031-02-01"
    )


def test_a_time_of_day_is_read_with_its_date(alone):
    [found] = inputs(alone, "ref;at;price\na;17 May 2031 9:30 pm +0200;5", command="book")
    assert found["at"] == "2031-05-17T21:30:00+02:00"
    slot = "ref;at;price\na;17 May 2031 10:00-11:00;5"
    assert "may be a span of time" in refusal(alone, slot, command="book")


def test_a_last_row_of_totals_is_refused_even_if_it_fits(alone):
    assert "line 3: it looks like a row of totals" in refusal(alone, HEAD + "Total,1")
    for label in ("Total amount", "TOTAL DUE", "Total EUR", "Total général"):
        assert "line 3: it looks like a row of totals" in refusal(alone, f"{HEAD}{label},1")
    with_currency = "order_id,amount,currency\nA,1,EUR\nTotal,1,EUR"
    assert "line 3: it looks like a row of totals" in refusal(alone, with_currency)


def test_a_columns_usual_value_is_no_label_of_totals(alone):
    assert len(inputs(alone, "kind,id\ntotal,1\ntotal,2\n", command="note")) == 2


def test_what_a_row_leaves_out_is_not_sent():
    converter = load_converter(None).payload_converter
    row = {"ref": "a", "at": "2031-05-17T09:00:00Z", "price": "5"}
    [payload] = Arguments(definition_of(shop.book), converter).check(Row(1, row)).payloads
    assert json.loads(payload.data) == row
    credit = Arguments(definition_of(shop.credit), converter)
    assert len(credit.check(Row(1, ["a", "2031-05-17", 5])).payloads) == 3


def test_the_models_own_rules_are_checked(alone):
    said = refusal(alone, "ref,at,price\na,2031-05-17,-1", command="book")
    assert "line 2, field price: it should be greater than 0" in said


def test_options_say_how_to_read_what_would_be_refused(alone):
    text = CSV.replace("\n", ",x\n").encode("cp1252")
    assert inputs(alone, text, "--encoding", "cp1252", "--ignore-unknown") == ROWS


@pytest.mark.parametrize("seed", range(5))
def test_an_array_reads_the_same_wherever_its_blocks_end(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(jsons, "_BLOCK", chance.randint(1, 9))
    atoms = [None, True, -12.5e10, 1234567, 1.5e-30, '"],\\\n', "é😀", {}, []]
    values = [chance.choice([a, [a, a], {"k": [a]}]) for a in chance.choices(atoms, k=200)]
    (tmp_path / "a.json").write_text("[\n" + ",\n".join(map(json.dumps, values)) + "\n]")
    with open_input(str(tmp_path / "a.json")) as file:
        assert [row[:2] for row in file.rows()] == list(enumerate(values, 2))


def test_a_damaged_file_gives_rows_or_named_problems_and_never_a_crash(tmp_path):
    chance, path = random.Random(1), tmp_path / "input"
    arguments = Arguments(definition_of(shop.charge), load_converter(None).payload_converter)
    noise = [*(bytes([c]) for c in b'",;[]{}\\\n\r\0\xff.-e '), b"1e999", b"null", b"\\u"]
    good = bad = 0
    for _ in range(1500):
        data = bytearray(
            chance.choice([CSV, LINES, ARRAY]).encode(chance.choice(["u8", "u8", "u16"]))
        )
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 3)] = chance.choice(noise)
        path.write_bytes(data)
        with contextlib.suppress(BadFile), open_input(str(path)) as file:
            for row in file.rows(arguments.fields):
                try:
                    if isinstance(row, BadRow):
                        raise row
                    assert arguments.check(row).args[0].amount.is_finite()
                    good += 1
                except BadRow as problem:
                    assert problem.line >= 1 and "raised" not in problem.problem
                    bad += 1
    assert good > 300 and bad > 300


def test_a_schema_is_worked_out_once_and_not_for_each_row():
    class Counting(RowCoercer):
        asked = 0

        def options(self, schema):
            self.asked += 1
            return super().options(schema)

    fields = {"order_id": {"type": "string"}, "cents": {"type": ["integer", "null"]}}
    shaper = Counting({"type": "object", "properties": fields})
    for n in range(50):
        cells = {"Order ID": f"0{n}", "Cents": str(n or "")}
        expected = {"order_id": f"0{n}"} | ({"cents": n} if n else {})
        assert shaper.shape(Row(n, cells, from_csv=True)) == expected
    assert shaper.asked == 3
    with pytest.raises(BadRow, match="true is not a number"):
        shaper.shape(Row(1, {"cents": True}))
