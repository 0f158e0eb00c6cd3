import asyncio
import json

import pytest
from click.testing import CliRunner

from counterfoil import TerminalFailure
from counterfoil.cli import main
from counterfoil.delay import MessageState
from tests.delay.shard_rig import Destination

A = "q/0/remind:a"
SCHEDULE = ("schedule", "remind", "--task-queue", "q", "--input", '{"id": "a"}')
remind = Destination().command


@pytest.fixture
def cli(store_url):
    async def run(*words, code=0):
        argv = ["delay", *words, "--store", store_url]
        result = await asyncio.to_thread(CliRunner().invoke, main, argv)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    return run


async def test_a_message_is_scheduled_moved_listed_and_cancelled(shards, cli):
    message_id = (await cli(*SCHEDULE, "--in", "30d")).strip()
    assert "is QUEUED" in await cli("status", message_id)
    assert "stays queued" in await cli(
        "reschedule", message_id, "--in", "9d", "--wait", "0s", code=1
    )
    shards.run()
    moved = json.loads(await cli("reschedule", message_id, "--at", "2131-05-17T09:00Z", "--json"))
    assert (moved["status"], moved["outcome"], moved["version"]) == ("APPLIED", "RESCHEDULED", 3)
    assert "2131-05-17T09:00:00Z" in await cli("list", "--state", "scheduled")
    assert "VERSION_CONFLICT" in await cli("cancel", message_id, "--expected-version", "1", code=1)
    cancel = ("cancel", message_id, "--by", "ops", "--reason", "refund\x1b[2J")
    assert await cli(*cancel) == f"CANCELED {message_id}\n"
    assert "ALREADY_CANCELED" in await cli(*cancel)
    assert "refund\\x1b[2J" in await cli("status", message_id)
    shown = json.loads(await cli("status", message_id, "--json"))
    assert (shown["state"], shown["history"][-1]["by"]) == ("CANCELED", "ops")
    assert await cli("list", "--state", "SCHEDULED", "--json") == ""
    assert "1 message" in await cli("prune", "--older-than", "0s", "--yes")
    assert "no message" in await cli("status", message_id, code=1)


async def test_a_dead_letter_is_replayed_and_a_quota_rejects(shards, cli):
    shards.remind.script = [TerminalFailure("no")]
    shards.run()
    assert await cli(*SCHEDULE, "--in", "0s", "--key", "a", "--wait", "60s") == f"{A}\n"
    await shards.reaches(A, "DEAD_LETTER")
    assert f"counterfoil delay replay {A}" in await cli("status", A)
    assert await cli("replay", A) == f"REPLAYED {A}\n"
    await shards.reaches(A, "PUBLISHED")
    assert '"sent a"' in await cli("status", A)
    assert "NOT_DEAD_LETTER" in await cli("replay", A, code=1)
    assert "default" in await cli("quota", "--tenant", "default", "--limit", "0")
    assert "TENANT_QUOTA" in await cli(*SCHEDULE, "--in", "1d", "--wait", "60s", code=1)


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
async def test_bad_input_is_explained_and_queues_nothing(shards, cli):
    checked = ("schedule", f"{__name__}:remind", "--task-queue", "q", "--in", "1d")
    for words, said in [
        (SCHEDULE, "either --in"),
        ((*SCHEDULE, "--in", "30"), "needs a number and a unit"),
        ((*SCHEDULE, "--at", "2131-01-01T00:00"), "a zone"),
        ((*SCHEDULE, "--in", "999999w"), "before the year 2200"),
        ((*SCHEDULE, "--in", "1d", "--expire-at", "2001-01-01T00:00Z"), "INVALID_DELIVERY_WINDOW"),
        ((*SCHEDULE[:-1], "{'id': 1}", "--in", "1d"), "not JSON"),
        ((*SCHEDULE[:-2], "--in", "1d"), "--input"),
        ((*checked, "--input", '{"text": "x"}'), "does not fit Note"),
        (("cancel", "nonsense"), "not an id"),
        (("cancel", "q/native/remind:a"), "do not apply"),
        (("quota", "--tenant", "a"), "--limit"),
    ]:
        assert said in await cli(*words, code=2)
    assert await shards.rows(shards.sql.log.select()) == []
    assert (await cli(*checked, "--input", '{"id": "x"}')).startswith("q/0/remind:")


def test_list_offers_every_state_that_a_message_can_be_in():
    [state, *_] = main.get_command(None, "delay").commands["list"].params
    assert set(state.type.choices) == set(MessageState) - {"SUPERSEDED"}
