"""The command log: gapless positions in commit order, the outbox, and queries by receipt."""

import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from counterfoil.core.errors import StoreError
from counterfoil.delay.model.ids import shard_of
from counterfoil.delay.model.prepared import PreparedCommand
from counterfoil.delay.model.receipts import (
    CommandAppliedReceipt,
    CommandQueuedReceipt,
    NotQueued,
    Outcome,
    QueryResult,
    QueryStatus,
    Submitted,
    SubmitUncertain,
)
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.store.sql.delay_schema import INCARNATION, LOG_ID
from counterfoil.store.sql.errors import RowLocked

_OUTBOX_PAGE = 200
# This outlasts the ten seconds for which a frozen process can keep a partition locked.
_LOCK_SECONDS = 15.0
_BEFORE_APPLYING = (None, Outcome.COMMAND_ID_CONFLICT, Outcome.COMMAND_RETRY_WINDOW_EXPIRED)
RETRY_WINDOW_EXPIRED = (
    "COMMAND_RETRY_WINDOW_EXPIRED: its retry_until has passed. Look at the message before you"
    " prepare a new command."
)


class _Entry(NamedTuple):
    command_id: str
    message_id: str
    hash: str
    queued_at: float
    retry_until: float
    prepared: str


class Log:
    """Appends commands to the shards' logs, and looks up their results. The methods block."""

    def __init__(self, sql: DelaySql) -> None:
        self._sql = sql

    def submit(self, commands: Sequence[PreparedCommand]) -> list[Submitted]:
        """Append `commands`, in one transaction for each partition. This blocks."""
        places = defaultdict(list)
        for index, command in enumerate(commands):
            places[command.command_id.rpartition("/")[0]].append(index)
        outcomes: dict[int, Submitted] = {}
        for shard, indexes in places.items():
            answers = self._submit(shard, [commands[index] for index in indexes])
            outcomes.update(zip(indexes, answers, strict=True))
        return [outcomes[index] for index in range(len(commands))]

    def drain(self, shard: str) -> None:
        """Move the commands that users' transactions have committed from the outbox to the log."""
        with self._sql.write() as conn:
            self._append(conn, shard, [])

    def enqueue_statement(self, command: PreparedCommand) -> sa.Insert:
        return self._sql.outbox.insert().values(
            shard=shard_of(command.command_id),
            command_id=command.command_id,
            message_id=command.message_id,
            hash=command.hash,
            queued_at=self._sql.now,
            retry_until=command.retry_until.timestamp(),
            prepared=command.text,
        )

    def _submit(self, shard: str, commands: list[PreparedCommand]) -> Sequence[Submitted]:
        committing, retried = False, False
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                with self._sql.write() as conn:
                    outcomes = self._append(conn, shard, commands)
                    committing = True
                return outcomes
            except StoreError as error:
                reason = error.message
                if committing:
                    return [SubmitUncertain(c.command_id, c.message_id, reason) for c in commands]
                if isinstance(error, RowLocked) and time.monotonic() < deadline:
                    continue
                if retried:
                    return [NotQueued(c.command_id, c.message_id, reason) for c in commands]
                retried = True  # A pooled connection may have died.

    def _append(
        self, conn: sa.Connection, shard: str, commands: list[PreparedCommand]
    ) -> list[Submitted]:
        sql = self._sql
        partitions, outbox = sql.partitions, sql.outbox
        # The row stays locked until the commit, which is what puts positions in commit order.
        head, now = conn.execute(
            sql.database.insert(partitions)
            .values(shard=shard, head=0)
            .on_conflict_do_update(index_elements=["shard"], set_={"head": partitions.c.head})
            .returning(partitions.c.head, sql.now)
        ).one()
        if head == 0:
            self._create(conn, shard)
        # The outbox goes first, or a cancel could overtake the schedule that it follows.
        waiting = (
            sa.select(outbox.c.number, *[outbox.c[name] for name in _Entry._fields])
            .where(outbox.c.shard == shard)
            .order_by(outbox.c.number)
        )
        page = conn.execute(waiting.limit(_OUTBOX_PAGE)).all()
        if len(page) == _OUTBOX_PAGE:
            # Steady writers to the outbox must not keep this transaction open for ever.
            last = sa.select(sa.func.max(outbox.c.number)).where(outbox.c.shard == shard)
            waiting = waiting.where(outbox.c.number <= conn.scalar(last))
        while page:
            head, _ = self._insert(conn, shard, head, [_Entry(*row[1:]) for row in page], True)
            conn.execute(
                outbox.delete().where(sql.database.among(outbox.c.number, [r[0] for r in page]))
            )
            more = len(page) == _OUTBOX_PAGE
            page = conn.execute(waiting.limit(_OUTBOX_PAGE)).all() if more else []
        entries = [
            _Entry(c.command_id, c.message_id, c.hash, now, c.retry_until.timestamp(), c.text)
            for c in commands
        ]
        head, positions = self._insert(conn, shard, head, entries, False)
        conn.execute(partitions.update().where(partitions.c.shard == shard).values(head=head))
        log_id, incarnation = self._identity(conn)
        return [
            NotQueued(e.command_id, e.message_id, RETRY_WINDOW_EXPIRED)
            if position is None
            else CommandQueuedReceipt(*e[:3], position, log_id, incarnation)
            for e, position in zip(entries, positions, strict=True)
        ]

    def _create(self, conn: sa.Connection, shard: str) -> None:
        sql = self._sql
        first = sql.database.insert(sql.shards).values(
            shard=shard, epoch=0, checkpoint=0, lease_until=0
        )
        conn.execute(first.on_conflict_do_nothing())
        named = sql.database.insert(sql.store.tables.settings).values(
            name=LOG_ID, value=uuid.uuid4().hex
        )
        conn.execute(named.on_conflict_do_nothing())

    def _insert(
        self, conn: sa.Connection, shard: str, head: int, entries: list[_Entry], keep_late: bool
    ) -> tuple[int, list[int | None]]:
        """Return the new head and each entry's position. A duplicate keeps its first position."""
        if not entries:
            return head, []
        c = self._sql.log.c
        known = sa.select(c.command_id, c.hash, c.position).where(
            self._sql.database.among(c.command_id, {entry.command_id for entry in entries})
        )
        placed = {(row[0], row[1]): row[2] for row in conn.execute(known).all()}
        taken = {command_id for command_id, _ in placed}
        rows = []
        for entry in entries:
            late = entry.queued_at > entry.retry_until
            if (entry.command_id, entry.hash) in placed or (late and not keep_late):
                continue
            # These two rejections depend only on the log. A query reports them once the checkpoint
            # has passed them.
            outcome = None
            if entry.command_id in taken:
                outcome = Outcome.COMMAND_ID_CONFLICT.value
            elif late:
                outcome = Outcome.COMMAND_RETRY_WINDOW_EXPIRED.value
            head += 1
            placed[entry.command_id, entry.hash] = head
            taken.add(entry.command_id)
            text = None if outcome else entry.prepared
            rows.append((shard, head, *entry[:5], len(text or ""), text, outcome, None, None))
        self._sql.insert_rows(conn, self._sql.log, rows)
        return head, [placed.get((entry.command_id, entry.hash)) for entry in entries]

    def _identity(self, conn: sa.Connection) -> tuple[str, str]:
        c = self._sql.store.tables.settings.c
        rows = conn.execute(sa.select(c.name, c.value).where(c.name.in_([LOG_ID, INCARNATION])))
        found = {row.name: row.value for row in rows}
        return found.get(LOG_ID, ""), found.get(INCARNATION, "first")

    def query_receipt(self, receipt: CommandQueuedReceipt, conn: sa.Connection) -> QueryResult:
        shard, c = shard_of(receipt.command_id), self._sql.log.c
        log_id, incarnation = self._identity(conn)
        if log_id != receipt.log_id:
            return QueryResult(QueryStatus.RECEIPT_MISMATCH)
        checkpoint = self._checkpoint(conn, shard)
        row = self._first(conn, c.shard == shard, c.position == receipt.position)
        result = QueryResult(QueryStatus.RECEIPT_MISMATCH)
        if row is None and receipt.position <= checkpoint:
            result = QueryResult(QueryStatus.RESULT_EXPIRED)
        elif row is not None and row[:3] == (receipt.command_id, receipt.message_id, receipt.hash):
            result = _result(row, checkpoint)
        if incarnation != receipt.incarnation:
            return QueryResult(QueryStatus.BEFORE_RESTORE, result.applied)
        return result

    def query_id(self, command_id: str, digest: str | None, conn: sa.Connection) -> QueryResult:
        """Look a command up by id. Its submit may be in progress, so a miss proves nothing."""
        shard, outbox, log = shard_of(command_id), self._sql.outbox.c, self._sql.log.c
        # A command moves from the outbox to the log, so reading in that order cannot miss it.
        waiting = conn.scalar(
            sa.select(sa.exists().where(outbox.shard == shard, outbox.command_id == command_id))
        )
        checkpoint = self._checkpoint(conn, shard)
        same = [] if digest is None else [log.hash == digest]
        row = self._first(conn, log.command_id == command_id, *same)
        if row is None:
            return QueryResult(QueryStatus.PENDING if waiting else QueryStatus.UNKNOWN)
        return _result(row, checkpoint)

    def is_queued(self, message_id: str, conn: sa.Connection) -> bool:
        shard, outbox, log = shard_of(message_id), self._sql.outbox.c, self._sql.log.c
        ahead = log.position > self._checkpoint(conn, shard)
        places = (
            sa.exists().where(outbox.shard == shard, outbox.message_id == message_id),
            sa.exists().where(log.shard == shard, ahead, log.message_id == message_id),
        )
        return bool(conn.scalar(sa.select(sa.or_(*places))))

    def _checkpoint(self, conn: sa.Connection, shard: str) -> int:
        c = self._sql.shards.c
        return conn.scalar(sa.select(c.checkpoint).where(c.shard == shard)) or 0

    def _first(self, conn: sa.Connection, *where: Any) -> Any:
        c = self._sql.log.c
        query = sa.select(
            c.command_id, c.message_id, c.hash, c.position, c.outcome, c.version, c.generation
        )
        return min(conn.execute(query.where(*where)).all(), key=lambda r: r.position, default=None)


def _result(row: Any, checkpoint: int) -> QueryResult:
    # A shard applies later commands while one waits for a lock, so a result can be ahead of the
    # checkpoint.
    if row.position > checkpoint and row.outcome in _BEFORE_APPLYING:
        return QueryResult(QueryStatus.PENDING)
    applied = CommandAppliedReceipt(
        row.command_id,
        row.message_id,
        row.position,
        Outcome(row.outcome),
        row.version,
        row.generation,
    )
    return QueryResult(QueryStatus(applied.status), applied)
