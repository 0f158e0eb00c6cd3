"""The text that the Temporal UI is given."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from counterfoil.temporal.workflow.details import parked_details, summary
from tests.recovery.helpers import events, park
from tests.recovery.provider import LOST_REPLY, Provider

MARKUP = [
    "*a*",
    "a _b_",
    "`a`",
    "[a](http://b)",
    "<b>a</b>",
    "a\n# b",
    "www.a.example",
    "a@b.example",
]


def entry(**fields):
    usual = {"id": "charge:A", "state": "AMBIGUOUS", "attempt": 1, "reason": "lost", "next": ""}
    return usual | fields


def tags(markdown):
    return set(re.findall(r"<(\w+)", MarkdownIt().render(markdown)))


def test_a_plain_id_is_shown_bare_after_the_users_own_summary():
    assert summary("charge-card:A-1001", None) == "charge-card:A-1001"
    assert summary("charge:order_7", "Pay for **lamps**") == "Pay for **lamps** charge:order_7"


def test_a_long_id_is_cut_to_what_the_server_takes():
    assert len(json.dumps(summary("charge:" + "注" * 255, None))) <= 200


@pytest.mark.parametrize("text", MARKUP)
def test_markup_in_a_key_or_an_error_stays_text(text):
    assert tags(summary(f"charge:{text}", None)) == {"p", "code"}
    stuck = entry(id=f"charge:{text}", reason=text, refused=text)
    assert tags(parked_details([stuck])) == {"h3", "p", "code"}


def test_details_list_ten_steps_and_count_the_rest():
    text = parked_details([entry(state="RUNNING"), *[entry()] * 25])
    assert (text.count("###"), text.count("And 15 more")) == (10, 1)


def test_a_step_that_recovers_by_itself_asks_for_no_signal():
    assert "counterfoil." not in parked_details([entry(automatic=True)])


async def test_the_offered_payload_decides_nothing_until_it_is_filled_in(sqlite_rig):
    rig, provider = sqlite_rig, Provider()
    charge = provider.command()
    provider.script("A", LOST_REPLY)
    async with rig.worker(charge):
        handle = await park(rig, charge, "A")
        details = parked_details(await handle.query("counterfoil.steps"))
        await handle.signal("counterfoil.resolve", json.loads(re.search("{.*}", details)[0]))
        await handle.query("counterfoil.steps")  # the workflow has handled the signal
    assert len(await events(handle, "activity_task_scheduled")) == 1
