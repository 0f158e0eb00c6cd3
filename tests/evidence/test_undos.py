"""Evidence about a write that is no longer wanted, and about its undo."""

import pytest

from counterfoil import Accepted, State, execute
from tests.evidence.bank import DAY, Receipt, Transfer, paid
from tests.support import eventually


@pytest.fixture
def transfer(bank):
    transfer, bank.recalls = bank.command(), []

    @transfer.undo(completes_within=DAY)
    async def recall(t: Transfer, receipt: Receipt) -> None:
        bank.recalls.append(receipt.id)
        raise Accepted(f"re_{len(bank.recalls)}")

    return transfer


async def let_go(rig, transfer, ref):
    await rig.start(lambda: execute(transfer, Transfer(ref)))
    await rig.record(f"transfer:{ref}", State.ACCEPTED)
    await rig.control.undo(f"transfer:{ref}")


async def recall_arrives(rig, number):
    await eventually(lambda: rig.control.list(reference=f"re_{number}"))
    assert (await rig.control.observe("happened", reference=f"re_{number}")).code == "applied"


async def test_an_accepted_write_is_undone_only_if_it_happens(sqlite_rig, bank, transfer):
    async with sqlite_rig.worker(transfer) as rig:
        for ref in "AB":
            await let_go(rig, transfer, ref)
        await paid(rig.control, "A")
        await rig.control.observe("failed", reference="tr_B")
        await recall_arrives(rig, 1)
        for ref in "AB":
            await rig.record(f"transfer:{ref}", State.UNDONE)
        said = await rig.control.observe("failed", reference="tr_A")
        assert "counterfoil dismiss transfer:A --flag contradicted" in said.message
    assert bank.recalls == ["tr_A"]
