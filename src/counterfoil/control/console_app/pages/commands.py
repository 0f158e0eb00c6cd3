"""Each command's counts and recent outcomes, what holds writes back, and the pause switch."""

from collections import defaultdict

from starlette.exceptions import HTTPException
from starlette.responses import Response

from counterfoil.control.console_app import chart
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.visit import Page, Visit
from counterfoil.core.values import PARKED

_NO_SUCH_NAME = "That cannot be the name of a command or a limit."


async def list_commands(visit: Visit) -> Response:
    site = visit.site
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for command, state, size, _ in await site.control.stats():
        counts[command][state] = size
    _, at = await site.read([])
    charts = await chart.recent_outcomes(site.store, at.now)
    gates = await site.control.limits()
    paused = {gate.name for gate in gates if gate.kind == "pause"}
    # Those with something unsettled come first.
    ordered = sorted(counts.items(), key=lambda pair: (PARKED.isdisjoint(pair[1]), pair[0]))
    return visit.page(
        "commands", counts=ordered, charts=charts, chart=chart, gates=gates, paused=paused
    )


async def pause(visit: Visit) -> Response:
    """Shows the form, and pauses when it is sent."""
    problems = {}
    if visit.request.method == "POST":
        try:
            await visit.site.control.pause(visit.query("name"), by=visit.user, reason=visit.reason)
            return visit.redirect("commands", done="paused")
        except ValueError:
            problems = {"": _NO_SUCH_NAME}
    return visit.page("pause", 422 if problems else 200, problems=problems)


async def resume(visit: Visit) -> Response:
    try:
        await visit.site.control.resume(visit.query("name"))
    except ValueError:
        raise HTTPException(400, _NO_SUCH_NAME) from None
    return visit.redirect("commands", done="resumed")


PAGES = [
    Page("GET", "commands", list_commands),
    Page("GET", "pause", pause, Role.ADMINISTER),
    Page("POST", "pause", pause, Role.ADMINISTER),
    Page("POST", "resume", resume, Role.ADMINISTER),
]
