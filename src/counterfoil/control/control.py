"""`Control`, the Python API for operators."""

import asyncio
import builtins
import getpass
from collections import ChainMap
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self, TypedDict, Unpack

from temporalio.client import Client
from temporalio.converter import DataConverter

from counterfoil.awaits.feature import AwaitsFeature
from counterfoil.awaits.service import AwaitService, Completion
from counterfoil.awaits.tokens import Tokens
from counterfoil.awaits.views import AwaitView, complete, find_open, get_await
from counterfoil.control import gates, observing, undoing, views
from counterfoil.control.callers import waiting_for
from counterfoil.control.deciding import UNSET, Decider, OperatorAction
from counterfoil.control.gates import GateView
from counterfoil.control.observing import EvidenceView, Observation
from counterfoil.control.reconcile.options import ColumnOptions, Request
from counterfoil.control.reconcile.report import Finding, Reconciliation
from counterfoil.control.views import RecordDetails, RecordView, Report
from counterfoil.core.decisions import DecisionRequest, Resolution, existing
from counterfoil.core.definition import commands_among
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.shadow_tally import ShadowCount
from counterfoil.core.values import PARKED, State, seconds
from counterfoil.engine.engine import Engine
from counterfoil.store import Count, Filter, as_store
from counterfoil.store.evidence import KeptEvidence, evidence_store
from counterfoil.store.findings import StoredFinding
from counterfoil.store.protocol import read
from counterfoil.temporal.worker.installation import Installation
from counterfoil.temporal.worker.notifier import WorkflowNotifier

DEFAULT_RATE = 50.0


class Filters(TypedDict, total=False):
    """Chooses records. Ages and times are those of a record's last change of state."""

    state: State | str | Iterable[State | str] | None
    command: str | None
    workflow_id: str | None
    older_than: timedelta | None
    newer_than: timedelta | None
    since: datetime | None
    until: datetime | None
    flagged: bool
    provider_key: str | None
    reference: str | None


class Control:
    """Reads records and decides about them. A decision that cannot be applied raises `Refused`.

    Use it with `async with` to keep the store open between calls.

    Args:
        client: A client that has the plugin. With None, a running worker wakes the workflows.
        store: The store, if it is not that of the client's plugin.
        commands: Commands to check values against. For any other, a worker is asked.
        data_converter: How to read stored values, if there is no client.
    """

    def __init__(
        self,
        client: Client | None,
        *,
        store: Any = None,
        commands: Iterable[Callable[..., Any]] = (),
        data_converter: DataConverter = DataConverter.default,
    ) -> None:
        installed = Installation.of(client)
        if store is None and installed is None:
            raise ValueError("Control needs a client that has a CounterfoilPlugin, or store=.")
        self._client = client
        self._store = as_store(installed.store if installed and store is None else store)
        engine = Engine(
            self._store,
            client.data_converter if client else data_converter,
            installed.observer() if installed else None,
            WorkflowNotifier(client) if client else None,
        )
        self._engine, self._codec = engine, engine.codec
        known = ChainMap(commands_among(commands), installed.commands if installed else {})
        self._commands = known
        self._decider = Decider(client, engine, known)
        self._undo = partial(undoing.decide, engine, known)
        tokens = installed.feature(AwaitsFeature).tokens if installed else Tokens()
        self._awaits = AwaitService(client, engine, tokens)

    async def __aenter__(self) -> Self:
        await self._store.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._store.close()

    async def list(
        self,
        *,
        after: str | None = None,
        limit: int = 100,
        values: bool = False,
        **filters: Unpack[Filters],
    ) -> builtins.list[RecordView]:
        """One page of records, in order of id.

        Args:
            after: The last id of the page before.
            limit: The size of the page.
            values: Give each as a `RecordValues`, with its input, output, key and reference.
            filters: `state`, `command`, `workflow_id`, `older_than`, `newer_than`, `since`,
                `until`, `flagged`, `provider_key` and `reference`.

        Raises:
            ValueError: An argument or a filter has a bad value.
        """
        if limit < 1:
            raise ValueError("limit must be 1 or more")
        where = self._searchable(_filter(filters))
        # A decision goes by the latest key only, since an earlier one names another write.
        where = replace(where, earlier_keys=where.provider_key is not None)
        async with self:
            records = await self._store.find(where, after, limit)
        view = views.with_values if values else views.view
        return [await view(self._codec, record) for record in records]

    async def get(self, command_id: str) -> RecordDetails | None:
        """A record with its history and next step, or None if there is no such record.

        Args:
            command_id: The id of the record.
        """
        async with self:
            record = await read(self._store, command_id)
            if record is None:
                return None
            history = await self._store.history(command_id)
        unsettled = record.state in PARKED or record.state is State.PENDING
        waiters = (await waiting_for(self._client, [record]))[record.id]
        orphan = unsettled and not waiters and record.managed_by is None and not record.unwanted
        return await views.details(self._codec, record, history, waiters, orphan)

    async def stats(self) -> builtins.list[Count]:
        """For each command and state, the number of records and the oldest one's age in seconds."""
        async with self:
            return await self._store.counts()

    async def limits(self) -> builtins.list[GateView]:
        """The pauses, the breakers that are not closed, and the limits that are in use."""
        async with self:
            return await gates.views(self._store)

    async def pause(self, name: str, *, by: str | None = None, reason: str = "") -> bool:
        """Hold back writes until `resume`. Workers stop within two seconds, and calls end as usual.

        Args:
            name: The name of a command, a limit or a binding. It need not be in use yet.
            by: Who is pausing it. It defaults to the user's login name.
            reason: Why, for other operators to read.

        Returns:
            Whether it was not paused already.

        Raises:
            ValueError: `name` cannot be such a name.
            Refused: The store is not the built-in SQL store.
        """
        async with self:
            return await gates.pause(self._store, name, _who(by), reason)

    async def resume(self, name: str) -> bool:
        """End a pause, and the cool-down of an open breaker of that name.

        Args:
            name: The name that was paused.

        Returns:
            Whether there was such a pause or breaker.

        Raises:
            ValueError: `name` cannot be such a name.
        """
        async with self:
            return await gates.resume(self._store, name)

    async def shadow_stats(self) -> builtins.list[ShadowCount]:
        """For each command that has run in shadow mode, what enforcing would have changed."""
        from counterfoil.store.sql import shadow
        from counterfoil.store.sql.store import SqlStore

        if not isinstance(self._store, SqlStore):
            return []
        async with self:
            return await asyncio.to_thread(shadow.counts, self._store)

    async def retry(
        self,
        command_id: str,
        *,
        attempt: int | None = None,
        by: str | None = None,
        reason: str = "",
        dry_run: bool = False,
    ) -> Report:
        """Give a `FAILED_RETRYABLE` record one more attempt.

        Args:
            command_id: The id of the record.
            attempt: The attempt that you looked at. The decision is refused if the record has
                moved on. The default is the latest.
            by: Who decides. The default is your login name.
            reason: Why. It is kept with the decision.
            dry_run: Report what would happen, and change nothing.

        Raises:
            Refused: The decision was not applied. Its `code` says why.
        """
        return await self._one(command_id, attempt, _action("retry", by, reason), dry_run)

    async def resolve(
        self,
        command_id: str,
        outcome: str,
        *,
        output: Any = UNSET,
        attempt: int | None = None,
        by: str | None = None,
        reason: str = "",
        dry_run: bool = False,
    ) -> Report:
        """Say what became of a write, after checking the provider.

        Args:
            command_id: The id of the record.
            outcome: `happened`, `not_happened` or `abandon`.
            output: With `happened`, what the command would have returned.
            attempt: The attempt that you looked at. The decision is refused if the record has
                moved on. The default is the latest.
            by: Who decides. The default is your login name.
            reason: Why. It is kept with the decision.
            dry_run: Report what would happen, and change nothing.

        Raises:
            Refused: The decision was not applied. Its `code` says why.
            ValueError: The outcome is unknown, or takes no output.
        """
        return await self._one(
            command_id, attempt, _resolution(outcome, by, reason, output), dry_run
        )

    async def redo(
        self,
        command_id: str,
        *,
        reason: str,
        input: Any = UNSET,
        attempt: int | None = None,
        by: str | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Make the write again. If the first one was made, this is a second write.

        It uses a new provider key, unless the last outcome is unknown: the report then has a
        `warning`. Without `attempt`, a success is redone once for each `reason`.

        Args:
            command_id: The id of the record.
            reason: Why. It is kept with the decision.
            input: A corrected input with the same key, or a list of the arguments.
            attempt: The attempt that you looked at. The decision is refused if the record has
                moved on. The default is the latest.
            by: Who decides. The default is your login name.
            dry_run: Report what would happen, and change nothing.

        Raises:
            Refused: The decision was not applied. Its `code` says why.
        """
        return await self._one(command_id, attempt, _action("redo", by, reason, input), dry_run)

    async def observe(
        self,
        outcome: str,
        *,
        id: str | None = None,
        provider_key: str | None = None,
        reference: str | None = None,
        output: Any = UNSET,
        receipt: str | None = None,
        source: str | None = None,
        command: str | None = None,
    ) -> Observation:
        """Pass on the provider's own word about a write, at any time and any number of times.

        Give every name of the write that you have. The reply's `code` says what came of it.

        Args:
            outcome: `happened`, or `failed` if the provider refused it for good.
            id: The command id.
            provider_key: The idempotency key that was sent.
            reference: What the command gave to `Accepted`.
            output: With `happened`, what the command would have returned.
            receipt: The provider's id for the write. It tells a redelivery from a second write.
            source: Where the evidence came from. The default is your login name.
            command: The command's name, if several commands may share a key or a reference.

        Raises:
            Refused: The key or the reference names several records.
            ValueError: An argument has a bad value, or no write is named.
        """
        names = (command, id, provider_key, reference, receipt)
        given = KeptEvidence(outcome, *names, _who(source), None)
        observing.require_valid(given)
        if output is not UNSET:
            encoded = await observing.encoded_output(self._engine, outcome, output)
            given = given._replace(output=encoded)
        async with self:
            return await observing.observe(self._engine, self._decider.checked_output, given)

    async def evidence(
        self, *, after: str | None = None, limit: int = 100
    ) -> builtins.list[EvidenceView]:
        """One page of the evidence that no record has used yet, in order of digest.

        Args:
            after: The last digest of the page before.
            limit: The size of the page.

        Raises:
            ValueError: `limit` is less than 1.
        """
        if limit < 1:
            raise ValueError("limit must be 1 or more")
        async with self:
            return await observing.kept_page(self._engine, after, limit)

    async def drop_evidence(self, digest: str) -> bool:
        """Delete kept evidence that no record will use, and return whether it was there.

        Args:
            digest: Its `digest`, as `evidence` lists it.
        """
        kept = evidence_store(self._store)
        async with self:
            return kept is not None and await kept.drop(digest)

    async def dismiss(
        self,
        command_id: str,
        flag: str | None = None,
        *,
        attempt: int | None = None,
        by: str | None = None,
        reason: str = "",
    ) -> Report | None:
        """Mark a flag or a finding as dealt with. For `contradicted`, the write then stands.

        It returns None for an `extra` finding, which has no record.

        Args:
            command_id: The id of the record.
            flag: Which flag or kind of finding, if there are several.
            attempt: The attempt that you looked at. The default is the latest.
            by: Who decides. The default is your login name.
            reason: Why. It is kept with the decision.

        Raises:
            Refused: The record does not have the flag, or has moved on. Its `code` says which.
            ValueError: There is no such flag.
        """
        from counterfoil.control.reconcile.dismissing import dismiss

        async with self:
            record = await dismiss(self._engine, command_id, flag, attempt, _who(by), reason)
        return record and views.report_on(record, "applied", "It is marked as dealt with.")

    async def reconcile(
        self,
        command: Callable[..., Any] | str,
        ledger: Any = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        complete: bool = False,
        apply: bool = False,
        retry: bool = False,
        orphans: bool = True,
        apply_absence: bool = True,
        by: str | None = None,
        on_finding: Callable[[Finding], object] | None = None,
        **columns: Unpack[ColumnOptions],
    ) -> Reconciliation:
        """Hold a command's records against the provider's ledger.

        The whole ledger is read and checked before anything changes.

        Args:
            command: The command, or the name of one that this `Control` was given.
            ledger: A file's path, or an iterable or async iterable of dicts or of `LedgerEntry`.
                The default is the command's `@cmd.ledger`.
            since: When the ledger's period begins.
            until: When it ends.
            complete: The ledger has every write of the period, so absence is evidence.
            apply: Settle and flag records, and keep the findings. Without it nothing changes.
            retry: Send the writes that did not happen again.
            orphans: With `retry`, also send those that no workflow waits for.
            apply_absence: If false, `not_happened` is reported as `withheld`, and not applied.
            by: Who decides. The default is your login name.
            on_finding: Is called with each finding, once it has been applied.
            columns: For rows, the column that has the `key` (or a list of them), `provider_key`,
                `reference` and `receipt`. `where` maps a column to the value or values that show
                a write. `compare` maps a field of the input to a column. `output` is a column, or
                maps the output's fields to columns. `scale` maps a field to a factor, as in
                `{"cents": 100}`. `decimal`, `date_format` and `time_zone` say how to read cells.

        Raises:
            BadFile: The ledger cannot be read. Its `problems` may list the bad rows.
            Refused: The command is not known, an input cannot be read, or the store is not SQL.
            ValueError: An argument has a bad value.
        """
        from counterfoil.control.reconcile.reconciler import Reconciler

        request = Request(_who(by), since, until, complete, apply, retry, orphans, apply_absence)
        reconciler = Reconciler(self._client, self._engine, self._commands)
        async with self:
            return await reconciler.run(command, ledger, request, columns, on_finding)

    async def findings(
        self,
        *,
        command: str | None = None,
        finding: str | None = None,
        id: str | None = None,
        dismissed: bool = False,
        after: tuple[str, str] | None = None,
        limit: int = 100,
    ) -> builtins.list[StoredFinding]:
        """One page of what reconciliations found and nobody has dealt with, in order of id.

        Args:
            command: Only those of the command with this name.
            finding: Only those of this kind.
            id: Only those about this command id.
            dismissed: List those that were dealt with instead.
            after: The `id` and the `finding` of the last one on the page before.
            limit: The size of the page.

        Raises:
            Refused: The store is not a `SqlStore`.
            ValueError: `limit` is less than 1.
        """
        from counterfoil.store.sql.findings import FindingStore, sql_store

        if limit < 1:
            raise ValueError("limit must be 1 or more")
        find = FindingStore(sql_store(self._store)).find
        async with self:
            return await find(
                command=command,
                finding=finding,
                id=id,
                dismissed=dismissed,
                after=after,
                limit=limit,
            )

    async def undo(
        self,
        command_id: str,
        *,
        keep: bool = False,
        attempt: int | None = None,
        by: str | None = None,
        reason: str = "",
        dry_run: bool = False,
    ) -> Report:
        """Undo a write, whoever holds it. A worker runs the undo if the write was made.

        Args:
            command_id: The id of the write's record.
            keep: The opposite: let a write stand that was let go, and whose undo has not run.
            attempt: The attempt that you looked at. The decision is refused if the record has
                moved on. The default is the latest.
            by: Who decides. The default is your login name.
            reason: Why. It is kept with the decision.
            dry_run: Report what would happen, and change nothing.

        Raises:
            Refused: The decision was not applied. Its `code` says why.
        """
        async with self:
            record = existing(command_id, await read(self._store, command_id))
            number = record.attempt if attempt is None else attempt
            request = DecisionRequest(record.id, number, _who(by), reason)
            return await self._undo(record, request, keep=keep, dry_run=dry_run)

    async def complete(
        self, step: str, key: object = None, payload: Any = None, *, by: str | None = None
    ) -> Completion:
        """Answer the await of `step` and `key`, or with no key, the one whose id is `step`.

        The result is `completed`, `early` or `duplicate`.

        Args:
            step: The name of the await's step, or the await's id if there is no `key`.
            key: The await's key.
            payload: The answer.
            by: Who answers. The default is your login name.

        Raises:
            AnswerRefused: The answer was not taken. Its `completion.result` says why.
        """
        async with self:
            return await complete(self._awaits, step, key, payload, _who(by))

    async def awaits(
        self,
        *,
        step: str | None = None,
        assignee: str | None = None,
        tenant: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> builtins.list[AwaitView]:
        """One page of open awaits, in order of id.

        Args:
            step: Only the awaits of this step.
            assignee: Only those with this assignee.
            tenant: Only those with this tenant.
            after: The last id of the page before.
            limit: The size of the page.

        Raises:
            ValueError: `limit` is less than 1.
        """
        labels = {"step": step, "assignee": assignee, "tenant": tenant}
        async with self:
            return await find_open(self._awaits, after, limit, **labels)

    async def get_await(self, await_id: str) -> AwaitView | None:
        """An await in any state, or None if there is no such await.

        Args:
            await_id: The id of the await.
        """
        async with self:
            return await get_await(self._awaits, await_id)

    def retry_all(
        self,
        *,
        by: str | None = None,
        reason: str = "",
        dry_run: bool = False,
        orphans: bool = False,
        rate: float | None = DEFAULT_RATE,
        **filters: Unpack[Filters],
    ) -> AsyncIterator[Report]:
        """Retry each matching record: by default, the `FAILED_RETRYABLE` ones.

        Decisions are applied in batches as you iterate, and each record gets a report. If you
        stop early, the rest of the current batch has already been applied.

        Args:
            by: Who decides. The default is your login name.
            reason: Why. It is kept with the decision.
            dry_run: Report what would happen, and change nothing.
            orphans: Also send the records that no workflow waits for.
            rate: The average number of decisions a second, or None for no limit.
            filters: `state`, `command`, `workflow_id`, `older_than`, `newer_than`, `since`,
                `until` and `flagged`.

        Raises:
            ValueError: An argument or a filter has a bad value.
        """
        where = _filter(filters, [State.FAILED_RETRYABLE])
        return self._each(where, _action("retry", by, reason), dry_run, orphans, rate)

    def resolve_all(
        self,
        outcome: str,
        *,
        output: Any = UNSET,
        by: str | None = None,
        reason: str = "",
        dry_run: bool = False,
        rate: float | None = DEFAULT_RATE,
        **filters: Unpack[Filters],
    ) -> AsyncIterator[Report]:
        """Resolve each matching record: by default, the `AMBIGUOUS` ones.

        Decisions are applied in batches as you iterate, and each record gets a report. If you
        stop early, the rest of the current batch has already been applied.
        If several records get one `output`, their reports have a `warning`.

        Args:
            outcome: `happened`, `not_happened` or `abandon`.
            output: With `happened`, what the command would have returned.
            by: Who decides. The default is your login name.
            reason: Why. It is kept with the decision.
            dry_run: Report what would happen, and change nothing.
            rate: The average number of decisions a second, or None for no limit.
            filters: `state`, `command`, `workflow_id`, `older_than`, `newer_than`, `since`,
                `until` and `flagged`.

        Raises:
            ValueError: An argument or a filter has a bad value.
        """
        where = _filter(filters, [State.AMBIGUOUS])
        return self._each(where, _resolution(outcome, by, reason, output), dry_run, False, rate)

    def redo_all(
        self,
        *,
        reason: str,
        by: str | None = None,
        dry_run: bool = False,
        orphans: bool = False,
        rate: float | None = DEFAULT_RATE,
        **filters: Unpack[Filters],
    ) -> AsyncIterator[Report]:
        """Make the write of each matching record again, once for each `reason`.

        Decisions are applied as you iterate, and each record gets a report.

        Args:
            reason: Why. It is kept with the decision.
            by: Who decides. The default is your login name.
            dry_run: Report what would happen, and change nothing.
            orphans: Also send the records that no workflow waits for.
            rate: The average number of decisions a second, or None for no limit.
            filters: `state`, `command`, `workflow_id`, `older_than`, `newer_than`, `since`,
                `until` and `flagged`.

        Raises:
            Refused: The reason, or the filter `command` or `state`, is missing.
            ValueError: An argument or a filter has a bad value.
        """
        action, where = _action("redo", by, reason), _filter(filters)
        if where.command is None or not where.states:
            raise Refused(
                "A bulk redo makes writes again, so it needs command= and state=: DLQ, or "
                "SUCCEEDED to repeat writes that were made.",
                code=RefusalCode.BAD_REQUEST,
            )
        return self._each(where, action, dry_run, orphans, rate)

    def _searchable(self, where: Filter) -> Filter:
        # A user's own store would ignore these filters, and so widen a bulk decision.
        by_name = where.provider_key is not None or where.reference is not None
        if by_name and evidence_store(self._store) is None:
            raise ValueError("Only a SqlStore can search by provider_key or reference.")
        return where

    async def _one(
        self, command_id: str, attempt: int | None, action: OperatorAction, dry_run: bool
    ) -> Report:
        async with self:
            record = existing(command_id, await read(self._store, command_id))
            return await self._decider.one(record, attempt, action, dry_run)

    async def _each(
        self,
        where: Filter,
        action: OperatorAction,
        dry_run: bool,
        orphans: bool,
        rate: float | None,
    ) -> AsyncIterator[Report]:
        if rate is not None and not rate > 0:
            raise ValueError("rate must be more than zero, or None for no limit")
        each = self._decider.each(self._searchable(where), action, dry_run, orphans, rate)
        async with self, aclosing(each) as reports:
            async for report in reports:
                yield report


def await_service(control: Control) -> AwaitService:
    """The service that answers awaits for `control`. The HTTP API shares it."""
    return control._awaits


def decider_of(control: Control) -> Decider:
    """What carries out the decisions of `control`. The console gives it the records it showed."""
    return control._decider


def combining_wakeups(control: Control) -> AbstractAsyncContextManager[None]:
    """A block in which the decisions about single records share their wake-up signals."""
    return control._decider.combining_wakeups()


def _action(kind: Any, by: str | None, reason: str, value: Any = UNSET) -> OperatorAction:
    if kind == "redo" and not reason.strip():
        raise Refused(
            "A redo makes a write again, so it needs a reason.", code=RefusalCode.BAD_REQUEST
        )
    return OperatorAction(kind, _who(by), reason, value)


def _who(by: str | None) -> str:
    try:
        return by or getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return "unknown"


def _resolution(outcome: str, by: str | None, reason: str, output: Any) -> OperatorAction:
    if outcome not in tuple(Resolution):
        raise ValueError(f"outcome must be one of {', '.join(Resolution)}")
    if output is not UNSET and outcome != Resolution.HAPPENED:
        raise ValueError("Only the outcome `happened` takes an output.")
    return _action(Resolution(outcome), by, reason, output)


def _filter(filters: Filters, default_states: Iterable[State] = ()) -> Filter:
    # A misspelt filter must not widen a bulk decision.
    if unknown := filters.keys() - Filters.__annotations__.keys():
        raise TypeError(f"There is no filter named {min(unknown)!r}.")
    states = list(default_states)
    if (given := filters.get("state")) is not None:
        states = [State(state.upper()) for state in ([given] if isinstance(given, str) else given)]
        if not states:
            raise ValueError("state is empty. Name a state, or leave the filter out.")
    older, newer = filters.get("older_than"), filters.get("newer_than")
    return Filter(
        states=states,
        command=filters.get("command"),
        workflow_id=filters.get("workflow_id"),
        older_than=None if older is None else seconds("older_than", older, zero=True),
        newer_than=None if newer is None else seconds("newer_than", newer, zero=True),
        since=_instant("since", filters.get("since")),
        until=_instant("until", filters.get("until")),
        flagged=filters.get("flagged", False),
        provider_key=filters.get("provider_key"),
        reference=filters.get("reference"),
    )


def _instant(option: str, time: datetime | None) -> float | None:
    if time is not None and time.utcoffset() is None:
        raise ValueError(f"{option} needs a time zone, such as tzinfo=UTC")
    return None if time is None else time.timestamp()
