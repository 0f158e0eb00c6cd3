"""Does for writes what a workflow would do, up to the point where that would park."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from counterfoil.core import decisions
from counterfoil.core.admission import Caller
from counterfoil.core.decisions import DecisionRequest
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import CommandFailed, InvalidCommand, Refused, StoreError
from counterfoil.core.record import Change, Moment, Record
from counterfoil.core.values import State
from counterfoil.effects.loops import LoopEngine
from counterfoil.engine.attempt import clock
from counterfoil.engine.bulk import run_many
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import CommandResult, Job

# A long sleep is cut into pieces of this length, so that an engine that stops is noticed.
_NAP_SECONDS = 0.5
_RETRY_REASON = "the caller passed retry_failed=True"
_WHY_RUN_AGAIN = {
    State.DISPATCHING: "That gets the outcome of the call in progress.",
    State.ACCEPTED: "That gets its outcome, and sends nothing. Do not treat it as failed.",
    State.AMBIGUOUS: "That may settle it, and is safe. Until then, the write may have been made.",
}


class Options(NamedTuple):
    """The options of `Effects.run`, in seconds."""

    timeout: float
    wait: float
    retry_failed: bool


class Run:
    """One call of `Effects.run` or `Effects.run_many`."""

    def __init__(
        self, on_loop: LoopEngine, fn: Callable[..., Any], caller: Caller, options: Options
    ) -> None:
        self.engine = on_loop.engine
        self._starter = on_loop.starter
        self._threads = on_loop.threads
        self._fn = fn
        self._definition = definition_of(fn)
        self._caller = caller
        self._options = options
        self._step = next(on_loop.step_names)
        self._converter = self.engine.codec.converter((caller.namespace, None))

    async def one(self, args: Sequence[Any]) -> Any:
        write = self._write(0, args)
        while True:
            answer = await self._starter.run(write.job)
            if isinstance(answer, CommandResult):
                return self._output(answer)
            if not isinstance(answer, CommandFailed):
                raise answer or write.left_unfinished()
            await write.plan_next_try(answer)
            await self._sleep_until(write.due_at)
            if self.engine.stopping:
                raise write.left_unfinished()

    async def many(self, items: Sequence[Any], concurrency: int) -> list[Any]:
        """An output or an error for each item. An item that must wait holds up no other."""
        answers: list[Any] = [None] * len(items)
        several = self._definition.takes_several
        writes: dict[int, _Write] = {}
        for index, item in enumerate(items):
            try:
                args = item if several and isinstance(item, tuple | list) else (item,)
                writes[index] = self._write(index, args)
            except InvalidCommand as error:
                answers[index] = error
        while writes and not self.engine.stopping:
            now = clock()
            due = [index for index, write in writes.items() if write.due_at <= now]
            results = await run_many(self.engine, [writes[i].job for i in due], concurrency)
            failures: dict[int, CommandFailed] = {}
            for index, result in zip(due, results, strict=True):
                if isinstance(result, CommandFailed):
                    failures[index] = result
                elif result is None:
                    answers[index] = writes.pop(index).left_unfinished()
                else:
                    answers[index] = (
                        result if isinstance(result, Exception) else self._output(result)
                    )
                    del writes[index]
            progressed = len(failures) < len(due)
            plans = [writes[i].plan_next_try(error, progressed) for i, error in failures.items()]
            errors = await asyncio.gather(*plans, return_exceptions=True)
            for index, final in zip(failures, errors, strict=True):
                if final is not None:
                    answers[index] = final
                    del writes[index]
            await self._sleep_until(min((write.due_at for write in writes.values()), default=0))
        for index, write in writes.items():
            answers[index] = write.left_unfinished()
        return answers

    def _write(self, index: int, args: Sequence[Any]) -> "_Write":
        try:
            payloads = self._converter.to_payloads(args)
        except Exception as error:
            # Only the error's type is shown, since its text may quote the input.
            raise InvalidCommand(
                f"{self._definition.name} was not run: the data converter cannot serialise its "
                f"input ({type(error).__name__}). Give Effects the workers' data_converter."
            ) from None
        job = Job(
            self._fn,
            CommandInput(self._definition, self._converter, payloads),
            self._caller._replace(step=f"{self._step}/{index}"),
            self._options.timeout,
            executor=self._threads,
            cancel_ends_call=False,
        )
        return _Write(self.engine, job, self._options)

    def _output(self, result: CommandResult) -> Any:
        """The output as a workflow would read it, so that the first caller and a repeat agree."""
        if not result.recorded:
            with contextlib.suppress(DecodeError):
                return decode(self._converter, [result.payload], [self._definition.output_type])[0]
        return result.output

    async def _sleep_until(self, due_at: float) -> None:
        while (left := due_at - clock()) > 0 and not self.engine.stopping:
            await asyncio.sleep(min(left, _NAP_SECONDS))


class _Patience:
    """The seconds that one job may still spend waiting.

    It is apart from `_Write` because the job refers to it, and a cycle would slow a long list.
    """

    def __init__(self, engine: Engine, seconds: float) -> None:
        self.left = seconds
        self._engine = engine
        self._waited = 0.0

    def may_wait(self, seconds: float) -> bool:
        self._waited = seconds
        return seconds < self.left and not self._engine.stopping

    def try_ended(self) -> None:
        self.left -= self._waited
        self._waited = 0.0


class _Write:
    """One job, with the time of its next try."""

    def __init__(self, engine: Engine, job: Job, options: Options) -> None:
        self.job = job
        self.due_at = 0.0
        self._engine = engine
        self._patience = _Patience(engine, options.wait)
        self._may_retry = options.retry_failed and engine.store.keeps_history
        self._failure: CommandFailed | None = None
        job.may_wait = self._patience.may_wait

    async def plan_next_try(self, failure: CommandFailed, others_progressed: bool = False) -> None:
        """Set `due_at`, or raise if the job should not run again."""
        self._failure, given = failure, self.job.input
        # The call may have changed its arguments or used them up, so the next try decodes its own.
        self.job.input = CommandInput(given.definition, given.converter, given.payloads)
        self.job.was_held = "held_group" in failure.facts
        self._patience.try_ended()
        if failure.state is State.FAILED_RETRYABLE and await self._retry_deliberately(failure):
            return
        delay, held_back = failure.retry_in, failure.facts.get("held_back")
        if delay is None:
            raise failure
        if held_back == "pause" or delay > self._patience.left:
            raise self.left_unfinished()
        # A long list under a limit is not waiting in vain while its other items are being sent.
        if not (held_back and others_progressed):
            self._patience.left -= delay
        self.due_at = clock() + delay

    def left_unfinished(self) -> Exception:
        """The error for a caller that leaves now. It makes no promise that the write goes on."""
        failure = self._failure
        if failure is None:
            name = self.job.input.definition.name
            return StoreError(
                f"A write of {name} was not tried, since the store failed or is closing. "
                "It is safe to run the same input again."
            )
        when = f"in {math.ceil(failure.retry_in or 0)} s"
        if failure.facts.get("held_back") == "pause":
            when = "once it has been resumed"
        why = _WHY_RUN_AGAIN.get(failure.state, "Only a caller sends it.")
        next_step = f"Run it again {when}, with the same input. {why}"
        error = CommandFailed(
            f"{failure.command_id} is {failure.state}: {failure.reason.rstrip('.')}. {next_step}",
            failure.facts | {"next": next_step},
            retry=True,
        )
        error.__cause__ = failure.__cause__
        return error

    async def _retry_deliberately(self, failure: CommandFailed) -> bool:
        """Whether the record now has another attempt. It may be another caller's retry."""
        if not self._may_retry:
            return False
        self._may_retry = False
        request = DecisionRequest(failure.command_id, failure.attempt, "effects", _RETRY_REASON)
        rule = partial(_retry_earlier_failure, request, self.job.caller.step)
        try:
            record = (await self._engine.update(request.id, rule)).record
        except Refused:
            return False
        return record is not None and record.attempt > failure.attempt


def _retry_earlier_failure(
    request: DecisionRequest, step: str, record: Record | None, at: Moment
) -> Change | None:
    """Allow one more attempt, unless `step` made the one that failed or a person should look."""
    if record is None or record.attempt != request.attempt or record.flags:
        return None
    if record.claim is not None and record.claim.step == step:
        return None
    return decisions.retry(request, False, record, at)
