"""Previews a request, and carries it out through the same code as any other decision."""

import asyncio
from collections.abc import Mapping
from typing import Any, Literal

from counterfoil.common.logs import describe, log
from counterfoil.control.callers import waiting_for
from counterfoil.control.console_app import actions
from counterfoil.control.console_app.actions import Action
from counterfoil.control.console_app.requests import APPLIED, READY, Item, Request, Stage
from counterfoil.control.console_app.site import Site
from counterfoil.control.control import DEFAULT_RATE
from counterfoil.control.deciding import UNSET, OperatorAction, refusal_code
from counterfoil.core.decisions import Resolution
from counterfoil.core.errors import DamagedRecord, RecordLocked, RefusalCode, Refused
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.delay.model.errors import NoResult

ORPHAN = "orphan"
QUEUED = "queued"
MAY_BE_MADE = "may_be_made"
MESSAGE_WAIT = 5.0
_BATCH = 50
_ONE_AT_A_TIME = (actions.DISMISS, actions.UNDO, actions.KEEP)
# A larger preview goes by the waiters that are recorded. Temporal is asked when it is carried out.
_MAX_ASKED = 200


def operator_action(action: Action, by: str, reason: str, value: Any = UNSET) -> OperatorAction:
    sending: dict[str, Literal["retry", "redo"]] = {"retry": "retry", "redo": "redo"}
    return OperatorAction(sending.get(action.name) or Resolution(action.name), by, reason, value)


async def decide_one(
    site: Site, action: Action, record: Record, by: str, reason: str, value: Any = UNSET
) -> None:
    """Decide about `record` as it was read. Raises `Refused`."""
    if action is actions.DISMISS:
        for flag in record.flags:
            await site.control.dismiss(
                record.id, flag, attempt=record.attempt, by=by, reason=reason
            )
    elif action in (actions.UNDO, actions.KEEP):
        keep = action is actions.KEEP
        await site.control.undo(record.id, keep=keep, attempt=record.attempt, by=by, reason=reason)
    else:
        order = operator_action(action, by, reason, value)
        await site.decider.one(record, record.attempt, order, dry_run=False)


def changed(record: Record | None, seen: str) -> str | None:
    """The code of a refusal, if `record` is not what was shown."""
    if record is None:
        return RefusalCode.NOT_FOUND
    return None if actions.seen(record) == seen else RefusalCode.STALE_ATTEMPT


async def preview(site: Site, action: Action, shown: Mapping[str, str]) -> tuple[list[Item], bool]:
    """What would become of each record, and whether any of it could repeat a write."""
    records, at = await site.read(list(shown))
    asked = list(records.values()) if action.sends else []
    waiting = await waiting_for(site.client if len(asked) <= _MAX_ASKED else None, asked)
    items = []
    for id, seen in shown.items():
        result = changed(records.get(id), seen) or action.refusal(records[id], at) or READY
        if result == READY and action is actions.RETRY and action.can_repeat(records[id]):
            # It would hide among the many that are safe to retry.
            result = MAY_BE_MADE
        unwaited = result == READY and action.sends and not waiting[id]
        orphan = unwaited and records[id].state is not State.SUCCEEDED
        items.append(Item(id, seen, ORPHAN if orphan else str(result)))
    may_apply = (records[item.subject] for item in items if item.result in (READY, ORPHAN))
    return items, any(map(action.can_repeat, may_apply))


async def carry_out(site: Site, request: Request) -> None:
    """Work through a request whose lease this process holds. It is safe to run again."""
    action, after = actions.ACTIONS[request.action], ""
    loop = asyncio.get_running_loop()
    try:
        async with site.control:
            while page := await site.requests.items(request.request_id, "", after, _BATCH):
                after, began = page[-1].subject, loop.time()
                if todo := [item for item in page if item.result in to_do(request)]:
                    apply = _replay if action is actions.REPLAY else _decide
                    await site.requests.note(request.request_id, await apply(site, request, todo))
                    if len(page) == _BATCH:
                        await asyncio.sleep(began + len(todo) / DEFAULT_RATE - loop.time())
            await site.requests.move(request._replace(lease_until=float("inf")), Stage.DONE)
    except Exception as error:
        # The lease runs out, and the request's page then offers to go on.
        log.warning("A request of the console was interrupted: %s", describe(error))


def to_do(request: Request) -> tuple[str, ...]:
    return (READY, ORPHAN) if request.orphans else (READY,)


async def _decide(site: Site, request: Request, items: list[Item]) -> dict[str, str]:
    records, _ = await site.read([item.subject for item in items])
    results = {
        item.subject: str(code)
        for item in items
        if (code := changed(records.get(item.subject), item.seen))
    }
    action = actions.ACTIONS[request.action]
    unchanged = [record for record in records.values() if record.id not in results]
    if action in _ONE_AT_A_TIME:
        for record in unchanged:
            try:
                await decide_one(site, action, record, request.by, request.reason)
                results[record.id] = APPLIED
            except (Refused, RecordLocked, DamagedRecord) as error:
                results[record.id] = refusal_code(error)
        return results
    # Only a request about one record has a value.
    value = UNSET if items[0].value is None else (await site.codec.decode(items[0].value))[0]
    order = operator_action(action, request.by, request.reason, value)
    reports = await site.decider.these(unchanged, order, request.orphans)
    return results | {report.id: report.code for report in reports}


async def _replay(site: Site, request: Request, items: list[Item]) -> dict[str, str]:
    [item] = items
    try:
        applied = await site.messages().replay(
            item.subject,
            generation=int(item.seen),
            by=request.by,
            reason=request.reason,
            timeout=MESSAGE_WAIT,
        )
    except NoResult:
        return {item.subject: QUEUED}
    return {item.subject: APPLIED if applied.outcome.took_effect else str(RefusalCode.WRONG_STATE)}
