"""Runs the samples of the how-to, in the SDK's sandbox."""

import importlib
import sys
import types
import uuid

import pytest
from temporalio.worker import Worker

from tests.support.rig import outcome
from tests.test_manual import blocks

Row = types.SimpleNamespace


class Shop(types.ModuleType):
    """Its bank refuses a payout of no cents, and drops repeats of a key."""

    class AccountClosed(Exception):
        pass

    def __init__(self):
        super().__init__("shop")
        self.bank = self.payroll = self
        self.paid, self.sizes = {}, []

    @property
    def receipts(self):
        return list(self.paid.values())

    async def pay(self, cents, idempotency_key):
        return self.paid.setdefault(idempotency_key, f"paid {cents}")

    async def pay_many(self, lines):
        self.sizes.append(len(lines))
        return [Row(is_closed=not c, receipt=c and await self.pay(c, key)) for c, key in lines]

    async def rows(self, after, limit):
        return [Row(ref=f"{n:03}", cents=n) for n in range(250) if f"{n:03}" > after][:limit]


@pytest.fixture
def page(tmp_path, monkeypatch):
    *samples, test = blocks("docs/how-to/sending-many-writes.md")
    (tmp_path / "many_sample.py").write_text("".join(samples))
    monkeypatch.setitem(sys.modules, "shop", Shop())
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("many_sample")
    exec(test, vars(module))
    yield module
    del sys.modules["many_sample"]


def test_the_sample_test_passes(page):
    page.test_a_lost_reply_pays_nobody_twice()
    assert sum(page.bank.sizes) == 4


async def test_the_sample_workflows_pay_each_row_once_in_pages(page, sqlite_rig):
    client, queue, page.PAGE = sqlite_rig.client, sqlite_rig.queue, 120

    async def run(workflow, arg):
        name = str(uuid.uuid4())
        return await outcome(await client.start_workflow(workflow, arg, id=name, task_queue=queue))

    workflows, activities = [page.PayAll, page.PayEveryone], [page.payout, page.next_page]
    async with Worker(client, task_queue=queue, workflows=workflows, activities=activities):
        assert await run(page.PayAll.run, [page.Payout("007", 7)]) == ["paid 7"]
        assert await run(page.PayEveryone.run, page.Progress()) == page.Progress("249", 249, 1)

    assert len(page.bank.receipts) == 249
    assert sum(page.bank.sizes) == 250
    assert 1 < max(page.bank.sizes) <= 100
