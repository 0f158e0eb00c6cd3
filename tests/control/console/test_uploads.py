"""Exports that are uploaded to the console: their limits, their faults, and what they may prove."""

import gzip
import io
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest

from counterfoil import Control
from counterfoil.store import SqlStore
from counterfoil.store.sql.database import Database
from tests.control.console.support import call, person, serving
from tests.recovery.provider import LOST_REQUEST, Payment, Provider

EXPORT = "\ufefforder;amount\r\nA;10\r\n".encode()


@pytest.fixture
async def control(sqlite_url, monkeypatch):
    """A store in which `A` was made an hour ago, and the outcome of `B` is unknown."""
    provider, store = Provider(), SqlStore(sqlite_url)
    provider.script("B", LOST_REQUEST)
    charge = provider.command()
    clock = store.database.now_sql
    create = Database.__init__

    def an_hour_behind(self, target):
        create(self, target)
        self.now_sql = f"({clock} - 3600)"

    with monkeypatch.context() as patch:
        patch.setattr(Database, "__init__", an_hour_behind)
        await call(sqlite_url, charge, Payment("A"), Payment("B"), timeout=30)
    return Control(None, store=store, commands=[charge])


def period(**shift):
    until = datetime.now(UTC).replace(tzinfo=None) + timedelta(**shift)
    times = {"since": until - timedelta(days=1), "until": until}
    return {"complete": "yes"} | {name: time.isoformat() for name, time in times.items()}


async def test_an_upload_over_the_stated_limit_is_refused_and_not_kept(control, tmp_path):
    (folder := tmp_path / "uploads").mkdir()
    async with (
        serving(control, max_upload_bytes=1000, upload_folder=folder) as address,
        person(address, "ana") as ana,
    ):
        assert "up to 1,000 bytes" in (await ana.get("reconcile")).text
        for size in (1001, 40_000):
            reply = await ana.upload("charge", b"x" * size)
            assert (reply.status, "limit of 1,000 bytes" in reply.text) == (413, True)
    assert list(folder.iterdir()) == []


async def test_each_kind_of_file_that_the_page_names_is_read(control):
    book, excel = openpyxl.Workbook(), io.BytesIO()
    for row in (["order", "amount"], ["A", 10]):
        book.active.append(row)
    book.save(excel)
    row = b'{"order": "A", "amount": 10}'
    async with serving(control) as address, person(address, "ana") as ana:
        for content in (EXPORT, excel.getvalue(), row + b"\n", b"[" + row + b"]"):
            file = dict((await ana.upload("charge", content)).url.query)
            assert "Agree 1" in (await ana.get("findings", **file, column="order")).text


async def test_a_bad_file_or_a_bad_choice_is_explained_in_the_forms_words(control, tmp_path):
    async with (
        serving(control, upload_folder=tmp_path) as address,
        person(address, "ana") as ana,
        person(address, "ben") as ben,
    ):
        assert "export.csv is " in (await ana.upload("charge", gzip.compress(EXPORT))).text
        file = dict((await ana.upload("charge", b"order,amount\nA,1.000\n")).url.query)
        assert (await ben.get("columns", **file)).status == 404
        for choice, words in (
            ({}, "Choose the column"),
            ({"column": "order", "where": "amount"}, "both of these"),
            ({"column": "order", "zone": "../Mars"}, "such as Europe/Berlin"),
            ({"column": "order", **period(hours=1)}, "The file is older than this"),
            ({"column": "order", "field": "amount", "against": "amount"}, "“Decimal mark”"),
            ({"column": "invoice"}, "invoice"),
            ({"column": "order", "until": "2020-01-01T00:00"}, "only if the export is complete"),
            ({"column": "order", "field": "amount", "against": "amount", "scale": "x"}, "Multiply"),
            ({"column": "order", "encoding": "klingon"}, "klingon"),
            ({"column": "order", **period(minutes=-1), "since": "2999-01-01T00:00"}, "“From”"),
        ):
            reply = await ana.post("findings", **file, **choice)
            assert (reply.status, words in reply.text) == (422, True), reply.text
            assert str(tmp_path) not in reply.text
    assert (await control.get("charge:B")).decisions == ()


@pytest.mark.parametrize("second_person", [False, True])
async def test_absence_from_an_export_needs_a_second_person_if_a_decision_would(
    control, second_person
):
    async with (
        serving(control, second_person=second_person) as address,
        person(address, "ana") as ana,
        person(address, "ben") as ben,
    ):
        file = dict((await ana.upload("charge", EXPORT)).url.query)
        applied = await ana.post("findings", **file, column="order", **period(minutes=-1))
        if second_person:
            request = dict((await ana.get(applied.link("Ask for approval"))).url.query)
            await ana.post("confirm", {"reason": "not in the export"}, **request)
            assert (await control.get("charge:B")).state == "AMBIGUOUS"
            await ben.get("request", **request)
            await ben.post("approve", **request)
    assert (await control.get("charge:B")).state == "FAILED_RETRYABLE"
