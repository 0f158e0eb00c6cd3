"""Damaged exports and odd option values are read or refused, and never crash."""

import json
import random

import click
from hypothesis import given, settings
from hypothesis import strategies as st

from counterfoil.cli.options import Duration, Instant
from counterfoil.store.admin import exporting
from tests.store.blocking_store import BlockingStore

ODD = [None, True, -1, 1e308, 2**70, "", "x", "\0", "\ud800", "[[", [], {}, [None], "#[1]"]


def test_an_export_with_an_odd_value_is_refused_or_gives_a_readable_store(
    alone, sqlite_url, monkeypatch
):
    blocking = BlockingStore(sqlite_url)
    blocking.fill(A="good", B="busy")
    blocking.control("retry", "charge:B")
    lines = list(exporting.export(blocking.store))
    monkeypatch.setenv("COUNTERFOIL_DEBUG", "1")  # so that a crash is not dressed as an error
    rng, codes = random.Random(1), set()
    for case in range(60):
        rows = [json.loads(line) for line in lines]
        row = rng.choice(rows)
        if nested := [v for v in row.values() if isinstance(v, list) and v and rng.random() < 0.3]:
            row = rng.choice(nested)[0]
        row[rng.choice(list(row))] = rng.choice(ODD)
        store = ("--store", f"sqlite:///{case}.db")
        export = "".join(json.dumps(row) + "\n" for row in rows)
        codes.add(code := alone("import", "-", *store, stdin=export, code=(0, 2)).exit_code)
        if code == 0:
            assert len(alone.json("list", *store, code=(0, 3))) == 2
    assert codes == {0, 2}


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text("0123456789.-+: smhdwTZ٣", max_size=30))
def test_a_duration_or_a_time_is_read_or_refused(text):
    for kind in (Duration(), Instant()):
        try:
            value = kind.convert(text, None, None)
        except click.BadParameter as refusal:
            assert repr(text) in refusal.message
        else:
            assert kind.convert(value, None, None) == value
