"""Deletes old results and finished messages. These functions block."""

import sqlalchemy as sa

from counterfoil.delay.model.message import FINAL, Pruned
from counterfoil.delay.sql.tables import DelaySql

_PAGE = 2000


def prune(sql: DelaySql, age: float) -> Pruned:
    """Delete what is over `age` seconds old, in small transactions that do not hold up shards."""
    with sql.database.read() as conn:
        now = conn.execute(sa.select(sql.now)).scalar_one()
        checkpoints = conn.execute(sa.select(sql.shards.c.shard, sql.shards.c.checkpoint)).all()
    results = sum(_prune_log(sql, shard, upto, now, now - age) for shard, upto in checkpoints)
    c, after, messages = sql.messages.c, "", 0
    finished = sa.select(c.message_id).where(
        c.state.in_([state.value for state in FINAL]), c.updated_at < now - age
    )
    while True:
        with sql.database.read() as conn:
            query = finished.where(c.message_id > after).order_by(c.message_id).limit(_PAGE)
            ids = conn.scalars(query).all()
        if not ids:
            return Pruned(results, messages)
        with sql.write() as conn:
            # Check again, since another prune may have deleted a message and its id been reused.
            still_finished = finished.where(sql.database.among(c.message_id, ids)).with_for_update(
                skip_locked=True
            )
            gone = conn.scalars(still_finished).all()
            for table in (sql.events, sql.messages):
                conn.execute(table.delete().where(sql.database.among(table.c.message_id, gone)))
        after, messages = ids[-1], messages + len(gone)


def _prune_log(sql: DelaySql, shard: str, checkpoint: int, now: float, cutoff: float) -> int:
    c, after, count = sql.log.c, 0, 0
    # An entry is kept until `retry_until`, because it stops a resubmit from being applied twice.
    old = sa.select(c.position).where(
        c.shard == shard, c.position <= checkpoint, c.queued_at < cutoff, c.retry_until < now
    )
    while True:
        with sql.database.read() as conn:
            query = old.where(c.position > after).order_by(c.position).limit(_PAGE)
            positions = conn.scalars(query).all()
        if not positions:
            return count
        with sql.write() as conn:
            delete = sql.log.delete().where(
                c.shard == shard, sql.database.among(c.position, positions)
            )
            count += conn.execute(delete).rowcount
        after = positions[-1]
