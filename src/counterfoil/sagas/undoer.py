"""Takes a write that is no longer wanted as far toward `UNDONE` as it can go now.

Any number of workers may do this at once, since the undo is a command with a record of its own.
"""

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.core import typed_json
from counterfoil.core.admission import Caller
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import definition_of, undo_of
from counterfoil.core.errors import CommandFailed, InvalidCommand
from counterfoil.core.holders import wait_for_age
from counterfoil.core.record import Change, Flag, Moment, Record
from counterfoil.core.undo_state import UNDO_STEP, Held, undo_id
from counterfoil.core.values import State
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.comparing import stored_input
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import Job
from counterfoil.engine.values import is_typed
from counterfoil.sagas import rules
from counterfoil.sagas.rules import Release, Verdict, Wait
from counterfoil.store.protocol import read
from counterfoil.temporal.wire import DEFAULT_TIMEOUT

Command = Callable[..., Any]
FindCommand = Callable[[Record], Awaitable[Command | None]]
"""Gives the command that made a record's write, or None if the undo is another worker's to run."""

_LONGEST_WAIT_FOR_A_TURN = 5.0


class Undoer:
    """Runs undos on `engine`. With `run`, that is called in place of `engine.run`."""

    def __init__(
        self,
        engine: Engine,
        find_command: FindCommand,
        run: Callable[[Job], Awaitable[Any]] | None = None,
    ) -> None:
        self._engine = engine
        self._find_command = find_command
        self._run = run or engine.run

    async def advance(self, command_id: str) -> Record | None:
        """Try the write's undo once, if nothing holds it back. Returns the record as it then is."""
        _, record, now = await self._engine.update(command_id, rules.settle)
        if record is None or not rules.needs_undo(record):
            return record
        wait = await self._held_back(record, now)
        if wait is None:
            if (fn := await self._find_command(record)) is None:
                return record
            try:
                job = await self._job(record, fn)
            except (DecodeError, InvalidCommand) as error:
                why = error.message.rstrip(".") if isinstance(error, InvalidCommand) else str(error)
                wait = rules.cannot_run(record, None if record.input is None else why)
            else:
                begun = (await self._engine.update(command_id, partial(rules.begin, record))).record
                if not rules.may_send(record, begun):
                    return begun
                if (wait := await self._send(record, job)) is None:
                    rule = partial(rules.reversed_by, job.command_id or "", record)
                    return (await self._engine.update(command_id, rule)).record
        return (await self._engine.update(command_id, partial(rules.wait, record, wait))).record

    async def verdict_after_letting_go(self, blocker: Held, by: str | None) -> Verdict:
        """Stop the step of `blocker` from ever claiming, and say whether its write was made."""
        moments: list[Moment] = []

        def let_go(record: Record | None, at: Moment) -> Change | None:
            moments.append(at)
            return rules.let_go(Release(blocker, by=by), record, at) or rules.settle(record, at)

        applied = await self._engine.update(blocker.id, let_go)
        return rules.verdict(blocker, applied.record, moments[-1])

    async def _held_back(self, record: Record, now: float) -> Wait | None:
        assert record.undo is not None
        undo = record.undo
        if undo.begun:
            return None
        asking = (self.verdict_after_letting_go(one, record.workflow_id) for one in undo.blockers)
        verdicts = list(zip(undo.blockers, await asyncio.gather(*asking), strict=True))
        made = next((one.id for one, verdict in verdicts if verdict is Verdict.MADE), None)
        if made is not None or undo.crowded or undo.marks:
            return rules.blocked(record, made)
        if unknown := [one.id for one, verdict in verdicts if verdict is Verdict.UNKNOWN]:
            return Wait(
                f"Its undo waits until it is known whether {unknown[0]} was made, which has no "
                f"undo. Run: counterfoil show {shlex.quote(unknown[0])}"
            )
        if undo.behind and rules.goes_first(await read(self._engine.store, undo.behind), record):
            seconds = min(wait_for_age(record, now), _LONGEST_WAIT_FOR_A_TURN)
            return Wait(f"Its undo comes after that of {undo.behind}.", seconds)
        return None

    async def _job(self, record: Record, fn: Command) -> Job:
        write, undo = definition_of(fn), undo_of(fn)
        if undo is None:
            raise DecodeError(f"{write.name} has no undo on this worker")
        definition, context = definition_of(undo), (record.namespace, record.workflow_id)
        assert record.undo is not None
        if record.undo.begun and record.undo.command != definition.name:
            raise DecodeError(f"it began as {record.undo.command}, and has since been renamed")
        given = await stored_input(self._engine.codec, write, record)
        checked = record.undo.insisted or record.undo.begun
        if not checked and not record.terms.hold_for(write.target_of(given.args)):
            raise DecodeError(
                "the command's connection or config has changed since the write. If it still "
                f"reaches the same account, run: counterfoil undo {shlex.quote(record.id)}"
            )
        payloads = list(given.payloads)
        # The output comes after all of the arguments, so those that were left out are filled in.
        left_out = zip(write.complete(given.args), write.arg_types, strict=True)
        payloads += [_like(given, *pair) for pair in list(left_out)[len(payloads) :]]
        if len(definition.parameters) > len(payloads):
            payloads.append(await self._output(record, given))
        undo_input = CommandInput(definition, given.converter, payloads)
        undo_input.checked_args()
        caller = Caller(
            record.namespace, record.task_queue, record.workflow_id, UNDO_STEP, managed_by=record.id
        )
        return Job(
            undo,
            undo_input,
            caller,
            record.timeout or DEFAULT_TIMEOUT,
            command_id=undo_id(definition.name, record.id, record.generation),
            context=context,
            may_wait=lambda _: not self._engine.stopping,
            cancel_ends_call=False,
            check_output=False,
        )

    async def _output(self, record: Record, given: CommandInput) -> Payload:
        """The write's output, in the form that its input has."""
        if record.output is None:
            resolve = f"counterfoil resolve {shlex.quote(record.id)} --happened --output JSON"
            raise DecodeError(f"the write's output was not kept. To supply it, run: {resolve}")
        codec, kind = self._engine.codec, given.definition.output_type
        [payload], converter = await codec.decode_payloads(record.output)
        if is_typed([payload]) == is_typed(given.payloads) and codec.is_portable:
            return payload
        if is_typed([payload]):
            return _like(given, typed_json.from_payload(payload, kind), kind)
        return _like(given, decode(converter, [payload], [kind])[0], kind)

    async def _send(self, record: Record, job: Job) -> Wait | None:
        """Run the undo. Returns why it is not done, if it is not."""
        try:
            await self._run(job)
        except InvalidCommand as error:
            return rules.cannot_run(record, error.message.rstrip("."))
        except CommandFailed as failure:
            if "held_by" in failure.facts:
                return Wait(f"Its undo is {failure.reason}.", failure.retry_in, tried=True)
            if failure.state is State.SUCCEEDED:
                return None
            about = f"Its undo {failure.command_id} is {failure.state}"
            if failure.retry_in is not None:
                return Wait(f"{about}, and goes on by itself.", failure.retry_in, tried=True)
            show = f"counterfoil show {shlex.quote(failure.command_id)}"
            why = f"{about} at attempt {failure.attempt}, and needs a person. Run: {show}"
            return Wait(why, flag=Flag.UNDO_FAILED, tried=True)
        return None


def _like(given: CommandInput, value: Any, kind: Any) -> Payload:
    if is_typed(given.payloads):
        return typed_json.to_payload(value, kind)
    payloads: Sequence[Payload] = given.converter.to_payloads([value])
    return payloads[0]
