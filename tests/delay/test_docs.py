"""Runs the samples of docs/delayed-commands.md."""

import asyncio
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import sqlalchemy as sa
from click.testing import CliRunner

from counterfoil.cli import main
from counterfoil.delay import Custom, DelayClient, MessageState, Outcome, QueryStatus
from tests.delay.shard_rig import MONTH
from tests.support.rig import Rig

PAGE = (Path(__file__).parents[2] / "docs" / "delayed-commands.md").read_text()


def blocks(language, queue):
    text = "\n".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S))
    return text.replace("orders", queue)


async def test_the_samples_run(temporal_address, sqlite_url, monkeypatch):
    page, queue = ModuleType("delay_samples"), "delay-samples"
    monkeypatch.setitem(sys.modules, page.__name__, page)
    exec(blocks("python", queue), vars(page))
    rig = await Rig.connect(temporal_address, sqlite_url, delay=page.plugin.delay)
    rig.queue, engine = queue, sa.create_engine(sqlite_url)
    async with rig.worker(page.send_reminder, workflows=[page.Trial]):
        await page.remind_then_think_again(rig.client)
        await page.submit_saved_bytes(rig.client)
        await page.save_and_remind(rig.client, engine)
        trial = rig.client.execute_workflow("Trial", "A-5", id=queue, task_queue=queue)
        assert await trial == "CANCELED"
        async with DelayClient(rig.client) as delays:
            queued = await delays.schedule(page.REMINDERS, page.Reminder("A-6"), after=MONTH)
            snooze = await delays.prepare(queued.message_id, Custom("snooze", {"days": 2}))
            assert (await delays.applied(await delays.submit(snooze))).outcome == "RESCHEDULED"
        for line in filter(None, blocks("sh", queue).splitlines()):
            argv = [*shlex.split(line)[1:], "--store", sqlite_url]
            result = await asyncio.to_thread(CliRunner().invoke, main, argv)
            assert result.exit_code == 0, (line, result.output)
    engine.dispose()


def test_every_state_and_outcome_is_explained():
    assert [v for v in (*MessageState, *Outcome, *QueryStatus) if f"`{v}`" not in PAGE] == []
