"""`import` of writes that were made before there was a store."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from uuid import UUID

import pytest

from counterfoil import CommandConflict, command
from counterfoil.control import Refused
from tests.cli import shop
from tests.cli.program import CHARGE, SHOP, written
from tests.store.blocking_store import BlockingStore

LOCAL = "sqlite:///.counterfoil/effects.db"
TYPED = ("--import", CHARGE)
OUTPUT = {"id": "old_1", "amount": "10.50"}
CELL = '"' + json.dumps(OUTPUT).replace('"', '""') + '"'
INPUT = {"order_id": "007", "amount": 10}
CHARGED = shop.Charge("old_1", Decimal("10.50"))


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_a_seeded_write_is_not_made_again_and_a_second_import_changes_nothing(alone, store_url):
    text = lines(*({"command": "charge", "key": key, "output": OUTPUT} for key in range(1100)))
    arguments = ("import", "-", "--store", store_url)
    assert alone(*arguments, stdin=text).stdout == "Imported 1,100 records.\n"
    blocking = BlockingStore(store_url)
    before = blocking.dump()
    assert "Already in the store: 1,100" in alone(*arguments, stdin=text).stdout
    assert blocking.dump() == before
    assert blocking.charge("7", amount=99) == CHARGED
    assert written() == []


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (lines({"id": "charge:007", "output": OUTPUT}) * 2, ()),
        (json.dumps([{"Key": "007", "Output": OUTPUT}], indent=2), ("--command", "charge")),
        (f"\ufeffOld charges\r\nCommand;Key;Output\r\n\r\ncharge;007;{CELL}\r\n", ()),
        (f"key,output,note\n007,{CELL},x\n", (*TYPED, "--ignore-unknown")),
        (
            "input.order_id;input.amount;output.id;output.amount\n007;10;old_1;10,50\n",
            (*TYPED, "--decimal", ","),
        ),
        (lines({"input": INPUT, "output": OUTPUT}), TYPED),
    ],
)
def test_each_way_of_writing_a_row_gives_the_same_record(alone, text, flags):
    assert alone.json("import", "-", *flags, stdin=text)[0]["records"] == 1
    assert BlockingStore(LOCAL).charge("007") == CHARGED
    assert written() == []


@pytest.mark.parametrize("flags", [(), TYPED])
def test_a_seeded_input_must_match(alone, flags):
    row = {"id": "charge:007", "input": INPUT, "output": OUTPUT}
    alone("import", "-", *flags, stdin=lines(row))
    assert BlockingStore(LOCAL).charge("007") == CHARGED
    with pytest.raises(CommandConflict, match="differs in amount"):
        BlockingStore(LOCAL).charge("007", amount=11)
    assert written() == []


def test_a_key_of_several_parts_and_no_output(alone):
    text = (
        'key,input.account,input.day,input.cents\n"[""a:b"", ""2030-01-02""]",,,\n,c,2030-01-02,5\n'
    )
    alone("import", "-", "--import", f"{SHOP}:credit", stdin=text)
    blocking = BlockingStore(LOCAL)
    for account in ("a:b", "c"):
        send = partial(blocking.send, shop.credit, account, date(2030, 1, 2), 5, "none")
        assert blocking.do(send) is None
    assert written() == []


@dataclass
class Entry:
    account: UUID
    number: int
    currency: shop.Currency


@command("post", key=("account", "entry.number", "currency", "at"))
async def post(entry: Entry, at: datetime) -> None:
    shop.write()


def test_a_key_is_spelt_as_the_commands_own_types_spell_it(alone):
    entry = Entry(UUID(int=0xABC), 7, shop.Currency.EUR)
    key = [str(entry.account).upper(), "007", "eur", "2030-01-02 10:00+01:00"]
    alone("import", "-", "--import", f"{__name__}:post", stdin=lines({"key": key}))
    blocking = BlockingStore(LOCAL)
    blocking.do(lambda: blocking.send(post, entry, datetime(2030, 1, 2, 9, tzinfo=UTC)))
    assert written() == []


def test_seeds_pass_through_the_codec(alone):
    text = lines({"id": "charge:007", "input": INPUT, "output": OUTPUT})
    alone("import", "-", "--converter", f"{SHOP}:Reversing", stdin=text)
    assert "old_1" not in str(BlockingStore(LOCAL).dump())
    assert BlockingStore(LOCAL, shop.Reversing()).charge("007") == CHARGED


def test_a_record_that_says_otherwise_is_kept_and_named(alone, sqlite_url):
    blocking = BlockingStore(sqlite_url)
    blocking.fill(A="lost", B="good")
    before = blocking.dump()
    text = lines(*({"id": f"charge:{order}", "output": OUTPUT} for order in "AB"))
    result = alone("import", "-", "--store", sqlite_url, stdin=text, code=1)
    assert "charge:A is AMBIGUOUS" in result.stderr and "charge:B" not in result.stderr
    assert blocking.dump() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [((), "for its caller to send"), (("--task-queue", "orders"), "task queue orders")],
)
def test_a_redo_of_a_seed_goes_to_its_task_queue_or_waits_for_a_caller(alone, flags, message):
    alone("import", "-", *TYPED, *flags, stdin=lines({"input": INPUT, "output": OUTPUT}))
    assert message in BlockingStore(LOCAL).control("redo", "charge:007", reason="refunded").message
    BlockingStore(LOCAL).charge("007")
    assert written() == ["007"]


GOOD = {"id": "charge:A", "output": OUTPUT}


@pytest.mark.parametrize(
    ("row", "flags", "message"),
    [
        ({"id": "charge:B"}, (), "field output: it is missing"),
        ({"key": "B", "output": 1}, (), "--command NAME"),
        ({"command": "charge", "output": 1}, (), "needs a key or an id"),
        ({"id": "B", "output": 1}, (), "a colon and the key"),
        ({"id": 5, "output": 1}, (), "a colon and the key"),
        ({"id": "charge:50%", "output": 1}, (), "%25"),
        ({"id": "charge:B", "key": "C", "output": 1}, (), "disagree"),
        ({"command": "a b", "key": "B", "output": 1}, (), "cannot name a command"),
        ({"command": "charge", "key": 1.5, "output": 1}, (), "put it in quotes"),
        ({"command": "charge", "key": " B", "output": 1}, (), "space"),
        ({"id": "charge:B", "output": 1, "state": "DLQ"}, (), "no such field"),
        ({"id": "charge:B", "output": 1, "input": [1]}, (), "one argument or several"),
        ({"id": "charge:A", "output": 1}, (), "line 1 also has charge:A"),
        ({"id": "Charge:B", "output": 1}, (), "Charge is also spelt charge"),
        ("B", (), "must be an object"),
        ({"id": "chrage:B", "output": OUTPUT}, TYPED, "not among the commands"),
        ({"key": "B", "output": {"id": "x"}}, TYPED, "output.amount: it is missing"),
        ({"key": "B", "output": None}, TYPED, "field output"),
        ({"key": "B", "input": INPUT, "output": OUTPUT}, TYPED, "belongs to charge:007"),
        ({"input": {"order_id": "B"}, "output": OUTPUT}, TYPED, "input.amount: it is missing"),
    ],
)
def test_one_bad_row_stops_the_whole_file(alone, row, flags, message):
    said = alone("import", "-", *flags, stdin=lines(GOOD, row), code=2).stderr
    assert "line 2" in said and message in said
    assert not Path(".counterfoil").exists()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("id,output\ncharge:A,42\n", (), "may or may not be text"),
        ("id,output\ncharge:A,\n", (), "write null"),
        ("id,output.id\ncharge:A,x\n", (), "several columns"),
        ("command,key,output\ncharge,1.23457E+15,x\n", (), "rounded by a spreadsheet"),
        ("command,key,output\ncharge,1001.0,x\n", (), "may be a whole number"),
        (f'key,output\n"1,001",{CELL}\n', TYPED, "may be a whole number"),
        ("key\na:2030-01-02\n", ("--import", f"{SHOP}:credit"), "(account, day)"),
        (
            'key\n"[""a"", ""02/01/2030""]"\n',
            ("--import", f"{SHOP}:credit"),
            "--date-format DD/MM/YYYY",
        ),
        (f"id,output\ncharge:urn:7,{CELL}\n", TYPED, "spells its ':' as %3A"),
    ],
)
def test_a_cell_that_could_be_misread_is_refused(alone, text, flags, message):
    assert message in alone("import", "-", *flags, stdin=text, code=2).stderr


def test_a_write_seeded_without_its_input_shows_its_output_and_is_not_called_erased(alone):
    alone("import", "-", stdin=lines({"id": "charge:007", "output": OUTPUT}))
    shown = alone("show", "charge:007").stdout
    assert "old_1" in shown and "erased" not in shown
    with pytest.raises(Refused, match="give it with --input"):
        BlockingStore(LOCAL).control("redo", "charge:007", reason="again")


def test_an_import_names_the_store_that_it_filled(alone):
    said = alone("import", "-", stdin=lines({"id": "charge:007", "output": OUTPUT})).stderr
    assert str(Path(".counterfoil/effects.db").absolute()) in said


def test_a_method_gives_its_types_without_an_instance(alone):
    typed = ("--import", f"{SHOP}:Mailer.send")
    alone("import", "-", *typed, stdin="input.to\nops\n")
    assert "is SUCCEEDED" in alone("resolve", "mail:ops", *typed, "--abandon", code=1).output
    assert "is a method" in alone("redo", "mail:ops", *typed, "--reason", "lost", code=2).stderr
    assert alone.json("show", "mail:ops")[0]["state"] == "SUCCEEDED"
