"""Undos and the rest of the store: evidence, operators, holds, pruning, codecs and `doctor`."""

import asyncio
import time
from functools import partial

import pytest
from temporalio.converter import DataConverter

from counterfoil import CommandFailed, CommandUndone, Control, Effects, State, command
from counterfoil.control import Refused
from counterfoil.core import holders
from counterfoil.core.definition import commands_among
from counterfoil.core.record import Change
from counterfoil.core.undo_state import Held
from counterfoil.engine.engine import Engine
from counterfoil.files import BadFile
from counterfoil.sagas import rules
from counterfoil.sagas.undoer import Undoer
from counterfoil.store import SqlStore
from counterfoil.store.admin.health import examine
from counterfoil.store.admin.pruning import Pruner
from tests.cli.program import Program
from tests.delay.test_service import Reversing
from tests.sagas.shop import NOW, Payment, Shop
from tests.support.rig import Rig

CONVERTER = DataConverter(payload_codec=Reversing())
PAYMENT = Payment("A", "PRIVATE")
SHOP = Shop()
charge = SHOP.charge


class Site:
    """A shop whose writes are made with no workflow, through a payload codec."""

    def __init__(self, store, shop):
        self.store, self.shop = store, shop
        self.effects = Effects(store, data_converter=CONVERTER)
        self.control = Control(None, store=store, commands=shop.commands, data_converter=CONVERTER)

    async def charge(self):
        return await self.effects.run(self.shop.charge, PAYMENT, wait=NOW)

    async def sweep(self, commands=None):
        """Do what a worker would for the charge, and return its record."""

        async def command_of(record):
            return commands_among(commands or self.shop.commands)[record.command]

        await Undoer(Engine(self.store, CONVERTER), command_of).advance("charge:A")
        return await self.control.get("charge:A")

    async def change(self, **fields):
        def rule(record, _at):
            return Change(holders.with_undo(record, **fields))

        await self.store.update("charge:A", rule)


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.fixture
async def site(url):
    async with SqlStore(url) as store:
        site = Site(store, Shop(again=True))
        async with site.effects:
            yield site


async def test_a_charge_that_was_taken_as_never_made_is_refunded_on_the_providers_word(site):
    site.shop.faults["charge"].append("refuse")
    with pytest.raises(CommandFailed):
        await site.charge()
    assert (await site.control.undo("charge:A")).state is State.UNDONE
    with pytest.raises(Refused, match="no longer wanted"):
        await site.control.redo("charge:A", reason="by mistake")
    for _ in range(2):
        await site.control.observe("happened", id="charge:A", output={"id": "ch_1"})
        record = await site.sweep()
    assert (record.state, record.flags, site.shop.refunded) == (State.UNDONE, (), ["ch_1"])


async def test_a_contradicted_charge_is_not_refunded_until_someone_decides(site):
    await site.charge()
    await site.control.observe("failed", id="charge:A")
    await site.control.undo("charge:A")
    assert "someone decides" in (await site.sweep()).next_step
    assert site.shop.refunded == []
    await site.control.dismiss("charge:A")
    assert (await site.sweep()).state is State.UNDONE


async def test_a_hold_suspends_undos_and_parks_repeats(site):
    await site.charge()
    await site.store.hold()
    with pytest.raises(CommandFailed, match="may have forgotten an undo"):
        await site.charge()
    await site.store.lift_hold()
    await site.charge()
    await site.store.hold()
    await site.control.undo("charge:A")
    assert "hold" in (await site.sweep()).next_step
    assert site.shop.kinds() == ["charge"]
    await site.store.lift_hold()
    await site.sweep()
    assert site.shop.kinds() == ["charge", "refund"]


async def test_a_write_is_kept_only_while_its_undo_is_known_not_to_have_happened(site):
    await site.charge()
    site.shop.faults["refund"].append("drop")
    await site.control.undo("charge:A")
    await site.sweep()
    with pytest.raises(Refused, match="may have been sent"):
        await site.control.undo("charge:A", keep=True)
    await site.control.observe("failed", id="charge.undo:A:1")
    await site.control.undo("charge:A", keep=True)
    assert (await site.sweep()).flags == ()
    assert (await site.charge()).id == "charge-1"
    with pytest.raises(Refused, match="charge:A was kept"):
        await site.control.redo("charge.undo:A:1", reason="by mistake")
    await site.control.resolve("charge.undo:A:1", "happened", output="refund-2")
    assert (await site.control.get("charge:A")).state is State.UNDONE


async def test_a_write_from_before_its_undo_is_held_for_good_but_an_operator_can_undo_it(site):
    @command("charge", key="order")
    async def earlier(payment: Payment) -> dict:
        return {"id": "ch_old"}

    await site.effects.run(earlier, PAYMENT)
    release = rules.Release(Held("charge:A", "a duplicate"), "charge.undo")
    await site.store.update("charge:A", partial(rules.let_go, release))
    assert (await site.sweep()).undo.unwanted_at is None
    with pytest.raises(Refused, match="No undo is on record"):
        await Control(None, store=site.store).undo("charge:A")
    await site.control.undo("charge:A")
    assert (await site.sweep([earlier])).flags == ("undo-failed",)
    assert (await site.sweep()).state is State.UNDONE
    assert site.shop.refunded == ["ch_old"]


@pytest.mark.parametrize("forget", [False, True])
class TestPruning:
    @pytest.fixture
    def url(self, store_url):
        return store_url

    async def test_it_spares_what_an_undo_needs_and_then_takes_both_records(self, site, forget):
        pruner = Pruner(site.store, forget=forget)
        prune = partial(asyncio.to_thread, pruner.prune, time.time() + 60)
        await site.charge()
        await site.change(kept=False)
        assert await prune() == 0, "a saga may yet undo it"
        await site.control.undo("charge:A")
        assert await prune() == 0
        with pytest.raises(Refused, match="still needs its input"):
            pruner.erase("charge:A")
        await site.sweep()
        with pytest.raises(Refused, match="together with its write"):
            pruner.erase("charge.undo:A:1")
        await site.charge()
        assert await prune() == 1
        left = [await site.control.get(one.id) for one in await site.control.list()]
        assert [one.erased for one in left] == ([] if forget else [True, True])
        if not forget:
            with pytest.raises(Refused, match="cannot be undone"):
                await site.control.undo("charge:A")


async def test_doctor_warns_of_an_undo_that_no_worker_takes(site, url, monkeypatch):
    def warned():
        return [finding.level for finding in examine(SqlStore(url)) if finding.check == "undos"]

    await site.charge()
    await site.control.undo("charge:A")
    assert warned() == []
    await site.store.update("charge:A", lambda r, _: Change(r._replace(updated_at=1.0)))
    await site.change(look_at=1.0)
    assert warned() == ["warning"]


def test_the_verb_undoes_a_write_that_has_no_worker(sqlite_url, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_STORE", sqlite_url)
    cli, target = Program(), f"{__name__}:charge"

    async def pay():
        async with Effects(sqlite_url) as effects:
            await effects.run(charge, PAYMENT)

    asyncio.run(pay())
    assert "would apply" in cli("undo", "charge:A", "--dry-run").output
    assert "NOT SENT YET" in cli("undo", "charge:A", code=3).output
    assert "UNDONE" in cli("undo", "charge:A", "--import", target).output
    refusals = cli.json("undo", "charge:A", "charge:B", "charge.undo:A:1", code=1)
    assert [one["code"] for one in refusals] == ["already_applied", "not_found", "bad_request"]
    shown = cli("show", "charge:A").output
    assert "charge:A is UNDONE: charge.undo:A:1 reversed it" in shown
    assert "Undoes" in cli("show", "charge.undo:A:1").output
    with pytest.raises(CommandUndone):
        asyncio.run(pay())
    assert SHOP.kinds() == ["charge", "refund"]


async def test_a_ledger_of_refunds_is_matched_by_provider_key_and_not_by_key(site):
    await site.charge()
    site.shop.faults["refund"].append("lose")
    await site.control.undo("charge:A")
    await site.sweep()
    rows = [{"order": "A", "key": list(site.shop.found)[-1], "id": "refund-2"}]
    reconcile = partial(site.control.reconcile, "charge.undo", rows, key="order", output="id")
    with pytest.raises(BadFile, match="Match rows by --provider-key"):
        await reconcile()
    assert (await reconcile(provider_key="key", apply=True)).ok
    assert (await site.sweep()).state is State.UNDONE
    assert site.shop.kinds() == ["charge", "refund"]


async def test_an_outstanding_undo_survives_export_and_import(site, url, tmp_path):
    await site.charge()
    site.shop.faults["refund"].append("lose")
    await site.control.undo("charge:A")
    await site.sweep()
    cli, copy, file = Program(), f"sqlite:///{tmp_path}/copy.db", tmp_path / "all.jsonl"
    file.write_text((await asyncio.to_thread(cli, "export", "--store", url)).stdout)
    await asyncio.to_thread(cli, "import", str(file), "--store", copy)
    async with SqlStore(copy) as store:
        moved = Site(store, site.shop)
        assert (await moved.sweep()).flags == ("undo-failed",)
        await moved.control.resolve("charge.undo:A:1", "happened", output="refund-2")
        assert (await moved.sweep()).state is State.UNDONE
    assert site.shop.kinds() == ["charge", "refund"]


async def test_a_worker_refuses_an_undo_on_a_store_of_the_users_own(temporal_address, sqlite_url):
    class OwnStore:
        keeps_history = True
        open = close = update = history = find = due = counts = print

    rig = await Rig.connect(temporal_address, OwnStore())
    with pytest.raises(ValueError, match="needs a SQLite or PostgreSQL store"):
        rig.plugin.configure_worker(
            {"client": rig.client, "task_queue": "q", "activities": [charge]}
        )
