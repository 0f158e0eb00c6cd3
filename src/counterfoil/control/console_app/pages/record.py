"""One record, and the forms of the decisions about it."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from counterfoil.control.callers import waiting_for
from counterfoil.control.console_app import actions, bulk, words
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.actions import Action
from counterfoil.control.console_app.causes import causes
from counterfoil.control.console_app.forms import FormErrors, ValueForm
from counterfoil.control.console_app.rendering import MAX_SHOWN_CHARS, as_json
from counterfoil.control.console_app.requests import Item, Stage
from counterfoil.control.console_app.timeline import timeline
from counterfoil.control.console_app.verdicts import verdict
from counterfoil.control.console_app.visit import Page, Visit
from counterfoil.control.deciding import UNSET
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import RecordLocked, RefusalCode, Refused
from counterfoil.core.record import Moment, Record
from counterfoil.core.values import State
from counterfoil.files import BadRow, Row, jsons
from counterfoil.files.values import read_output

_SETTLED = (State.SUCCEEDED, State.DLQ, State.UNDONE)
_MISSING = "There is no such record. It may have been pruned, or never have been asked for."


async def _read(visit: Visit) -> tuple[Record, Moment]:
    found, at = await visit.site.read([id := visit.query("id")])
    if id not in found:
        raise HTTPException(404, _MISSING)
    return found[id], at


async def show_record(visit: Visit, problem: str = "") -> Response:
    site = visit.site
    # This is read before the details, so the actions are never about a newer attempt than is shown.
    record, at = await _read(visit)
    details = await site.control.get(record.id)
    if details is None:
        raise HTTPException(404, _MISSING)
    refusals = {action: action.refusal(record, at) for action in actions.ON_RECORDS.values()}
    offered = [action for action, refusal in refusals.items() if refusal is None]
    offered = [action for action in offered if not actions.is_pointless(action, record)]
    gates = [gate for gate in await site.control.limits() if gate.covers(record.command)]
    if record.state is State.PENDING and (details.waiters or record.detached):
        offered = [action for action in offered if action is not actions.RETRY]
    said = verdict(record, details, at, gates)
    # While it goes on by itself, no decision is urged.
    urged = actions.suggested(record, at) if said.tone != "busy" or record.flags else ()
    first = [action for action in urged if action in offered]
    early = RefusalCode.TOO_EARLY in refusals.values() and record.state is not State.ACCEPTED
    [cause] = await causes(site.codec, [record], visit.may(Role.PAYLOADS))
    return visit.page(
        "record",
        409 if problem else 200,
        problem=problem,
        record=record,
        details=details,
        verdict=said,
        gates=[gate for gate in gates if gate.holding and record.state not in _SETTLED],
        cause=cause.text if record.reason or record.error else "",
        first=first,
        others=[action for action in offered if action not in first],
        not_before=record.claim.deadline if early and record.claim else None,
        seen=actions.seen(record),
        events=await timeline(site, details, visit.may(Role.PAYLOADS)),
        approvals=await site.requests.waiting(record.id),
    )


async def decide(visit: Visit) -> Response:
    """Shows the form of a decision, and carries the decision out when the form is sent."""
    action = actions.ON_RECORDS.get(visit.query("action"))
    if action is None:
        raise HTTPException(400, "The address names no decision that is known.")
    record, at = await _read(visit)
    if code := bulk.changed(record, visit.query("seen")) or action.refusal(record, at):
        return await _refused(visit, code)
    form = None
    if action is actions.HAPPENED:
        form = ValueForm(await visit.site.schemas.of(record), "Result")
    stored_input = await _editable_input(visit, action, record)
    problems: dict[str, str] = {}
    if visit.request.method == "POST":
        try:
            value = _value(visit, action, record, form, stored_input)
            return await _carry_out(visit, action, record, value)
        except FormErrors as errors:
            problems = errors.problems
        except RecordLocked:
            problems = {"": words.result(RefusalCode.LOCKED)[1]}
        except Refused as refused:
            if refused.code == RefusalCode.BAD_VALUE:
                problems = {"": refused.message}
            elif refused.code == RefusalCode.UNCHECKED_VALUE:
                problems = {"": words.result(refused.code)[1]}
            elif action is actions.KEEP:
                problems = {"": refused.message}
            else:
                return await _refused(visit, refused.code)
    waiting = (await waiting_for(visit.site.client, [record] if action.sends else [])).values()
    return visit.page(
        "decide",
        422 if problems else 200,
        action=action,
        record=record,
        in_doubt=record.unknown is not None or actions.has_sign_of_a_write(record),
        form=form,
        stored_input=stored_input,
        problems=problems,
        orphan=action.sends and not any(waiting) and not record.managed_by,
        can_repeat=action.can_repeat(record),
        needs_approval=visit.site.second_person and action.can_repeat(record),
    )


async def _refused(visit: Visit, code: str) -> Response:
    return await show_record(visit, f"Nothing was done. {words.result(code)[1]}")


async def _editable_input(visit: Visit, action: Action, record: Record) -> str | None:
    """The input as JSON, if this is a redo by somebody who may see it."""
    if action is not actions.REDO or not visit.may(Role.PAYLOADS) or record.input is None:
        return None
    try:
        values = await visit.site.codec.decode(record.input)
    except Exception:
        return None  # The console lacks the workers' codec.
    text = as_json(values[0] if len(values) == 1 else values)
    return text if len(text) <= MAX_SHOWN_CHARS else None


def _value(
    visit: Visit, action: Action, record: Record, form: ValueForm | None, stored_input: str | None
) -> Any:
    """The output or the corrected input that was typed. Raises `FormErrors`."""
    problems, value = {}, UNSET
    if not visit.reason and (action.needs_reason or action.can_repeat(record)):
        problems["reason"] = "Say why. It is kept with the decision."
    try:
        if form is not None:
            value = _as_output(visit, record, form.read(visit.typed))
        elif stored_input is not None and visit.typed("input").strip():
            typed = jsons.parse(visit.typed("input"))
            value = UNSET if as_json(typed) == stored_input else typed
    except FormErrors as errors:
        problems |= errors.problems
    except BadRow as error:
        problems[""] = f"That result cannot be used: {error.problem}."
    except ValueError as error:
        problems["input"] = f"That is not JSON: {error}."
    if problems:
        raise FormErrors(problems)
    return value


def _as_output(visit: Visit, record: Record, value: Any) -> Any:
    """Bytes and protobuf messages can be made from JSON only where their type is known."""
    if (command := visit.site.decider.commands.get(record.command)) is None:
        return value
    converter = visit.site.codec.data_converter.payload_converter
    return read_output(definition_of(command).output_type, converter, Row(1, value))


async def _carry_out(visit: Visit, action: Action, record: Record, value: Any) -> Response:
    site = visit.site
    if not (site.second_person and action.can_repeat(record)):
        await bulk.decide_one(site, action, record, visit.user, visit.reason, value)
        return visit.redirect("record", id=record.id, done="decided")
    encoded = None
    if value is not UNSET:
        # A wrong input is refused now, while its author can still correct it.
        order = bulk.operator_action(action, visit.user, visit.reason, value)
        await site.decider.one(record, record.attempt, order, dry_run=True)
        encoded = await site.codec.encode([value], (record.namespace, record.workflow_id))
    request_id = await site.requests.add(
        Stage.WAITING,
        [Item(record.id, actions.seen(record), value=encoded)],
        action=action.name,
        reason=visit.reason,
        asked_by=visit.user,
        needs_approval=True,
        orphans=True,
    )
    return visit.redirect("request", id=request_id)


PAGES = [
    Page("GET", "record", show_record),
    Page("GET", "decide", decide, Role.DECIDE),
    Page("POST", "decide", decide, Role.DECIDE),
]
