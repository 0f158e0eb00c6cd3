"""The local activity that keeps an await's record for `wait_for`."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, cast

from temporalio import activity

from counterfoil.awaits import rules
from counterfoil.awaits.envelope import Envelope
from counterfoil.awaits.messages import Actions, AwaitStatus, Opening
from counterfoil.awaits.rules import (
    AnswerResult,
    AnswerRules,
    Await,
    AwaitState,
    Correlation,
    Via,
    Waiter,
)
from counterfoil.awaits.service import (
    AwaitService,
    forbidden,
    problem_with_answer,
    tagged_if_needed,
)
from counterfoil.common.text import printable, trimmed
from counterfoil.core.decoding import DecodeError
from counterfoil.core.errors import CommandConflict, InvalidCommand
from counterfoil.core.fingerprint import canonical, differences
from counterfoil.temporal import wire

# A token outlasts its await, so that a late caller is told that it is late.
_TOKEN_GRACE = 24 * 3600.0
_MAX_NAMED = 10


class AwaitActivity:
    """Reads and changes an await's record on behalf of a workflow."""

    def __init__(self, service: AwaitService) -> None:
        self._service = service

    @activity.defn(name=wire.AWAIT_ACTIVITY)
    async def visit(self, message: dict[str, Any]) -> Any:
        """Do what the workflow asks, and say how the await stands. All of it is safe to repeat."""
        # The hints are plain, so that every data converter passes the message on unchanged.
        id, asked = message["id"], cast(Actions, message)
        info, service = activity.info(), self._service
        waiter = (info.namespace, info.workflow_id or "")
        if "leave" in asked:
            await service.table.apply(
                id, lambda record, now: record and rules.leave(waiter, record, now)
            )
            return {}
        if "keep" in asked:
            await self._keep(id, waiter, asked["keep"])
            return {}
        if "open" in asked:
            await self._open(id, waiter, asked["open"])
        elif (record := (await service.table.read(id))[0]) is None or record.terms is None:
            # A restored backup has forgotten that it was opened, so the workflow opens it again.
            await self._keep(id, waiter, asked.get("signals", ()))
            return {"state": str(AwaitState.EARLY), "refused": None}
        if "take" in asked:
            await service.table.update(id, partial(rules.take, asked["take"], waiter))
        if "unfit" in asked:
            ref, why = asked["unfit"]
            await service.table.update(id, partial(rules.set_aside, ref, why))
        seen, refused = await self._look(id), None
        for payload, by in asked.get("signals", ()):
            if seen["state"] == AwaitState.OPEN:
                done = await service.complete(
                    Envelope(id, payload, by=by), Via.OPERATOR, reader=waiter
                )
                refused = done.message if done.result is AnswerResult.INVALID else refused
                seen = await self._look(id)
        while "expire" in asked and seen["state"] == AwaitState.OPEN:
            await service.table.update(id, partial(rules.expire, waiter))
            seen = await self._look(id)
        seen["refused"] = refused or seen["refused"]
        _leave_out_large_answer(seen, asked)
        return seen

    async def _keep(self, id: str, waiter: Waiter, signals: Iterable[Any]) -> None:
        for payload, by in signals:
            early = Envelope(id, payload, by_key=True, by=by)
            await self._service.complete(early, Via.OPERATOR, reader=waiter)

    async def _open(self, id: str, waiter: Waiter, given: Opening) -> None:
        service, terms = self._service, AnswerRules(*given["terms"])
        await self._check(id, terms)
        payload = await service.codec.encode([given["payload"]], waiter)
        while True:
            record, now = await service.table.read(id)
            if record is not None and record.payload is not None:
                [shown] = await self._decode(id, record.payload)
                _require_same(id, shown, given["payload"])
            deadline = given.get("deadline") or round(now + given["timeout"], 3)
            new = Await(id, id.partition(":")[0], AwaitState.OPEN, now, now, deadline)
            lifetime = given["token_lifetime"] or given["timeout"] + _TOKEN_GRACE
            expires = deadline - given["timeout"] + lifetime
            new = replace(
                new,
                assignee=given["assignee"],
                tenant=given["tenant"],
                payload=payload,
                ticket=await service.codec.encode(self._ticket(id, terms, expires), waiter),
                waiters=(waiter,),
                opener=waiter,
                terms=terms,
            )
            compared = record.payload if record else None
            before, _, _ = await service.table.apply(id, partial(_open_if_compared, new, compared))
            if before is None or before.payload in (None, compared):
                return

    async def _check(self, id: str, terms: AnswerRules) -> None:
        def problem() -> str | None:
            from counterfoil.awaits.schema_check import schema_problem  # It is slow to load.

            return schema_problem(terms.schema)

        if why := await asyncio.to_thread(problem):
            raise InvalidCommand(f"{id} was not opened: its JSON Schema is not valid: {why}.")
        if terms.correlation == Correlation.SIGNED_TOKEN and not self._service.tokens:
            # Retryable: the workflow goes on once a worker has the key.
            raise InvalidCommand(
                f"{id} needs a resume token, and this worker has no key to sign one. Set "
                "COUNTERFOIL_RESUME_KEYS, or pass resume_keys= to CounterfoilPlugin.",
                non_retryable=False,
            )

    def _ticket(self, id: str, terms: AnswerRules, expires: float) -> list[str | None]:
        tokens = self._service.tokens
        token = tokens.issue(id, expires) if terms.correlation == Correlation.SIGNED_TOKEN else None
        return [token, tokens.url(token) if token or terms.transport == Via.WEBHOOK else None]

    async def _look(self, id: str) -> AwaitStatus:
        """How the await stands, after setting aside any early answer that it does not take."""
        record, now = await self._service.table.update(id, lambda record, _: record)
        assert record.deadline is not None and record.terms is not None
        seen: AwaitStatus = {
            "state": str(record.state),
            "deadline": record.deadline,
            "remaining": record.deadline - now,
            "refused": record.refused,
        }
        if record.state is AwaitState.OPEN and record.ticket is not None:
            seen["ticket"] = await self._decode(id, record.ticket)
        if record.stamp is None:
            return seen
        if record.answer is None:
            raise InvalidCommand(f"{id} was completed, but its answer has been erased.")
        [value] = await self._decode(id, record.answer)
        value = await tagged_if_needed(record.terms.schema, record.stamp, value)
        why = None
        if not record.taken:
            admitted = rules.admits(record.terms, record.stamp.via)
            why = (
                await problem_with_answer(record.terms.schema, value)
                if admitted
                else forbidden(record)
            )
        if why is None:
            seen.update({"ref": record.stamp.ref, "value": value, "taken": record.taken})
            return seen
        await self._service.table.update(id, partial(rules.set_aside, record.stamp.ref, why))
        return await self._look(id)

    async def _decode(self, id: str, encoded: str) -> list[Any]:
        try:
            return await self._service.codec.decode(encoded)
        except DecodeError as error:
            raise InvalidCommand(f"{id} cannot be read: {error}.", non_retryable=False) from None


def _leave_out_large_answer(seen: AwaitStatus, asked: Actions) -> None:
    """Keep the reply within the room that the workflow has reserved for it in its history."""
    if "value" not in seen:
        return
    # Temporal's default converter escapes all but ASCII, as this does.
    text = json.dumps(seen["value"], sort_keys=True)
    seen["size"] = len(text)
    if len(text) <= asked.get("room", len(text)):
        return
    del seen["value"]
    signals = [json.dumps(payload, sort_keys=True) for payload, _ in asked.get("signals", ())]
    if text in signals:
        seen["signal"] = signals.index(text)


def _open_if_compared(
    new: Await, compared: str | None, record: Await | None, now: float
) -> Await | None:
    """Open the await, unless another workflow has stored a payload since `compared` was read."""
    if record is not None and record.payload not in (None, compared):
        return record
    return rules.open_(new, record, now)


def _require_same(id: str, shown: Any, payload: Any) -> None:
    """An approval of one amount must not count for another."""
    if shown is None or payload is None:
        return
    paths = islice(differences(_meaning(shown), _meaning(payload)), _MAX_NAMED)
    if fields := [trimmed(printable(path), 100) for path in paths]:
        raise CommandConflict(
            f"{id} was opened with another payload: {', '.join(fields) or 'the value'} changed. "
            "Its answer does not count for this one. It may already have been acted on, and a new "
            "key asks again and can repeat those writes. Check it with `counterfoil awaits` first.",
            {"command_id": id, "fields": fields},
        )


def _meaning(value: Any) -> Any:
    """A field that is null reads as one that is left out."""
    if isinstance(value, dict):
        return {name: _meaning(item) for name, item in value.items() if item is not None}
    return list(map(_meaning, value)) if isinstance(value, list) else canonical(value, str)
