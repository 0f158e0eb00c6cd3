"""Runs the shop's commands on a store, through the real dispatcher and with no Temporal."""

import asyncio
import dataclasses
from datetime import timedelta
from decimal import Decimal

import sqlalchemy as sa
from temporalio.contrib.pydantic import pydantic_data_converter

from counterfoil import CommandFailed, Control
from counterfoil.core.admission import Caller
from counterfoil.delay import DelayClient
from counterfoil.engine.engine import Engine
from counterfoil.store import SqlStore
from counterfoil.store.sql.catalog import all_tables
from tests.cli import shop
from tests.delay.shard_rig import ShardRig
from tests.support.jobs import run_command


def payment(order, card="good", amount=10):
    return shop.Payment(order, Decimal(amount), card=card)


class BlockingStore:
    """Its methods block, and each opens the store anew."""

    def __init__(self, target, codec=None, **options):
        self.store = SqlStore(target, **options)
        self.converter = dataclasses.replace(pydantic_data_converter, payload_codec=codec)

    def do(self, work):
        async def opened():
            async with self.store:
                return await work()

        return asyncio.run(opened())

    async def send(self, cmd, *args, timeout=30, **caller):
        engine = Engine(self.store, self.converter)
        try:
            asker = Caller("default", "queue", "workflow", **caller)
            return (await run_command(engine, cmd, args, asker, timeout=timeout)).output
        finally:
            await engine.wait_for_tasks(0.1)
            await engine.close()

    def charge(self, order, card="good", amount=10, **options):
        return self.do(lambda: self.send(shop.charge, payment(order, card, amount), **options))

    def fill(self, **cards):
        async def one(order, card):
            try:
                await self.send(shop.charge, payment(order, card))
            except CommandFailed:
                assert card != "good"

        self.do(lambda: asyncio.gather(*(one(*pair) for pair in cards.items())))

    def control(self, verb, *args, **options):
        control = Control(
            None, store=self.store, commands=[shop.charge], data_converter=self.converter
        )
        return self.do(lambda: getattr(control, verb)(*args, **options))

    def get(self, order):
        return self.control("get", f"charge:{order}")

    def shards(self, work):
        """Run `work(shards)` beside a shard of delayed commands."""

        async def run():
            async with DelayClient(store=self.store) as client:
                shards = ShardRig(client)
                shards.run()
                try:
                    return await work(shards)
                finally:
                    await shards.stop()

        return self.do(run)

    def sql(self, statement, **values):
        with self.store.database.read() as conn:
            result = conn.execute(sa.text(statement), values)
            found = result.all() if result.returns_rows else None
        self.store.database.dispose()
        return found

    def age(self, days, table="records"):
        seconds = timedelta(days=days).total_seconds()
        self.sql(f"UPDATE counterfoil_{table} SET updated_at = updated_at - {seconds}")

    def dump(self):
        """Every row of every table, less serial numbers, read without the exporter."""
        found = {}
        with self.store.database.read() as conn:
            for name, table in all_tables(self.store.names).items():
                columns = [c for c in table.c if c is not table.autoincrement_column]
                order = [table.c.id] if name == "decisions" else []
                query = sa.select(*columns).order_by(*order, *table.primary_key)
                found[name] = [tuple(row) for row in conn.execute(query)]
        self.store.database.dispose()
        return found
