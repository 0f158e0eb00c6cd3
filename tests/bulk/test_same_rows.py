"""Seeded: the set-wise path leaves what the rules for one record leave."""

import dataclasses
import random
import re
from datetime import timedelta
from functools import partial

import pytest
import sqlalchemy as sa
from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter, PayloadCodec

from counterfoil import (
    Backoff,
    NotFound,
    OnDuplicate,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
    command,
    current_attempt,
)
from counterfoil.core import reports, waiters
from counterfoil.core.admission import Caller, ClaimRequest, admit
from counterfoil.core.first_tries import Success
from counterfoil.core.record import BackoffSchedule, CallGuarantees, Moment
from counterfoil.engine.bulk import run_many
from counterfoil.engine.bulk.preparing import Preparer
from counterfoil.engine.bulk.run import _Run
from counterfoil.engine.observer import Observer
from counterfoil.store import SqlStore, rows
from counterfoil.store.row_forms import COLUMNS, FirstClaim, Forms, claimed_rows, saved_rows
from counterfoil.store.sql.schema import Names, Tables
from tests.bulk.support import engine_on, jobs_for, send_alike, told

PIECES = ["a", "é", "%s", "%(i)s", "%", '"', "\\", ":", "\U0001f4b3", "{}", "'", "\u200b", "x y"]
ERRORS = {
    "retry": RetryableFailure,
    "refused": TerminalFailure,
    "person": UserActionRequired,
    "lost": ConnectionResetError,
}
# Times and tokens differ from run to run.
VARYING = re.compile(r"\b1\d{9}\.\d+|\b[0-9a-f]{25,30}\b")


def text(chance, extra=()):
    return "".join(chance.choices([*PIECES, *extra], k=chance.randint(1, 4)))


def some_caller(chance):
    word = partial(text, chance, ["\n", "\x7f"])
    return Caller(
        word(),
        word(),
        chance.choice([None, word(), word()]),
        word(),
        word(),
        chance.randint(1, 3),
        waits=chance.random() < 0.7,
        predates=chance.random() < 0.1,
        managed_by=chance.choice([None, None, word()]),
    )


def test_a_filled_in_row_is_exactly_the_row_of_the_rules():
    chance, names, compared = random.Random(15), Tables(Names()).records.c.keys(), 0

    def row_of(record):
        row = dict(zip(names, rows.to_row(record), strict=True))
        assert {row[name] for name in row.keys() - COLUMNS} == {None}
        return tuple(row[name] for name in COLUMNS)

    for number in range(400):
        backoff = chance.choice([None, BackoffSchedule(3, 1.0, 2.0, 60.0)])
        terms = CallGuarantees(*chance.choices([None, 9.5], k=2), backoff, text(chance))
        first = ClaimRequest(
            *("c:first", "c", "v2:0", "1", chance.choice([None, "own"])),
            *(terms, some_caller(chance), "0", chance.choice([0.5, 60.0])),
        )
        at = Moment(1.9e9 + chance.random(), chance.choice([None] * 9 + [1.8e9]))
        request = first._replace(
            id=f"c:{text(chance)}",
            fingerprint=f"v2:{number}",
            input=text(chance),
            own_key=first.own_key and text(chance),
            token=f"{number:x}",
            caller=first.caller._replace(step=text(chance, ["\n", "\x00"])),
        )
        forms, claimed = (
            Forms(first, at, names),
            rows.successor(None, admit(request, None, at).record),
        )
        if forms.claimed is None:
            assert claimed.state == "AMBIGUOUS"
            continue
        later, success = (
            Moment(at.now + 0.25),
            Success(text(chance), chance.choice([None, "00-ab"])),
        )
        rule = partial(
            reports.succeeded, claimed, reports.CallSuccess(success.output, None, success.trace)
        )
        saved = rows.successor(
            claimed, waiters.told(request.caller.waiter, rule, claimed, later).record
        )

        model = request._replace(id="other", input="other", token="other", caller=first.caller)
        own = request.id, request.fingerprint, request.input, request.caller.step, request.token
        claim = FirstClaim(model, *own)
        claim.forms = forms
        claim.output, claim.trace = success
        assert claim.request() == request
        [claims], [saves] = claimed_rows([claim] * 2), saved_rows([claim] * 2, later.now)
        assert list(claims.tuples()) == [row_of(claimed)] * 2
        assert list(saves.tuples()) == [row_of(saved)] * 2
        assert claim.claimed_record() == claimed
        assert claim.saved_record(later.now) == saved
        compared += 1
    assert compared > 300


@dataclasses.dataclass
class Write:
    key: str
    cents: int
    outcome: str


class Reversing(PayloadCodec):
    async def encode(self, payloads):
        return [Payload(data=payload.SerializeToString()[::-1]) for payload in payloads]

    async def decode(self, payloads):
        return [Payload.FromString(payload.data[::-1]) for payload in payloads]


class Diary(Observer):
    """What an observer is told of each record, in order."""

    def __init__(self):
        self.entries = {}
        for hook in ("called", "saved", "moved", "repeated"):
            setattr(self, hook, partial(self._note, hook))

    def _note(self, hook, *args):
        record = next(arg for arg in args[::-1] if hasattr(arg, "stamp"))
        self.entries.setdefault(record.id, []).append((hook, record.stamp, record.version))


def some_command(chance, name, calls):
    options = {
        "provider_key": chance.choice([None, None, lambda write: f"k-{write.key!a}"]),
        "fingerprint": chance.choice([None, None, "cents"]),
        "on_duplicate": chance.choice([OnDuplicate.RETURN_RECORDED] * 2 + [OnDuplicate.FAIL]),
        "retry": chance.choice([None, Backoff(attempts=3, initial=timedelta(hours=1))]),
    }

    @command(name, key="key", **options)
    async def cmd(write: Write) -> object:
        at = current_attempt()
        calls.append((at.command_id, at.number, at.generation, at.provider_key))
        if write.outcome in ERRORS:
            raise ERRORS[write.outcome](write.key)
        return {"none": None, "unstorable": NotFound}.get(write.outcome, f"made {write.key}")

    return cmd


async def outcome_of(url, prefix, seed, send):
    """All that comes of some lists, whose ids meet again in later lists."""
    chance, calls, answers, diary = random.Random(seed), [], [], Diary()
    codec = Reversing() if seed % 3 == 2 else None
    converter = dataclasses.replace(DataConverter.default, payload_codec=codec)
    store, observer = SqlStore(url, prefix=prefix), diary if seed % 2 else None
    async with engine_on(store, converter=converter, observer=observer) as engine:
        for number in range(4):
            cmd = some_command(chance, f"c{number}", calls)
            keys = sorted({text(chance) for _ in range(25)} | {"", "y" * 300})
            fates = {
                key: chance.choice([*["ok"] * 14, "none", "unstorable", *ERRORS]) for key in keys
            }
            for _ in range(3):
                picked = chance.sample(keys, 12)
                writes = [Write(key, chance.choice([1] * 7 + [2]), fates[key]) for key in picked]
                jobs = jobs_for(engine, cmd, writes, some_caller(chance))
                is_held = chance.random() < 0.15
                await (store.hold() if is_held else store.lift_hold())
                results = await send(engine, jobs, chance.choice([1, 3, 20]))
                answers += [(told(r), getattr(r, "recorded", None)) for r in results]
        tables = store.tables
        stored = [
            sorted(VARYING.sub("?", repr(tuple(row))) for row in await store.database.rows(query))
            for query in map(sa.select, (tables.records, tables.attempts, tables.decisions))
        ]
    return answers, sorted(calls), stored, diary.entries


async def one_by_one(engine, jobs, _concurrency):
    results = []
    for job in jobs:
        try:
            results.append(await engine.run(job))
        except Exception as error:
            results.append(error)
    return results


@pytest.mark.parametrize("seed", range(4))
async def test_sets_leave_the_same_rows_answers_and_calls_as_single_runs(
    store_url, seed, monkeypatch
):
    filled, save = [], _Run._saved
    monkeypatch.setattr(_Run, "_saved", lambda *args: filled.append(1) or save(*args))
    copied, copy = [], Preparer._copy_model
    monkeypatch.setattr(Preparer, "_copy_model", lambda *a: copied.append(copy(*a)) or copied[-1])

    expected = await outcome_of(store_url, "single_", seed, one_by_one)
    assert not filled
    for way in (run_many, send_alike):
        filled.clear()
        found = await outcome_of(store_url, f"{way.__name__}_", seed, way)

        assert len(filled) > 20
        for ours, theirs in zip(found, expected, strict=True):
            assert ours == theirs
    assert any(copied)
