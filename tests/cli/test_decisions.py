import asyncio
import re
import shlex
from decimal import Decimal
from pathlib import Path

import pytest
from temporalio.contrib.pydantic import pydantic_data_converter

from counterfoil import execute
from counterfoil.cli.output import emit
from tests.cli import shop
from tests.cli.program import CHARGE, ROOT, counts, ledger, orders, written
from tests.support.rig import Rig, parked

IMPORT = ("--import", CHARGE)


def test_the_session_in_the_manual_works_for_a_new_user(alone, temporal_server):
    page = (ROOT / "docs/cli.md").read_text()
    Path("billing.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    Path("payments.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.S)[1])
    steps = re.search(r"```console\n(.*?)```", page, re.S)[1].split("$ counterfoil ")[1:]
    said = ""
    for step, code in zip(steps, [3, 0, 0, 0], strict=True):
        line, _, expected = step.partition("\n")
        result = alone(*shlex.split(line), code=code)
        assert result.stdout == expected
        said += result.stderr
    assert re.search(r"UI, while it runs: http://127\.0\.0\.1:\d+", said)
    assert Path(".counterfoil/temporal.db").exists()


def test_a_retry_without_the_code_says_that_nothing_is_sent_yet(cli):
    assert cli.charge(code=3, A="busy", B="busy") == counts(parked=2)
    assert "parked, FAILED_RETRYABLE, attempt 2" in cli("retry", "charge:A", *IMPORT, code=3).stdout
    Path("recovered").touch()
    assert "attempt 1 was ignored" in cli("retry", "charge:A", "--attempt", "1", code=1).stderr

    said = cli("retry", "charge:A", "charge:B", "--by", "ann", "--reason", "it is up").stdout
    assert "NOT SENT YET" in said and "counterfoil retry charge:A --import MODULE:COMMAND" in said
    assert written() == []
    assert cli.charge(A="busy", B="busy") == counts(sent=2)
    assert written() == ["A", "B"]

    shown = cli("show", "charge:B").stdout
    assert re.search(
        r"1 +first +FAILED_RETRYABLE .* the gateway is busy\n +2 +retry +SUCCEEDED", shown
    )
    assert re.search(r"1 +retry +ann .* it is up", shown)


def test_resolve_checks_the_output_and_redo_sends_the_corrected_input(cli):
    cli.charge(code=1, A="lost", B="lost", C="declined")
    happened = ("resolve", "charge:A", "--happened", "--output")
    assert "Add --import" in cli(*happened, "{}", code=1).stderr
    assert "not an output of charge" in cli(*happened, '{"id": "x"}', *IMPORT, code=1).stderr
    assert "not valid JSON" in cli(*happened, "{id: 1}", *IMPORT, code=2).stderr
    cli(*happened, '{"id": "x", "amount": 10.10}', *IMPORT)
    assert cli.json("show", "charge:A")[0]["output"] == {"id": "x", "amount": "10.10"}
    assert [r["id"] for r in cli.json("resolve", "--all", "--abandon")] == ["charge:B"]

    redo = ("redo", "charge:C", "--reason", "new card", *IMPORT, "--input")
    assert "keeps its key" in cli(*redo, '{"order_id": "Z", "amount": 1}', code=1).stderr
    assert "Did you mean card?" in cli(*redo, '{"order_id": "C", "crad": "x"}', code=2).stderr
    reports = cli.json(*redo, '{"order_id": "C", "amount": 7}')
    assert [report["result"] for report in reports] == ["applied", "sent"]
    assert ledger()[2:] == [{"id": "charge:C", "amount": "7", "currency": "EUR"}]


def test_a_bulk_retry_reports_each_outcome(cli):
    cli.charge(code=3, A="busy", B="busy", C="lost", D="good")
    Path("recovered").touch()
    before, retry = cli.states(), ("retry", "--command", "charge", *IMPORT)

    def results(*args, **options):
        return [(r["id"][-1], r["result"]) for r in cli.json(*retry, *args, **options)]

    assert results(code=1) == [("A", "orphan"), ("B", "orphan")]
    assert results("--orphans", "--dry-run") == [("A", "would_apply"), ("B", "would_apply")]
    assert results("--orphans", "--older-than", "1h") == []
    assert cli.states() == before
    assert results("--orphans", "--state", "parked", "--rate", "20", code=1) == [
        *[("A", "applied"), ("B", "applied"), ("C", "refused"), ("A", "sent"), ("B", "sent")]
    ]
    assert written() == ["A", "B", "C", "D"]


async def test_a_parked_workflow_is_shown_and_woken(cli, temporal_address, sqlite_url, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_STORE", sqlite_url)
    monkeypatch.setenv("COUNTERFOIL_UI_URL", "https://ui.example/")
    client = {"data_converter": pydantic_data_converter}
    rig = await Rig.connect(temporal_address, sqlite_url, client=client)

    async def body():
        return (await execute(shop.charge, shop.Payment("A", Decimal(5), card="lost"))).id

    async with rig.worker(shop.charge):
        handle = await rig.start(body)
        await parked(handle)
        shown = (await asyncio.to_thread(cli, "show", "charge:A")).stdout
        waiting = shown.partition("Waiting workflows\n")[2]
        assert f"https://ui.example/namespaces/default/workflows/{handle.id}" in waiting
        output = '{"id": "by hand", "amount": 5}'
        await asyncio.to_thread(cli, "resolve", "charge:A", "--happened", "--output", output)
        assert await handle.result() == "by hand"
    assert written() == ["A"]


def test_reading_needs_no_temporal_and_pages_by_id(cli, postgres_url, monkeypatch):
    store = ("--store", postgres_url, "--prefix", "shop_")
    rows = orders(A="good", B="busy", C="declined \x1b]0;x\x07")
    assert "--prefix shop_" in cli("run", CHARGE, "-", *store, stdin=rows, code=1).stdout
    monkeypatch.delenv("TEMPORAL_ADDRESS")

    first = cli("list", *store, "--limit", "2")
    assert "charge:C" not in first.stdout and "--after charge:B" in first.stderr
    assert cli.states(*store, "--after", "charge:B") == {"charge:C": "DLQ"}
    assert [*cli.states(*store, "--state", "parked,dlq")] == ["charge:B", "charge:C"]
    assert cli.states(*store, "--command", "char") == {}
    assert cli.states(*store, "--until", "2020-01-01T00:00Z") == {}
    assert [(c["state"], c["records"]) for c in cli.json("stats", *store)] == [
        *[("DLQ", 1), ("FAILED_RETRYABLE", 1), ("SUCCEEDED", 1)]
    ]
    assert "declined \\x1b]0;x\\x07" in cli("show", "charge:C", *store).stdout
    assert "no record charge:Z" in cli("show", "charge:Z", *store, code=1).stderr
    assert "missing" in cli("list", "--store", postgres_url, code=1).stderr
    assert not Path(".counterfoil").exists()


@pytest.mark.parametrize("verb", [["list"], ["stats"], ["show", "a:b"], ["retry", "a:b"]])
@pytest.mark.parametrize("store", [[], ["--store", "sqlite:///typo.db"]])
def test_a_store_that_is_not_there_is_not_created(alone, verb, store):
    assert "There is no store at" in alone(*verb, *store, code=1).stderr
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("retry", "or --all"),
        ("retry --orphans", "or --all"),
        ("retry --command ''", "it is empty"),
        ("list --command \udcff", "not valid UTF-8"),
        ("erase a:\udcff", "not valid UTF-8"),
        ("retry a:b --state dlq", "not both"),
        ("retry --all --attempt 1", "goes with one ID"),
        ("retry --all --rate nan", "--rate"),
        ("retry --older-than 5", "needs a number and a unit"),
        ("retry --since 2031-05-17", "a zone"),
        ("retry --state stuck", "FAILED_RETRYABLE"),
        ("resolve a:b", "Give one of"),
        ("resolve a:b --abandon --output 1", "goes with --happened"),
        ("redo a:b", "needs --reason"),
        ("redo --command charge --reason x", "--state"),
    ],
)
def test_an_unclear_decision_is_bad_usage(alone, line, message):
    assert message in alone(*shlex.split(line), code=2).stderr


def test_a_usage_error_spells_out_control_characters(alone):
    assert "(\\x1b]0;x\\x07)" in alone("stats", "\x1b]0;x\x07", code=2).stderr
    assert "\nCommands:\n" in alone("delay", code=2).output


def test_a_number_that_json_lacks_is_printed_as_text(capsys):
    emit({"output": [float("nan"), float("-inf"), 1.5]})
    assert capsys.readouterr().out == '{"output": ["NaN", "-Infinity", 1.5]}\n'
