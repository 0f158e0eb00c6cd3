"""Each command's counts and recent outcomes."""

from collections import defaultdict

from starlette.responses import Response

from counterfoil.control.console_app import chart
from counterfoil.control.console_app.visit import Page, Visit


async def list_commands(visit: Visit) -> Response:
    site = visit.site
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for command, state, size, _ in await site.control.stats():
        counts[command][state] = size
    _, at = await site.read([])
    charts = await chart.recent_outcomes(site.store, at.now)
    return visit.page("commands", counts=counts, charts=charts, chart=chart)


PAGES = [Page("GET", "commands", list_commands)]
