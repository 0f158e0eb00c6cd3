"""Delayed messages, and the forms that cancel, move and replay one."""

from datetime import UTC, datetime
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from counterfoil.control.console_app import actions
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.bulk import MESSAGE_WAIT
from counterfoil.control.console_app.forms import FormErrors
from counterfoil.control.console_app.requests import Item, Stage
from counterfoil.control.console_app.visit import PAGE_SIZE, Page, Visit
from counterfoil.core.errors import InvalidCommand
from counterfoil.delay.model.errors import NoResult, SubmitFailed
from counterfoil.delay.model.message import LIVE, WAITING, Message, MessageState
from counterfoil.delay.model.receipts import Outcome

_UNFINISHED = [*LIVE, MessageState.DEAD_LETTER]
_STALE = "The message changed after it was shown to you. Look at it again."
_DONE = {Outcome.CANCELED: "cancelled", Outcome.RESCHEDULED: "moved", Outcome.REPLAYED: "replayed"}
_REFUSALS = {
    Outcome.VERSION_CONFLICT: _STALE,
    Outcome.TOO_LATE: "It is too late: the message is being sent, was sent or has expired.",
    Outcome.ALREADY_CANCELED: "The message was cancelled earlier.",
    Outcome.NOT_DEAD_LETTER: "Only a message that has failed can be replayed.",
    Outcome.NEEDS_RESOLUTION: "First open its record, and say whether the write was made.",
    Outcome.INVALID_DELIVERY_WINDOW: "The message would expire before that time.",
}


async def list_messages(visit: Visit) -> Response:
    states = [state for state in MessageState if state is not MessageState.SUPERSEDED]
    state = visit.choice("state", states)
    found = await visit.site.messages().list(
        state=MessageState(state) if state else _UNFINISHED,
        command=visit.query("command") or None,
        after=visit.query("after"),
        limit=PAGE_SIZE + 1,
    )
    more = len(found) > PAGE_SIZE
    return visit.page("messages", rows=found[:PAGE_SIZE], more=more, states=states)


async def _message(visit: Visit) -> Message:
    try:
        message = await visit.site.messages().get(visit.query("id"))
    except InvalidCommand:
        message = None
    if message is None:
        raise HTTPException(404, "There is no such message.")
    return message


async def show_message(visit: Visit, problems: dict[str, str] | None = None) -> Response:
    message = await _message(visit)
    return visit.page(
        "message",
        422 if problems else 200,
        message=message,
        events=await visit.site.messages().history(message.message_id),
        waiting=message.state in WAITING,
        failed=message.state is MessageState.DEAD_LETTER,
        approvals=await visit.site.requests.waiting(message.message_id),
        problems=problems or {},
    )


async def change(visit: Visit) -> Response:
    message = await _message(visit)
    try:
        if visit.typed("version") != str(message.version):
            raise FormErrors({"": f"Nothing was done. {_STALE}"})
        if visit.typed("action") == "replay":
            if not visit.reason:
                raise FormErrors({"reason": "Say why. It is kept with the decision."})
            if visit.site.second_person:
                return await _ask_for_approval(visit, message)
        outcome = await _apply(visit, message)
    except FormErrors as errors:
        return await show_message(visit, errors.problems)
    except InvalidCommand as error:
        return await show_message(visit, {"": error.message})
    except SubmitFailed:
        unsure = "The database did not confirm the request. Reload before you try again."
        return await show_message(visit, {"": unsure})
    except NoResult:
        return visit.redirect("message", id=message.message_id, done="queued")
    if outcome in _DONE:
        return visit.redirect("message", id=message.message_id, done=_DONE[outcome])
    why = _REFUSALS.get(outcome, f"It was refused: {outcome.replace('_', ' ').lower()}.")
    return await show_message(visit, {"": f"Nothing was done. {why}"})


async def _apply(visit: Visit, message: Message) -> Outcome:
    client, id, version = visit.site.messages(), message.message_id, message.version
    given: dict[str, Any] = {"by": visit.user, "reason": visit.reason or None}
    given["timeout"] = MESSAGE_WAIT
    match visit.typed("action"):
        case "cancel":
            applied = await client.cancel(id, expected_version=version, **given)
        case "move":
            applied = await client.reschedule(
                id, at=_time(visit), expected_version=version, **given
            )
        case "replay":
            applied = await client.replay(id, generation=message.generation, **given)
        case _:
            raise HTTPException(400, "The form names no action that is known.")
    return applied.outcome


def _time(visit: Visit) -> datetime:
    try:
        time = datetime.fromisoformat(visit.typed("at"))
    except ValueError:
        raise FormErrors({"at": "Give a date and a time."}) from None
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    # A slip in the year or the time zone would otherwise send the message at once.
    if (datetime.now(UTC) - time).total_seconds() > 300:
        raise FormErrors({"at": "That time has passed. Times here are in UTC."})
    return time


async def _ask_for_approval(visit: Visit, message: Message) -> Response:
    request_id = await visit.site.requests.add(
        Stage.WAITING,
        [Item(message.message_id, str(message.generation))],
        action=actions.REPLAY.name,
        reason=visit.reason,
        asked_by=visit.user,
        needs_approval=True,
        orphans=False,
    )
    return visit.redirect("request", id=request_id)


PAGES = [
    Page("GET", "messages", list_messages),
    Page("GET", "message", show_message),
    Page("POST", "message", change, Role.DECIDE),
]
