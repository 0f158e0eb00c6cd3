"""Erases what settled records hold of the user's data, or forgets them altogether."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from counterfoil.core.advice import next_step
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.record import Record
from counterfoil.core.values import FINAL
from counterfoil.store import rows
from counterfoil.store.admin.importing import UNCOMPUTED
from counterfoil.store.admin.undos import with_undos
from counterfoil.store.protocol import Filter
from counterfoil.store.sql.console_schema import ConsoleTables
from counterfoil.store.sql.delay_schema import DelayTables
from counterfoil.store.sql.finding_schema import FindingTables
from counterfoil.store.sql.store import SqlStore, conditions

BATCH = 500
_SCRUB_WAIT_MS = 2000  # No worker can write while a checkpoint waits.
_ERASED = "its error has been erased"


class Pruner:
    """Erases the inputs, outputs and errors of settled records. Its methods block.

    With `forget` it deletes the records, and their writes can then be made again.
    """

    def __init__(self, store: SqlStore, *, forget: bool = False) -> None:
        self._store = store
        self._tables = store.tables
        self._forget = forget
        self._evidence = store.kept_evidence
        c = DelayTables(store.names).messages.c
        # A message keeps its body until it is finished.
        self._unfinished = sa.select(c.effect_id, c.message_id).where(
            c.effect_id.is_not(None), c.body.is_not(None)
        )

    def cutoff(self, age: float) -> float:
        """The time, on the database's clock, that was `age` seconds ago."""
        database = self._store.database
        return database.query(lambda conn: conn.execute(sa.select(database.now)).scalar_one()) - age

    def count(self, until: float, command: str | None = None) -> int:
        """How many records `prune` would change."""
        return sum(map(len, self._batches(self._prunable(until, command))))

    def prune(self, until: float, command: str | None = None) -> int:
        """Prune the records that were settled before `until`, and return their number.

        Each batch is its own transaction. A locked record is left for the next time.
        """
        query, count = self._prunable(until, command), 0
        for ids in self._batches(query):
            with self._store.database.write() as conn:
                # The test is repeated under the lock, because a redo may have come in between.
                still = query.where(self._tables.records.c.id.in_(ids))
                ids = self._settled(conn.execute(still.with_for_update(skip_locked=True)).all())
                spared, undos = with_undos(self._store, conn, ids, forget=self._forget, lock=True)
                ids = [id for id in ids if id not in spared]
                self._clear(conn, [*ids, *undos])
            count += len(ids)
        with self._store.database.write() as conn:
            self._evidence.prune(conn, until, command, forget=self._forget)
            if self._forget:
                conn.execute(FindingTables(self._store.names).forgetting(until, command))
        return count

    def erase(self, command_id: str, *, dry_run: bool = False) -> bool:
        """Erase one record, whatever its age. Returns whether it exists, or raises `Refused`."""
        records = self._tables.records
        with self._store.database.write(brief=True) as conn:
            query = sa.select(records).where(records.c.id == command_id).with_for_update()
            if (row := conn.execute(query).first()) is None:
                return False
            record = self._store.records.decode(row)
            self._require_erasable(conn, record)
            spared, undos = with_undos(
                self._store, conn, [command_id], forget=self._forget, lock=True
            )
            if spared:
                raise Refused(spared[command_id], code=RefusalCode.WRONG_STATE)
            if not dry_run:
                self._clear(conn, undos)
                # A fingerprint is a plain hash, from which a short input could be guessed.
                erased = rows.to_row(rows.successor(record, record._replace(earlier=())))
                detail = erased[records.c.keys().index("detail")]
                self._evidence.erase(conn, record)
                self._clear(conn, [command_id], fingerprint="", detail=detail)
        return True

    def scrub(self) -> bool:
        """Empty SQLite's write-ahead log, which keeps old pages. False if a reader prevents it."""
        if self._store.database.is_postgres:
            return True
        with self._store.database.read() as conn:
            usual = conn.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
            conn.exec_driver_sql(f"PRAGMA busy_timeout={_SCRUB_WAIT_MS}").all()
            try:
                return not conn.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            finally:
                conn.exec_driver_sql(f"PRAGMA busy_timeout={usual}").all()

    def _require_erasable(self, conn: sa.Connection, record: Record) -> None:
        if record.state not in FINAL:
            raise Refused(
                f"{record.id} is {record.state}, and settling it needs its input. "
                f"Erase it afterwards. {next_step(record)}",
                code=RefusalCode.WRONG_STATE,
            )
        if record.waiters:
            raise Refused(
                f"The workflow {record.waiters[0].workflow_id} has yet to hear of {record.id}. "
                "Erase it once a worker has run.",
                code=RefusalCode.WRONG_STATE,
            )
        if record.unknown and self._forget:
            raise Refused(
                f"Nobody knows whether {record.id} happened, so its id cannot be forgotten. To "
                f"erase its data, run: counterfoil erase {shlex.quote(record.id)}",
                code=RefusalCode.WRONG_STATE,
            )
        holders = self._unfinished.where(self._unfinished.selected_columns.effect_id == record.id)
        if holder := conn.execute(holders.limit(1)).first():
            raise Refused(
                f"The delayed message {holder.message_id} is not finished, and holds the input of "
                f"{record.id}. Let it finish or cancel it, then erase.",
                code=RefusalCode.WRONG_STATE,
            )

    def _prunable(self, until: float, command: str | None) -> Any:
        c, a, d = self._tables.records.c, self._tables.attempts.c, self._tables.decisions.c
        query = sa.select(c.id, c.detail).where(
            *conditions(self._store, Filter(states=FINAL, command=command, until=until)),
            c.waiters.is_(None),
            c.flag.is_(None),
            c.extra_flags.is_(None),
        )
        if not self._forget:
            holds_data = sa.or_(
                *(column.is_not(None) for column in (c.input, c.output, c.error)),
                sa.exists().where(a.id == c.id, a.error.is_not(None) | a.output.is_not(None)),
                sa.exists().where(d.id == c.id, d.data.is_not(None)),
            )
            query = query.where(holds_data)
        return query.order_by(c.id)

    def _batches(self, query: Any) -> Iterator[list[str]]:
        with self._store.database.read() as conn:
            needed, after = set(conn.scalars(self._unfinished)), ""
        while True:
            with self._store.database.read(admin=True) as conn:
                page = query.where(self._tables.records.c.id > after).limit(BATCH)
                found = conn.execute(page).all()
                settled = self._settled(found)
                spared, _ = with_undos(self._store, conn, settled, forget=self._forget)
            if not found:
                return
            after = found[-1].id
            if ids := [id for id in settled if id not in needed and id not in spared]:
                yield ids

    def _clear(self, conn: sa.Connection, ids: list[str], **more: str) -> None:
        tables = self._tables
        c = tables.records.c
        record = {
            **dict.fromkeys(("input", "output", "error")),
            "reason": sa.func.coalesce(c.reason, sa.case((c.error.is_not(None), _ERASED))),
            # This placeholder means "compare with the stored input", which is being erased.
            "fingerprint": sa.case((c.fingerprint == UNCOMPUTED, ""), else_=c.fingerprint),
            "version": c.version + 1,  # A writer that read the old row must not put it back.
            **more,
        }
        for table, blank in (
            (tables.records, record),
            (tables.attempts, dict.fromkeys(("error", "output"))),
            (tables.decisions, dict.fromkeys(("data",))),
        ):
            change = table.delete() if self._forget else table.update().values(blank)
            conn.execute(change.where(table.c.id.in_(ids)))
        conn.execute(ConsoleTables(self._store.names).erasing(ids))
        if self._forget:
            findings = FindingTables(self._store.names).findings
            conn.execute(findings.delete().where(findings.c.subject.in_(ids)))

    def _settled(self, found: Any) -> list[str]:
        """Leave out damaged records, and those abandoned while their outcome was unknown."""
        settled = []
        for row in found:
            try:
                if "unknown" not in json.loads(row.detail):
                    settled.append(row.id)
            except rows.DECODE_ERRORS:
                self._store.records.damage_error(row.id)
        return settled
