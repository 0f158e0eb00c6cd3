"""The client's queries on messages and quotas. These functions block."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from counterfoil.delay.model.message import Event, MessageRow, MessageState, Quota
from counterfoil.delay.model.times import from_seconds
from counterfoil.delay.sql.tables import DelaySql, to_message_row
from counterfoil.delay.sql.transaction import Account
from counterfoil.store.sql.delay_schema import UNSETTLED


def one(
    sql: DelaySql, message_id: str, conn: sa.Connection
) -> tuple[MessageRow | None, str | None]:
    """The message and, once it is published, its destination's encoded output."""
    found, damaged = sql.read_messages(conn, [message_id])
    if damaged:
        raise damaged[message_id]
    message = found.get(message_id)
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
) -> list[MessageRow]:
    c = sql.messages.c
    where: list[Any] = [c.message_id > after]
    if states:
        where.append(c.state.in_([state.value for state in states]))
        if all(f"'{state}'" in UNSETTLED for state in states):
            where.append(sa.text(UNSETTLED))  # This lets the planner use the partial index.
    if task_queue is not None:
        where.append(sql.on_queue(c.message_id, task_queue))
    if command is not None:
        where.append(c.route == command)
    if tenant is not None:
        where.append(c.tenant == tenant)
    query = sa.select(*sql.stored_columns).where(*where).order_by(c.message_id).limit(limit)
    return [to_message_row(row) for row in conn.execute(query).all()]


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
                sql.database.insert(sql.quotas)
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
