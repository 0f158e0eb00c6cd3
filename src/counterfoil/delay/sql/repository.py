"""Everything that a shard's owner does in SQL. These methods block."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from counterfoil.common.logs import log
from counterfoil.core.errors import DamagedRecord
from counterfoil.core.record import Applied, Record, Step
from counterfoil.delay.model import publishing
from counterfoil.delay.model.message import MessageRow, MessageState
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.delay.sql.transaction import (
    ROUTE,
    Deferred,
    Fenced,
    ShardTransaction,
    route_account,
)
from counterfoil.store.sql.delay_schema import UNSETTLED
from counterfoil.store.sql.store import RecordUnit

# The lease only avoids needless workflow starts. The epoch is what excludes a second owner.
LEASE = 30.0


class Withdrawn(Exception):
    """The message is not to be published now, and its row already says what comes next."""

    def __init__(self, applied: Applied | None = None) -> None:
        super().__init__()
        # The engine never sees this change to the record, so the repository announces it.
        self.applied = applied


class HeldBack(Exception):
    """The message's row is locked or damaged, or its record is locked. Nothing was changed."""


class Due(NamedTuple):
    message_id: str
    generation: int
    body: str
    deliver_at: float


class ClaimMessage(NamedTuple):
    """Applies the engine's rule to a record, and moves the message in the same commit."""

    due: Due
    effect_id: str
    rule: Step
    # This is true if an earlier try got no reply, and so may have committed its claim.
    again: bool = False


class SettleMessage(NamedTuple):
    """Updates a message after an attempt. `rule` takes the message, its record and the time."""

    due: Due
    effect_id: str | None
    rule: Callable[[MessageRow, Record | None, float], MessageRow]


ShardWork = ClaimMessage | SettleMessage | Callable[[ShardTransaction], object]


class ShardProgress(NamedTuple):
    """The work that is waiting for a shard.

    Attributes:
        now: The database's time.
        lag: How many commands are queued and not yet applied.
        outbox: Whether the outbox has commands for the shard.
        wake_at: When each route's next message is due.
        due_by: Only messages due by this time may be sent. A later one could overtake a cancel that
            was queued before it was due.
    """

    now: float
    lag: int
    outbox: bool
    wake_at: dict[str, float]
    due_by: float


class ShardRepository:
    """The SQL of one shard's owner.

    `announce` is called with each committed record change that is not returned to the engine.
    """

    def __init__(self, sql: DelaySql, shard: str, announce: Callable[[Applied], object]) -> None:
        self._announce = announce
        self._held_back: set[str] = set()
        self._sql, self._shard = sql, shard
        self.deferred = Deferred()
        self._epoch = 0
        self._acquired_at = 0.0
        shards, usage, outbox = sql.shards.c, sql.usage.c, sql.outbox.c
        in_outbox = (
            sa.select(outbox.queued_at)
            .where(outbox.shard == shard)
            .order_by(outbox.number)
            .limit(1)
        )
        passed = sa.bindparam("passed", type_=sa.BigInteger)
        applied = sa.case((shards.checkpoint > passed, shards.checkpoint), else_=passed)
        self._progress = sa.select(
            sql.now,
            sql.partitions.c.head - applied,
            sql.next_queued_at(applied),
            in_outbox.scalar_subquery(),
            shards.epoch,
        ).where(shards.shard == shard, sql.partitions.c.shard == shards.shard)
        prefix = route_account(shard, "")[1]
        route = sa.func.substr(usage.name, len(prefix) + 1)
        self._routes = sa.select(route, sql.next_wake_at(shard, route)).where(
            usage.scope == ROUTE, usage.name > prefix, usage.shard == shard
        )

    def acquire(self) -> None:
        """Take ownership of the shard. The previous owner's next transaction raises `Fenced`."""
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
            # The last owner may have recorded an outcome and died before updating the message.
            conn.execute(
                messages.update()
                .where(
                    sql.unlocked_messages(
                        sa.text(UNSETTLED),
                        messages.c.state == MessageState.PUBLISHING.value,
                        messages.c.message_id > f"{self._shard}/",
                        messages.c.message_id < f"{self._shard}0",
                    )
                )
                .values(wake_at=sql.now)
            )
        self._epoch, self._acquired_at = taken

    def renew(self, tx: ShardTransaction) -> None:
        self._set(tx, lease_until=self._sql.now + LEASE)

    def release(self, tx: ShardTransaction, *, calls_in_flight: bool) -> None:
        """Give up the lease, and record when the shard is next needed."""
        wake_at = min(self._wake_times(tx.conn).values(), default=None)
        self._set(tx, lease_until=0, wake_at=0 if calls_in_flight else wake_at)

    def read_progress(self, conn: sa.Connection) -> ShardProgress:
        row = conn.execute(self._progress, {"passed": self.deferred.position}).first()
        if row is None or row.epoch != self._epoch:
            raise Fenced(self._shard)
        now, lag, in_log, in_outbox, _ = row
        queued = [at for at in (in_log, in_outbox) if at is not None]
        due_by = min([now, *queued])
        if queued and due_by <= self._acquired_at:
            # Commands queued while the shard had no owner are applied before any message is sent.
            due_by = -math.inf
        return ShardProgress(now, lag, in_outbox is not None, self._wake_times(conn), due_by)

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
        # A deferred command may be a cancel, which its message must not overtake.
        if left_out := self.deferred.message_ids.union(running):
            query = query.where(~self._sql.database.among(c.message_id, left_out))
        return [Due._make(row) for row in conn.execute(query).all()]

    def commit(self, group: list[ShardWork]) -> list[Any]:
        """Run a batch on the shard's commit thread. Message updates share one transaction."""
        updates = [item for item in group if isinstance(item, ClaimMessage | SettleMessage)]
        answers = iter(self._update_messages(updates) if updates else ())
        return [
            next(answers)
            if isinstance(item, ClaimMessage | SettleMessage)
            else self._transact(item)
            for item in group
        ]

    def _update_messages(self, updates: list[ClaimMessage | SettleMessage]) -> list[Any]:
        def run(unit: RecordUnit, part: Sequence[ClaimMessage | SettleMessage]) -> list[Any]:
            ids = {update.due.message_id for update in part}
            # If a row was locked last time, check for locks first to spare the batch a wait.
            unit.contended |= not self._held_back.isdisjoint(ids)
            tx = ShardTransaction(self._sql, unit, self._shard, self._epoch)
            tx.read(ids, {update.effect_id for update in part if update.effect_id})
            answers = [_update_message(tx, update) for update in part]
            tx.write()
            return answers

        answers, _ = self._sql.store.transact_each(run, updates)
        for update, answer in zip(updates, answers, strict=True):
            if isinstance(answer, HeldBack):
                self._held_back.add(update.due.message_id)
            else:
                self._held_back.discard(update.due.message_id)
            if isinstance(answer, Withdrawn) and answer.applied is not None:
                self._announce(answer.applied)
        return answers

    def _transact(self, work: Callable[[ShardTransaction], object]) -> object:
        try:
            result, changes = self._sql.store.transact(
                lambda unit: work(ShardTransaction(self._sql, unit, self._shard, self._epoch))
            )
        except Exception as error:
            return error
        for applied in changes:
            self._announce(applied)
        return result

    def _wake_times(self, conn: sa.Connection) -> dict[str, float]:
        return {route: at for route, at in conn.execute(self._routes) if at is not None}

    def _set(self, tx: ShardTransaction, **values: Any) -> None:
        shards = self._sql.shards
        tx.conn.execute(shards.update().where(shards.c.shard == self._shard).values(**values))


def _update_message(
    tx: ShardTransaction, update: ClaimMessage | SettleMessage
) -> Applied | MessageRow | Exception:
    now, message_id = tx.records.at.now, update.due.message_id
    if problem := tx.damaged.get(message_id) or tx.locked.get(message_id):
        return HeldBack(problem.message)
    message = tx.messages.get(message_id)
    if message is None or not publishing.is_current(message, update.due.generation, now):
        return Withdrawn()
    for effect_id in (update.effect_id, message.effect_id):
        problem = tx.records.unusable.get(effect_id or "")
        if isinstance(problem, DamagedRecord):
            # Postpone the message, so that it does not occupy one of its route's slots.
            wake_at = now + publishing.UNUSABLE_RETRY
            tx.put(message._replace(wake_at=wake_at, reason=problem.message))
            log.warning("%s is held back: %s", message_id, problem.message)
            return Withdrawn()
        if problem is not None and isinstance(update, ClaimMessage):
            return HeldBack(problem.message)
    if isinstance(update, SettleMessage):
        record = tx.record(update.effect_id or message.effect_id)
        tx.put(settled := update.rule(message, record, now))
        return settled
    if message.effect_id not in (None, update.effect_id):
        # The earlier attempt's record cannot prevent a second write under a different id.
        reason = f"the command's key has changed since its attempt as {message.effect_id}"
        tx.put(publishing.unusable(message, tx.record(message.effect_id), reason, now))
        return Withdrawn()
    before = tx.record(update.effect_id)
    try:
        change = update.rule(before, tx.records.at)
    except Exception as error:
        return error
    if update.again and change is None:
        # Only the engine can tell whether the existing claim is its own.
        return Applied(before, before, now)
    claimed, change, proceed = publishing.with_claim(message, before, change, now)
    if claimed is not message:
        tx.put(claimed)
    record = tx.records.put(update.effect_id, change) if change else before
    applied = Applied(before, record, now)
    return applied if proceed else Withdrawn(applied)
