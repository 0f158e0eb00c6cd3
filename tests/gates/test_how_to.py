import shlex
import sys
import types

from counterfoil.testing import CommandTester
from tests.gates.support import Payout
from tests.test_manual import blocks

PAGE = "docs/how-to/surviving-an-outage.md"


class Shop(types.ModuleType):
    """Its bank is down until it has been probed three times."""

    Payout = Payout

    class BankIsBusy(Exception):
        pass

    def __init__(self):
        super().__init__("shop")
        self.bank, self.calls = self, []

    async def pay(self, payout, idempotency_key):
        self.calls.append("pay")
        if self.calls.count("probe") < 3:
            raise TimeoutError
        return "paid"

    async def balance(self):
        self.calls.append("probe")
        if self.calls.count("probe") < 3:
            raise TimeoutError


def test_the_sample_waits_for_its_probe(monkeypatch):
    monkeypatch.setitem(sys.modules, "shop", shop := Shop())
    exec(blocks(PAGE)[0], sample := {})
    with CommandTester() as tester:
        assert tester.run(sample["payout"], Payout("a")) == "paid"
    assert shop.calls == ["pay"] * 5 + ["probe"] * 3 + ["pay"]


def test_the_commands_run(alone, sqlite_url):
    alone("migrate", "--store", sqlite_url)
    lines = blocks(PAGE, "sh")[0].splitlines()
    _, stats, resume = [alone(*shlex.split(line)[1:], "--store", sqlite_url) for line in lines]
    assert "the bank asked us to stop" in stats.output and "is resumed" in resume.output


def test_the_references_binding_is_valid(marked):
    step = "{name: Pay, kind: command, using: bank, operation: request, key: ref, input: %s}"
    steps = f"steps: [{step % 'tests.gates.support.Payout'}]"
    marked(
        blocks("docs/rate-limits.md", "yaml")[0] + steps,
        "connections: {bank: {url: 'http://127.0.0.1:1'}}",
    )
