"""The second pass: compares the ledger with the records, and plans each finding. It only reads."""

from collections.abc import Sequence

from counterfoil.control.reconcile.comparing import Comparer
from counterfoil.control.reconcile.loading import stand_in_id
from counterfoil.control.reconcile.report import Finding, Reconciliation
from counterfoil.control.reconcile.spool import MAX_ROWS_OF_ONE_ID, LedgerSpool, Planned
from counterfoil.core import reconciling
from counterfoil.core.definition import Definition
from counterfoil.core.errors import Refused
from counterfoil.core.observations import HAPPENED, Evidence
from counterfoil.core.reconciling import Kind, Line, Period, Writes
from counterfoil.core.record import Flag, Moment, Record
from counterfoil.core.values import State
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.operator_values import checked_output
from counterfoil.files import BadRow
from counterfoil.files.ledgers import LedgerReader
from counterfoil.store.sql.findings import FindingStore
from counterfoil.store.sql.record_scans import RecordScans
from counterfoil.store.sql.store import SqlStore

_LINES_SHOWN = 10
# With more kinds of row that name no write than this, any unknown write may be among them.
_MAX_NAMELESS = 1000
_ANOTHER = "the ledger has another "
_LACKED = "it succeeded in the period, and the ledger lacks it"
_LEFT_OUT = "the ledger has it only in rows that are left out, such as pending or failed ones"
_ONLY_LEFT_OUT = f"it succeeded, and {_LEFT_OUT}"
_UNPLACED = (
    "an earlier generation made this write too, so only its provider key or reference can say "
    "which one the ledger means"
)
_UNASKED = "the ledger has it, and no caller has asked for it"
_STRAY = "the ledger has it under the provider key of an attempt that is on record as failed"


class Matcher:
    """Plans the findings of one ledger.

    Args:
        period: The time for which the ledger is complete, or None if it is not said to be.
        needs_references: Whether the ledger knows some writes only by a reference.

    Attributes:
        witnesses: How many records in the ledger were called in the period. With none, it may be
            the ledger of another period, or be matched by the wrong column.
        lacking: How many successes of the period the ledger lacks, apart from dismissed ones.
        absent: How many unknown writes of the period the ledger lacks.
        perhaps_listed: How many more it lacks, but may have in a row that names no record.
        known: How many of the ledger's ids have a record.
    """

    def __init__(
        self,
        definition: Definition,
        store: SqlStore,
        codec: StorageCodec,
        reader: LedgerReader,
        comparer: Comparer,
        spool: LedgerSpool,
        report: Reconciliation,
        period: Period | None,
        needs_references: bool,
    ) -> None:
        self._definition = definition
        self._store = store
        self._scans = RecordScans(store)
        self._codec = codec
        self._reader = reader
        self._comparer = comparer
        self._spool = spool
        self._report = report
        self._period = period
        self._needs_references = needs_references
        self._findings = FindingStore(store)
        self._nameless: set[tuple[tuple[str, str], ...]] = set()
        self._unconfirmed: list[tuple[str, str]] = []
        self.witnesses = self.lacking = self.absent = self.perhaps_listed = self.known = 0

    async def match(self, retry: bool) -> None:
        """Plan every finding. With `retry`, also of writes that were found absent before."""
        for page in self._spool.pages():
            records, at = await self._scans.read(page)
            for id, lines in page.items():
                if len(lines) > MAX_ROWS_OF_ONE_ID:
                    problem = f"over {MAX_ROWS_OF_ONE_ID:,} rows name {id}. Is that column the key?"
                    raise BadRow(lines[0].number, problem)
                if id in records:
                    self.known += 1
                    await self._judge_listed(records[id], lines, at, retry)
                else:
                    self._judge_stranger(id, lines)
            await self._count_lacking()
        self._comparer.require_same_units()
        since, until = self._period[:2] if self._period else (None, None)
        async for ids in self._scans.ids_to_expect(self._definition.name, since, until):
            if unlisted := set(ids) - self._spool.listed(ids):
                records, at = await self._scans.read(unlisted)
                for record in records.values():
                    await self._judge_unlisted(record, at, retry)
                await self._count_lacking()

    def _judge_stranger(self, id: str, lines: list[Line]) -> None:
        self._spool.note_stranger(id)
        for key in {line.provider_key for line in lines} - {None}:
            self._spool.note_stranger(stand_in_id(self._definition.name, "provider_key", key))
        if shown := [line for line in lines if not line.excluded]:
            if shown[0].values.digest and len(self._nameless) <= _MAX_NAMELESS:
                self._nameless.add(tuple(shown[0].values.fields.items()))
            self._plan(
                Kind.EXTRA, id, None, "the ledger has it, and the store has no record", shown
            )

    async def _judge_listed(
        self, record: Record, lines: list[Line], at: Moment, retry: bool
    ) -> None:
        earlier = 0
        if record.generation > 1:
            attempts = (await self._store.history(record.id)).attempts
            earlier = reconciling.made_earlier(record, attempts)
        shown = [line for line in lines if not line.excluded]
        if len(shown) < len(lines) and await self._comparer.counts_any_status(record):
            shown = lines
        writes = reconciling.writes_in(record, shown, earlier)
        ours = [line for line in lines if not reconciling.is_of_another_generation(record, line)]
        if self._period and not earlier and reconciling.was_called_in(record, self._period):
            self.witnesses += 1
        if writes.current or writes.unplaced:
            if Flag.MISSING in record.flags:
                self._spool.note_disproved(record.id, Kind.MISSING)
            await self._judge_written(record, writes, shown)
        elif writes.has_stray and record.state is State.SUCCEEDED:
            self._plan(Kind.DOUBLED, record.id, record, _STRAY, writes.earlier)
        elif writes.has_stray:
            await self._plan_happened(record, writes.earlier[0], _STRAY)
        elif not ours:
            await self._judge_unlisted(record, at, retry)
        elif reconciling.is_in_doubt(record):
            self._plan(Kind.EXCLUDED, record.id, record, _LEFT_OUT, ours)
        elif self._period and reconciling.must_be_listed(record, self._period):
            self._plan(Kind.MISSING, record.id, record, _ONLY_LEFT_OUT, ours)
            self._unconfirmed.append((record.id, _ONLY_LEFT_OUT))

    async def _judge_written(self, record: Record, writes: Writes, shown: list[Line]) -> None:
        lines = writes.current or writes.unplaced
        # A row that may be an earlier generation's may rightly hold an input that a redo replaced.
        comparable = writes.current or not record.earlier
        differences = await self._comparer.differences(record, lines) if comparable else {}
        if comparable and not differences and Flag.DIFFERENT in record.flags:
            await self._note_agreement(record, lines[0])
        if differences:
            detail = "; ".join(f"{field} is {values}" for field, values in differences.items())
            summary = _ANOTHER + " and ".join(differences)
            self._plan(Kind.DIFFERENT, record.id, record, detail, lines, summary)
        elif writes.current and reconciling.is_news(record, _has_output(lines[0])):
            await self._plan_happened(record, lines[0], "the ledger has it")
        elif reconciling.is_in_doubt(record):
            self._plan(Kind.EXCLUDED, record.id, record, _UNPLACED, lines)
        elif not (writes.surplus or record.unclaimed or reconciling.is_news(record, False)):
            self._report.matched += 1
        if record.unclaimed:
            self._plan(Kind.EXTRA, record.id, record, _UNASKED, lines)
        if writes.surplus:
            detail = f"the ledger has {writes.total} writes, which is {writes.surplus} too many"
            self._plan(Kind.DOUBLED, record.id, record, detail, shown)

    async def _note_agreement(self, record: Record, line: Line) -> None:
        """A `different` is disproved if every field that it named has now been compared."""
        stored = (await self._findings.about([record.id])).get((record.id, Kind.DIFFERENT))
        named = set(stored.detail.removeprefix(_ANOTHER).split(" and ")) if stored else None
        if named and record.input is not None and named <= line.values.fields.keys():
            self._spool.note_disproved(record.id, Kind.DIFFERENT)

    async def _plan_happened(self, record: Record, line: Line, detail: str) -> None:
        value = self._reader.output(line) if _has_output(line) else None
        try:
            output = await checked_output(self._codec, self._definition, record, value)
        except Refused as error:
            if _has_output(line):
                raise BadRow(line.number, error.message.rstrip("."), "output") from None
            output = None  # The record will wait for its output.
        names = line.provider_key, line.reference, line.receipt
        evidence = Evidence(HAPPENED, "", *names, output, bare=not _has_output(line))
        finding = Finding(Kind.HAPPENED.value, record.id, record.state, detail, (line.number,))
        is_repeat = output is None and reconciling.was_confirmed_by(record, line)
        self._spool.plan(Planned(finding, "", record.attempt, None if is_repeat else evidence))

    async def _judge_unlisted(self, record: Record, at: Moment, retry: bool) -> None:
        period = self._period
        if period and reconciling.must_be_listed(record, period):
            if await self._would_be_listed(record):
                self._plan(Kind.MISSING, record.id, record, _LACKED)
                self._unconfirmed.append((record.id, _LACKED))
        elif period and await self._is_absent(record, period, at, retry):
            self._plan(Kind.NOT_HAPPENED, record.id, record, "the complete ledger lacks it")
            self.absent += 1
        else:
            self._report.undecided += record.state is State.AMBIGUOUS

    async def _count_lacking(self) -> None:
        """Count the successes that the last page found missing, apart from dismissed ones."""
        missing, self._unconfirmed = self._unconfirmed, []
        stored = await self._findings.about([id for id, _ in missing]) if missing else {}
        dismissed = {(f.id, f.detail) for f in stored.values() if f.dismissed_at}
        self.lacking += len(set(missing) - dismissed)

    async def _is_absent(self, record: Record, period: Period, at: Moment, retry: bool) -> bool:
        again = retry and reconciling.awaits_retry(record, period, at)
        if not again and not reconciling.absence_counts(record, period, at):
            return False
        if not await self._would_be_listed(record) or await self._was_listed_before(record):
            return False
        is_perhaps_listed = await self._may_be_a_stranger(record)
        self.perhaps_listed += is_perhaps_listed
        return not is_perhaps_listed

    async def _was_listed_before(self, record: Record) -> bool:
        """Whether an earlier ledger had the write, as pending or with another value."""
        stored = (await self._findings.about([record.id])).values()
        return any(f.detail == _LEFT_OUT or f.finding == Kind.DIFFERENT for f in stored)

    async def _may_be_a_stranger(self, record: Record) -> bool:
        """Whether a row that names no record may be this write, with a damaged key or none."""
        names = [record.id, stand_in_id(record.command, "provider_key", record.provider_key)]
        if self._spool.has_stranger_like(names) or len(self._nameless) > _MAX_NAMELESS:
            return True
        rows = list(map(dict, self._nameless))
        return bool(rows) and await self._comparer.agrees_with_any(record, rows)

    async def _would_be_listed(self, record: Record) -> bool:
        if self._needs_references and record.reference is None:
            return False
        return await self._comparer.is_covered(record)

    def _plan(
        self,
        kind: Kind,
        id: str,
        record: Record | None,
        detail: str,
        lines: Sequence[Line] = (),
        summary: str | None = None,
    ) -> None:
        numbers = tuple(line.number for line in lines[:_LINES_SHOWN])
        finding = Finding(kind.value, id, record and record.state, detail, numbers)
        self._spool.plan(Planned(finding, summary or detail, record.attempt if record else 0))


def _has_output(line: Line) -> bool:
    return line.values.output is not None
