"""The inbox, the records of one of its lines, and search."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from counterfoil.common.text import trimmed
from counterfoil.control import inbox
from counterfoil.control.console_app import actions, causes
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.causes import Cause
from counterfoil.control.console_app.visit import PAGE_SIZE, Page, Visit
from counterfoil.control.inbox import FLAGS, Pile
from counterfoil.core.errors import RefusalCode
from counterfoil.core.record import Record
from counterfoil.core.values import State

_MAX_CAUSES = 5


class Line(NamedTuple):
    """Records of one command that stopped for one cause. With no `cause`, for several."""

    command: str
    kind: str
    cause: str
    title: str
    size: int
    exact: bool
    oldest: float
    needs_a_person: bool


async def _causes(visit: Visit, kind: str, records: Sequence[Record]) -> list[Cause]:
    if kind == FLAGS:
        return list(map(causes.of_flags, records))
    return await causes.causes(visit.site.codec, records, visit.may(Role.PAYLOADS))


def _title(found: Sequence[Cause]) -> str:
    """The commonest cause, and whether there are others."""
    wordings = Counter(cause.wording for cause in found)
    commonest = wordings.most_common(1)[0][0]
    text = next(cause.text for cause in found if cause.wording == commonest)
    return trimmed(text, 140) + (", and others" if len(wordings) > 1 else "")


async def _lines(visit: Visit, pile: Pile) -> list[Line]:
    found = await _causes(visit, pile.kind, pile.records)
    keys, needs = causes.keys(found), [inbox.needs_a_person(pile, r) for r in pile.records]
    exact = pile.is_whole or len(set(needs)) == 1
    # A sample cannot tell how the whole pile divides, so it stays one line.
    if not pile.is_whole or len(set(keys)) > _MAX_CAUSES:
        keys = [""] * len(keys)
    if not pile.is_whole:
        needs = [any(needs)] * len(needs)
    groups: dict[tuple[str, bool], list[int]] = defaultdict(list)
    for index, group in enumerate(zip(keys, needs, strict=True)):
        groups[group].append(index)
    return [
        Line(
            pile.command,
            pile.kind,
            key,
            _title([found[index] for index in members]),
            len(members) if pile.is_whole else pile.size,
            exact,
            pile.records[members[0]].updated_at,
            need,
        )
        for (key, need), members in groups.items()
    ]


async def show_inbox(visit: Visit) -> Response:
    site, kind, command = visit.site, visit.choice("kind", inbox.KINDS), visit.query("command")
    piles = await site.inbox.piles()
    lines = [
        line
        for pile in piles
        if kind in ("", pile.kind) and command in ("", pile.command)
        for line in await _lines(visit, pile)
    ]
    lines.sort(key=lambda line: line.oldest)
    rest = [line for line in lines if not line.needs_a_person]
    return visit.page(
        "inbox",
        needing=[line for line in lines if line.needs_a_person],
        automatic=[line for line in rest if line.kind != State.DLQ],
        refused=[line for line in rest if line.kind == State.DLQ],
        commands=sorted({pile.command for pile in piles} | ({command} - {""})),
        kinds=inbox.KINDS,
        approvals=await site.requests.waiting(),
        gates=[gate for gate in await site.control.limits() if gate.kind != "limit"],
        has_findings=bool(await site.control.findings(limit=1)),
        has_awaits=bool(await site.control.awaits(limit=1)),
        hold=await site.store.held_since(),
        max_count=inbox.MAX_COUNT,
        refused_days=inbox.REFUSED_DAYS,
    )


async def in_group(visit: Visit) -> tuple[Pile, list[Cause], list[tuple[Record, Cause]]]:
    """The pile that the address names, the causes in it, and the chosen records."""
    kind, command = visit.choice("kind", inbox.KINDS), visit.query("command")
    if not kind or not command:
        raise HTTPException(400, "The address must name a command and a kind.")
    pile = await visit.site.inbox.pile(command, kind)
    automatic = bool(visit.choice("automatic", ["yes"]))
    records = [
        record
        for record in pile.records
        if kind == State.DLQ or inbox.needs_a_person(pile, record) != automatic
    ]
    found, chosen = await _causes(visit, kind, records), visit.query("cause")
    pairs = zip(records, found, strict=True)
    return (
        pile,
        found,
        [(r, cause) for r, cause in pairs if chosen in ("", cause.kind, cause.wording)],
    )


async def show_group(visit: Visit) -> Response:
    pile, found, rows = await in_group(visit)
    groups = defaultdict(list)
    for key, cause in zip(causes.keys(found), found, strict=True):
        groups[key].append(cause)
    largest = sorted(groups, key=lambda key: -len(groups[key]))[: 2 * _MAX_CAUSES]
    start = visit.number("start")
    page = rows[start : start + PAGE_SIZE]
    _, at = await visit.site.read([])
    offered = [
        action
        for action in actions.ON_RECORDS.values()
        if any(
            action.refusal(record, at) in (None, RefusalCode.TOO_EARLY)
            and not actions.is_pointless(action, record)
            for record, _ in page
        )
    ]
    return visit.page(
        "group",
        pile=pile,
        causes=[(key, _title(groups[key]), len(groups[key])) for key in largest],
        rows=page,
        total=len(rows),
        start=start,
        page_size=PAGE_SIZE,
        offered=offered,
        seen=actions.seen,
        capped=pile.size >= inbox.MAX_COUNT,
    )


async def search(visit: Visit) -> Response:
    text = visit.query("q")
    found = await visit.site.inbox.search(text, PAGE_SIZE + 1) if text else []
    if len(found) == 1:
        return visit.redirect("record", id=found[0].id)
    return visit.page("search", text=text, rows=found[:PAGE_SIZE], more=len(found) > PAGE_SIZE)


async def list_records(visit: Visit) -> Response:
    command, state = visit.query("command"), visit.choice("state", list(State))
    found = await visit.site.control.list(
        command=command or None,
        state=state or None,
        after=visit.query("after") or None,
        limit=PAGE_SIZE + 1,
    )
    more = len(found) > PAGE_SIZE
    return visit.page("records", rows=found[:PAGE_SIZE], more=more, states=list(State))


PAGES = [
    Page("GET", "", show_inbox),
    Page("GET", "group", show_group),
    Page("GET", "search", search),
    Page("GET", "records", list_records),
]
