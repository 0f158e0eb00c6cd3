"""Runs the samples of the pages that no other test covers."""

import asyncio
import dataclasses
import os
import re
import subprocess
import sys
import types
import uuid
from pathlib import Path

import pytest
from temporalio.exceptions import ActivityError

from counterfoil import CommandFailed, RetryableFailure, State, command
from tests.support import Child, eventually
from tests.support.rig import outcome, parked

ROOT = Path(__file__).parent.parent


def blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@dataclasses.dataclass
class Payment:
    order_id: str
    cents: int


class Shop(types.ModuleType):
    """What the samples import. The amount says how the gateway answers the first time."""

    KEY_SECRET = b"not a real secret"
    Payment = Payment

    class CardDeclined(Exception):
        pass

    class RateLimited(Exception):
        seconds = 0.1

    def __init__(self):
        super().__init__("shop")
        self.gateway = self.mailer = self
        self.keys, self.mail = [], []

        @command("charge-card", key="order_id", terminal=self.CardDeclined)
        async def charge_card(payment: Payment) -> str:
            return await self.charge(payment, payment.order_id)

        @command("receipt", key=("charge", "email"))
        async def send_receipt(charge: str, email: str) -> None:
            await self.send(email)

        self.charge_card, self.send_receipt = charge_card, send_receipt

    async def charge(self, payment, idempotency_key):
        self.keys.append(idempotency_key)
        errors = {402: self.CardDeclined, 429: self.RateLimited, 503: RetryableFailure}
        if self.keys.count(idempotency_key) == 1 and payment.cents != 200:
            raise errors.get(payment.cents, TimeoutError)
        return f"ch_{payment.order_id}"

    async def find(self, idempotency_key):
        return "found" if idempotency_key in self.keys else None

    async def send(self, email):
        self.mail.append(email)


@pytest.fixture
def shop(monkeypatch):
    monkeypatch.setitem(sys.modules, "shop", Shop())
    return sys.modules["shop"]


@pytest.fixture
def sample(shop, monkeypatch):
    def load(page):
        module = types.ModuleType("sample")
        monkeypatch.setitem(sys.modules, "sample", module)
        for block in blocks(page):
            exec(block, vars(module))
        return module

    return load


async def test_commands_page(sqlite_rig, sample, shop):
    rig, page = sqlite_rig, sample("docs/commands.md")
    async with rig.worker(page.charge_card, page.send_welcome):
        assert await rig.execute(page.charge_card, page.Payment("A", 429)) == "ch_A"
        assert await rig.execute(page.charge_card, page.Payment("B", 504)) == "found"
        await rig.execute(page.send_welcome, "kim@example.com")
        [welcome] = await rig.control.list(command="welcome")
    assert re.fullmatch("welcome:[0-9a-f]{64}", welcome.id)
    assert len(shop.keys) == 3


async def test_workflows_page(sqlite_rig, sample, shop):
    rig, page = sqlite_rig, sample("docs/workflows.md")

    def order(payment):
        return rig.client.start_workflow(
            "Order", args=[payment, ["a", "b"]], id=str(uuid.uuid4()), task_queue=rig.queue
        )

    async with rig.worker(shop.charge_card, shop.send_receipt, workflows=[page.Order]):
        assert await outcome(await order(Payment("A", 402))) == "declined"
        handle = await order(Payment("B", 503))
        await parked(handle)
        assert await page.retry_charges(rig.client) == ["charge-card:B"]
        assert await outcome(handle) == "ch_B"
    assert sorted(shop.mail) == ["a", "b"]


async def test_adoption_page(sqlite_rig, sample, shop):
    rig, page = sqlite_rig, sample("docs/adoption.md")

    async def declined():
        try:
            await page.workflow.execute_activity(
                shop.charge_card, Payment("C", 402), start_to_close_timeout=page.timedelta(hours=1)
            )
        except ActivityError as error:
            return [page.was_declined(error), CommandFailed.of(error).state]

    async with rig.worker(shop.charge_card):
        assert await rig.run(lambda: page.charge(Payment("A", 200))) == "ch_A"
        assert await rig.run(declined) == [True, State.DLQ]
    [first] = blocks("docs/adoption.md")[:1]
    exec(first, vars(page))
    async with rig.worker(page.charge_card):
        await rig.plain(page.charge_card, Payment("B", 200))
    assert shop.keys[-1] == "order-B"


README_SETTING = """
import asyncio
from dataclasses import dataclass
from datetime import timedelta
from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker

@dataclass
class Payment:
    order_id: str

Charge = str
class CardDeclined(Exception): ...
class gateway:
    async def charge(payment, idempotency_key):
        print("charged", flush=True)
        return idempotency_key
"""


async def test_readme(sqlite_rig, temporal_address, tmp_path):
    queue = str(uuid.uuid4())
    code = blocks("README.md")[0].replace("localhost:7233", temporal_address)
    ending = "\nif __name__ == '__main__':\n    asyncio.run(main())\n"
    (tmp_path / "app.py").write_text(README_SETTING + code.replace("orders", queue) + ending)
    worker = Child([sys.executable, "app.py"], tmp_path / "log", cwd=tmp_path)
    try:
        start = sqlite_rig.client.execute_workflow
        runs = asyncio.gather(
            *(
                start("Order", {"order_id": "A"}, id=f"{queue}-{n}", task_queue=queue)
                for n in (1, 2)
            )
        )
        await eventually(lambda: runs.done() or not worker.running)
        assert worker.last_output() == "charged"
        assert len(set(await runs)) == 1
    finally:
        worker.stop()


def test_tutorial(temporal_address, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"TEMPORAL_ADDRESS": temporal_address, "PATH": path}
    files = iter(["bank.py", "app.py", "bank.py"])
    page = (ROOT / "docs/tutorial.md").read_text()
    for language, block in re.findall(r"```(python|console)\n(.*?)```", page, re.S):
        if language == "python":
            with (tmp_path / next(files)).open("a") as file:
                file.write(block)
            continue
        for step in block.split("$ ")[1:]:
            line, _, expected = step.partition("\n")
            done = subprocess.run(
                line, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert (done.stdout, done.returncode) == (expected, 9 * ("CRASH" in line)), done.stderr


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name} links to {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", file.read_text(), re.M)
                slugs = [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
                assert anchor in slugs, f"{page.name} links to {target}#{anchor}"
