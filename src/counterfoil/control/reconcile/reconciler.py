"""Runs one reconciliation from start to end."""

import os
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AsyncExitStack, aclosing
from typing import Any

from temporalio.client import Client

from counterfoil.common.suggestions import closest
from counterfoil.control.deciding import Decider
from counterfoil.control.reconcile.applying import Applier
from counterfoil.control.reconcile.comparing import Comparer
from counterfoil.control.reconcile.loading import Loader, Source, own_ledger
from counterfoil.control.reconcile.matching import Matcher
from counterfoil.control.reconcile.options import (
    BadRequest,
    ColumnOptions,
    Request,
    columns_of,
    readers_of,
)
from counterfoil.control.reconcile.report import MAX_LISTED, Finding, Reconciliation
from counterfoil.control.reconcile.spool import LedgerSpool
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.reconciling import CLOCK_MARGIN, DISCREPANCIES, Kind, Period
from counterfoil.engine.engine import Engine
from counterfoil.files import BadFile, BadRow, InputFile, open_input
from counterfoil.files.ledgers import LedgerReader
from counterfoil.store.sql.findings import sql_store
from counterfoil.store.sql.record_scans import RecordScans

# A caller's "now" may be this many seconds ahead of the store's.
_CLOCK_TOLERANCE = 5.0
# A ledger that lacks more successes than this, or has more rows and matches no record, is at fault
# itself. Nobody could dismiss all its findings one by one.
_MAX_KEPT = 100
_LACKS = "The ledger lacks {:,} of the writes that succeeded in the period, so it may be cut short."
_DISMISS = "If it is whole, keep those with --apply, dismiss them and reconcile again."
_CHECK = "Check the file, its period, and the values that --where names."
_PERHAPS_LISTED = (
    "Not taken as absent, since a row with no key or a similar one may be the write: {:,}. Look at "
    "the rows that are extra, and leave out those of other kinds with --where."
)


class Reconciler:
    """Holds an engine's store, which must be open, against ledgers."""

    def __init__(
        self, client: Client | None, engine: Engine, commands: Mapping[str, Callable[..., Any]]
    ) -> None:
        self._client = client
        self._engine = engine
        self._commands = commands
        self._store = sql_store(engine.store)

    async def run(
        self,
        command: Callable[..., Any] | str,
        ledger: Source | str | os.PathLike[str] | None,
        request: Request,
        options: ColumnOptions,
        on_finding: Callable[[Finding], object] | None = None,
    ) -> Reconciliation:
        """See `Control.reconcile`."""
        fn = self._named(command) if isinstance(command, str) else command
        definition, engine = definition_of(fn), self._engine
        columns = columns_of(options)
        converter = engine.codec.converter(("default", None))
        reader = LedgerReader(definition, converter, columns, *readers_of(options, columns))
        report = Reconciliation(definition.name)
        async with AsyncExitStack() as stack:
            if isinstance(ledger, str | os.PathLike):
                ledger = stack.enter_context(open_input(os.fspath(ledger)))
            period = await self._period(definition, ledger, request, report)
            source = own_ledger(fn, request.since, request.until) if ledger is None else ledger
            for lifespan in definition.lifespans if ledger is None else ():
                await stack.enter_async_context(lifespan())
            if ledger is None and isinstance(source, AsyncGenerator):
                await stack.enter_async_context(aclosing(source))
            spool = stack.enter_context(LedgerSpool())
            loader = Loader(definition.name, reader, RecordScans(self._store), spool)
            comparer = Comparer(definition, engine.codec, reader, ledger is None)
            try:
                await loader.load(source)
                matcher = Matcher(
                    *(definition, self._store, engine.codec, reader, comparer, spool, report),
                    period,
                    loader.needs_references,
                )
                await matcher.match(request.retry)
            except BadRow as bad:
                name = source.name if isinstance(source, InputFile) else "The ledger"
                raise BadFile(f"{name}, {bad}. Nothing was changed.".replace("?. ", "? ")) from None
            withheld = _weigh(report, loader, matcher, comparer)
            applier = Applier(
                *(self._client, engine, self._store, Decider(self._client, engine, {})),
                definition.name,
                request,
                period,
                withheld=withheld,
                trust_absence=not report.doubt,
            )
            async for finding in applier.findings(spool):
                _count(report, finding)
                if on_finding is not None:
                    on_finding(finding)
        return report

    def _named(self, name: str) -> Callable[..., Any]:
        if name not in self._commands:
            close = closest(name, self._commands)
            raise Refused(
                f"Reconciling needs the code of {name!r}, and there is no such command here. "
                + (f"Did you mean {close}?" if close else "Pass the command, or --import it."),
                code=RefusalCode.NOT_FOUND,
            )
        return self._commands[name]

    async def _period(
        self,
        definition: Definition,
        ledger: Source | None,
        request: Request,
        report: Reconciliation,
    ) -> Period | None:
        """The time for which the ledger can be complete. It cannot know what came after it."""
        if not (request.complete and request.since and request.until):
            return None
        _, at = await RecordScans(self._store).read(())
        until = request.until.timestamp()
        saved_at = ledger.written_at if isinstance(ledger, InputFile) else None
        if saved_at is not None and until > saved_at + _CLOCK_TOLERANCE:
            report.notes.append(
                "The file was last changed before --until, so it says nothing of later calls."
            )
        if until <= at.now + _CLOCK_TOLERANCE or ledger is None:
            until = min(until, at.now)
        elif saved_at is not None:
            # No clock of the provider's cut this file off, so its end needs no margin.
            until = min(saved_at, at.now) + CLOCK_MARGIN
        else:
            raise BadRequest(
                "--until is in the future, so this ledger cannot be complete. Give the time at "
                "which it was exported."
            )
        saved_at = at.now if saved_at is None else min(saved_at, at.now)
        return Period(request.since.timestamp(), until, definition.settle, saved_at)


def _weigh(
    report: Reconciliation, loader: Loader, matcher: Matcher, comparer: Comparer
) -> list[Kind]:
    """Fill in what is known of the ledger as a whole, and return the findings to withhold."""
    report.rows, report.left_out = loader.rows, loader.left_out
    withheld, doubt = [Kind.MISSING], ""
    if not report.rows:
        doubt = "The ledger is empty."
    elif not matcher.witnesses:
        doubt = (
            "No row matches a write of the period. Check that the ledger is of that period, and "
            "that the right column names each write."
        )
    elif report.left_out == report.rows or matcher.lacking > _MAX_KEPT:
        doubt = f"{_LACKS.format(matcher.lacking)} {_CHECK}" if matcher.lacking else ""
    else:
        withheld = []
        doubt = f"{_LACKS.format(matcher.lacking)} {_DISMISS}" if matcher.lacking else ""
    if doubt and (matcher.lacking or matcher.absent):
        report.doubt, report.ok = f"{doubt} No absence counts as evidence.", False
        report.undecided += matcher.absent
    if not matcher.known and report.rows - report.left_out > _MAX_KEPT:
        withheld.append(Kind.EXTRA)
        report.notes.append("No row has a record. Check the store, and the column of the key.")
    if report.rows and report.left_out == report.rows:
        report.notes.append("Every row was left out. Check the values that --where names.")
    if matcher.perhaps_listed:
        report.notes.append(_PERHAPS_LISTED.format(matcher.perhaps_listed))
    if comparer.unreadable:
        report.notes.append(
            f"Not compared, since the store lacks the input: {comparer.unreadable:,}."
        )
    return withheld


def _count(report: Reconciliation, finding: Finding) -> None:
    report.results[finding.result] = report.results.get(finding.result, 0) + 1
    if finding.result != "dismissed":
        report.counts[finding.finding] = report.counts.get(finding.finding, 0) + 1
        report.ok &= finding.finding not in DISCREPANCIES and finding.result != "refused"
    if len(report.findings) < MAX_LISTED:
        report.findings.append(finding)
