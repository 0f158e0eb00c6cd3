import asyncio
import uuid
from decimal import Decimal

import pytest

from counterfoil import CommandConflict
from tests.pipeline import loans, shop
from tests.pipeline.test_unions import ASK, NAMES, start_as_release_0_1, steps
from tests.support.rig import outcome, parked

FEE = "types: {Fee: {fields: [[amount, decimal], [note, string?]]}}"
ASK_FEE = ("{input: Fee, " + ASK % "" + "}").replace("loan_id", "amount")
SPELLINGS = (12.5, "12.50", "12.5")


@pytest.mark.parametrize(
    "step",
    [
        "command: charge-fee",
        "command: charge-fee, input: Fee",
        "command: note-down, input: Fee",
        "using: books, operation: enter, config: {page: p}, input: Fee",
    ],
)
async def test_one_amount_is_one_command(write, deploy, step):
    books = "\nconnectors: {books: {provider: tests.pipeline.shop.Books}}"
    pipeline = write(
        steps(f"{{name: a, kind: command, key: amount, {step}}}", top=FEE + books), NAMES
    )
    async with deploy(pipeline, activities=[loans.charge_fee, loans.note_down]) as app:
        first, *repeats = [await app.result({"amount": amount}) for amount in SPELLINGS]
        assert repeats == [first, first]
        assert [record.id.split(":")[1] for record in await app.control.list()] == ["12.5"]
    assert len(shop.written()) == 1


async def test_one_amount_is_one_await_and_one_handoff(write, deploy):
    name = f"fees-{uuid.uuid4()}"
    top = f"{FEE}\noutput: {{checkpoint: {{publication: {name}, idempotencyKeyFields: [amount]}}}}"
    settings = f"{NAMES}\npublications: {{{name}: {{workflow: Nobody}}}}"
    pipeline = write(steps(ASK_FEE.replace("{", "{keepInput: true, ", 1), top=top), settings)
    async with deploy(pipeline) as app:
        handles = [await app.submit({"amount": amount}) for amount in SPELLINGS]
        await asyncio.gather(*map(parked, handles))
        assert [ask.id for ask in await app.control.awaits()] == ["ask:12.5"]
        await app.control.complete("ask", Decimal("12.500"), True)
        await asyncio.gather(*map(outcome, handles))
        assert [record.id for record in await app.control.list()] == [
            f"counterfoil.handoff:{name}.to.Nobody:12.5"
        ]
        with pytest.raises(CommandConflict, match="note changed"):
            await app.result({"amount": "12.50", "note": "another"})


async def test_keys_that_release_0_1_stored_still_match(write, deploy):
    note = "{name: n, kind: command, command: note-down, key: amount, keepInput: true}"
    pipeline = write(steps(note, ASK_FEE, top=FEE + "\ncontract: {input: Fee}"), NAMES)
    async with deploy(pipeline, activities=[loans.note_down]) as app:
        old = await start_as_release_0_1(app, pipeline, {"amount": "12.50"})
        await parked(old)
        handles = [await app.submit({"amount": amount}) for amount in SPELLINGS]
        await asyncio.gather(*map(parked, handles))
        assert [ask.id for ask in await app.control.awaits()] == ["ask:12.50"]
        await app.control.complete("ask", "12.50", "yes")
        assert await asyncio.gather(*map(outcome, [old, *handles])) == ["yes"] * 4
        assert [record.id for record in await app.control.list()] == ["note-down:12.50"]
    assert len(shop.written()) == 1


async def test_each_scalar_that_passes_check_can_be_a_key(write, deploy):
    fields = "[[a, float], [b, bool], [c, duration], [d, date], [e, int]]"
    step = "{name: n, kind: command, command: note-down, input: Row, key: [a, b, c, d, e]}"
    pipeline = write(steps(step, top=f"types: {{Row: {{fields: {fields}}}}}"), NAMES)
    async with deploy(pipeline, activities=[loans.note_down]) as app:
        await app.result({"a": 0.5, "b": False, "c": "PT1M", "d": "2031-05-17", "e": 0})
        [record] = await app.control.list()
    assert record.id == "note-down:0.5:false:PT1M:2031-05-17:0"


def test_a_record_cannot_be_a_key(marked):
    step = (
        "{name: n, kind: command, command: note-down, key: [loan_id, verdicts], input: loans.Case}"
    )
    marked(steps(f"{step}  # ! holds several values"), NAMES)
