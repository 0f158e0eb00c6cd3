"""Carries a decision to `Control`, reports it, and sends what has no worker of its own."""

import asyncio
import shlex
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.cli import errors, temporal
from counterfoil.cli.check import commands_of, is_pipeline
from counterfoil.cli.errors import BadInput
from counterfoil.cli.hints import decision_flags, with_flags
from counterfoil.cli.loading import load_command, load_converter
from counterfoil.cli.options import StoreChoice
from counterfoil.cli.output import emit, note, say
from counterfoil.control import Control, Refused, Report
from counterfoil.control.deciding import UNSET
from counterfoil.control.views import report_on
from counterfoil.core import advice
from counterfoil.core.definition import definition_of
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.files import BadRow, Row, jsons
from counterfoil.files.arguments import Arguments, adapter_for, schema_of
from counterfoil.files.coercion import RowCoercer
from counterfoil.runner.worker import is_home_queue, working
from counterfoil.store.protocol import read
from counterfoil.temporal.worker.notifier import send_workflow_id

_PLACEHOLDER = "MODULE:COMMAND"


@dataclass(frozen=True)
class Request:
    kind: str  # retry, redo, or one of resolve's outcomes
    value: str | None  # JSON: an output, or a corrected input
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


class Session:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._flag = "--input" if request.kind == "redo" else "--output"
        try:
            self._value = UNSET if request.value is None else jsons.parse(request.value)
        except ValueError as error:
            raise BadInput(f"{self._flag}: {error}. Text needs its quotes: '\"text\"'.") from None
        loaded = {
            fn: target
            for target in request.imports
            for fn in (
                commands_of(target)
                if is_pipeline(target)
                else [load_command(target, to_call=request.sends)]
            )
        }
        self._targets = {definition_of(fn).name: target for fn, target in loaded.items()}
        self._commands = {definition_of(fn).name: fn for fn in loaded}
        self._converter = load_converter(request.converter, loaded)
        self._store = request.store.build()
        self._counts: Counter[str] = Counter()
        self._codes: set[int] = set()
        self._stack = AsyncExitStack()
        self._connection: temporal.Connection | None = None
        self._homes: set[str] = set()
        self._sending: dict[str, str] = {}  # the id of each record, and of its one-step workflow

    async def run(self) -> int:
        """Returns the exit code."""
        request = self._request
        async with self._store, self._stack:
            client = await temporal.client_for(self._store, self._converter)
            self._asks_temporal = client is not None
            self._control = Control(
                client,
                store=self._store,
                commands=self._commands.values(),
                data_converter=self._converter,
            )
            reports: Any = self._named() if request.ids else self._matching()
            async with aclosing(reports):
                async for report in reports:
                    await self._take(report)
            for command_id, workflow_id in self._sending.items():
                assert self._connection is not None
                await _ended(self._connection.client, workflow_id)
                await self._sent(command_id)
        if not request.ids:
            said = [f"{n:,} {result.replace('_', ' ')}" for result, n in self._counts.items()]
            note(f"{', '.join(said)}." if said else "No record matches.")
        return min(self._codes, default=0)

    async def _named(self) -> AsyncIterator[Report]:
        for command_id in dict.fromkeys(self._request.ids):
            record = await read(self._store, command_id)
            if record is None:
                listing = f"counterfoil list{self._request.store.flags()}"
                self._refuse(command_id, f"There is no record {command_id}. For ids: {listing}")
                continue
            try:
                yield await self._one(record)
            except Refused as refusal:
                yield report_on(record, "refused", refusal.message)

    async def _one(self, record: Record) -> Report:
        request, control = self._request, self._control
        terms: dict[str, Any] = self._terms() | {"attempt": request.attempt}
        from_run = is_home_queue(record.task_queue)
        if request.kind == "retry":
            if from_run and record.detached and request.attempt in (None, record.attempt):
                # Decided already, and only waiting for a program that has its code.
                return report_on(record, "would_apply" if request.dry_run else "applied", "")
            return await control.retry(record.id, **terms)
        checked = request.kind == "happened" or self._value is not UNSET
        if checked and from_run and record.command not in self._commands:
            raise Refused(
                f"{self._flag} is checked against the types of {record.command}. Add --import "
                f"{_PLACEHOLDER}, as you gave it to `counterfoil run`."
            )
        if request.kind == "redo":
            return await control.redo(record.id, input=self._shaped(record.command), **terms)
        output = self._shaped(record.command)
        return await control.resolve(record.id, request.kind, output=output, **terms)

    def _matching(self) -> AsyncIterator[Report]:
        request, control = self._request, self._control
        terms: dict[str, Any] = self._terms() | request.filters | {"rate": request.rate}
        if request.kind == "retry":
            return control.retry_all(orphans=request.orphans, **terms)
        if request.kind == "redo":
            return control.redo_all(orphans=request.orphans, **terms)
        output = self._shaped(request.filters.get("command"))
        return control.resolve_all(request.kind, output=output, **terms)

    def _terms(self) -> dict[str, Any]:
        request = self._request
        return {"by": request.by, "reason": request.reason, "dry_run": request.dry_run}

    def _shaped(self, command: str | None) -> Any:
        """The given value, read as strictly as a row of a file if its type is known here."""
        if self._value is UNSET or command is None or command not in self._commands:
            return self._value
        definition, row = definition_of(self._commands[command]), Row(1, self._value)
        try:
            if self._request.kind == "redo":
                arguments = Arguments(definition, self._converter.payload_converter)
                return arguments.plain(row)
            [schema], shared = schema_of([adapter_for(definition.output_type)])
            return RowCoercer(schema | shared).shape(row)
        except BadRow as bad:
            problem = bad.problem.partition(" To leave it out")[0]
            field = f", field {bad.field}" if bad.field else ""
            raise BadInput(f"{self._flag}{field}: {problem}") from None

    async def _take(self, report: Report) -> None:
        self._counts[report.result] += 1
        if report.result in ("refused", "orphan"):
            self._codes.add(errors.FAILED)
        record = await read(self._store, report.id)
        assert record is not None
        message = report.message
        if is_home_queue(record.task_queue):
            message = await self._for_run(record, report)
        elif report.result == "applied" and not self._asks_temporal:
            message += "\nTemporal was not told: a running worker passes it on in a few seconds."
        self._print(replace(report, message=message), record)

    async def _for_run(self, record: Record, report: Report) -> str:
        """`counterfoil run` leaves no worker behind, and no workflow that is worth a reset."""
        if report.result == "orphan":
            return "It came from `counterfoil run`. To send it, name it or pass --orphans."
        if report.result == "refused":
            return report.message
        if not self._request.sends or record.waiters:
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
            self._codes.add(errors.FAILED)
            return f"{attempt} is NOT SENT YET: set TEMPORAL_NAMESPACE={record.namespace}."
        if record.task_queue not in self._homes:
            self._homes.add(record.task_queue)
            worker = working(self._connection, self._store, fn, record.task_queue)
            await self._stack.enter_async_context(worker)
        self._sending[record.id] = send_workflow_id(record._replace(attempt=report.attempts))
        return f"{attempt} is being sent from here."

    async def _sent(self, command_id: str) -> None:
        record, view = await read(self._store, command_id), await self._control.get(command_id)
        assert record is not None and view is not None
        result, message = "sent", ""
        if record.state is not State.SUCCEEDED:
            lost = record.state is State.DLQ
            result = "failed" if lost else "parked"
            self._codes.add(errors.FAILED if lost else errors.PARKED)
            message = f"{view.reason}\n{advice.next_step(record)}".strip()
        self._counts[result] += 1
        self._print(report_on(record, result, message), record)

    def _print(self, report: Report, record: Record) -> None:
        request = self._request
        target = self._targets.get(record.command)
        if target is None and is_home_queue(record.task_queue):
            target = _PLACEHOLDER
        flags = decision_flags(request.store, request.converter, target)
        report = replace(report, message=with_flags(report.message, report.id, flags))
        if report.result == "refused" and request.ids and not request.as_json:
            self._refuse(report.id, report.message)
        elif request.as_json:
            emit(report)
        else:
            result = report.result.replace("_", " ")
            say(f"{report.id}: {result}, {report.state}, attempt {report.attempts}")
            for line in filter(None, report.message.split("\n")):
                say(f"  {line}")

    def _refuse(self, command_id: str, message: str) -> None:
        self._codes.add(errors.FAILED)
        if self._request.as_json:
            unknown = dict.fromkeys(("command", "state", "attempts"))
            emit({"id": command_id, **unknown, "result": "refused", "message": message})
        else:
            note(f"Error: {message}")


async def _ended(client: Client, workflow_id: str) -> None:
    """The worker's sweep starts the workflow, if `Control` had no client to do it with."""
    give_up = asyncio.get_running_loop().time() + 30
    while asyncio.get_running_loop().time() < give_up:
        try:
            await client.get_workflow_handle(workflow_id).result()
            return
        except WorkflowFailureError:
            return  # the record says why
        except RPCError as error:
            if error.status is not RPCStatusCode.NOT_FOUND:
                raise
        await asyncio.sleep(0.1)
