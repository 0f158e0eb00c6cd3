"""`export`, and `import` of what it wrote."""

import json
from pathlib import Path

from counterfoil.awaits.rules import Await, AwaitState
from counterfoil.awaits.table import AwaitStore
from counterfoil.store.admin import exporting
from counterfoil.store.sql.findings import FindingStore
from counterfoil.testing.store_suite import AWKWARD
from tests.cli import shop
from tests.cli.program import written
from tests.delay.shard_rig import NOW
from tests.store.blocking_store import BlockingStore
from tests.support import eventually


def fill_every_table(blocking):
    blocking.fill(A="good", B="busy", C="declined", D="lost", E="busy", **{"ü:%": "x" * 1_200_000})
    blocking.control("retry", "charge:B", reason=AWKWARD)
    blocking.fill(B="busy")
    blocking.control("resolve", "charge:B", "abandon")
    blocking.control("redo", "charge:C", reason="new card", input={"order_id": "C", "amount": 10})
    opened = Await("approve:A", "approve", AwaitState.OPEN, 0.1, 1 / 3, 4e9, payload=AWKWARD)
    blocking.do(lambda: AwaitStore(blocking.store).swap(None, opened))
    blocking.do(lambda: FindingStore(blocking.store).add("charge", [("charge:Z", "extra", "-")]))
    blocking.control("observe", "happened", reference="tr_early", source="the bank")
    blocking.control("pause", "refund", reason="month end")
    for table, values in (
        ("shadow_misses", "'charge', 'unrecorded', 3"),
        ("requests", "'r', 'redo', 'asked', 'why', 'kim', 0.5, true, false, NULL, NULL"),
        ("request_items", "'r', 'charge:C', '1:DLQ', 'waiting', NULL"),
        ("incidents", "'hook', 'worker', 0.25, '{}'"),
    ):
        blocking.sql(f"INSERT INTO counterfoil_{table} VALUES ({values})")

    async def delayed(shards):
        await shards.client.set_quota(5, tenant="acme")
        await shards.later()
        receipt = await shards.client.submit(await shards.prepare("next month"))
        await shards.client.applied(receipt)
        await shards.stop()
        with blocking.store.database.write() as transaction:
            for key in "12":
                await shards.client.enqueue(transaction, await shards.prepare(key, after=NOW))
        return receipt

    return blocking.shards(delayed)


def test_a_round_trip_through_postgres_loses_nothing(alone, sqlite_url, postgres_url, monkeypatch):
    monkeypatch.setattr(exporting, "_PAGE", 2)
    source, target = BlockingStore(sqlite_url), BlockingStore(postgres_url)
    receipt = fill_every_table(source)
    before, sent = source.dump(), written()
    assert all(before.values())

    export = alone("export", "--store", sqlite_url).stdout
    [first] = alone.json("import", "-", "--store", postgres_url, stdin=export)
    assert (first["records"], first["awaits"], first["delay_messages"]) == (7, 1, 2)
    copied = target.dump()
    [again] = alone.json("import", "-", "--store", postgres_url, stdin=export)
    assert (again["records"], again["present"]) == (0, 8)
    assert target.dump() == copied
    copied["settings"] = [row for row in copied["settings"] if not row[0].startswith("imported:")]
    assert copied == before

    # As PowerShell's > saves it.
    Path("back.txt").write_text(
        alone("export", "--store", postgres_url).stdout, "utf-16", newline="\r\n"
    )
    alone("import", "back.txt")
    assert alone("export").stdout == export

    assert target.charge("A").id == "ch_A"
    assert written() == sent
    target.control("retry", "charge:E")

    async def goes_on(shards):
        assert (await shards.client.query(receipt)).status == "APPLIED"
        await shards.later()
        await eventually(lambda: sorted(shards.remind.calls) == ["1", "2"])

    target.shards(goes_on)


def test_an_export_is_one_snapshot_and_holds_up_no_worker(alone, store_url):
    blocking = BlockingStore(store_url)
    blocking.charge("A")
    lines = exporting.export(BlockingStore(store_url).store)
    next(lines)
    blocking.charge("B")
    assert [json.loads(line).get("id") for line in lines] == ["charge:A", None]


def test_sealed_values_travel_sealed_and_a_hold_travels_too(alone, sqlite_url):
    BlockingStore(sqlite_url, shop.Reversing()).charge("A", card="secret")
    alone("hold", "set", "--store", sqlite_url)
    export = alone("export", "--store", sqlite_url).stdout
    assert "secret" not in export
    alone("import", "-", stdin=export)
    assert (
        BlockingStore("sqlite:///.counterfoil/effects.db", shop.Reversing()).get("A").input["card"]
        == "secret"
    )
    assert alone.json("hold")[0]["held"]


def test_a_record_that_exists_is_kept_and_a_disagreement_is_named(alone, sqlite_url):
    BlockingStore(sqlite_url).fill(A="busy", B="good")
    BlockingStore(sqlite_url).control("retry", "charge:A")
    target = BlockingStore("sqlite:///other.db")
    target.fill(A="declined")
    before = target.get("A")
    export = alone("export", "--store", sqlite_url).stdout
    result = alone("import", "-", "--store", "sqlite:///other.db", stdin=export, code=1)
    assert "charge:A is DLQ in the store" in result.stderr
    assert target.get("A") == before
    assert target.get("B").state == "SUCCEEDED"


def test_two_logs_of_delayed_commands_are_never_merged(alone, sqlite_url):
    source, target = BlockingStore(sqlite_url), BlockingStore("sqlite:///other.db")
    source.charge("A")
    for blocking in (source, target):
        blocking.shards(lambda shards: shards.schedule())
    export, before = alone("export", "--store", sqlite_url).stdout, target.dump()
    arguments = ("import", "-", "--store", "sqlite:///other.db")
    assert "--no-delayed" in alone(*arguments, stdin=export, code=1).stderr
    assert target.dump() == before
    alone(*arguments, "--no-delayed", stdin=export)
    assert target.dump() == before | {"records": source.dump()["records"]}


def test_a_damaged_export_is_refused_before_a_store_is_made(alone, sqlite_url):
    BlockingStore(sqlite_url).fill(A="good", B="good")
    export = alone("export", "--store", sqlite_url).stdout
    head, a, b, end = export.splitlines(keepends=True)
    for text, message in [
        ("", "has no rows"),
        (head + a + b, "cut short"),
        (head + a + b[:50], "cut short, at line 3"),
        (head + a + end, "has 1 rows"),
        (a + b + end, "first line is missing"),
        (export + export, "one export at a time"),
        (export.replace('"revision":"0', '"revision":"9'), "newer Counterfoil"),
        (head + a + b.replace("SUCCEEDED", "DONE") + end, "line 3, the record is damaged"),
        (head + a + b.replace('"attempt":1', '"attempt":"1"') + end, "attempt does not fit"),
        (head + a + b.replace('"attempt":1', f'"attempt":{2**31}') + end, "attempt does not fit"),
        (head + a + b.replace('"flag"', '"flog"') + end, "'flag' is missing"),
        (head + a + b.replace('"records"', '"users"') + end, "names no table"),
        (head + a + '{"part":"{","last":true}\n' + end, "is damaged"),
    ]:
        assert message in alone("import", "-", stdin=text, code=2).stderr
    assert alone.json("import", "-", "--dry-run", stdin=export) == [{"records": 2, "dry_run": True}]
    assert not Path(".counterfoil").exists()


def test_a_success_that_a_restored_copy_never_saw_is_named_however_far_the_copy_has_gone(alone):
    source, copy = BlockingStore("sqlite:///source.db"), BlockingStore("sqlite:///copy.db")
    into_copy = ("import", "-", "--store", "sqlite:///copy.db")
    source.fill(A="busy")
    backup = alone("export", "--store", "sqlite:///source.db").stdout
    alone(*into_copy, stdin=backup)
    source.control("resolve", "charge:A", "happened", output={"id": "ch_A", "amount": "10"})
    export = alone("export", "--store", "sqlite:///source.db").stdout
    for _ in range(2):
        copy.control("retry", "charge:A")
        copy.fill(A="busy")
        assert "charge:A is FAILED_RETRYABLE" in alone(*into_copy, stdin=export, code=1).stderr
    alone(*into_copy, stdin=backup)
    source.control("redo", "charge:A", reason="refunded")
    alone("import", "-", "--store", "sqlite:///source.db", stdin=export)
