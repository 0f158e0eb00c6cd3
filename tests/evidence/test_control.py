"""`Control.observe`, its searches and its care, and the verbs and the route on top of it."""

import json
from datetime import timedelta

import pytest
import sqlalchemy as sa
from temporalio.converter import DataConverter

from counterfoil import CommandFailed, Control, State, TerminalFailure, execute, saga
from counterfoil.control import Refused
from counterfoil.store import Filter, SqlStore
from counterfoil.store.admin.pruning import Pruner
from counterfoil.store.sql.store import conditions
from counterfoil.temporal.command import derive
from tests.awaits.test_http import serving, signed
from tests.cli.program import CHARGE, counts, written
from tests.delay.test_service import Reversing
from tests.evidence.bank import Receipt, Transfer, accept, paid
from tests.support import eventually
from tests.support.rig import outcome


async def test_a_record_is_found_by_each_of_its_names(store_url, bank):
    transfer = bank.command()
    control = Control(None, store=store_url, commands=[transfer])
    await accept(store_url, transfer, "A", "B")
    [found] = await control.list(reference="tr_B", values=True)
    assert (found.id, found.input["ref"], found.output) == ("transfer:B", "B", None)
    assert [r.id for r in await control.list(provider_key=found.provider_key)] == [found.id]
    said = await paid(control, "B", reference=None, provider_key=found.provider_key)
    assert (said.id, said.code) == (found.id, "applied")

    await control.redo(found.id, reason="it was refunded")
    said = await paid(control, "B", reference=None, provider_key=found.provider_key)
    assert (said.id, said.state) == (found.id, State.PENDING)
    assert [r.id for r in await control.list(provider_key=found.provider_key)] == [found.id]
    abandoning = control.resolve_all("abandon", state="pending", provider_key=found.provider_key)
    assert [report async for report in abandoning] == []
    assert await control.evidence() == []


@pytest.mark.parametrize("name", ["provider_key", "reference", "workflow_id"])
async def test_a_search_by_name_scans_no_table(store_url, name):
    async with SqlStore(store_url) as store:
        records, is_postgres = store.tables.records, store.database.is_postgres
        query = sa.select(records).where(
            *conditions(store, Filter(**{name: "x"}, earlier_keys=True))
        )
        query = query.order_by(records.c.id).limit(100)
        text = query.compile(store.database.engine, compile_kwargs={"literal_binds": True})
        with store.database.write() as conn:
            if is_postgres:
                conn.exec_driver_sql("SET LOCAL enable_seqscan = off")
            explain = "EXPLAIN" if is_postgres else "EXPLAIN QUERY PLAN"
            steps = [row[-1] for row in conn.exec_driver_sql(f"{explain} {text}")]
    assert any(f"records_{name.removesuffix('_id')}" in step for step in steps)
    scans = [step for step in steps if "Seq Scan" in step or step.startswith("SCAN")]
    assert all("records_waited_for" in step for step in scans)


async def test_a_wrong_output_is_not_taken_but_its_evidence_is(sqlite_url, bank):
    transfer = bank.command()
    control = Control(None, store=sqlite_url, commands=[transfer])
    await accept(sqlite_url, transfer, "A")
    assert (await paid(control, "A", output={"wrong": 1})).code == "bad_output"
    assert (await control.observe("happened", reference="tr_A")).code == "needs_output"
    with pytest.raises(Refused) as refusal:
        await control.resolve("transfer:A", "not_happened")
    assert refusal.value.code == "contradiction"
    assert (await paid(control, "A")).code == "applied"


@pytest.mark.parametrize(
    ("outcome", "names", "words"),
    [
        ("paid", {"id": "a:1"}, "happened or failed"),
        ("happened", {}, "Name the write"),
        ("happened", {"id": "A-1001"}, "a colon and the key"),
        ("happened", {"id": "a:1", "command": "b"}, "not one of the command b"),
        ("happened", {"reference": ""}, "reference must be text"),
        ("happened", {"reference": 7}, "reference must be text"),
        ("happened", {"id": "a:1", "receipt": "a\0"}, "receipt must be text"),
        ("happened", {"id": "a:1", "output": object()}, "cannot be serialised"),
        ("failed", {"id": "a:1", "output": 1}, "takes an output"),
    ],
)
async def test_bad_evidence_is_refused_before_the_store_is_opened(tmp_path, outcome, names, words):
    with pytest.raises(ValueError, match=words):
        await Control(None, store=f"sqlite:///{tmp_path}/x.db").observe(outcome, **names)
    assert not list(tmp_path.iterdir())


async def test_a_reference_that_two_commands_share_needs_the_commands_name(sqlite_url, bank):
    control, transfer = Control(None, store=sqlite_url), bank.command()
    await accept(sqlite_url, transfer, "A")
    await accept(sqlite_url, derive(transfer, name="payout"), "A")
    with pytest.raises(Refused, match="several records"):
        await control.observe("failed", reference="tr_A")
    assert (await control.observe("failed", reference="tr_A", command="payout")).id == "payout:A"


async def test_kept_evidence_passes_through_the_codec_and_is_pruned(store_url):
    async with SqlStore(store_url) as store:
        control = Control(
            None, store=store, data_converter=DataConverter(payload_codec=Reversing())
        )
        await paid(control, "A", output={"iban": "secret"})
        assert "secret" not in (await store.kept_evidence.page(None, 1))[0].output
        for forget, age, left in (
            (True, 60, [{"iban": "secret"}]),
            (False, -1, [None]),
            (True, -1, []),
        ):
            pruner = Pruner(store, forget=forget)
            pruner.prune(pruner.cutoff(age))
            assert [kept.output for kept in await control.evidence()] == left


async def test_a_write_that_was_let_go_is_undone_when_its_webhook_comes(sqlite_rig, bank):
    rig, transfer, recalled = sqlite_rig, bank.command(), []

    @transfer.undo
    async def recall(t: Transfer, receipt: Receipt) -> None:
        recalled.append(receipt.id)

    async def refuse(t):
        raise TerminalFailure("no")

    async def body():
        async with saga():
            await execute(transfer, Transfer("A"), park_for=timedelta(0))

    bank.during = refuse
    async with rig.worker(transfer):
        with pytest.raises(CommandFailed):
            await outcome(await rig.start(body))
        await rig.record("transfer:A", State.UNDONE)
        assert (await rig.control.observe("failed", id="transfer:A", receipt="0")).code == "agrees"
        assert (await paid(rig.control, "A", id="transfer:A")).code == "applied"
        await rig.control.dismiss("transfer:A", "contradicted")
        await eventually(lambda: recalled)
        await rig.record("transfer:A", State.UNDONE)
        said = await paid(rig.control, "A", id="transfer:A", receipt="1")
        assert (said.code, said.state, recalled) == ("agrees", State.UNDONE, ["tr_A"])


async def test_the_route_takes_only_what_is_signed_and_well_formed(sqlite_url, bank):
    transfer = bank.command()
    await accept(sqlite_url, transfer, "A")
    event = {"outcome": "happened", "reference": "tr_A", "output": {"id": "tr_A"}, "id": None}
    async with serving(Control(None, store=sqlite_url, commands=[transfer])) as send:

        async def post(body, **how):
            status, reply = await send("/observe", body, signed(body, **how))
            return status, reply.get("code") or reply["result"]

        assert (await send("/observe", event))[0] == 401
        assert (await send("/stripe", event))[0] == 401
        assert await post(event, age=timedelta(hours=1)) == (401, "unauthorized")
        for bad in (
            [],
            {"reference": "x"},
            event | {"ref": 1},
            event | {"id": 7},
            event | {"command": []},
        ):
            assert await post(bad) == (400, "malformed")
        assert await post(event | {"output": 3}) == (422, "bad_output")
        assert await post(event) == (200, "applied")
        assert await post(event) == (200, "duplicate")
        assert await post(event | {"reference": "tr_B"}) == (202, "early")


def test_the_verbs_settle_flag_dismiss_and_carry_evidence_over(cli):
    cli.charge(A="lost", code=3)
    [record] = cli.json("list", "--values")
    assert record["input"]["card"] == "lost"
    key, output = record["provider_key"], json.dumps({"id": "ch_A", "amount": "10"})
    happened = ("observe", "--provider-key", key, "--happened", "--import", CHARGE, "--output")
    assert cli.json(*happened, "{}", code=2)[0]["code"] == "bad_output"
    assert "charge:A is SUCCEEDED" in cli(*happened, output).stdout
    assert "ch_A" in cli("list", "--values", "--provider-key", key).stdout
    assert cli.charge(A="lost") == counts(recorded=1)
    assert written() == ["A"]

    assert "counterfoil dismiss charge:A" in cli("observe", "charge:A", "--failed").stdout
    assert "contradicted" in cli("show", "charge:A").stdout
    cli("dismiss", "charge:A", "--reason", "it stands")
    cli("dismiss", "charge:A", code=1)
    assert cli.states("--flagged") == {}
    cli("observe", "--failed", code=2)
    cli("observe", "A", "--failed", code=2)

    cli("observe", "--reference", "tr_9", "--failed")
    other = ("--store", "sqlite:///other.db")
    cli("import", "-", *other, stdin=cli("export").stdout)
    assert cli.json("observe", "charge:A", "--failed", *other)[0]["code"] == "duplicate"
    [kept] = cli.json("evidence", *other)
    assert "reference tr_9" in cli("evidence").stdout
    cli("evidence", "--drop", kept["digest"])
    cli("evidence", "--drop", kept["digest"], code=1)
