"""Reconciling: upload an export, pick its columns, read the findings, and apply them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import Response

from counterfoil.common.text import trimmed
from counterfoil.control.console_app import actions, ledger_form
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.forms import FormErrors, ValueForm
from counterfoil.control.console_app.pages.approvals import new_preview
from counterfoil.control.console_app.visit import PAGE_SIZE, Page, Visit
from counterfoil.control.describing import output_schema
from counterfoil.control.inbox import MAX_COUNT
from counterfoil.control.reconcile.report import Finding
from counterfoil.core.errors import Refused
from counterfoil.core.reconciling import Kind
from counterfoil.files import BadFile, open_input

_LISTED_OF_A_KIND = 100


async def show_start(visit: Visit, problems: dict[str, str] | None = None) -> Response:
    control, (finding, _, id) = visit.site.control, visit.query("after").partition(" ")
    found = await control.findings(after=(id, finding) if id else None, limit=PAGE_SIZE + 1)
    return visit.page(
        "reconcile",
        422 if problems else 200,
        problems=problems or {},
        commands=sorted(name for name in visit.site.decider.commands if _is_the_users(name)),
        findings=found[:PAGE_SIZE],
        more=len(found) > PAGE_SIZE,
        evidence=await control.evidence(limit=PAGE_SIZE),
    )


def _is_the_users(command: str) -> bool:
    return not command.startswith("counterfoil.")


def _command(visit: Visit, name: str) -> Callable[..., Any]:
    if name not in visit.site.decider.commands:
        raise HTTPException(400, "The console does not have the code of that command.")
    return visit.site.decider.commands[name]


async def upload(visit: Visit) -> Response:
    _command(visit, command := visit.typed("command"))
    file = visit.form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        return await show_start(visit, {"file": "Choose a file."})
    kept = await asyncio.to_thread(visit.site.uploads.save, visit.user, file.file)
    return visit.redirect("columns", command=command, file=kept, name=trimmed(file.filename, 100))


async def _file(visit: Visit) -> Path:
    return await asyncio.to_thread(visit.site.uploads.find, visit.user, visit.query("file"))


def _said(visit: Visit, path: Path, message: str) -> str:
    named = message.replace(str(path), visit.query("name") or "The file")
    return ledger_form.in_the_forms_words(named)


async def pick_columns(visit: Visit, problems: dict[str, str] | None = None) -> Response:
    command, path = _command(visit, visit.query("command")), await _file(visit)

    def read_header() -> list[str]:
        with open_input(str(path), encoding=visit.query("encoding") or None) as file:
            return file.columns()

    try:
        columns = await asyncio.to_thread(read_header)
    except BadFile as error:
        columns, problems = [], {"": _said(visit, path, str(error))}
    return visit.page(
        "columns",
        422 if problems else 200,
        problems=problems or {},
        columns=columns,
        matches=ledger_form.MATCHES,
        output=ValueForm(output_schema(command), "Result"),
    )


async def reconcile(visit: Visit) -> Response:
    """Shows the findings, and applies them when the form under them is sent."""
    site, apply = visit.site, visit.request.method == "POST"
    command, path = _command(visit, visit.query("command")), await _file(visit)
    listed: dict[str, list[Finding]] = defaultdict(list)
    absent: list[str] = []

    def keep(finding: Finding) -> None:
        if len(listed[finding.finding]) < _LISTED_OF_A_KIND:
            listed[finding.finding].append(finding)
        if finding.finding == Kind.NOT_HAPPENED and len(absent) < MAX_COUNT:
            absent.append(finding.id)

    try:
        output = ValueForm(output_schema(command), "Result")
        given = ledger_form.arguments(visit, output, path.stat().st_mtime)
        given |= {"apply": apply, "apply_absence": not site.second_person, "by": visit.user}
        with open_input(str(path), encoding=visit.query("encoding") or None) as file:
            report = await site.control.reconcile(command, file, on_finding=keep, **given)
    except FormErrors as errors:
        return await pick_columns(visit, errors.problems)
    except (BadFile, Refused, ValueError) as error:
        lines = [getattr(error, "message", str(error)), *getattr(error, "problems", ())]
        said = _said(visit, path, " ".join(lines))
        return await pick_columns(visit, {"": f"Nothing was changed. {said}"})
    request_id = None
    if apply and absent and site.second_person:
        request_id = await _ask_about(visit, absent, given["until"].timestamp())
    return visit.page(
        "findings",
        report=report,
        listed=listed,
        applied=apply,
        request_id=request_id,
        notes=[ledger_form.in_the_forms_words(note) for note in report.notes],
    )


async def _ask_about(visit: Visit, ids: list[str], until: float) -> str | None:
    """Saying that a write was not made needs a second person, even on the word of a file."""
    records = (await visit.site.read(ids))[0].values()
    # The export says nothing of a call that was made while it was being read.
    shown = {r.id: actions.seen(r) for r in records if r.claim and r.claim.deadline <= until}
    return await new_preview(visit, actions.NOT_HAPPENED, shown) if shown else None


async def dismiss(visit: Visit) -> Response:
    """Shows the form that marks a finding as dealt with, and does so when it is sent."""
    id, kind = visit.query("id"), visit.choice("finding", list(Kind))
    found = await visit.site.control.findings(id=id, finding=kind) if id and kind else []
    if not found:
        raise HTTPException(404, "That finding has been dealt with, or no longer holds.")
    record = (await visit.site.read([id]))[0].get(id)
    if visit.site.second_person and record and actions.DISMISS.can_repeat(record):
        # Its flag goes with it, and the record's own form asks for the second person.
        return visit.redirect("decide", id=id, action="dismiss", seen=actions.seen(record))
    problems = {}
    if visit.request.method == "POST" and not visit.reason:
        problems = {"reason": "Say what you found. It is kept with your name."}
    elif visit.request.method == "POST":
        try:
            await visit.site.control.dismiss(id, kind, by=visit.user, reason=visit.reason)
        except Refused:
            raise HTTPException(409, "That finding has changed. Look at it again.") from None
        return visit.redirect("reconcile", done="dismissed")
    return visit.page("finding", 422 if problems else 200, finding=found[0], problems=problems)


PAGES = [
    Page("GET", "reconcile", show_start),
    Page("POST", "upload", upload, Role.DECIDE, takes_upload=True),
    Page("GET", "columns", pick_columns, Role.DECIDE),
    Page("GET", "findings", reconcile, Role.DECIDE),
    Page("POST", "findings", reconcile, Role.DECIDE),
    Page("GET", "finding", dismiss, Role.DECIDE),
    Page("POST", "finding", dismiss, Role.DECIDE),
]
