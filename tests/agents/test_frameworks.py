"""Runs the how-to's own workflows, in the sandbox, under a model that tries to pay twice."""

import json
import os
import sys
import types
import uuid
from importlib import import_module

import pytest
from temporalio.client import Client
from temporalio.worker import Replayer, Worker

from counterfoil import Control, CounterfoilPlugin
from tests.agents import scripted
from tests.support import eventually
from tests.test_manual import blocks


class Shop(types.ModuleType):
    """A gateway with no idempotency keys. It declines line 8, and loses its reply for line 9."""

    class Declined(Exception):
        pass

    def __init__(self):
        super().__init__("shop")
        self.gateway, self.calls = self, []

    async def refund(self, request):
        self.calls.append((request.order_id, request.line, request.cents))
        if request.line == 8:
            raise self.Declined("Use a new idempotency key.")
        if request.line == 9:
            raise TimeoutError
        return f"re_{request.line}"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    # With a developer's keys, the frameworks would send traces to their makers.
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    files = {block.split()[1]: block for block in blocks("docs/how-to/agents.md")}
    for name, block in files.items():
        (tmp_path / name).write_text(block)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "shop", Shop())
    yield sys.modules["shop"]
    for name in files:
        sys.modules.pop(name.removesuffix(".py"), None)


def line(number, cents=500, **more):
    return {"line": number, "cents": cents, **more}


TURNS = [
    # The same call twice at once, then reworded, for more, and for another customer's order.
    [(line(1), "DONE"), (line(1), "ALREADY_DONE")],
    [
        ({"cents": "500", "line": 1.0}, "ALREADY_DONE"),
        (line(1, 501), "ALREADY_DONE"),
        (line(1, order_id="B"), "INVALID"),
    ],
    [(line(8), "REFUSED"), (line(8, 499), "REFUSED")],
    # A person approves this amount, and the model comes back for a larger one.
    [(line(2, 200_00), "DONE")],
    [(line(2, 900_00), "ALREADY_DONE")],
    # The reply is lost. The model tries another key at once, the same again, and yet another.
    [(line(9), "UNKNOWN"), (line(10), "BLOCKED")],
    [(line(9), "UNKNOWN"), (line(11), "BLOCKED")],
]


@pytest.mark.parametrize("name", ["with_openai", "with_pydantic_ai", "with_langgraph"])
async def test_a_model_cannot_pay_twice(temporal_address, sqlite_url, shop, name):
    page, framework = getattr(scripted, name)(shop, lambda: import_module(name))
    plugins, queue = [CounterfoilPlugin(sqlite_url), framework], str(uuid.uuid4())
    client = await Client.connect(temporal_address, plugins=plugins)
    shop.turns = [[arguments for arguments, _ in turn] for turn in TURNS]
    worker = Worker(
        client,
        task_queue=queue,
        workflows=[page.Support],
        activities=[page.refund],
        workflow_failure_exception_types=[Exception],
    )
    async with worker, Control(client) as control:
        run = await client.start_workflow("Support", args=["A", "Help"], id=queue, task_queue=queue)

        async def asked():
            if (await run.describe()).close_time:
                pytest.fail(f"It asked nobody: {await run.result()}")
            return await control.awaits(assignee="finance")

        [approval] = await eventually(asked)
        await control.complete(approval.id, payload={"approved": True})
        answer = json.loads(await run.result())

    assert shop.calls == [("A", 1, 500), ("A", 8, 500), ("A", 2, 200_00), ("A", 9, 500)]
    outcomes = [reply.partition(":")[0] for reply in answer["replies"]]
    assert outcomes == [outcome for turn in TURNS for _, outcome in turn]
    assert '"re_1"' in answer["replies"][1]
    assert not any("key" in reply or "refund:" in reply for reply in answer["replies"])
    assert answer["schema"]["properties"].keys() == {"line", "cents"}
    replayer = Replayer(workflows=[page.Support], plugins=plugins)
    await replayer.replay_workflow(await run.fetch_history())
