"""The last pass: applies the planned findings, a page at a time."""

import asyncio
import shlex
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from temporalio.client import Client

from counterfoil.control.callers import waiting_for
from counterfoil.control.deciding import Decider, OperatorAction
from counterfoil.control.reconcile.options import Request
from counterfoil.control.reconcile.report import Finding
from counterfoil.control.reconcile.spool import PAGE, LedgerSpool, Planned
from counterfoil.core import reconciling
from counterfoil.core.decisions import DecisionRequest
from counterfoil.core.errors import DamagedRecord, RecordLocked, Refused
from counterfoil.core.observations import ObservationCode
from counterfoil.core.reconciling import FLAGS, Kind, Period
from counterfoil.core.record import Record, Step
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
_UNUSABLE = "the ledger lacks so much that it seems to be the wrong one, or cut short"
_CHANGED = "The record has changed since it was compared. Reconcile again."
_ORPHAN = "It was not retried, since nobody is waiting for it. To send it: counterfoil retry"


class Applier:
    """Gives each planned finding its result. Without `request.apply`, it only reads.

    Args:
        is_wrong_ledger: Whether the ledger is so unlike the store that nothing is to be flagged as
            missing from it.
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
        is_wrong_ledger: bool,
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
        self._is_wrong_ledger = is_wrong_ledger
        self._trust_absence = trust_absence
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._to_wake: list[Record] = []
        self._withheld_missing = False

    async def findings(self, spool: LedgerSpool) -> AsyncIterator[Finding]:
        for page in spool.planned():
            if not self._trust_absence:
                page = [p for p in page if p.finding.finding != Kind.NOT_HAPPENED]
            known = await self._stored.about({p.finding.id for p in page})
            pairs = [(p, known.get((p.finding.id, p.finding.finding))) for p in page]
            results = await asyncio.gather(*(self._result(*pair) for pair in pairs))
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
        if self._withheld_missing:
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
        if found.finding == Kind.MISSING and self._is_wrong_ledger:
            self._withheld_missing = True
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
        assert planned.evidence is not None
        found = planned.finding
        evidence = planned.evidence._replace(source=f"ledger, by {self._request.by}"[:200])
        code, record, _ = await observing.apply(self._engine, found.id, evidence)
        self._to_wake += filter(None, [record])
        result, message = _OBSERVED.get(code, ("unchanged", ""))
        return replace(found, result=result, message=message)

    async def _not_happened(self, planned: Planned) -> Finding:
        found, period, request = planned.finding, self._period, self._request
        assert period is not None and request.since and request.until
        bounds = f"from {request.since.isoformat()} to {request.until.isoformat()}"
        decision = self._decision(found.id, planned.attempt, f"the ledger {bounds} lacks it")
        rule = partial(reconciling.not_happened, decision, period)
        before, record, _ = await self._engine.update(found.id, rule, wake=False)
        if record is None or (record is before and not reconciling.awaits_retry(record, period)):
            return replace(found, result="refused", message=_CHANGED)
        found = replace(found, result="unchanged" if record is before else "applied")
        if request.retry and record.state is State.FAILED_RETRYABLE and not record.unwanted:
            if request.orphans or record.managed_by or await self._is_awaited(record):
                action = OperatorAction("retry", request.by, decision.reason)
                report = await self._decider.one(record, planned.attempt, action, False)
                return replace(found, result="retried", message=report.message)
            found = replace(found, message=f"{_ORPHAN} {shlex.quote(found.id)}")
        self._to_wake.append(record)
        return found

    async def _is_awaited(self, record: Record) -> bool:
        return bool((await waiting_for(self._client, [record]))[record.id])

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
                if stored.finding == Kind.MISSING and spool.was_found(stored.id):
                    request = self._decision(record.id, record.attempt, "a later ledger has it")
                    await self._update(record.id, partial(reconciling.no_longer_missing, request))
                    gone.append((stored.id, stored.finding))
                elif stored.finding == Kind.EXTRA or (
                    stored.finding == Kind.EXCLUDED and not reconciling.is_in_doubt(record)
                ):
                    gone.append((stored.id, stored.finding))
            await self._stored.remove(gone)

    async def _update(self, command_id: str, rule: Step) -> bool:
        """Apply `rule`, and return whether it changed the record."""
        before, record, _ = await self._engine.update(command_id, rule, wake=False)
        return record is not before

    def _decision(self, command_id: str, attempt: int, reason: str) -> DecisionRequest:
        return DecisionRequest(command_id, attempt, self._request.by, reason)
