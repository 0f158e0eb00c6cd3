"""A shard's transaction, which checks ownership and then reads and writes in batches."""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from counterfoil.common.text import trimmed
from counterfoil.core.errors import StoreError
from counterfoil.core.record import Record
from counterfoil.delay.model.message import FINAL, LIVE, WAITING, MessageRow, MessageState
from counterfoil.delay.model.prepared import Logged
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.store.sql.errors import RowLocked, locked
from counterfoil.store.sql.store import RecordUnit

TENANT, ROUTE = "tenant", "route"
# An account is the scope and the name under which a quota counts messages.
Account = tuple[str, str]

_FINAL = ", ".join(f"'{state}'" for state in sorted(FINAL))
_UPDATE_MESSAGE = (
    "ON CONFLICT (message_id) DO UPDATE SET "
    + ", ".join(f"{name} = excluded.{name}" for name in MessageRow._fields[4:])
    + f", body = CASE WHEN excluded.state IN ({_FINAL}) THEN NULL ELSE old.body END"
)
_ADD_USAGE = (
    "ON CONFLICT (scope, name, shard) DO UPDATE SET messages = old.messages + excluded.messages"
)


class Fenced(Exception):
    """Another worker owns the shard now."""


class Deferred(NamedTuple):
    """The messages whose commands wait for a lock, while the rest of the log goes on.

    Every other command up to `position` has been applied. The checkpoint stays before the first
    one that waits, so the next owner finds it.
    """

    message_ids: frozenset[str] = frozenset()
    position: int = 0


def route_account(shard: str, route: str) -> Account:
    return ROUTE, f"{shard.partition('/')[0]}/{route}"


def accounts(shard: str, route: str, tenant: str) -> tuple[Account, Account]:
    return (TENANT, tenant), route_account(shard, route)


class ShardTransaction:
    """The messages that one transaction has read and changed. Their records are in `records`."""

    def __init__(self, sql: DelaySql, records: RecordUnit, shard: str, epoch: int) -> None:
        self.sql, self.records, self.conn, self.shard = sql, records, records.conn, shard
        c = sql.shards.c
        # With this lock, a takeover either waits for this transaction or is seen by it.
        if_owned = (
            sa.select(c.checkpoint).where(c.shard == shard, c.epoch == epoch).with_for_update()
        )
        checkpoint = self.conn.scalar(if_owned)
        if checkpoint is None:
            raise Fenced(shard)
        self.checkpoint: int = checkpoint
        self.messages: dict[str, MessageRow] = {}
        self.damaged: dict[str, StoreError] = {}
        self.locked: dict[str, StoreError] = {}
        self.usage: Counter[Account] = Counter()
        self._dirty: dict[str, str | None] = {}
        self._events: list[tuple[Any, ...]] = []

    def read(self, message_ids: Collection[str], effect_ids: Collection[str] = ()) -> None:
        self.messages, self.damaged = self.sql.read_messages(self.conn, message_ids)
        if self.records.contended:
            ids = self.sql.database.locked(self.conn, self.sql.messages.c.message_id, self.messages)
            self.locked = {message_id: locked(f"The message {message_id}") for message_id in ids}
        wanted = {m.effect_id for m in self.messages.values() if m.effect_id}.union(effect_ids)
        self.records.load(wanted)

    def record(self, effect_id: str | None) -> Record | None:
        """The record, if there is one. A damaged record raises `DamagedRecord`."""
        return self.records.get(effect_id) if effect_id else None

    def lock_on(self, message_id: str) -> StoreError | None:
        """Return the error if this transaction found the message or its record locked."""
        message = self.messages.get(message_id)
        problem = self.records.unusable.get(message.effect_id or "") if message else None
        return problem if isinstance(problem, RowLocked) else self.locked.get(message_id)

    def put(
        self, message: MessageRow, command: Logged | None = None, body: str | None = None
    ) -> None:
        """Stage a changed message for `write`, with its audit event and its quota usage."""
        before = self.messages.get(message.message_id)
        self.messages[message.message_id] = message
        self._dirty.setdefault(message.message_id, body)
        if message.state in FINAL:
            self._dirty[message.message_id] = None
        if before is not None and before.version == message.version:
            return
        if before and before.generation != message.generation and before.state in WAITING:
            old = before._replace(version=message.version, state=MessageState.SUPERSEDED)
            self._add_event(old, command)
        self._add_event(message, command)
        if gained := (message.state in LIVE) - (before is not None and before.state in LIVE):
            for account in accounts(self.shard, message.route, message.tenant):
                self.usage[account] += gained

    def write(self) -> None:
        sql, conn = self.sql, self.conn
        rows = [(*self.messages[message_id], body) for message_id, body in self._dirty.items()]
        # Only a new message brings a body, and a plain insert is cheaper than an upsert.
        sql.insert_rows(conn, sql.messages, [row for row in rows if row[-1] is not None])
        changed = [row for row in rows if row[-1] is None]
        sql.insert_rows(conn, sql.messages, changed, _UPDATE_MESSAGE)
        sql.insert_rows(conn, sql.events, self._events)
        usage = [(*account, self.shard, count) for account, count in self.usage.items() if count]
        sql.insert_rows(conn, sql.usage, usage, _ADD_USAGE)

    def _add_event(self, message: MessageRow, command: Logged | None) -> None:
        request: tuple[str | None, ...] = (None, None, message.reason)
        if command is not None:
            request = (command.command_id, command.by, command.reason and trimmed(command.reason))
        self._events.append(
            (
                message.message_id,
                message.version,
                message.generation,
                message.state,
                self.records.at.now,
                message.deliver_at,
                *request,
            )
        )
