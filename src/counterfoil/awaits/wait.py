"""`wait_for`: suspend a workflow until a callback, a broker's reply or a person answers."""

import asyncio
import contextlib
import json
import shlex
from collections.abc import Awaitable, Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeVar, Unpack, overload

from temporalio import workflow
from temporalio.exceptions import FailureError

from counterfoil.awaits.answer_type import AnswerType, as_json
from counterfoil.awaits.envelope import beyond_limits
from counterfoil.awaits.inbox import Inbox
from counterfoil.awaits.messages import Actions, AwaitStatus, Opening
from counterfoil.awaits.rules import TRANSPORTS, AwaitState, Correlation, Interaction, await_id
from counterfoil.common.text import code_span, trimmed
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import find_definition
from counterfoil.core.errors import AwaitTimedOut, CommandConflict, InvalidCommand
from counterfoil.core.ids import key_of
from counterfoil.core.values import seconds
from counterfoil.temporal import wire
from counterfoil.temporal.messages import DecisionSignal
from counterfoil.temporal.workflow.details import add_section, summary
from counterfoil.temporal.workflow.execute import execute
from counterfoil.temporal.workflow.steps import OpenSteps

R = TypeVar("R")
_Request = Callable[[Interaction], Any] | Callable[[Any, Interaction], Any]
Correlating = Literal["interaction-id", "business-key", "signed-token"]
Transport = Literal["interaction-api", "webhook", "kafka"]

_MAX_TIMEOUT = timedelta(days=36_500)
_VISIT_TIMEOUT = timedelta(seconds=60)
# An open await is read at growing intervals, in case every wake-up is lost.
_FIRST_LOOK = 900.0
_LAST_LOOK = 86_400.0
# Each look adds events, so all of a workflow's intervals double after this many.
_LOOKS_PER_DOUBLING = 200
_MAX_DOUBLINGS = 20
# What a visit adds to the history, apart from an answer.
_VISIT_BYTES = 500
# A visit has this much room for an answer. A larger one takes a visit of its own.
_ROOM_AMONG_FEW = 8192
_ROOM_AMONG_MANY = 512
_FEW_STEPS = 32
# Slow visits can end together in a later workflow task than the one that reserved their room.
_MAX_FETCHING = 1_000_000


@overload
async def wait_for(
    name: str,
    result_type: type[R],
    *,
    key: object,
    timeout: timedelta,
    request: _Request | None = None,
    payload: Any = None,
    assignee: str | None = None,
    tenant: str | None = None,
    correlation: Correlating = "interaction-id",
    transport: Transport = "interaction-api",
    token_lifetime: timedelta | None = None,
) -> R: ...


@overload
async def wait_for(
    name: str, result_type: Any, *, key: object, timeout: timedelta, **options: Any
) -> Any: ...


async def wait_for(  # type: ignore[misc]
    name: str,
    result_type: Any,
    *,
    key: object,
    timeout: timedelta,
    request: _Request | None = None,
    payload: Any = None,
    assignee: str | None = None,
    tenant: str | None = None,
    correlation: str = "interaction-id",
    transport: str = "interaction-api",
    token_lifetime: timedelta | None = None,
) -> Any:
    """Wait for the answer to `name:key`, or return the recorded one.

    Args:
        name: The step's name, which is the first part of the await's id.
        result_type: The answer's type, or a JSON Schema to get plain JSON.
        key: What identifies the await: a value, or a tuple of values.
        timeout: Counted from the first time that this await was opened.
        request: Asks for the answer: a command, or an async function that runs one. It is given
            the await's `id`, `deadline`, `token` and `callback_url`.
        payload: What a person who lists open awaits is shown. Another payload under the same
            key raises `CommandConflict`.
        assignee: Who should answer. Like `tenant`, it is a label to list by.
        correlation: With `signed-token`, an answer from outside must bring the resume token.
        transport: The way by which an answer from outside may come.
        token_lifetime: How long the token is good for. It defaults to a day past the timeout.

    Raises:
        AwaitTimedOut: No answer came before the deadline.
        CommandConflict: The await was opened before with another payload.
        InvalidCommand: An option is not valid, or the recorded answer cannot be used.
    """
    steps, answer_type = OpenSteps.current(), AnswerType(result_type)
    try:
        id = await_id(name, key)
        opening: Opening = {
            "timeout": _duration("timeout", timeout),
            "token_lifetime": (
                None if token_lifetime is None else _duration("token_lifetime", token_lifetime)
            ),
            "terms": [
                answer_type.schema,
                _correlation(correlation),
                _transport(transport),
                answer_type.asks,
            ],
            "payload": _payload(payload),
            "assignee": _label("assignee", assignee),
            "tenant": _label("tenant", tenant),
        }
        if request is not None and not callable(request):
            raise TypeError("request= takes a command or a function, and not the result of a call")
    except (TypeError, ValueError) as error:
        raise InvalidCommand(f"The await {name!r} was not opened: {error}.") from None
    waiting = _Waiting(steps, id, answer_type, request)
    with steps.opened(waiting):
        return await waiting.finish(opening)


class _Waiting:
    """One `wait_for` in progress. A visit is one run of the local activity for its await."""

    def __init__(self, steps: OpenSteps, id: str, answer_type: AnswerType, request: Any) -> None:
        self._steps = steps
        self._inbox = Inbox.current()
        self._id = id
        self._answer_type = answer_type
        self._request = request
        self._sending: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self._visiting: asyncio.Future[Any] | None = None
        self._woken = False
        self._until: datetime | None = None
        self._refused: str | None = None

    async def finish(self, opening: Opening) -> Any:
        checks = self._inbox.checks.setdefault(self._id, [])
        checks.append(self._answer_type.problem)
        try:
            try:
                return await self._wait(opening)
            finally:
                checks.remove(self._answer_type.problem)
                if not checks:
                    del self._inbox.checks[self._id]
                    self._inbox.signals.pop(self._id, None)
                if self._sending is not None:
                    self._sending.cancel()
        except AwaitTimedOut:
            raise
        except (asyncio.CancelledError, FailureError):
            await self._leave()
            raise

    async def _wait(self, opening: Opening) -> Any:
        seen = await self._visit(open=opening)
        due, looks = workflow.time() + seen["remaining"], 0
        self._until = datetime.fromtimestamp(seen["deadline"], UTC)
        opening = opening | {"deadline": seen["deadline"]}
        while True:
            if seen["state"] == AwaitState.TIMED_OUT:
                raise AwaitTimedOut(
                    f"{self._id} had no answer by {self._until:%Y-%m-%d %H:%M:%S} UTC. "
                    "A new key asks again, and repeats any write that the request made. Check "
                    "what the request did before you use one.",
                    {"await_id": self._id},
                )
            if seen["state"] == AwaitState.COMPLETED and "value" not in seen:
                seen = await self._fetch(seen["size"])
            elif seen["state"] == AwaitState.COMPLETED:
                try:
                    answer = self._read(seen)
                except DecodeError as error:
                    seen = await self._set_aside(seen, error, opening)
                    continue
                ref, seen = seen["ref"], await self._visit(take=seen["ref"], room=0)
                if seen.get("ref") == ref:
                    return answer
            elif seen["state"] in (AwaitState.CANCELLED, AwaitState.EARLY):
                # An earlier wait of this workflow left it, or a restored backup forgot it.
                seen = await self._visit(open=opening)
            else:
                pause = self._pause(looks)
                seen, looks = await self._rest(seen, due - workflow.time(), pause), looks + 1

    def _pause(self, looks: int) -> float:
        """The seconds until the next periodic look, after this await has had `looks`."""
        pause = min(_FIRST_LOOK * 2.0 ** min(looks, 10), _LAST_LOOK)
        doublings = min(self._inbox.periodic_looks // _LOOKS_PER_DOUBLING, _MAX_DOUBLINGS)
        # Each step has its own patch, so that a workflow that began under 0.1 takes the next one.
        if doublings and workflow.patched(f"counterfoil-await-looks-{doublings}"):
            return pause * 2.0**doublings
        return pause

    async def _fetch(self, size: int) -> AwaitStatus:
        """Read an answer for which an ordinary visit has no room."""
        inbox = self._inbox
        while inbox.fetching and inbox.fetching + size > _MAX_FETCHING:
            await workflow.wait_condition(lambda: not inbox.fetching)
        inbox.fetching += size
        try:
            return await self._visit(room=size)
        finally:
            inbox.fetching -= size

    def _read(self, seen: AwaitStatus) -> Any:
        # Release 0.1 sent no size. Its histories must replay with the variant that it chose.
        if "size" not in seen:
            return self._answer_type.read_first_fit(seen["value"])
        try:
            return self._answer_type.read(seen["value"])
        except DecodeError:
            if not (seen["taken"] and self._answer_type.has_variants):
                raise
        # A workflow used this answer under release 0.1, and a repeat must get the same outcome.
        return self._answer_type.read_first_fit(seen["value"])

    async def _set_aside(
        self, seen: AwaitStatus, error: DecodeError, opening: Opening
    ) -> AwaitStatus:
        if seen["taken"]:
            raise InvalidCommand(
                f"{self._id} has an answer that a workflow has used, and that does not fit this "
                f"result type: {error}. Make the type fit. A new key asks again, and can repeat "
                "the writes that followed that answer, so check them before you use one."
            )
        # Opening again stores today's schema, which the next answer must be able to meet.
        return await self._visit(open=opening, unfit=[seen["ref"], str(error)])

    async def _rest(self, seen: AwaitStatus, left: float, pause: float) -> AwaitStatus:
        """Wait for something to happen, and then see how the await stands."""
        if left <= 0:
            return await self._visit(expire=True)
        if self._request is not None and self._sending is None:
            assert self._until is not None
            interaction = Interaction(self._id, self._until, *seen.get("ticket", ()))
            self._sending = asyncio.create_task(self._send(interaction))
        try:
            await workflow.wait_condition(
                lambda: self._woken or self._id in self._inbox.signals or bool(self._failure),
                timeout=max(min(left, pause), 0.001),
                timeout_summary=summary(self._id, None),
            )
        except TimeoutError:
            if left <= pause:
                return await self._visit(expire=True)
            self._inbox.periodic_looks += 1
        failure, seen = self._failure, await self._visit()
        if failure is not None and seen["state"] == AwaitState.OPEN:
            raise failure
        return seen

    async def _send(self, interaction: Interaction) -> None:
        """Send the request. This runs beside the wait, so that a parked request delays nothing."""
        try:
            if find_definition(self._request) is None:
                await self._request(interaction)
            else:
                await execute(self._request, interaction)
        except Exception as error:
            self._failure = error

    async def _visit(self, **asked: Unpack[Actions]) -> AwaitStatus:
        few = len(self._steps.open) <= _FEW_STEPS
        room = asked.setdefault("room", _ROOM_AMONG_FEW if few else _ROOM_AMONG_MANY)
        await self._steps.budget.reserve(_VISIT_BYTES + room)
        # This is cleared before the read, so that a wake-up during the read is not lost.
        self._woken = False
        if "take" not in asked and self._id in self._inbox.signals:
            asked["signals"] = self._readable(self._inbox.signals.pop(self._id))
            self._inbox.writing[self] = (self._id, asked["signals"])
        self._visiting = asyncio.ensure_future(self._start(asked))
        try:
            # Shielded, so that a cancellation is recorded after this visit and not under it.
            seen: AwaitStatus = await asyncio.shield(self._visiting)
        except FailureError as error:
            raise InvalidCommand.of(error) or CommandConflict.of(error) or error from None
        finally:
            self._inbox.writing.pop(self, None)
        if "signal" in seen:
            seen["value"] = asked["signals"][seen["signal"]][0]
        self._refused = seen["refused"] or self._refused
        if asked.get("signals") and seen["state"] == AwaitState.COMPLETED:
            # The answer that came before them may yet be set aside.
            self._inbox.signals.setdefault(self._id, [])[:0] = asked["signals"]
        return seen

    def _readable(self, signals: list[tuple[Any, str]]) -> list[list[Any]]:
        kept = []
        for payload, by in signals:
            if why := self._answer_type.problem(payload):
                self._refused = why
            else:
                kept.append([payload, by])
        return kept

    def _start(self, asked: Actions) -> Awaitable[Any]:
        # The activity is local, so that it runs on a worker that has no activities.
        return workflow.start_local_activity(
            wire.AWAIT_ACTIVITY,
            {"id": self._id, **asked},
            start_to_close_timeout=_VISIT_TIMEOUT,
            summary=summary(self._id, None),
        )

    async def _leave(self) -> None:
        with contextlib.suppress(FailureError):
            if self._visiting is not None:
                await self._visiting
        if self._id not in self._inbox.checks:
            with contextlib.suppress(FailureError):
                await self._start({"leave": True})

    def describe(self, ids: set[str] | None = None) -> Iterator[dict[str, Any]]:
        step, key = self._id.partition(":")[0], key_of(self._id)
        until = self._until and f"Waiting for an answer until {self._until:%Y-%m-%d %H:%M:%S} UTC"
        yield {
            "id": self._id,
            "command": step,
            "state": wire.AWAITING if until else "RUNNING",
            "attempt": None,
            "reason": until or "",
            "next": f"counterfoil complete {shlex.quote(self._id)} --payload JSON",
            "refused": self._refused,
            "key": key[0] if len(key) == 1 else list(key),
        }

    def wake(self, ids: list[str]) -> None:
        self._woken = self._woken or self._id in ids

    def decide(self, signal: DecisionSignal) -> None:
        """An await is neither retried nor resolved."""

    def indexed(self) -> set[tuple[str, str]]:
        return set()


def _details(entry: dict[str, Any]) -> list[str]:
    """What the Temporal UI shows for an open await."""
    lines = [f"{entry['reason']}."]
    if entry["refused"]:
        lines.append(f"The last answer was refused: {code_span(entry['refused'])}")
    answer = {"step": entry["command"], "key": entry["key"], "payload": {}}
    return [
        *lines,
        f"To answer, fill in the payload and send the signal `{wire.COMPLETE_SIGNAL}`:",
        code_span(json.dumps(answer)),
    ]


add_section(wire.AWAITING, _details)


def _duration(option: str, value: timedelta) -> float:
    length = seconds(option, value)
    if value > _MAX_TIMEOUT:
        raise ValueError(f"{option} must be 100 years or less")
    return length


def _correlation(given: str) -> str:
    if given not in tuple(Correlation):
        raise ValueError(f"correlation must be one of {', '.join(Correlation)}")
    return str(given)


def _transport(given: str) -> str:
    if given not in TRANSPORTS:
        raise ValueError(f"the transport {given!r} is unsupported: use {', '.join(TRANSPORTS)}")
    return str(given)


def _label(option: str, given: object) -> str | None:
    if given is None or (isinstance(given, str) and given == trimmed(given, 255)):
        return given
    raise ValueError(f"{option} must be text of up to 255 characters")


def _payload(given: Any) -> Any:
    try:
        value = as_json(given, workflow.payload_converter())
        why = beyond_limits(value)
    except ValueError as error:
        why = str(error)
    if why:
        raise ValueError(f"its payload cannot be kept, since {why}")
    return value
