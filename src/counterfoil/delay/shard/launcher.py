"""Finds the shards that need to be started, and the messages whose records have changed."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from counterfoil.common.logs import log
from counterfoil.delay.model.ids import id_range, shard_of
from counterfoil.delay.model.message import MessageState
from counterfoil.delay.sql.log import Log
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.store.sql.delay_schema import UNSETTLED
from counterfoil.store.sql.errors import RowLocked

_PAGE = 500
_START_LEASE = 2.0
_FOLLOWED = [
    state.value
    for state in (MessageState.UNCERTAIN, MessageState.RETRY_WAIT, MessageState.DEAD_LETTER)
]


class ShardLauncher:
    """The polling that every worker does for its task queue's shards. The methods block."""

    def __init__(self, sql: DelaySql, task_queue: str, lead: float) -> None:
        self._sql, self._range = sql, id_range(task_queue)
        self._cursors = dict.fromkeys(_FOLLOWED, self._range[0])
        self._any_shard = False
        shards, partitions, outbox = sql.shards.c, sql.partitions.c, sql.outbox.c
        needed = (partitions.head > shards.checkpoint) | (shards.wake_at <= sql.now + lead)
        in_outbox = (
            sa.select(outbox.shard).where(sql.on_queue(outbox.shard, task_queue)).limit(_PAGE)
        )
        self._shards_query = sa.union(
            sa.select(shards.shard, needed & (shards.lease_until < sql.now), sa.false()).where(
                sql.on_queue(shards.shard, task_queue), partitions.shard == shards.shard
            ),
            sa.select(in_outbox.subquery().c.shard, sa.false(), sa.true()),
        )

    def shards_to_start(self) -> list[str]:
        """The shards that have work and no owner. Each is offered to one worker at a time."""
        sql = self._sql
        rows = sql.database.query(lambda conn: conn.execute(self._shards_query).all())
        self._any_shard = bool(rows)
        for shard, _, in_outbox in rows:
            if in_outbox:
                with _skipped_if_locked(shard):
                    Log(sql).drain(shard)
        c = sql.shards.c
        offered = []
        for shard, wanted, _ in rows:
            if wanted:
                take = sql.shards.update().where(c.shard == shard, c.lease_until < sql.now)
                with _skipped_if_locked(shard), sql.write() as conn:
                    if conn.execute(take.values(lease_until=sql.now + _START_LEASE)).rowcount:
                        offered.append(shard)
        return offered

    def follow_records(self) -> None:
        """Wake the messages whose records an operator, a lookup or another caller has changed.

        Each call looks at one page of each state, so a large dead-letter queue costs no more.
        """
        if self._any_shard:
            for state in _FOLLOWED:
                self._follow(state)

    def _follow(self, state: str) -> None:
        sql = self._sql
        c, records = sql.messages.c, sql.store.tables.records.c
        version = sa.select(records.version).where(records.id == c.effect_id).scalar_subquery()
        query = (
            sa.select(c.message_id, version != c.effect_version)
            .where(sa.text(UNSETTLED), c.state == state)
            .where(c.message_id > self._cursors[state], c.message_id < self._range[1])
            .order_by(c.message_id)
            .limit(_PAGE)
        )
        rows = sql.database.query(lambda conn: conn.execute(query).all())
        self._cursors[state] = rows[-1][0] if len(rows) == _PAGE else self._range[0]
        _wake(sql, [message_id for message_id, changed in rows if changed])


def _wake(sql: DelaySql, message_ids: Collection[str]) -> None:
    """Make the shards check these messages now, without changing the messages' states."""
    c = sql.messages.c
    for shard in {shard_of(message_id) for message_id in message_ids}:
        with _skipped_if_locked(shard), sql.write() as conn:
            conn.execute(sql.shards.update().where(sql.shards.c.shard == shard).values(wake_at=0))
            not_due = sql.unlocked_messages(
                sql.database.among(c.message_id, [m for m in message_ids if shard_of(m) == shard]),
                c.state.in_(_FOLLOWED),
                c.wake_at.is_(None) | (c.wake_at > sql.now),
            )
            conn.execute(sql.messages.update().where(not_due).values(wake_at=sql.now))


@contextmanager
def _skipped_if_locked(shard: str) -> Iterator[None]:
    """Keeps a lock on one shard from holding up the others. The next poll tries it again."""
    try:
        yield
    except RowLocked as error:
        log.warning("The shard %s has to wait: %s", shard, error.message)
