"""The inbox, the records of one of its lines, and search."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from counterfoil.control import inbox
from counterfoil.control.console_app import actions, words
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.visit import PAGE_SIZE, Page, Visit
from counterfoil.control.inbox import FLAGS, Pile
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.engine.outcome_codec import decode_error

_MAX_CAUSES = 5


class Cause(NamedTuple):
    """Why a record stopped. `name` holds no user data. `detail` is the error's own message."""

    name: str
    detail: str = ""


class Line(NamedTuple):
    """Records of one command that stopped for one cause. With no `cause`, for several."""

    command: str
    kind: str
    cause: str
    title: str
    detail: str
    size: int
    exact: bool
    oldest: float
    needs_a_person: bool


async def causes(visit: Visit, kind: str, records: Sequence[Record]) -> list[Cause]:
    """An error's message is left out for those who may not see payloads, as it can quote one."""
    if kind == FLAGS:
        return [Cause("; ".join(map(words.flag_meaning, r.flags))) for r in records]
    codec, shown = visit.site.codec, visit.may(Role.PAYLOADS)
    errors = {text: await decode_error(codec, text) for text in {r.error for r in records}}
    found = []
    for record in records:
        error = errors[record.error]
        name = words.sentence(record.reason or "") or (error and error.type) or "No cause recorded"
        found.append(Cause(name, error.message if error and shown else ""))
    return found


async def _lines(visit: Visit, pile: Pile) -> list[Line]:
    groups: dict[tuple[str, bool], list[tuple[Record, Cause]]] = defaultdict(list)
    found = await causes(visit, pile.kind, pile.records)
    names = Counter(cause.name for cause in found)
    needs = [inbox.needs_a_person(pile, record) for record in pile.records]
    # A sample cannot tell how the whole pile divides, so it stays one line.
    split = pile.is_whole and len(names) <= _MAX_CAUSES
    for record, cause, need in zip(pile.records, found, needs, strict=True):
        groups[cause.name if split else "", need if pile.is_whole else any(needs)].append(
            (record, cause)
        )
    lines = []
    for (name, need), members in groups.items():
        commonest = name or names.most_common(1)[0][0]
        title = commonest if name or len(names) == 1 else f"{commonest}, and other causes"
        details = Counter(cause.detail for _, cause in members if cause.name == commonest)
        size = len(members) if pile.is_whole else pile.size
        exact = pile.is_whole or len(set(needs)) == 1
        about = (title, details.most_common(1)[0][0], size, exact, members[0][0].updated_at, need)
        lines.append(Line(pile.command, pile.kind, name, *about))
    return lines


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
        hold=await site.store.held_since(),
        max_count=inbox.MAX_COUNT,
        refused_days=inbox.REFUSED_DAYS,
    )


async def in_group(visit: Visit) -> tuple[Pile, Counter[str], list[tuple[Record, Cause]]]:
    """The pile that the address names, the size of each of its causes, and the chosen records."""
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
    found, chosen = await causes(visit, kind, records), visit.query("cause")
    rows = [row for row in zip(records, found, strict=True) if chosen in ("", row[1].name.strip())]
    return pile, Counter(cause.name for cause in found), rows


async def show_group(visit: Visit) -> Response:
    pile, sizes, rows = await in_group(visit)
    start = visit.number("start")
    page = rows[start : start + PAGE_SIZE]
    _, at = await visit.site.read([])
    offered = [
        action
        for action in actions.ON_RECORDS.values()
        if any(action.refusal(record, at) in (None, "too_early") for record, _ in page)
    ]
    return visit.page(
        "group",
        pile=pile,
        causes=sizes.most_common(12),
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
