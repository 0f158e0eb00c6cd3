"""One transaction of a shard's owner: fenced by its epoch, read once and written once."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from counterfoil.common.text import trimmed
from counterfoil.core.record import Change, Moment, Record
from counterfoil.delay.model.message import FINAL, LIVE, WAITING, MessageState, Stored
from counterfoil.delay.model.prepared import Logged
from counterfoil.delay.sql.tables import DelaySql

TENANT, ROUTE = "tenant", "route"
Account = tuple[str, str]

_FINAL = ", ".join(f"'{state}'" for state in sorted(FINAL))
_UPDATE_MESSAGE = (
    "ON CONFLICT (message_id) DO UPDATE SET "
    + ", ".join(f"{name} = excluded.{name}" for name in Stored._fields[4:])
    + f", body = CASE WHEN excluded.state IN ({_FINAL}) THEN NULL ELSE old.body END"
)
_ADD_USAGE = (
    "ON CONFLICT (scope, name, shard) DO UPDATE SET messages = old.messages + excluded.messages"
)


class Fenced(Exception):
    """Another worker owns the shard now."""


class LostRace(Exception):
    """A record changed after it was read. Roll back, and do the work again."""


def route_account(shard: str, route: str) -> Account:
    return ROUTE, f"{shard.partition('/')[0]}/{route}"


def accounts(shard: str, route: str, tenant: str) -> tuple[Account, Account]:
    return (TENANT, tenant), route_account(shard, route)


class ShardTransaction:
    def __init__(self, sql: DelaySql, conn: sa.Connection, shard: str, epoch: int) -> None:
        self.sql, self.conn, self.shard = sql, conn, shard
        c = sql.shards.c
        # The lock makes a takeover wait for this transaction, or this transaction see it.
        mine = sa.select(c.checkpoint).where(c.shard == shard, c.epoch == epoch).with_for_update()
        checkpoint = conn.scalar(mine)
        if checkpoint is None:
            raise Fenced(shard)
        self.checkpoint: int = checkpoint
        self.messages: dict[str, Stored] = {}
        self.records: dict[str, Record] = {}
        self.at = Moment(0.0)
        self.usage: Counter[Account] = Counter()
        self._dirty: dict[str, str | None] = {}
        self._changes: dict[str, Change] = {}
        self._events: list[tuple[Any, ...]] = []

    def read(self, message_ids: Collection[str], effect_ids: Collection[str] = ()) -> None:
        self.messages = self.sql.read_messages(self.conn, message_ids)
        wanted = {m.effect_id for m in self.messages.values() if m.effect_id}.union(effect_ids)
        self.records, self.at = self.sql.store.records.read(self.conn, wanted)

    def put(self, message: Stored, command: Logged | None = None, body: str | None = None) -> None:
        """Note the message's next state, with its line in the audit trail and its quota."""
        before = self.messages.get(message.message_id)
        self.messages[message.message_id] = message
        self._dirty.setdefault(message.message_id, body)
        if message.state in FINAL:
            self._dirty[message.message_id] = None
        if before is not None and before.version == message.version:
            return
        if before and before.generation != message.generation and before.state in WAITING:
            old = before._replace(version=message.version, state=MessageState.SUPERSEDED)
            self._note(old, command)
        self._note(message, command)
        if gained := (message.state in LIVE) - (before is not None and before.state in LIVE):
            for account in accounts(self.shard, message.route, message.tenant):
                self.usage[account] += gained

    def put_record(self, change: Change) -> Record:
        record, attempts, decisions = change
        earlier, stored = self._changes.get(record.id), self.records.get(record.id)
        if earlier:
            version = earlier.record.version
            attempts, decisions = earlier.attempts + attempts, earlier.decisions + decisions
        else:
            version = stored.version + 1 if stored else 1
        record = self.records[record.id] = record._replace(version=version)
        self._changes[record.id] = Change(record, attempts, decisions)
        return record

    def write(self) -> None:
        sql, conn = self.sql, self.conn
        if sql.store.records.write(conn, list(self._changes.values())) != self._changes.keys():
            raise LostRace
        rows = [(*self.messages[message_id], body) for message_id, body in self._dirty.items()]
        # Only a new message brings a body, and a plain insert is cheaper than an upsert.
        sql.insert_rows(conn, sql.messages, [row for row in rows if row[-1] is not None])
        changed = [row for row in rows if row[-1] is None]
        sql.insert_rows(conn, sql.messages, changed, _UPDATE_MESSAGE)
        sql.insert_rows(conn, sql.events, self._events)
        usage = [(*account, self.shard, count) for account, count in self.usage.items() if count]
        sql.insert_rows(conn, sql.usage, usage, _ADD_USAGE)

    def _note(self, message: Stored, command: Logged | None) -> None:
        asked: tuple[str | None, ...] = (None, None, message.reason)
        if command is not None:
            asked = (command.command_id, command.by, command.reason and trimmed(command.reason))
        self._events.append(
            (
                message.message_id,
                message.version,
                message.generation,
                message.state,
                self.at.now,
                message.deliver_at,
                *asked,
            )
        )
