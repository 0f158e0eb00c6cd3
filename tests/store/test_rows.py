"""The stored form of a record is release 0.1's, and keeps what a later release adds."""

import json

import pytest
import sqlalchemy as sa

from counterfoil import State
from counterfoil.core.record import Flag
from counterfoil.store import Change, StoreError, rows
from counterfoil.store.admin.pruning import Pruner
from counterfoil.store.protocol import read
from counterfoil.store.sql.schema import Names, Tables
from counterfoil.testing.store_suite import claimed, ended
from tests.store.engines import count_up

WAITERS = '[["default","w","s","1:AMBIGUOUS"]]'
DETAIL = (
    '{"namespace":"n","task_queue":"q","step":"s","timeout":60.0,'
    '"claim":["t",1.0,61.0,"s","7",2],"terms":[9.0,0.5,[3,0.1,2.0,9.0],"5eed"],"cause":"redo",'
    '"chain":2,"redone":2,"tries":1,"unknown":[1.0,2.0,3.0,4.0,5,true],"retry_at":8.0,'
    '"new_key":true,"own_key":"k","earlier":["v1:e"],"settled_by":"t","detached":true,'
    '"managed_by":"m","rest_until":6.0,"trace":"00-ab"}'
)
COLUMNS = ("a:1", "a", "AMBIGUOUS", 2, 2, "key", "v1:f", "1", "2", "3", "why", "late-success", "w")
UNSET = (None, None, None, None)
RECORD = rows.from_row((*COLUMNS, 1.0, 2.0, 3, WAITERS, DETAIL, *UNSET))


def test_a_row_of_the_first_release_is_written_back_byte_for_byte():
    row = (*COLUMNS, 1.0, 2.0, 3, WAITERS, DETAIL)
    record = rows.from_row((*row, *UNSET))
    assert (record.claim.deadline, record.terms.backoff.factor) == (61.0, 2.0)
    assert (record.unknown.lookups, record.waiters[0].seen) == (5, "1:AMBIGUOUS")
    assert rows.to_row(record)[: len(row)] == row


def set_json(store, **values):
    with store.database.write() as conn:
        conn.execute(store.tables.records.update(), {k: json.dumps(v) for k, v in values.items()})


async def get_json(store, column):
    [(text,)] = await store.database.rows(sa.select(store.tables.records.c[column]))
    return json.loads(text)


@pytest.fixture
async def later(store):
    """The `detail` of a:1, as a later release might have written it."""
    await claimed(store, "a:1")
    detail = json.loads(DETAIL) | {"holders": [{"step": "s"}]}
    for items in (detail["claim"], detail["terms"], detail["terms"][2], detail["unknown"]):
        items.append("more")
    set_json(store, detail=detail, waiters=[["default", "w", "s", "1:AMBIGUOUS", "more"]])
    return detail


async def test_unknown_keys_and_items_survive_writes(store, later):
    record = (await store.update("a:1", count_up)).record
    await store.update("a:1", count_up, record)
    assert await get_json(store, "detail") == later | {"tries": 3}
    assert (await get_json(store, "waiters"))[0][4:] == ["more"]


async def test_a_new_claim_does_not_inherit_the_old_ones_unknown_items(store, later):
    def claim_again(record, _at):
        return Change(record._replace(claim=record.claim._replace(token="u"), unknown=None))

    await store.update("a:1", claim_again)
    detail = await get_json(store, "detail")
    assert detail["claim"] == ["u", 1.0, 61.0, "s", "7", 2]
    assert "unknown" not in detail
    assert detail["holders"] == later["holders"]


async def test_erasing_a_record_keeps_its_unknown_keys(store):
    await ended(store, "a:1", State.SUCCEEDED)
    set_json(store, detail={"earlier": ["v1:e"], "holders": [1]})
    Pruner(store).erase("a:1")
    assert await get_json(store, "detail") == {"holders": [1]}


@pytest.mark.parametrize("detail", [[], {"claim": ["t"]}, {"claim": "abcdef"}, {"cause": "?"}])
async def test_what_no_release_could_have_written_is_damage(store, detail):
    await claimed(store, "a:1")
    set_json(store, detail=detail)
    with pytest.raises(StoreError, match="is damaged"):
        await read(store, "a:1")


def test_new_flags_stay_out_of_the_column_that_an_older_worker_reads():
    record = RECORD._replace(flag=None).with_flag(Flag.MISSING).with_flag(Flag.DOUBLED)
    row = dict(zip(Tables(Names()).records.c.keys(), rows.to_row(record), strict=True))
    assert (row["flag"], row["extra_flags"]) == (None, "missing,doubled")
    assert rows.from_row(list(row.values())).flags == (Flag.MISSING, Flag.DOUBLED)


def test_a_later_releases_extra_fields_and_flags_are_written_back():
    added = ('{"later":[1]}', "missing,later", "tr_1")
    stored = rows.from_row([*rows.to_row(RECORD)[:-3], *added])
    changed = rows.successor(stored, stored.without_flag(Flag.MISSING))
    assert rows.to_row(changed)[-3:] == ('{"later":[1]}', "later", "tr_1")
