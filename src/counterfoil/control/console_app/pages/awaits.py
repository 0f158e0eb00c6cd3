"""The awaits that are open, and the form that answers one."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from counterfoil.awaits.rules import AnswerResult
from counterfoil.awaits.views import AnswerRefused
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.forms import FormErrors, ValueForm
from counterfoil.control.console_app.visit import PAGE_SIZE, Page, Visit


async def list_awaits(visit: Visit) -> Response:
    filters = {name: visit.query(name) or None for name in ("step", "assignee", "tenant", "after")}
    found = await visit.site.control.awaits(limit=PAGE_SIZE + 1, **filters)
    more, filtered = len(found) > PAGE_SIZE, any(filters.values())
    return visit.page("awaits", rows=found[:PAGE_SIZE], more=more, filtered=filtered)


async def show_await(visit: Visit) -> Response:
    """Shows an await, and answers it when its form is sent."""
    control = visit.site.control
    if (found := await control.get_await(visit.query("id"))) is None:
        raise HTTPException(404, "There is no such await.")
    form, problems = ValueForm(found.schema or {}, "Answer"), {}
    if visit.request.method == "POST":
        try:
            done = await control.complete(found.id, payload=form.read(visit.typed), by=visit.user)
            if done.result is AnswerResult.COMPLETED:
                return visit.redirect("await", id=found.id, done="answered")
            problems = {"": f"Your answer was not used. {done.message}"}
        except FormErrors as errors:
            problems = errors.problems
        except AnswerRefused as refused:
            problems = {"": refused.message}
        found = await control.get_await(found.id) or found
    return visit.page("await", 422 if problems else 200, item=found, form=form, problems=problems)


PAGES = [
    Page("GET", "awaits", list_awaits),
    Page("GET", "await", show_await),
    Page("POST", "await", show_await, Role.DECIDE),
]
