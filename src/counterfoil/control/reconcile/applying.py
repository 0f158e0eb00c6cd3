"""The last pass: applies the planned findings, a page at a time."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from functools import partial

from temporalio.client import Client

from counterfoil.control.deciding import Decider, OperatorAction
from counterfoil.control.reconcile.options import Request
from counterfoil.control.reconcile.report import Finding
from counterfoil.control.reconcile.spool import PAGE, LedgerSpool, Planned
from counterfoil.control.views import Report
from counterfoil.core import reconciling
from counterfoil.core.decisions import DecisionRequest
from counterfoil.core.errors import DamagedRecord, RecordLocked, Refused
from counterfoil.core.observations import ObservationCode
from counterfoil.core.reconciling import FLAGS, Kind, Period
from counterfoil.core.record import Moment, Record, Step
from counterfoil.core.values import State
from counterfoil.engine import observing
from counterfoil.engine.engine import Engine
from counterfoil.store.findings import StoredFinding
from counterfoil.store.sql.findings import FindingStore
from counterfoil.store.sql.record_scans import RecordScans
from counterfoil.store.sql.store import SqlStore

_SETTLING = (Kind.HAPPENED, Kind.NOT_HAPPENED)
_OBSERVED = {
    ObservationCode.APPLIED: ("applied", ""),
    ObservationCode.FLAGGED: ("applied", "It is flagged, since it may have been made twice."),
    ObservationCode.NEEDS_OUTPUT: (
        "needs_output",
        "It will not be sent again. To settle it, reconcile with --output.",
    ),
}
_AT_ONCE = 50
_UNUSABLE = "the ledger is so unlike the store that it seems to be the wrong one, or cut short"
_CHANGED = "The record has changed since it was compared. Reconcile again."
_ORPHAN = "It was not retried, since nobody is waiting for it. To send it: counterfoil retry"


class Applier:
    """Gives each planned finding its result. Without `request.apply`, it only reads.

    Args:
        withheld: The kinds of finding that say more about this ledger than about any record. One
            finding is kept in place of them all.
        trust_absence: Whether `not_happened` is reported and applied.
    """

    def __init__(
        self,
        client: Client | None,
        engine: Engine,
        store: SqlStore,
        decider: Decider,
        command: str,
        request: Request,
        period: Period | None,
        *,
        withheld: Collection[str],
        trust_absence: bool,
    ) -> None:
        self._client = client
        self._engine = engine
        self._scans = RecordScans(store)
        self._stored = FindingStore(store)
        self._decider = decider
        self._command = command
        self._request = request
        self._period = period
        self._withheld = withheld
        self._trust_absence = trust_absence
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._to_wake: list[Record] = []
        self._to_retry: list[Record] = []
        self._has_withheld = False

    async def findings(self, spool: LedgerSpool) -> AsyncIterator[Finding]:
        for page in spool.planned():
            if not self._trust_absence:
                page = [p for p in page if p.finding.finding != Kind.NOT_HAPPENED]
            known = await self._stored.about({p.finding.id for p in page})
            pairs = [(p, known.get((p.finding.id, p.finding.finding))) for p in page]
            results = await asyncio.gather(*(self._result(*pair) for pair in pairs))
            retries = await self._retry()
            results = [_after_retry(found, retries) for found in results]
            await self._stored.add(
                self._command,
                [
                    (found.id, found.finding, planned.summary)
                    for planned, found in zip(page, results, strict=True)
                    if found.result == "applied" and found.finding not in _SETTLING
                ],
            )
            changed, self._to_wake = self._to_wake, []
            await self._engine.deliver(changed)
            for found in results:
                yield found
        if self._request.apply:
            await self._close_disproved(spool)
            await self._note_unusable_ledger()

    async def _note_unusable_ledger(self) -> None:
        """Keep one finding in place of those withheld, so that the alert fires all the same."""
        subject = f"{self._command}/ledger"
        if self._has_withheld:
            await self._stored.add(self._command, [(subject, Kind.MISSING, _UNUSABLE)])
        elif self._period is not None:
            await self._stored.remove([(subject, Kind.MISSING)])

    async def _result(self, planned: Planned, stored: StoredFinding | None) -> Finding:
        found = planned.finding
        is_known = stored is not None and stored.detail == planned.summary
        if is_known and stored and stored.dismissed_at:
            return replace(
                found, result="dismissed", message=f"{stored.dismissed_by}: {stored.reason}"
            )
        if not self._request.apply:
            return found
        if found.finding in self._withheld:
            self._has_withheld = True
            return replace(found, result="withheld")
        if found.finding == Kind.NOT_HAPPENED and not self._request.apply_absence:
            return replace(found, result="withheld")
        try:
            async with self._slots:
                if found.finding == Kind.HAPPENED:
                    return await self._happened(planned)
                if found.finding == Kind.NOT_HAPPENED:
                    return await self._not_happened(planned)
                if flag := FLAGS.get(Kind(found.finding)):
                    request = self._decision(found.id, planned.attempt, planned.summary)
                    is_known &= not await self._update(
                        found.id, partial(reconciling.flagged, request, flag)
                    )
        except (Refused, RecordLocked, DamagedRecord) as error:
            return replace(found, result="refused", message=error.message)
        return replace(found, result="unchanged" if is_known else "applied")

    async def _happened(self, planned: Planned) -> Finding:
        found, code = planned.finding, ObservationCode.NEEDS_OUTPUT
        if planned.evidence is not None:
            evidence = planned.evidence._replace(source=f"ledger, by {self._request.by}"[:200])
            code, record, _ = await observing.apply(self._engine, found.id, evidence)
            self._to_wake += filter(None, [record])
        result, message = _OBSERVED.get(code, ("unchanged", ""))
        return replace(found, result=result, message=message)

    async def _not_happened(self, planned: Planned) -> Finding:
        found, period, request = planned.finding, self._period, self._request
        assert period is not None
        decision = self._decision(found.id, planned.attempt, self._absence_reason())
        rule = partial(reconciling.not_happened, decision, period)
        before, record, now = await self._engine.update(found.id, rule, wake=False)
        is_absent = record and reconciling.awaits_retry(record, period, Moment(now))
        if record is None or (record is before and not is_absent):
            return replace(found, result="refused", message=_CHANGED)
        if request.retry and record.state is State.FAILED_RETRYABLE and not record.unwanted:
            self._to_retry.append(record)
        else:
            self._to_wake.append(record)
        return replace(found, result="unchanged" if record is before else "applied")

    async def _retry(self) -> dict[str, Report]:
        """Retry a page's absent writes together, so that each workflow is asked and woken once."""
        records, self._to_retry = self._to_retry, []
        if not records:
            return {}
        action = OperatorAction("retry", self._request.by, self._absence_reason())
        # A delayed message or an undo is sent with no workflow waiting, and is no orphan.
        managed = [record for record in records if record.managed_by]
        others = [record for record in records if not record.managed_by]
        reports = await self._decider.these(managed, action, True)
        reports += await self._decider.these(others, action, self._request.orphans)
        retried = {report.id for report in reports if report.result == "applied"}
        self._to_wake += [record for record in records if record.id not in retried]
        return {report.id: report for report in reports}

    def _absence_reason(self) -> str:
        since, until = self._request.since, self._request.until
        assert since and until
        return f"the ledger from {since.isoformat()} to {until.isoformat()} lacks it"

    async def _close_disproved(self, spool: LedgerSpool) -> None:
        """Remove the open findings that no longer hold."""
        after = None
        while page := await self._stored.find(command=self._command, after=after, limit=PAGE):
            after = page[-1].id, page[-1].finding
            records, _ = await self._scans.read({stored.id for stored in page})
            gone = []
            for stored in page:
                if (record := records.get(stored.id)) is None:
                    continue
                if stored.finding == Kind.EXTRA:
                    is_gone = reconciling.explains_extra(record, stored.found_at.timestamp())
                elif stored.finding == Kind.EXCLUDED:
                    is_gone = not reconciling.is_in_doubt(record)
                elif is_gone := spool.is_disproved(stored.id, stored.finding):
                    request = self._decision(record.id, record.attempt, "a later ledger agrees")
                    flag = FLAGS[Kind(stored.finding)]
                    await self._update(record.id, partial(reconciling.disproved, request, flag))
                if is_gone:
                    gone.append((stored.id, stored.finding))
            await self._stored.remove(gone)

    async def _update(self, command_id: str, rule: Step) -> bool:
        """Apply `rule`, and return whether it changed the record."""
        before, record, _ = await self._engine.update(command_id, rule, wake=False)
        return record is not before

    def _decision(self, command_id: str, attempt: int, reason: str) -> DecisionRequest:
        return DecisionRequest(command_id, attempt, self._request.by, reason)


def _after_retry(found: Finding, retries: dict[str, Report]) -> Finding:
    report = retries.get(found.id) if found.finding == Kind.NOT_HAPPENED else None
    if report is None:
        return found
    if report.result == "orphan":
        return replace(found, message=f"{_ORPHAN} {shlex.quote(found.id)}")
    result = "retried" if report.result == "applied" else "refused"
    return replace(found, result=result, message=report.message)
