"""Bulk decisions and approvals: the preview, the second person, the progress and the results."""

from typing import Any

from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.responses import Response

from counterfoil.control.console_app import actions, bulk
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.forms import ValueForm
from counterfoil.control.console_app.pages.inbox import in_group
from counterfoil.control.console_app.requests import Request, Stage
from counterfoil.control.console_app.visit import PAGE_SIZE, Page, Visit
from counterfoil.engine.codec import StorageCodec

_TAKEN = "Somebody has already acted on this request, or it has expired. Open it again."
_RESTORED = (
    "This request comes from a restored backup, and may have been carried out since. Check the "
    "provider, and ask again if it is still needed."
)
# A request up to this size is finished before its page is shown.
_AT_ONCE = 10


async def start(visit: Visit) -> Response:
    action = actions.ON_RECORDS.get(visit.typed("action"))
    if action is None:
        raise HTTPException(400, "No decision was chosen. Go back, and choose one.")
    if visit.typed("scope") == "all":
        shown = {record.id: actions.seen(record) for record, _ in (await in_group(visit))[2]}
    else:
        ticked = (text.partition(" ") for text in visit.all_typed("record"))
        shown = {id: seen for seen, _, id in ticked}
    if not shown:
        raise HTTPException(400, "No record was chosen. Go back, and tick at least one.")
    if action is actions.HAPPENED:
        await _require_no_output(visit, next(iter(shown)))
    return visit.redirect("request", id=await new_preview(visit, action, shown))


async def new_preview(visit: Visit, action: actions.Action, shown: dict[str, str]) -> str:
    """Store a preview of `action` on the records that were `shown`, and return its id."""
    items, can_repeat = await bulk.preview(visit.site, action, shown)
    return await visit.site.requests.add(
        Stage.PREVIEW,
        items,
        action=action.name,
        reason="",
        asked_by=visit.user,
        needs_approval=visit.site.second_person and can_repeat,
        orphans=False,
    )


async def _require_no_output(visit: Visit, id: str) -> None:
    for record in (await visit.site.read([id]))[0].values():
        if not ValueForm(await visit.site.schemas.of(record), "").needs_nothing:
            raise HTTPException(
                400,
                "Each of these writes has a result of its own, such as a receipt. Open them one at "
                "a time, or upload the provider's export under Reconcile.",
            )


async def _request(visit: Visit) -> Request:
    if (request := await visit.site.requests.get(visit.query("id"))) is None:
        raise HTTPException(404, "There is no such request. Old requests are deleted.")
    return request


async def show(visit: Visit, problems: dict[str, str] | None = None) -> Response:
    requests, request = visit.site.requests, await _request(visit)
    results = await requests.results(request.request_id)
    where = (visit.query("result"), visit.query("after"), PAGE_SIZE + 1)
    items = await requests.items(request.request_id, *where)
    corrected = await _corrected_input(visit, request)
    shown = corrected and visit.may(Role.PAYLOADS)
    return visit.page(
        "request",
        422 if problems else 200,
        request=request,
        action=actions.ACTIONS[request.action],
        results=results,
        left=sum(results[code] for code in bulk.to_do(request)),
        items=items[:PAGE_SIZE],
        more=len(items) > PAGE_SIZE,
        corrected=corrected is not None,
        new_input=await _decoded(visit.site.codec, corrected) if shown else None,
        problems=problems or {},
    )


async def _corrected_input(visit: Visit, request: Request) -> str | None:
    items = await visit.site.requests.items(request.request_id, "", "", 1)
    return items[0].value if items else None


async def _decoded(codec: StorageCodec, stored: str | None) -> Any:
    return None if stored is None else (await codec.decode(stored))[0]


async def confirm(visit: Visit) -> Response:
    request = await _request(visit)
    if not request.is_from(visit.user):
        raise HTTPException(403, "Only the person who made this preview can confirm it.")
    if request.stage is not Stage.PREVIEW:
        raise HTTPException(409, _TAKEN)
    if not visit.reason:
        return await show(visit, {"reason": "Say why. It is kept with each decision."})
    stage = Stage.WAITING if request.needs_approval else Stage.RUNNING
    orphans = visit.typed("orphans") == "yes"
    return await _move(visit, request, stage, reason=visit.reason, orphans=orphans)


async def approve(visit: Visit) -> Response:
    request = await _request(visit)
    if request.stage is not Stage.WAITING:
        raise HTTPException(409, _TAKEN)
    if request.is_from(visit.user):
        raise HTTPException(403, "You asked for this, so another person must approve it.")
    if await _corrected_input(visit, request) is not None:
        visit.require(Role.PAYLOADS)  # Nobody should approve what they cannot read.
    return await _move(visit, request, Stage.RUNNING, answered_by=visit.user)


async def decline(visit: Visit) -> Response:
    request = await _request(visit)
    if request.stage is not Stage.WAITING:
        raise HTTPException(409, _TAKEN)
    return await _move(visit, request, Stage.DECLINED, answered_by=visit.user)


async def go_on(visit: Visit) -> Response:
    request = await _request(visit)
    if not request.is_interrupted:
        raise HTTPException(409, _TAKEN)
    return await _move(visit, request, Stage.RUNNING)


async def _move(visit: Visit, request: Request, stage: Stage, **fields: Any) -> Response:
    hold = await visit.site.store.held_since()
    if stage is Stage.RUNNING and hold is not None and request.asked_at < hold:
        raise HTTPException(409, _RESTORED)
    if not await visit.site.requests.move(request, stage, **fields):
        raise HTTPException(409, _TAKEN)
    work = None
    if stage is Stage.RUNNING:
        work = BackgroundTask(bulk.carry_out, visit.site, await _request(visit))
        if request.size <= _AT_ONCE:
            await work()
            work = None
    return visit.redirect("request", work, id=request.request_id)


async def list_requests(visit: Visit) -> Response:
    requests = visit.site.requests
    waiting, recent = await requests.waiting(), await requests.recent()
    return visit.page("approvals", waiting=waiting, recent=recent, actions=actions.ACTIONS)


PAGES = [
    Page("GET", "approvals", list_requests),
    Page("GET", "request", show),
    Page("POST", "bulk", start, Role.DECIDE),
    Page("POST", "confirm", confirm, Role.DECIDE),
    Page("POST", "approve", approve, Role.DECIDE),
    Page("POST", "decline", decline, Role.DECIDE),
    Page("POST", "continue", go_on, Role.DECIDE),
]
