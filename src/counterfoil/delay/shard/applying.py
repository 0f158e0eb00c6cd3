"""Applies the next commands of the log, and commits their results with the checkpoint."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from counterfoil.common.logs import log
from counterfoil.core.errors import DamagedRecord
from counterfoil.delay.model import rules
from counterfoil.delay.model.message import LIVE, MessageRow
from counterfoil.delay.model.operations import Schedule
from counterfoil.delay.model.options import CustomRule
from counterfoil.delay.model.prepared import Logged, read_logged
from counterfoil.delay.model.receipts import REJECTIONS, Outcome
from counterfoil.delay.sql.transaction import TENANT, Account, Deferred, ShardTransaction, accounts

BATCH = 1000
BATCH_BYTES = 16 * 1024 * 1024

Result = tuple[Outcome, int | None, int | None]


def no_such_command(route: str) -> str:
    return f"the worker that owns the shard has no command named {route}"


def apply_next(
    tx: ShardTransaction,
    deferred: Deferred,
    custom: Mapping[str, CustomRule],
    commands: Collection[str],
) -> Deferred:
    """Apply one batch of the log, and return the messages whose commands await a lock.

    `commands` names this worker's commands. A message for any other gets a warning as its reason.
    """
    entries = _next_entries(tx, max(tx.checkpoint, deferred.position))
    if not entries:
        return deferred
    waiting = set(deferred.message_ids)
    checkpoint = tx.checkpoint if waiting else entries[-1].position
    results: dict[Result, list[int]] = defaultdict(list)
    readable: list[tuple[int, Logged]] = []
    for position, text, outcome in entries:
        if outcome is None and (command := read_logged(text)) is not None:
            readable.append((position, command))
        elif outcome is None:
            results[Outcome.INVALID_COMMAND, None, None].append(position)
    tx.read({command.message_id for _, command in readable})
    remaining = _remaining_quotas(tx, [command for _, command in readable])
    for position, command in readable:
        if command.message_id in waiting:
            continue  # The commands of one message keep their order.
        before = tx.messages.get(command.message_id)
        if command.message_id in tx.damaged:
            results[Outcome.NEEDS_RESOLUTION, None, None].append(position)
            continue
        effect_id = before.effect_id if before else None
        damaged = isinstance(tx.records.unusable.get(effect_id or ""), DamagedRecord)
        record = None if damaged else tx.record(effect_id)
        outcome, message, change = rules.apply(command, before, record, tx.records.at, custom)
        if outcome.took_effect and (lock := tx.lock_on(command.message_id)):
            log.warning("The command %s has to wait: %s", command.command_id, lock.message)
            waiting.add(command.message_id)
            checkpoint = min(checkpoint, position - 1)
            continue
        if outcome.took_effect and damaged:
            # Only the record can tell whether the write has been made.
            outcome, message = Outcome.NEEDS_RESOLUTION, None
        was_not_live = before is None or before.state not in LIVE
        if remaining and message and message.state in LIVE and was_not_live:
            outcome = _over_quota(tx, remaining, message) or outcome
        if message is not None and outcome.took_effect:
            if message.route not in commands and message.state in LIVE:
                message = message._replace(reason=no_such_command(message.route))
            operation = command.operation
            tx.put(message, command, operation.body if type(operation) is Schedule else None)
            if change is not None:
                tx.records.put(change.record.id, change)
        after = None if outcome in REJECTIONS else tx.messages.get(command.message_id)
        result = (outcome, after.version, after.generation) if after else (outcome, None, None)
        results[result].append(position)
    tx.write()
    _save_results(tx, results, checkpoint)
    return Deferred(frozenset(waiting), entries[-1].position)


def resume_unlocked(tx: ShardTransaction, deferred: Deferred) -> Deferred:
    """Go back to the checkpoint, if the lock on any deferred message has ended."""
    tx.records.contended = True
    tx.read(deferred.message_ids)
    return deferred if all(map(tx.lock_on, deferred.message_ids)) else Deferred()


def _next_entries(tx: ShardTransaction, start: int) -> list[Any]:
    c = tx.sql.log.c
    ahead = (c.shard == tx.shard, c.position > start)
    total = sa.func.sum(c.size).over(order_by=c.position).label("total")
    sizes = sa.select(c.position, total).where(*ahead, c.position <= start + BATCH).subquery()
    last = sa.select(sa.func.max(sizes.c.position)).where(sizes.c.total <= BATCH_BYTES)
    query = sa.select(c.position, c.prepared, c.outcome).where(
        *ahead, c.position <= (tx.conn.scalar(last) or start)
    )
    return list(tx.conn.execute(query.order_by(c.position)).all())


def _remaining_quotas(tx: ShardTransaction, commands: list[Logged]) -> dict[Account, int]:
    """Lock the batch's quotas against other shards, and return how much of each is left."""
    sql = tx.sql
    quotas, usage = sql.quotas.c, sql.usage.c
    pairs = {(m.route, m.tenant) for m in tx.messages.values() if m.state not in LIVE}
    pairs |= {(o.route, o.tenant) for c in commands if type(o := c.operation) is Schedule}
    wanted = {account for pair in pairs for account in accounts(tx.shard, *pair)}
    if not wanted:
        return {}
    scopes = sorted({scope for scope, _ in wanted})
    names = {name for _, name in wanted}
    limits = tx.conn.execute(
        sa.select(quotas.scope, quotas.name, quotas.maximum)
        .where(quotas.scope.in_(scopes), sql.database.among(quotas.name, names))
        .order_by(quotas.scope, quotas.name)
        .with_for_update()
    )
    remaining = {(scope, name): maximum for scope, name, maximum in limits}
    if remaining:
        used = sa.select(usage.scope, usage.name, usage.messages).where(
            usage.scope.in_(scopes), sql.database.among(usage.name, {name for _, name in remaining})
        )
        for scope, name, count in tx.conn.execute(used):
            if (scope, name) in remaining:
                remaining[scope, name] -= count
    return remaining


def _over_quota(
    tx: ShardTransaction, remaining: dict[Account, int], message: MessageRow
) -> Outcome | None:
    for account in accounts(tx.shard, message.route, message.tenant):
        if account in remaining and tx.usage[account] >= remaining[account]:
            tenant = account[0] == TENANT
            return Outcome.TENANT_QUOTA_EXCEEDED if tenant else Outcome.ROUTE_QUOTA_EXCEEDED
    return None


def _save_results(tx: ShardTransaction, results: dict[Result, list[int]], checkpoint: int) -> None:
    sql, conn = tx.sql, tx.conn
    entries, shards = sql.log, sql.shards
    for (outcome, version, generation), positions in results.items():
        # The message holds the body now. An invalid entry keeps its text for inspection.
        erased = {} if outcome is Outcome.INVALID_COMMAND else {"prepared": None}
        conn.execute(
            entries.update()
            .where(
                entries.c.shard == tx.shard,
                entries.c.position.between(positions[0], positions[-1])
                if positions == list(range(positions[0], positions[-1] + 1))
                else sql.database.among(entries.c.position, positions),
            )
            .values(outcome=outcome.value, version=version, generation=generation, **erased)
        )
    conn.execute(shards.update().where(shards.c.shard == tx.shard).values(checkpoint=checkpoint))
