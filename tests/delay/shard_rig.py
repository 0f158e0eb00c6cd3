"""A real store, dispatcher and shard, placed by the test and not by Temporal."""

import asyncio
import time
from dataclasses import dataclass
from datetime import timedelta

from counterfoil import Control, command
from counterfoil.core.definition import definition_of
from counterfoil.delay import DelayOptions, Route
from counterfoil.delay.shard.launcher import ShardLauncher
from counterfoil.delay.shard.loop import Shard
from counterfoil.engine.engine import Engine
from tests.support import eventually

NOW = timedelta(0)
MONTH = timedelta(days=30)


@dataclass
class Note:
    id: str
    text: str = "hello"


class Destination:
    """A command that counts its calls. `script` holds what the next calls raise."""

    def __init__(self, name="remind", **options):
        self.calls = []
        self.times = []
        self.script = []
        self.open = asyncio.Event()
        self.open.set()

        @command(name, key="id", activity_name=name, **options)
        async def send(note: Note) -> str:
            self.calls.append(note.id)
            self.times.append(time.time())
            await self.open.wait()
            if self.script:
                raise self.script.pop(0)
            return f"sent {note.id}"

        self.command = send


class ShardRig:
    def __init__(self, client):
        self.client = client
        self.sql = client._sql
        self.store = self.sql.store
        self.engine = Engine(self.store)
        self.remind = Destination()
        self.route = Route("remind", "q")
        self.commands = {"remind": self.remind.command}
        self._tasks = []

    @property
    def control(self):
        return Control(None, store=self.store, commands=self.commands.values())

    def add(self, fn):
        self.commands[definition_of(fn).name] = fn

    def destination(self, **options):
        """Declare `remind` anew."""
        self.remind = Destination(**options)
        self.add(self.remind.command)
        return self.remind

    def run(self, shard="q/0", **options):
        """Start an owner, once the shard exists."""

        async def own():
            await eventually(lambda: self._exists(shard), interval=0.01)
            chosen = DelayOptions(**options)
            await Shard(shard, self.sql, self.engine, self.commands, "default", chosen).run()

        if not self._tasks:
            self._tasks.append(asyncio.create_task(self._follow()))
        self._tasks.append(asyncio.create_task(own()))
        return self._tasks[-1]

    async def stop(self):
        self.remind.open.set()
        tasks, self._tasks = self._tasks, []
        for task in tasks:
            task.cancel()
        for ended in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(ended, Exception):
                raise ended

    async def prepare(self, key="a", **options):
        options = {"key": key} | ({} if "at" in options else {"after": MONTH}) | options
        return await self.client.prepare_schedule(self.route, Note(key), **options)

    async def schedule(self, key="a", **options):
        """The applied receipt of a new schedule."""
        return await self.apply(await self.prepare(key, **options))

    async def apply(self, prepared):
        return await self.client.applied(await self.client.submit(prepared), timeout=60)

    async def reaches(self, message_id, state):
        async def reached():
            message = await self.client.get(message_id)
            return message and message.state == state and message

        return await eventually(reached, interval=0.02)

    async def trail(self, message_id):
        return [event.state for event in await self.client.history(message_id)]

    async def later(self):
        """Return once the shard has published a message that fell due after this call."""
        other = Destination("marker")
        self.add(other.command)
        note = Note(str(time.time_ns()))
        receipt = await self.client.schedule(other.command, note, task_queue="q", after=NOW)
        await self.reaches(receipt.message_id, "PUBLISHED")

    async def rows(self, query):
        return await self.store.database.rows(query)

    async def _exists(self, shard):
        return await self.rows(self.sql.shards.select().where(self.sql.shards.c.shard == shard))

    async def _follow(self):
        watch = ShardLauncher(self.sql, "q", 0)
        while True:
            await asyncio.to_thread(watch.shards_to_start)
            await asyncio.to_thread(watch.follow_records)
            await asyncio.sleep(0.1)
