import json
import uuid
from pathlib import Path

import pytest

from tests.cli.program import alone, cli  # noqa: F401
from tests.pipeline import shop

STORE = ("--store", "sqlite:///effects.db")
SETTINGS = """
    names: {shop.*: tests.pipeline.shop.*}
    connections: {main: {}}
    publications: {PAID: {file: fees.yaml}}
    """
ORDERS = """
    connectors: {books: {provider: shop.Books, config: {connection: main}}}
    steps:
      - {name: Charge, kind: command, command: charge-card, key: order_id}
      - name: Book
        kind: command
        using: books
        operation: enter
        key: order_id
        keepInput: true
        config: {page: p, confirms: SUBMITTED}
        policy: {minimumMachineConfirmation: PROVIDER_ACKNOWLEDGED}
      - name: Approve
        kind: await
        output: shop.Decision
        keepInput: true
        timeout: PT1H
        idempotencyKeyFields: [order_id]
        await: {correlation: {strategy: businessKey}, transport: {type: interaction-api}}
    output: {checkpoint: {publication: PAID, idempotencyKeyFields: [order_id]}}
    """
FEES = """
    input: {subscription: {publication: PAID, mapper: shop.as_payment}}
    steps: [{name: Fee, kind: command, command: charge-card, commandIdGenerator: shop.payment_id}]
    """


@pytest.fixture
def files(write, writes_file):
    # The server is shared, and starts a handoff's workflow id only once.
    paid = f"paid-{uuid.uuid4()}"
    write(ORDERS.replace("PAID", paid), SETTINGS.replace("PAID", paid))
    write(FEES.replace("PAID", paid), name="fees.yaml")


def test_check_lists_every_problem_and_exits_with_2(alone, write):  # noqa: F811
    write("steps:\n  - {name: a, kind: comand}\n  - {name: b, service: nowhere.b}")
    assert alone("check", "pipeline.yaml", code=2).stdout.splitlines()[::2] == [
        "pipeline.yaml:2: error: kind: unknown value 'comand'. Did you mean 'command'?",
        "pipeline.yaml: 2 errors",
    ]
    [problem] = alone.json("check", "--structure-only", "pipeline.yaml", code=2)
    assert (problem["line"], problem["severity"]) == (2, "error")
    assert "comand" in alone("graph", "pipeline.yaml", code=2).stderr
    assert "Nothing was sent" in alone("run", "pipeline.yaml", "-", stdin="{}", code=2).stderr
    assert not Path(".counterfoil").exists()
    assert json.loads(alone("check", "--json-schema").stdout)["required"] == ["steps"]


def test_every_row_is_checked_before_any_is_sent(alone, files):  # noqa: F811
    rows = "order_id,amount\nA,10\nB,ten\nA,11\n,5\n"
    said = alone("run", "pipeline.yaml", "-", stdin=rows, code=2).stderr
    assert "line 3, field amount" in said
    assert "line 4: line 2 has the same key, charge-card:A" in said
    assert "line 5: its key is empty" in said
    assert not Path(".counterfoil").exists()
    rows = "Order ID;Amount\r\nA;10\r\n"
    assert alone.json("run", "pipeline.yaml", "-", "--dry-run", stdin=rows) == [
        {"line": 2, "id": "charge-card:A", "input": {"order_id": "A", "amount": 10}}
    ]


def test_a_run_parks_and_waits_and_the_same_command_line_finishes_it(cli, files):  # noqa: F811
    Path("rows.csv").write_text("order_id,amount\nA,10\nB,5000\n")
    run = ("run", "pipeline.yaml", "rows.csv", *STORE)
    said = cli(*run, code=1).stdout
    assert "charge-card:B is DLQ" in said
    assert "counterfoil resolve book:A --import pipeline.yaml --store" in said

    Path("rows.csv").write_text("order_id,amount\nA,10\n")
    happened = ("--happened", "--output", '"p"', "--reason", "seen")
    cli("resolve", "book:A", "--import", "pipeline.yaml", *happened, *STORE)
    outcome, _ = cli.json(*run, code=3)
    assert (outcome["result"], outcome["steps"][0]["id"]) == ("waiting", "approve:A")
    drawn = cli("graph", "pipeline.yaml", *STORE).stdout
    assert "charge-card<br/>DLQ 1<br/>SUCCEEDED 1" in drawn
    assert "await interaction-api<br/>OPEN 1" in drawn

    cli("complete", "approve:A", "--payload", '{"approved": true}', *STORE)
    first, handed_off, _ = cli.json(*run)
    assert first["output"] == {"order_id": "A", "charge_id": "ch_A"}
    assert handed_off["output"]["order_id"] == "fee-A"
    ids = [entry["id"] for entry in shop.written()]
    assert ids == ["charge-card:A", "book:A", "charge-card:pay-fee-A"]


def test_a_row_names_its_variant_with_a_tag(write, writes_file, cli):  # noqa: F811
    step = "{name: Pay, kind: command, command: pay-out, input: loans.Verdict, key: loan_id}"
    path = write(f"steps: [{step}]", "names: {loans.*: tests.pipeline.loans.*}").path
    rows = path.with_name("rows.jsonl")
    rows.write_text('{"denied": {"loan_id": "D"}}\n{"granted": {"loan_id": "G"}}\n')
    cli("run", str(path), str(rows), *STORE)
    assert sorted(entry["got"] for entry in shop.written()) == ["Denied", "Granted"]
