"""Reads messages and their audit trails, sets quotas, and prunes. These functions block."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from counterfoil.delay.ledger import Account
from counterfoil.delay.message import FINAL, Event, MessageState, Pruned, Quota, Stored
from counterfoil.delay.sql import DelaySql, to_stored
from counterfoil.delay.times import from_seconds
from counterfoil.store.delay_schema import UNSETTLED

_PRUNE_PAGE = 2000


def one(sql: DelaySql, message_id: str, conn: sa.Connection) -> tuple[Stored | None, str | None]:
    """The message and, once it is published, its destination's sealed output."""
    message = sql.read_messages(conn, [message_id]).get(message_id)
    if message is None or message.state is not MessageState.PUBLISHED:
        return message, None
    c = sql.store.tables.records.c
    return message, conn.scalar(sa.select(c.output).where(c.id == message.effect_id))


def page(
    sql: DelaySql,
    states: Collection[MessageState],
    task_queue: str | None,
    command: str | None,
    tenant: str | None,
    after: str,
    limit: int,
    conn: sa.Connection,
) -> list[Stored]:
    c = sql.messages.c
    where: list[Any] = [c.message_id > after]
    if states:
        where.append(c.state.in_([state.value for state in states]))
        if all(f"'{state}'" in UNSETTLED for state in states):
            where.append(sa.text(UNSETTLED))  # lets the planner use the partial index
    if task_queue is not None:
        where.append(sql.on_queue(c.message_id, task_queue))
    if command is not None:
        where.append(c.route == command)
    if tenant is not None:
        where.append(c.tenant == tenant)
    query = sa.select(*sql.stored_columns).where(*where).order_by(c.message_id).limit(limit)
    return [to_stored(row) for row in conn.execute(query).all()]


def events(sql: DelaySql, message_id: str, conn: sa.Connection) -> list[Event]:
    c = sql.events.c
    query = sa.select(sql.events).where(c.message_id == message_id)
    return [
        Event(
            at=from_seconds(row.happened_at),
            version=row.version,
            generation=row.generation,
            state=MessageState(row.state),
            deliver_at=from_seconds(row.deliver_at),
            command_id=row.command_id,
            by=row.asked_by,
            reason=row.reason,
        )
        for row in conn.execute(query.order_by(c.version, c.generation))
    ]


def set_quota(sql: DelaySql, account: Account, limit: int | None) -> None:
    (scope, name), c = account, sql.quotas.c
    with sql.write() as conn:
        if limit is None:
            conn.execute(sql.quotas.delete().where(c.scope == scope, c.name == name))
        else:
            conn.execute(
                sql.upsert(sql.quotas)
                .values(scope=scope, name=name, maximum=limit)
                .on_conflict_do_update(index_elements=["scope", "name"], set_={"maximum": limit})
            )


def quotas(sql: DelaySql, conn: sa.Connection) -> list[Quota]:
    c, usage = sql.quotas.c, sql.usage.c
    used = sa.select(sa.func.sum(usage.messages)).where(
        usage.scope == c.scope, usage.name == c.name
    )
    query = sa.select(c.scope, c.name, c.maximum, used.scalar_subquery()).order_by(c.scope, c.name)
    return [Quota(row[0], row[1], row[2], int(row[3] or 0)) for row in conn.execute(query)]


def prune(sql: DelaySql, age: float) -> Pruned:
    """Forget old results and finished messages, a page to a transaction."""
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
            query = finished.where(c.message_id > after).order_by(c.message_id).limit(_PRUNE_PAGE)
            ids = conn.scalars(query).all()
        if not ids:
            return Pruned(results, messages)
        with sql.write() as conn:
            # Asked again, in case another prune came first and the id has been used anew.
            still = finished.where(sql.among(c.message_id, ids)).with_for_update()
            gone = conn.scalars(still).all()
            for table in (sql.events, sql.messages):
                conn.execute(table.delete().where(sql.among(table.c.message_id, gone)))
        after, messages = ids[-1], messages + len(gone)


def _prune_log(sql: DelaySql, shard: str, checkpoint: int, now: float, cutoff: float) -> int:
    c, after, count = sql.log.c, 0, 0
    # Until its retry boundary, an entry is what stops the same bytes from being applied again.
    old = sa.select(c.position).where(
        c.shard == shard, c.position <= checkpoint, c.queued_at < cutoff, c.retry_until < now
    )
    while True:
        with sql.database.read() as conn:
            query = old.where(c.position > after).order_by(c.position).limit(_PRUNE_PAGE)
            positions = conn.scalars(query).all()
        if not positions:
            return count
        with sql.write() as conn:
            doomed = sql.log.delete().where(c.shard == shard, sql.among(c.position, positions))
            count += conn.execute(doomed).rowcount
        after = positions[-1]
