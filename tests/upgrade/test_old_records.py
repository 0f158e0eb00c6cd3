"""Release 0.1 stored each input decoded and encoded anew, which changed some of them."""

import asyncio
from dataclasses import replace
from itertools import product

import pytest

from counterfoil import CommandConflict, CommandFailed, State
from tests.support import eventually
from tests.support.rig import outcome, parked
from tests.upgrade.provider import BUSY, REPLY_LOST, receipt
from tests.upgrade.shop import Run, Work

pytestmark = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)

# What a caller sends beside the order and the amount, by command.
SENT = {
    "Plain": {"detail": "text"},
    "Aliased": {"reference": "R-1"},
    "RequiredAlias": {"reference": "R-1"},
    "Secret": {"detail": "hunter2"},
    "SecretSet": {"detail": ["hunter2"]},
    "Excluded": {"detail": "savings account"},
    "Masked": {"detail": "4242424242421111"},
    "Converted": {"detail": 12},
    "Generated": {},
    "Tagged": {"detail": ["gift", "fragile", "express", "abroad"]},
    "Linked": {"detail": "https://SHOP.example"},
}
STORED_CHANGED = SENT.keys() - {"Plain", "Generated", "Tagged", "Linked"}
# These inputs differ from what was sent, but look like the copy that release 0.1 stored of it.
LIKE_THE_COPY = {"Converted": {"detail": 1200}, "Aliased": {}, "Masked": {"detail": "****1111"}}


def charge(name, order, amount="10.50", way="execute", sent=SENT):
    return Work(way, name, [{"order": order, "amount": amount} | sent[name]])


async def for_each(items, check):
    await asyncio.gather(*map(check, items))


async def test_a_repeat_matches_its_record_and_a_changed_amount_conflicts(deployment):
    provider = deployment.provider

    async def write(name):
        await deployment.run(charge(name, "done"))
        provider.fail_once[f"{name}:refused"] = BUSY
        refused[name] = await deployment.start(Run, charge(name, "refused"))
        await eventually(lambda: f"{name}:refused" not in provider.fail_once)
        await parked(refused[name], State.FAILED_RETRYABLE)

    async def repeat(name):
        for work in (charge(name, "done"), charge(name, "done", "10.5", way="many")):
            assert await deployment.run(work) == [receipt(f"{name}:done")]
        with pytest.raises(CommandConflict):
            await deployment.run(charge(name, "done", "10.51"))
        if name in LIKE_THE_COPY:
            with pytest.raises(CommandConflict):
                await deployment.run(charge(name, "done", sent=LIKE_THE_COPY))

    async def retry(name):
        await deployment.control.retry(f"{name}:refused")
        assert await outcome(refused[name]) == [receipt(f"{name}:refused")]
        if name != "Generated":
            assert provider.writes[f"{name}:refused"] == provider.writes[f"{name}:done"]

    refused = {}
    async with deployment.old_worker():
        await for_each(SENT, write)
    async with deployment.new_worker(), deployment.control:
        await for_each(SENT, repeat)
        await for_each(SENT, retry)
    ids = [f"{name}:{order}" for name in SENT for order in ("done", "refused")]
    assert provider.counts() == dict.fromkeys(ids, 1)


async def test_a_repeat_of_an_erased_record_is_not_written_again(deployment):
    async with deployment.old_worker():
        await deployment.run(charge("Aliased", "erased"))
        await deployment.cli("erase", "Aliased:erased", "--yes", old=True)
    async with deployment.new_worker():
        with pytest.raises(CommandFailed, match="erased") as failure:
            await deployment.run(charge("Aliased", "erased"))
        assert failure.value.state is State.SUCCEEDED
    assert deployment.provider.counts() == {"Aliased:erased": 1}


async def test_a_lookup_proves_nothing_if_the_calls_input_was_not_stored(deployment, caplog):
    provider, handles = deployment.provider, {}
    # A batch stored its items as they were sent: unchanged, but without their generated defaults.
    cases = [*product(SENT, ["execute"]), *product(["Converted", "Secret", "Generated"], ["many"])]
    changed = {f"{name}:execute" for name in STORED_CHANGED}
    for_a_person = dict.fromkeys(changed, "the stored input cannot be read")
    for_a_person["Generated:many"] = "its input gets a new value each time"

    async def lose_the_reply(case):
        name, way = case
        command_id = f"{name}:{way}"
        provider.fail_once[command_id] = REPLY_LOST
        # A lookup that is running when its worker is killed is tried again after this timeout.
        work = replace(charge(name, way, way=way), timeout_seconds=10)
        handles[command_id] = await deployment.start(Run, work)
        await eventually(lambda: provider.writes[command_id])
        await parked(handles[command_id], State.AMBIGUOUS)

    async def settle(command_id):
        if why := for_a_person.get(command_id):
            warning = f"The lookup of {command_id} proved nothing: {why}"
            await eventually(lambda: warning in caplog.text)
            assert (await deployment.control.get(command_id)).state is State.AMBIGUOUS
            await deployment.control.resolve(command_id, "happened", output=receipt(command_id))
        assert await outcome(handles[command_id]) == [receipt(command_id)]

    provider.answers_lookups = False
    async with deployment.old_worker():
        await for_each(cases, lose_the_reply)
    provider.answers_lookups = True
    async with deployment.new_worker(), deployment.control:
        await for_each(handles, settle)
    assert provider.searched == handles.keys() - changed
    assert provider.counts() == dict.fromkeys(handles, 1)
