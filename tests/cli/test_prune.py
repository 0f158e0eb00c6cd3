"""`prune` and `erase`."""

from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from counterfoil import Backoff, CommandConflict, CommandFailed, RetryableFailure, TerminalFailure
from counterfoil.awaits.rules import Await, AwaitState
from counterfoil.awaits.table import AwaitStore
from counterfoil.core import decisions
from counterfoil.core.errors import Refused
from counterfoil.core.record import Change
from counterfoil.store.admin import exporting, pruning
from counterfoil.store.protocol import read
from tests.cli.program import written
from tests.delay.shard_rig import MONTH, NOW
from tests.store.blocking_store import BlockingStore

PRUNE = ("prune", "--older-than", "30d")


@pytest.fixture
def blocking(alone, store_url, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_STORE", store_url)
    return BlockingStore(store_url)


@pytest.fixture
def local(alone, sqlite_url, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_STORE", sqlite_url)
    return BlockingStore(sqlite_url)


def with_data_everywhere(blocking):
    """Leaves a card in an attempt's error and a decision, and an output in an attempt."""
    blocking.fill(A="declined PRIVATE")
    fixed = {"order_id": "A", "amount": 10, "card": "PRIVATE"}
    blocking.control("redo", "charge:A", reason="corrected", input=fixed)
    blocking.charge("A", "PRIVATE")
    blocking.control("redo", "charge:A", reason="refunded")
    blocking.charge("A", "PRIVATE")
    dump = blocking.dump()
    assert all("PRIVATE" in str(dump[name]) for name in ("records", "attempts", "decisions"))


def add_await(blocking, id, state, **fields):
    record = Await(id, "approve", state, 1.0, 1.0, 4e9, answer='"PRIVATE"', **fields)
    blocking.do(lambda: AwaitStore(blocking.store).swap(None, record))


def test_pruning_erases_data_everywhere_and_a_repeat_still_sends_nothing(
    alone, blocking, monkeypatch
):
    monkeypatch.setattr(pruning, "BATCH", 2)
    with_data_everywhere(blocking)
    blocking.fill(B="good", C="declined PRIVATE", D="good", E="good")
    add_await(blocking, "approve:A", AwaitState.COMPLETED)
    blocking.age(31)
    blocking.charge("young")
    sent, before = written(), blocking.get("A")

    [counted] = alone.json(*PRUNE, "--dry-run")
    assert blocking.get("A") == before
    [done] = alone.json(*PRUNE, "--yes")
    assert (counted["records"], counted["awaits"]) == (done["records"], done["awaits"]) == (5, 1)
    assert "PRIVATE" not in str(blocking.dump()) and "ch_A" not in str(blocking.dump())
    after = blocking.get("A")
    assert (after.state, after.updated_at) == (before.state, before.updated_at)
    assert [decision.reason for decision in after.decisions] == ["corrected", "refunded"]
    assert blocking.charge("young").id == "ch_young"
    with pytest.raises(
        CommandFailed, match="will not be sent again, but its output has been erased"
    ):
        blocking.charge("B")
    with pytest.raises(CommandFailed, match="is DLQ: its error has been erased"):
        blocking.charge("C", "declined PRIVATE")
    with pytest.raises(CommandConflict):
        blocking.charge("B", amount=11)
    assert written() == sent
    assert "Pruned 0 records" in alone(*PRUNE).stdout


@pytest.mark.parametrize("flags", [(), ("--forget-ids",)])
def test_unsettled_records_are_never_pruned(alone, blocking, flags):
    blocking.fill(failed="busy", pending="busy", unknown="lost", abandoned="lost")
    blocking.fill(flagged="good", unheard="good")
    blocking.control("retry", "charge:pending")
    blocking.control("resolve", "charge:abandoned", "abandon")
    for column, value, order in (
        ("flag", "possible-duplicate", "flagged"),
        ("waiters", '[["default","order-1","step",""]]', "unheard"),
    ):
        change = f"UPDATE counterfoil_records SET {column} = :value WHERE id = :id"
        blocking.sql(change, value=value, id=f"charge:{order}")
    add_await(blocking, "approve:open", AwaitState.OPEN)
    blocking.age(400)
    before = blocking.dump()
    assert alone.json(*PRUNE, "--yes", *flags)[0]["records"] == 0
    assert blocking.dump() == before
    for id, why in (
        ("charge:unknown", "settling it needs its input"),
        ("charge:unheard", "order-1 has yet to hear"),
        ("approve:open", "is open"),
        ("charge:nobody", "There is no record or await"),
    ):
        assert why in alone("erase", id, "--yes", code=1).stderr
    assert "Nobody knows" in alone("erase", "charge:abandoned", "-y", "--forget-id", code=1).stderr
    assert blocking.dump() == before


def test_only_forgetting_lets_an_id_run_again(alone, blocking):
    with_data_everywhere(blocking)
    blocking.charge("B")
    alone("erase", "charge:B", "--forget-id", "--yes")
    blocking.age(31)
    alone(*PRUNE, "--forget-ids", "--command", "credit", "--yes")
    assert blocking.get("A")
    alone(*PRUNE, "--yes")
    assert "is repeated" in alone(*PRUNE, "--forget-ids", stdin="y\n").stderr
    assert not any(blocking.dump().values())
    blocking.fill(A="good", B="good")
    assert written() == ["A", "A", "A", "B", "B"]


@pytest.mark.parametrize("verb", [("prune", "--older-than", "0s"), ("erase", "charge:A")])
def test_both_ask_first(alone, local, verb):
    local.charge("A")
    for answer in ("n\n", "\n", ""):
        assert "--yes" in alone(*verb, stdin=answer, code=1).stderr
    assert not local.get("A").erased
    alone(*verb, stdin="y\n")
    assert local.get("A").erased


def test_erasing_takes_one_id_with_its_fingerprints_and_leaves_the_marker(alone, blocking):
    with_data_everywhere(blocking)
    add_await(blocking, "approve:A", AwaitState.COMPLETED)
    for id in ("charge:A", "approve:A"):
        alone("erase", id, "--yes")
    assert "PRIVATE" not in str(blocking.dump()) and "v1:" not in str(blocking.dump())
    blocking.fill(B="good", abandoned="lost")
    blocking.control("resolve", "charge:abandoned", "abandon")
    alone("erase", "charge:abandoned", "--yes")
    assert blocking.get("abandoned").erased and not blocking.get("B").erased
    with pytest.raises(CommandFailed, match="erased"):
        blocking.charge("A", "PRIVATE")
    assert written() == ["A", "A", "B", "abandoned"]


def test_erased_text_leaves_the_sqlite_files_while_a_worker_has_them_open(alone, local, tmp_path):
    with_data_everywhere(local)
    worker = BlockingStore(local.store.database.name).store.database
    with worker.read() as conn:
        conn.exec_driver_sql("UPDATE counterfoil_records SET version = version + 1")
        alone("erase", "charge:A", "--yes")
        files = list(Path(tmp_path).glob("effects.db*"))
        assert len(files) == 3 and not any(b"PRIVATE" in file.read_bytes() for file in files)
    worker.dispose()


@pytest.mark.parametrize("verb", [("prune", "--older-than", "0s"), ("erase", "charge:A")])
def test_a_writer_that_read_the_old_row_cannot_put_it_back(alone, blocking, verb):
    blocking.charge("A")
    stale = blocking.do(lambda: read(blocking.store, "charge:A"))
    alone(*verb, "--yes")
    blocking.do(lambda: blocking.store.update("charge:A", lambda record, _: Change(record), stale))
    assert blocking.get("A").erased


def test_a_redo_that_comes_in_mid_prune_keeps_its_input(alone, blocking, monkeypatch):
    blocking.fill(A="good", B="good")
    batches = pruning.Pruner._batches
    redo = partial(
        decisions.redo, decisions.DecisionRequest("charge:A", 1, "me", "again"), None, False
    )

    def interrupted(self, query):
        for ids in batches(self, query):
            blocking.do(lambda: blocking.store.update("charge:A", redo))
            yield ids

    monkeypatch.setattr(pruning.Pruner, "_batches", interrupted)
    assert alone.json("prune", "--older-than", "0s", "--yes")[0]["records"] == 1
    assert not blocking.get("A").erased and blocking.get("B").erased


def test_a_dead_letter_keeps_its_record_until_it_is_cancelled(alone, local):
    async def dead(shards):
        shards.remind.script.append(TerminalFailure("no such address"))
        message = (await shards.schedule("a", after=NOW)).message_id
        await shards.reaches(message, "DEAD_LETTER")
        return message

    async def cancel(shards):
        await shards.client.cancel(message)

    message = local.shards(dead)
    assert alone.json("prune", "--older-than", "0s", "--yes")[0]["records"] == 0
    assert message in alone("erase", "remind:a", "--yes", code=1).stderr
    local.shards(cancel)
    alone("erase", "remind:a", "--yes")
    assert "hello" not in str(local.dump())


def test_a_rescheduled_message_keeps_its_record_until_it_has_finished(alone, blocking):
    async def rescheduled(shards):
        remind = shards.destination(retry=Backoff(initial=MONTH, maximum=MONTH))
        remind.script.append(RetryableFailure("busy"))
        message = (await shards.schedule("a", after=NOW)).message_id
        await shards.reaches(message, "RETRY_WAIT")
        await shards.client.reschedule(message, after=MONTH)
        await shards.reaches(message, "SCHEDULED")
        await shards.control.resolve("remind:a", "happened", output="sent by hand")
        return message

    message = blocking.shards(rescheduled)
    assert alone.json("prune", "--older-than", "0s", "--forget-ids", "-y")[0]["records"] == 0
    assert message in alone("erase", "remind:a", "--yes", code=1).stderr


def test_a_pruned_seed_is_not_taken_for_another_write(alone, local):
    row = '{"id": "charge:A", "input": {"order_id": "A", "amount": 10}, "output": null}'
    alone("import", "-", stdin=row)
    alone("prune", "--older-than", "0s", "--yes")
    with pytest.raises(CommandFailed, match="its output has been erased"):
        local.charge("A")
    assert written() == []


def test_erase_says_so_when_a_reader_keeps_the_old_text_on_disk(alone, local, tmp_path):
    local.charge("A", "PRIVATE")
    with closing(exporting.export(BlockingStore(local.store.database.name).store)) as reader:
        next(reader)
        assert "still hold" in alone("erase", "charge:A", "--yes", code=1).stderr
        assert any(b"PRIVATE" in file.read_bytes() for file in tmp_path.glob("effects.db*"))
    alone("erase", "charge:A", "--yes")
    assert not any(b"PRIVATE" in file.read_bytes() for file in tmp_path.glob("effects.db*"))


def test_a_hold_names_its_store_and_blames_no_missing_option(alone, local):
    local.charge("A")
    assert local.store.database.name in alone("hold", "set").stdout
    with pytest.raises(CommandFailed, match="on hold") as raised:
        local.charge("B")
    assert "resend_within" not in str(raised.value)


def test_a_failure_in_a_restored_backup_is_not_redone_unchecked(alone, local):
    local.fill(A="busy")
    alone("hold", "set")
    with pytest.raises(Refused, match="may have been retried since"):
        local.control("redo", "charge:A", reason="new card")
    local.control("resolve", "charge:A", "not_happened")
    local.control("redo", "charge:A", reason="new card")
    assert local.get("A").state == "PENDING"
