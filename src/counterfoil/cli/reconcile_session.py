"""Runs `counterfoil reconcile` through `Control`."""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, ExitStack
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from counterfoil.cli import errors, temporal
from counterfoil.cli.check import commands_of, is_pipeline
from counterfoil.cli.decision_session import wait_for_workflow
from counterfoil.cli.errors import BadInput
from counterfoil.cli.options import StoreChoice, input_errors
from counterfoil.cli.output import note
from counterfoil.cli.reconcile_report import Printer
from counterfoil.control import Control, Finding
from counterfoil.control.reconcile.options import BadRequest
from counterfoil.core import advice
from counterfoil.core.definition import definition_of
from counterfoil.core.values import State
from counterfoil.files import InputFile, open_input
from counterfoil.runner.user_code import load_command, load_converter
from counterfoil.runner.worker import is_home_queue, working
from counterfoil.store.protocol import read
from counterfoil.temporal.worker.notifier import send_workflow_id

_PASSED_ON = (
    *("key", "provider_key", "reference", "receipt", "decimal", "date_format"),
    *("since", "until", "complete", "apply", "retry", "by"),
)


class ReconcileSession:
    """One run of the verb. Its arguments are the verb's."""

    def __init__(
        self, target: str, name: str | None, store: StoreChoice, converter: str | None, **given: Any
    ) -> None:
        self._given = given
        where = defaultdict(list)
        for column, value in given["where"]:
            where[column].append(value)
        self._arguments: dict[str, Any] = {
            **{option: given[option] for option in _PASSED_ON},
            **{flag: _once_each(flag, given[flag]) for flag in ("compare", "output", "scale")},
            "where": where,
            "orphans": not given["no_orphans"],
            "time_zone": _zone(given["time_zone"]),
        }
        self._fn = _command(target, name, given["path"] is None)
        self._converter = load_converter(converter, [self._fn])
        self._choice, self._store = store, store.build()
        self._printer = Printer(given["as_json"], given["as_csv"])
        self._retried: list[str] = []

    def run(self) -> int:
        """Reconcile, and return the exit code."""
        given = self._given
        with input_errors("Nothing was changed."), ExitStack() as stack:
            file = None
            if given["path"] is not None:
                opening = open_input(
                    given["path"], format=given["format"], encoding=given["encoding"]
                )
                file = stack.enter_context(opening)
            try:
                return asyncio.run(self._run(file))
            except BadRequest as error:
                raise BadInput(str(error)) from None

    async def _run(self, file: InputFile | None) -> int:
        apply = self._given["apply"]
        async with self._store:
            client = await temporal.client_for(self._store, self._converter) if apply else None
            control = Control(client, store=self._store, data_converter=self._converter)
            report = await control.reconcile(
                self._fn, file, on_finding=self._add, **self._arguments
            )
            self._printer.finish(report, apply, self._given["complete"], self._choice.flags())
            is_parked = await self._send_from_here()
        return errors.FAILED if not report.ok else errors.PARKED if is_parked else 0

    def _add(self, found: Finding) -> None:
        if found.result == "retried":
            self._retried.append(found.id)
        self._printer.add(found)

    async def _send_from_here(self) -> bool:
        """Send the retries of what `counterfoil run` made, which has no standing worker.

        Returns whether any of them is still not made.
        """
        retried = [await read(self._store, command_id) for command_id in self._retried]
        records = [r for r in retried if r and not r.waiters and is_home_queue(r.task_queue)]
        if not records:
            return False
        if definition_of(self._fn).is_method and not inspect.ismethod(self._fn):
            note("The retries are NOT SENT YET. Run the file again with `counterfoil run`.")
            return True
        sent = 0
        async with AsyncExitStack() as stack:
            connection = await stack.enter_async_context(temporal.connect(self._converter))
            here = [r for r in records if r.namespace == connection.client.namespace]
            for queue in {record.task_queue for record in here}:
                await stack.enter_async_context(working(connection, self._store, self._fn, queue))
            for record in records:
                if record.namespace == connection.client.namespace:
                    await wait_for_workflow(connection.client, send_workflow_id(record))
                now = await read(self._store, record.id) or record
                sent += now.state is State.SUCCEEDED
                if now.state is not State.SUCCEEDED:
                    note(f"{now.id} is {now.state}. {advice.next_step(now)}")
        note(f"Sent from here: {sent:,} of {len(records):,}.")
        return sent < len(records)


def _command(target: str, name: str | None, to_call: bool) -> Callable[..., Any]:
    found = commands_of(target) if is_pipeline(target) else [load_command(target, to_call=to_call)]
    named = {definition_of(fn).name: fn for fn in found}
    if name is None and len(named) == 1:
        [name] = named
    if name is None or name not in named:
        raise BadInput(f"Choose a command of {target} with --command: {', '.join(named)}.")
    return named[name]


def _once_each(flag: str, pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for field, value in pairs:
        if not value or found.setdefault(field, value) != value:
            raise BadInput(f"--{flag} needs exactly one value for {field or 'the whole output'}.")
    return found


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f"There is no time zone {name!r}. Name one such as Europe/Berlin.") from None
