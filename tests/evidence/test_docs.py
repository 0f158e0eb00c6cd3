"""Runs the samples of the how-to."""

import asyncio
import shlex
import sys
import types

import pytest

from counterfoil import CommandFailed, Control, Effects
from counterfoil.core.definition import definition_of
from counterfoil.testing import CommandTester
from tests.support.rig import NOW
from tests.test_manual import blocks

PAGE = "docs/how-to/providers-that-answer-later.md"


class Bank:
    def __init__(self):
        self.ids, self.statuses = {}, []

    async def send(self, cents, idempotency_key):
        self.ids[idempotency_key] = f"tr_{len(self.ids) + 1}"
        return {"id": self.ids[idempotency_key]}

    async def find(self, idempotency_key):
        return {"id": self.ids[idempotency_key], "status": self.statuses.pop(0)}


@pytest.fixture
def page(monkeypatch):
    module = types.ModuleType("billing")
    monkeypatch.setitem(sys.modules, "shop", types.SimpleNamespace(bank=Bank()))
    monkeypatch.setitem(sys.modules, "billing", module)
    for block in blocks(PAGE):
        exec(block, vars(module))
    return module


def test_the_lookup_and_the_connector(page):
    page.bank.statuses = ["queued", "paid", "returned"]
    with CommandTester() as tester:
        assert tester.run(page.transfer, page.Transfer("T-1", 5)) == page.Receipt("tr_1")
        with pytest.raises(CommandFailed, match="returned it"):
            tester.run(page.transfer, page.Transfer("T-2", 5))
    assert definition_of(page.send_transfer).completes_within == 3 * 86400


def test_the_webhook_and_the_verbs(page, alone, sqlite_url, monkeypatch):
    async def send():
        transfers = [page.Transfer(f"T-{n}", 5) for n in range(1, 5)]
        async with Effects(sqlite_url) as effects:
            await effects.run_many(
                page.transfer, transfers, concurrency=1, wait=NOW, return_exceptions=True
            )
        control = Control(None, store=sqlite_url, commands=[page.transfer])
        await page.on_event(control, {"id": "tr_3", "status": "paid"})
        await page.on_event(control, {"id": "tr_4", "status": "returned"})
        assert await page.stripe_route(control, "whsec_x", b"{}", "t=1,v1=00") == 400

    asyncio.run(send())
    monkeypatch.setenv("COUNTERFOIL_STORE", sqlite_url)
    for line in blocks(PAGE, "sh")[0].splitlines():
        alone(*shlex.split(line)[1:])
    assert list(alone.states().values()) == ["SUCCEEDED", "DLQ", "SUCCEEDED", "DLQ"]
