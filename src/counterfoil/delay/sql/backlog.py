"""How far behind each shard of a store is, whether or not it has an owner."""

from typing import NamedTuple

import sqlalchemy as sa

from counterfoil.delay.sql.tables import DelaySql
from counterfoil.delay.sql.transaction import ROUTE
from counterfoil.store.sql import SqlStore


class Backlog(NamedTuple):
    lag: int  # commands that are queued and not yet applied
    oldest_age: float  # of those commands, and of the messages that are due


async def backlogs(store: SqlStore) -> dict[str, Backlog]:
    sql = DelaySql(store)
    shards, partitions, usage = sql.shards.c, sql.partitions.c, sql.usage.c
    log, outbox, messages = sql.log.c, sql.outbox.c, sql.messages.c
    next_queued = sa.select(log.queued_at).where(
        log.shard == shards.shard, log.position == shards.checkpoint + 1
    )
    # An account's name is `queue/route` and its shard is `queue/7`. Each route is one index probe.
    route = sa.func.substr(usage.name, sa.func.length(sa.func.rtrim(usage.shard, "0123456789")) + 1)
    next_due = sa.select(sa.func.min(messages.wake_at)).where(
        messages.shard == usage.shard, messages.route == route, messages.wake_at.is_not(None)
    )
    query = sa.union_all(
        sa.select(
            shards.shard,
            partitions.head - shards.checkpoint,
            sql.now - next_queued.scalar_subquery(),
        ).where(partitions.shard == shards.shard),
        sa.select(outbox.shard, sa.func.count(), sql.now - sa.func.min(outbox.queued_at)).group_by(
            outbox.shard
        ),
        sa.select(usage.shard, sa.literal(0), sql.now - next_due.scalar_subquery()).where(
            usage.scope == ROUTE
        ),
    )
    found: dict[str, Backlog] = {}
    for shard, lag, age in await sql.database.rows(query):
        before = found.get(shard, Backlog(0, 0.0))
        found[shard] = Backlog(before.lag + lag, max(before.oldest_age, age or 0.0))
    return found
