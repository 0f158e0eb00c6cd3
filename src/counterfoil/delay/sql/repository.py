"""Everything that a shard's owner does in SQL. These methods block."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from counterfoil.common.logs import log
from counterfoil.core.errors import DamagedRecord, StoreError
from counterfoil.core.record import Applied, Record, Step
from counterfoil.delay.model import publishing
from counterfoil.delay.model.message import MessageState, Stored
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.delay.sql.transaction import (
    ROUTE,
    Fenced,
    LostRace,
    ShardTransaction,
    route_account,
)
from counterfoil.store.database import RowError
from counterfoil.store.delay_schema import UNSETTLED

T = TypeVar("T")

# The lease only spares Temporal needless starts. The epoch is what keeps a second owner out.
LEASE = 30.0
_MAX_ROUNDS = 20


class Withdrawn(Exception):
    """The message is not to be published now, and its row already says what comes next."""


class Due(NamedTuple):
    message_id: str
    generation: int
    body: str
    deliver_at: float


class Admit(NamedTuple):
    due: Due
    effect_id: str
    step: Step
    # An earlier try got no reply, and may have committed its claim.
    again: bool = False


class Settle(NamedTuple):
    """`rule` gives the message's next state, from it, its record and the time."""

    due: Due
    effect_id: str | None
    rule: Callable[[Stored, Record | None, float], Stored]


Work = Admit | Settle | Callable[[ShardTransaction], None]


class Outlook(NamedTuple):
    now: float
    lag: int  # commands that are queued and not yet applied
    outbox: bool
    wake_at: dict[str, float]  # by route
    # Messages due by then may go. A later one could overtake a cancel that was queued in time.
    horizon: float


class ShardRepository:
    def __init__(self, sql: DelaySql, shard: str) -> None:
        self._sql, self._shard = sql, shard
        self._epoch = 0
        self._acquired_at = 0.0
        shards, messages, usage = sql.shards.c, sql.messages.c, sql.usage.c
        entries, outbox = sql.log.c, sql.outbox.c
        in_log = sa.select(entries.queued_at).where(
            entries.shard == shard, entries.position == shards.checkpoint + 1
        )
        in_outbox = (
            sa.select(outbox.queued_at)
            .where(outbox.shard == shard)
            .order_by(outbox.number)
            .limit(1)
        )
        self._standing = sa.select(
            sql.now,
            sql.partitions.c.head - shards.checkpoint,
            in_log.scalar_subquery(),
            in_outbox.scalar_subquery(),
            shards.epoch,
        ).where(shards.shard == shard, sql.partitions.c.shard == shards.shard)
        # One index probe for each route, so a route's backlog hides nothing behind it.
        prefix = route_account(shard, "")[1]
        route = sa.func.substr(usage.name, len(prefix) + 1)
        earliest = (
            sa.select(messages.wake_at)
            .where(messages.shard == shard, messages.route == route, messages.wake_at.is_not(None))
            .order_by(messages.wake_at)
            .limit(1)
        )
        self._routes = sa.select(route, earliest.scalar_subquery()).where(
            usage.scope == ROUTE, usage.name > prefix, usage.shard == shard
        )

    def acquire(self) -> None:
        """Take the shard, and fence whoever had it."""
        sql = self._sql
        shards, messages = sql.shards, sql.messages
        with sql.write() as conn:
            taken = conn.execute(
                shards.update()
                .where(shards.c.shard == self._shard)
                .values(epoch=shards.c.epoch + 1, wake_at=0, lease_until=sql.now + LEASE)
                .returning(shards.c.epoch, sql.now)
            ).first()
            if taken is None:
                raise Fenced(self._shard)
            # The last owner may have recorded an outcome, and died before the message followed.
            conn.execute(
                messages.update()
                .where(
                    sa.text(UNSETTLED),
                    messages.c.state == MessageState.PUBLISHING.value,
                    messages.c.message_id > f"{self._shard}/",
                    messages.c.message_id < f"{self._shard}0",
                )
                .values(wake_at=sql.now)
            )
        self._epoch, self._acquired_at = taken

    def renew(self, ledger: ShardTransaction) -> None:
        self._set(ledger, lease_until=self._sql.now + LEASE)

    def release(self, ledger: ShardTransaction) -> None:
        """Leave a note of when the shard is next needed."""
        wake_at = min(self._wake_times(ledger.conn).values(), default=None)
        self._set(ledger, lease_until=0, wake_at=wake_at)

    def look(self, conn: sa.Connection) -> Outlook:
        row = conn.execute(self._standing).first()
        if row is None or row.epoch != self._epoch:
            raise Fenced(self._shard)
        now, lag, in_log, in_outbox, _ = row
        queued = [at for at in (in_log, in_outbox) if at is not None]
        horizon = min([now, *queued])
        if queued and horizon <= self._acquired_at:
            # What was queued while the shard had no owner goes before even an overdue message.
            horizon = -math.inf
        return Outlook(now, lag, in_outbox is not None, self._wake_times(conn), horizon)

    def due(
        self, route: str, now: float, running: Collection[str], limit: int, conn: sa.Connection
    ) -> list[Due]:
        c = self._sql.messages.c
        query = (
            sa.select(c.message_id, c.generation, c.body, c.deliver_at)
            .where(c.shard == self._shard, c.route == route, c.wake_at <= now)
            .order_by(c.wake_at)
            .limit(limit)
        )
        if running:
            query = query.where(~self._sql.among(c.message_id, running))
        return [Due._make(row) for row in conn.execute(query).all()]

    def commit(self, group: list[Work]) -> list[Any]:
        """The work of the shard's commit thread. All steps of messages share a transaction."""
        steps = [item for item in group if isinstance(item, Admit | Settle)]
        answers = iter(self._steps(steps) if steps else ())
        return [
            next(answers) if isinstance(item, Admit | Settle) else self._attempt(item)
            for item in group
        ]

    def _steps(self, steps: list[Admit | Settle]) -> list[Any]:
        def run(ledger: ShardTransaction) -> list[Any]:
            effects = {step.effect_id for step in steps if step.effect_id}
            ledger.read({step.due.message_id for step in steps}, effects)
            answers = [_step(ledger, step) for step in steps]
            ledger.write()
            return answers

        result = self._attempt(run)
        if isinstance(result, RowError | DamagedRecord) and len(steps) > 1:
            # Halve the group until the bad row fails alone.
            return self._steps(steps[: len(steps) // 2]) + self._steps(steps[len(steps) // 2 :])
        if isinstance(result, DamagedRecord):
            return [self._attempt(partial(_set_aside, steps[0].due, result.message)) or Withdrawn()]
        return [result] * len(steps) if isinstance(result, Exception) else result

    def _attempt(self, work: Callable[[ShardTransaction], T]) -> T | Exception:
        for _ in range(_MAX_ROUNDS):
            try:
                with self._sql.write() as conn:
                    return work(ShardTransaction(self._sql, conn, self._shard, self._epoch))
            except LostRace:
                continue
            except Exception as error:
                return error
        return StoreError("A record kept changing under this shard. It will try again.")

    def _wake_times(self, conn: sa.Connection) -> dict[str, float]:
        return {route: at for route, at in conn.execute(self._routes) if at is not None}

    def _set(self, ledger: ShardTransaction, **values: Any) -> None:
        shards = self._sql.shards
        ledger.conn.execute(shards.update().where(shards.c.shard == self._shard).values(**values))


def _set_aside(due: Due, reason: str, ledger: ShardTransaction) -> None:
    """Look again later, so that a damaged record takes none of its route's room meanwhile."""
    sql, c = ledger.sql, ledger.sql.messages.c
    ledger.conn.execute(
        sql.messages.update()
        .where(c.message_id == due.message_id, c.generation == due.generation)
        .where(c.wake_at.is_not(None))
        .values(wake_at=sql.now + publishing.UNUSABLE_RETRY, reason=reason)
    )
    log.warning("%s is held back: %s", due.message_id, reason)


def _step(ledger: ShardTransaction, step: Admit | Settle) -> Applied | Stored | Exception:
    now = ledger.at.now
    message = ledger.messages.get(step.due.message_id)
    if message is None or not publishing.is_current(message, step.due.generation, now):
        return Withdrawn()
    if isinstance(step, Settle):
        record = ledger.records.get(step.effect_id or message.effect_id or "")
        ledger.put(settled := step.rule(message, record, now))
        return settled
    if message.effect_id not in (None, step.effect_id):
        # Under a new id, the earlier attempt could not stop a second write.
        reason = f"the command's key has changed since its attempt as {message.effect_id}"
        ledger.put(publishing.unusable(message, ledger.records.get(message.effect_id), reason, now))
        return Withdrawn()
    before = ledger.records.get(step.effect_id)
    try:
        change = step.step(before, ledger.at)
    except Exception as error:
        return error
    if step.again and change is None:
        # Only dispatch can tell whether the claim that is there is its own.
        return Applied(before, before, now)
    moved, change, go_on = publishing.gate(message, before, change, now)
    if moved is not message:
        ledger.put(moved)
    record = ledger.put_record(change) if change else before
    return Applied(before, record, now) if go_on else Withdrawn()
