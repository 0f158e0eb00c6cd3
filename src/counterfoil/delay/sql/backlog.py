"""How far behind each shard of a store is, whether or not it has an owner."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from counterfoil.delay.sql.tables import DelaySql
from counterfoil.delay.sql.transaction import ROUTE
from counterfoil.store.sql.store import SqlStore

_queries: WeakKeyDictionary[SqlStore, sa.CompoundSelect[Any]] = WeakKeyDictionary()


class Backlog(NamedTuple):
    """A shard's count of unapplied commands, and the longest wait of one or of a due message."""

    lag: int
    oldest_age: float


async def backlogs(store: SqlStore) -> dict[str, Backlog]:
    """The backlog of each shard, by name."""
    if store not in _queries:
        _queries[store] = _backlog_query(DelaySql(store))
    found: dict[str, Backlog] = {}
    for shard, lag, age in await store.database.rows(_queries[store]):
        before = found.get(shard, Backlog(0, 0.0))
        found[shard] = Backlog(before.lag + lag, max(before.oldest_age, age or 0.0))
    return found


def _backlog_query(sql: DelaySql) -> sa.CompoundSelect[Any]:
    shards, partitions, usage, outbox = sql.shards.c, sql.partitions.c, sql.usage.c, sql.outbox.c
    # An account's name is `queue/route`, and its shard is `queue/7`.
    route = sa.func.substr(usage.name, sa.func.length(sa.func.rtrim(usage.shard, "0123456789")) + 1)
    return sa.union_all(
        sa.select(
            shards.shard,
            partitions.head - shards.checkpoint,
            sql.now - sql.next_queued_at(shards.checkpoint),
        ).where(partitions.shard == shards.shard),
        sa.select(outbox.shard, sa.func.count(), sql.now - sa.func.min(outbox.queued_at)).group_by(
            outbox.shard
        ),
        sa.select(usage.shard, sa.literal(0), sql.now - sql.next_wake_at(usage.shard, route)).where(
            usage.scope == ROUTE
        ),
    )
