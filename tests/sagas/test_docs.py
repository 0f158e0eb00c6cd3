"""Runs the samples of the how-to, in the SDK's sandbox and with no workflow kept in its cache."""

import importlib
import sys
import types
import uuid

import pytest
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from counterfoil import CommandFailed
from tests.support.rig import outcome
from tests.test_manual import blocks


class Shop(types.ModuleType):
    class OutOfStock(Exception):
        pass

    def __init__(self):
        super().__init__("shop")
        self.gateway = self.warehouse = self
        self.charges, self.refunds = {}, {}

    async def charge(self, cents, key):
        return self.charges.setdefault(key, f"ch_{cents}")

    async def refund(self, charge_id, key):
        return self.refunds.setdefault(key, charge_id)

    async def ship(self, order_id):
        if order_id == "sold-out":
            raise self.OutOfStock
        return "parcel"


@pytest.fixture
def page(tmp_path, monkeypatch):
    saga, later, connectors, test = blocks("docs/how-to/undoing-a-write.md")
    (tmp_path / "undo_sample.py").write_text(saga + later)
    monkeypatch.setitem(sys.modules, "shop", Shop())
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("undo_sample")
    exec(connectors + test, vars(module))
    yield module
    del sys.modules["undo_sample"]


def test_the_sample_test_passes(page):
    page.test_a_refund_survives_a_crash()


async def test_the_sample_workflows_refund_a_failed_order_and_a_returned_one(page, sqlite_rig):
    client, queue = sqlite_rig.client, sqlite_rig.queue

    async def run(name, *order):
        started = client.start_workflow(
            name, page.Order(*order), id=str(uuid.uuid4()), task_queue=queue
        )
        return await outcome(await started)

    restrictions = SandboxRestrictions.default.with_passthrough_modules("shop")
    async with Worker(
        client,
        task_queue=queue,
        workflows=[page.Fulfil, page.Return],
        activities=[page.charge, page.ship],
        workflow_runner=SandboxedWorkflowRunner(restrictions),
        max_cached_workflows=0,
    ):
        with pytest.raises(CommandFailed, match="OutOfStock"):
            await run("Fulfil", "sold-out", 1)
        assert await run("Fulfil", "A", 2) == "parcel"
        assert list(page.gateway.refunds.values()) == ["ch_1"]
        assert await run("Return", "A", 2) is True
    assert list(page.gateway.refunds.values()) == ["ch_1", "ch_2"]
