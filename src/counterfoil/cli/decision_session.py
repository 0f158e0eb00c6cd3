"""Applies a command line's decision through `Control`, and prints the reports.

Records that `counterfoil run` made have no standing worker, so they are also sent from here.
"""

import asyncio
import shlex
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, replace
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.cli import errors, temporal
from counterfoil.cli.check import commands_of, is_pipeline
from counterfoil.cli.errors import BadInput
from counterfoil.cli.hints import decision_flags, with_flags
from counterfoil.cli.options import StoreChoice
from counterfoil.cli.output import emit, note, say
from counterfoil.control import Control, Refused, Report
from counterfoil.control.control import combining_wakeups
from counterfoil.control.deciding import SHARED_OUTPUT, UNSET, refusal_code
from counterfoil.control.views import report_on
from counterfoil.core import advice
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import DamagedRecord, RecordLocked, RefusalCode
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.files import BadRow, Row, jsons
from counterfoil.files.arguments import Arguments
from counterfoil.files.values import read_output
from counterfoil.runner.connection import TemporalConnection
from counterfoil.runner.user_code import load_command, load_converter
from counterfoil.runner.worker import is_home_queue, working
from counterfoil.store.protocol import read
from counterfoil.temporal.worker.notifier import send_workflow_id

_PLACEHOLDER = "MODULE:COMMAND"


@dataclass(frozen=True)
class DecisionOptions:
    """The parsed command line.

    `kind` is `retry`, `redo` or an outcome of `resolve`. `value` is an output or an input, as JSON.
    """

    kind: str
    value: str | None
    ids: tuple[str, ...]
    filters: dict[str, Any]
    reason: str
    by: str | None
    attempt: int | None
    imports: tuple[str, ...]
    dry_run: bool
    rate: float
    store: StoreChoice
    converter: str | None
    as_json: bool
    orphans: bool = False

    @property
    def sends(self) -> bool:
        return self.kind in ("retry", "redo")


class DecisionSession:
    """One run of `retry`, `resolve` or `redo`."""

    def __init__(self, options: DecisionOptions) -> None:
        self._options = options
        self._flag = "--input" if options.kind == "redo" else "--output"
        try:
            self._value = UNSET if options.value is None else jsons.parse(options.value)
        except ValueError as error:
            raise BadInput(f"{self._flag}: {error}. Text needs its quotes: '\"text\"'.") from None
        loaded = {
            fn: target
            for target in options.imports
            for fn in (
                commands_of(target)
                if is_pipeline(target)
                else [load_command(target, to_call=options.sends)]
            )
        }
        self._targets = {definition_of(fn).name: target for fn, target in loaded.items()}
        self._commands = {definition_of(fn).name: fn for fn in loaded}
        self._converter = load_converter(options.converter, loaded)
        self._store = options.store.build()
        self._counts: Counter[str] = Counter()
        self._exit_codes: set[int] = set()
        self._stack = AsyncExitStack()
        self._connection: TemporalConnection | None = None
        self._served_queues: set[str] = set()
        # The id of the workflow that sends each record from here, by record id.
        self._sending: dict[str, str] = {}
        self._last_warning = ""

    async def first_warning(self) -> str:
        """A risk of this decision that a person should confirm, or "". It changes nothing."""
        options = self._options
        if options.kind != "redo" and not self._has_output:
            return ""
        store = options.store.build()
        async with Control(None, store=store, data_converter=self._converter) as control:
            if self._has_output:
                filters: dict[str, Any] = {"state": State.AMBIGUOUS} | options.filters
                several = len(set(options.ids) or await control.list(limit=2, **filters)) > 1
                return SHARED_OUTPUT if several else ""
            for command_id in options.ids:
                with suppress(DamagedRecord, RecordLocked):
                    record = await read(store, command_id)
                    if record and (warning := advice.redo_warning(record)):
                        return warning
            if not options.ids:
                plan: Any = control.redo_all(reason=options.reason, dry_run=True, **options.filters)
                async with aclosing(plan):
                    async for report in plan:
                        if report.warning:
                            return f"{report.warning} To see all such records, add --dry-run."
        return ""

    @property
    def _has_output(self) -> bool:
        value = self._value
        return self._options.kind == "happened" and value is not UNSET and value is not None

    async def run(self) -> int:
        """Apply the decision, and return the exit code."""
        options = self._options
        async with self._store, self._stack:
            client = await temporal.client_for(self._store, self._converter)
            self._asks_temporal = client is not None
            self._control = Control(
                client,
                store=self._store,
                commands=self._commands.values(),
                data_converter=self._converter,
            )
            reports: Any = self._named() if options.ids else self._matching()
            async with combining_wakeups(self._control), aclosing(reports):
                async for report in reports:
                    await self._handle(report)
            for command_id, workflow_id in self._sending.items():
                assert self._connection is not None
                await wait_for_workflow(self._connection.client, workflow_id)
                await self._report_outcome(command_id)
        if not options.ids:
            totals = [f"{n:,} {result.replace('_', ' ')}" for result, n in self._counts.items()]
            note(f"{', '.join(totals)}." if totals else "No record matches.")
        return min(self._exit_codes, default=0)

    async def _named(self) -> AsyncIterator[Report]:
        ids = dict.fromkeys(self._options.ids)
        shared = SHARED_OUTPUT if self._has_output and len(ids) > 1 else ""
        for command_id in ids:
            record = None
            try:
                if record := await read(self._store, command_id):
                    report = await self._one(record)
                    yield replace(report, warning=report.warning or shared)
                else:
                    listing = f"counterfoil list{self._options.store.flags()}"
                    message = f"There is no record {command_id}. For ids: {listing}"
                    self._refuse(command_id, message, RefusalCode.NOT_FOUND)
            except (Refused, RecordLocked, DamagedRecord) as error:
                if isinstance(error, Refused) and record:
                    yield report_on(record, "refused", error.message, code=error.code)
                else:
                    self._refuse(command_id, error.message, refusal_code(error))

    async def _one(self, record: Record) -> Report:
        options, control = self._options, self._control
        arguments: dict[str, Any] = self._common_arguments() | {"attempt": options.attempt}
        from_run = is_home_queue(record.task_queue)
        if options.kind == "retry":
            if from_run and record.detached and options.attempt in (None, record.attempt):
                # The retry is already recorded, and only needs a program that has the command.
                return report_on(record, "would_apply" if options.dry_run else "applied", "")
            return await control.retry(record.id, **arguments)
        checked = options.kind == "happened" or self._value is not UNSET
        if checked and from_run and record.command not in self._commands:
            raise Refused(
                f"{self._flag} is checked against the types of {record.command}. Add --import "
                f"{_PLACEHOLDER}, as you gave it to `counterfoil run`.",
                code=RefusalCode.UNCHECKED_VALUE,
            )
        if options.kind == "redo":
            return await control.redo(
                record.id, input=self._coerced_value(record.command), **arguments
            )
        output = self._coerced_value(record.command)
        return await control.resolve(record.id, options.kind, output=output, **arguments)

    def _matching(self) -> AsyncIterator[Report]:
        options, control = self._options, self._control
        arguments: dict[str, Any] = (
            self._common_arguments() | options.filters | {"rate": options.rate}
        )
        if options.kind == "retry":
            return control.retry_all(orphans=options.orphans, **arguments)
        if options.kind == "redo":
            return control.redo_all(orphans=options.orphans, **arguments)
        output = self._coerced_value(options.filters.get("command"))
        return control.resolve_all(options.kind, output=output, **arguments)

    def _common_arguments(self) -> dict[str, Any]:
        options = self._options
        return {"by": options.by, "reason": options.reason, "dry_run": options.dry_run}

    def _coerced_value(self, command: str | None) -> Any:
        """The given value, read as strictly as a row of a file if its type is known here."""
        if self._value is UNSET or command is None or command not in self._commands:
            return self._value
        definition, row = definition_of(self._commands[command]), Row(1, self._value)
        try:
            if self._options.kind == "redo":
                arguments = Arguments(definition, self._converter.payload_converter)
                return arguments.plain(row)
            return read_output(definition.output_type, self._converter.payload_converter, row)
        except BadRow as bad:
            problem = bad.problem.partition(" To leave it out")[0]
            field = f", field {bad.field}" if bad.field else ""
            raise BadInput(f"{self._flag}{field}: {problem}") from None

    async def _handle(self, report: Report) -> None:
        self._counts[report.result] += 1
        if report.result in ("refused", "orphan"):
            self._exit_codes.add(errors.FAILED)
        if report.code in (RefusalCode.LOCKED, RefusalCode.DAMAGED):
            self._refuse(report.id, report.message, report.code)
            return
        if report.warning not in ("", self._last_warning):
            self._last_warning = report.warning
            note(f"Warning: {report.warning}")
        record = await read(self._store, report.id)
        assert record is not None
        message = report.message
        if is_home_queue(record.task_queue):
            message = await self._send_from_here(record, report)
        elif report.result == "applied" and not self._asks_temporal:
            message += "\nTemporal was not told: a running worker passes it on in a few seconds."
        self._print(replace(report, message=message), record)

    async def _send_from_here(self, record: Record, report: Report) -> str:
        """Start sending a record that `counterfoil run` made, and return the message for it."""
        if report.result == "orphan":
            return "It came from `counterfoil run`. To send it, name it or pass --orphans."
        if report.result == "refused":
            return report.message
        if not self._options.sends or record.waiters:
            return report.message.partition("\n")[0]
        attempt, fn = f"Attempt {report.attempts}", self._commands.get(record.command)
        if report.result == "would_apply":
            return f"{attempt} would " + ("be sent from here." if fn else "wait for --import.")
        if fn is None:
            return (
                f"{attempt} is NOT SENT YET, since `counterfoil run` leaves no worker running. "
                "The next run of this command sends it.\nTo send it now: "
                f"counterfoil retry {shlex.quote(record.id)}"
            )
        if self._connection is None:
            connecting = temporal.connect(self._converter)
            self._connection = await self._stack.enter_async_context(connecting)
        if record.namespace != self._connection.client.namespace:
            self._exit_codes.add(errors.FAILED)
            return f"{attempt} is NOT SENT YET: set TEMPORAL_NAMESPACE={record.namespace}."
        if record.task_queue not in self._served_queues:
            self._served_queues.add(record.task_queue)
            worker = working(self._connection, self._store, fn, record.task_queue)
            await self._stack.enter_async_context(worker)
        self._sending[record.id] = send_workflow_id(record._replace(attempt=report.attempts))
        return f"{attempt} is being sent from here."

    async def _report_outcome(self, command_id: str) -> None:
        record, view = await read(self._store, command_id), await self._control.get(command_id)
        assert record is not None and view is not None
        result, message = "sent", ""
        if record.state is not State.SUCCEEDED:
            failed = record.state is State.DLQ
            result = "failed" if failed else "parked"
            self._exit_codes.add(errors.FAILED if failed else errors.PARKED)
            message = f"{view.reason}\n{advice.next_step(record)}".strip()
        self._counts[result] += 1
        self._print(report_on(record, result, message), record)

    def _print(self, report: Report, record: Record) -> None:
        options = self._options
        target = self._targets.get(record.command)
        if target is None and is_home_queue(record.task_queue):
            target = _PLACEHOLDER
        flags = decision_flags(options.store, options.converter, target)
        report = replace(report, message=with_flags(report.message, report.id, flags))
        if report.result == "refused" and options.ids and not options.as_json:
            self._refuse(report.id, report.message, report.code)
        elif options.as_json:
            emit(report)
        else:
            result = report.result.replace("_", " ")
            say(f"{report.id}: {result}, {report.state}, attempt {report.attempts}")
            for line in filter(None, report.message.split("\n")):
                say(f"  {line}")

    def _refuse(self, command_id: str, message: str, code: str) -> None:
        self._exit_codes.add(errors.FAILED)
        if self._options.as_json:
            unknown = dict.fromkeys(("command", "state", "attempts"))
            refusal = {"result": "refused", "message": message, "code": code, "warning": ""}
            emit({"id": command_id, **unknown, **refusal})
        else:
            note(f"Error: {message}")


async def wait_for_workflow(client: Client, workflow_id: str) -> None:
    """Wait for a sending workflow to end. A sweep may still have to start it."""
    deadline = asyncio.get_running_loop().time() + 30
    while asyncio.get_running_loop().time() < deadline:
        try:
            await client.get_workflow_handle(workflow_id).result()
            return
        except WorkflowFailureError:
            # The caller reads the cause from the record.
            return
        except RPCError as error:
            if error.status is not RPCStatusCode.NOT_FOUND:
                raise
        await asyncio.sleep(0.1)
