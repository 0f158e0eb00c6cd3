"""Puts all that is known about a record in one order of time."""

from datetime import datetime
from typing import Any, NamedTuple

from counterfoil.control.console_app import words
from counterfoil.control.console_app.site import Site
from counterfoil.control.views import RecordDetails
from counterfoil.core.values import State


class Event(NamedTuple):
    """`value` is a payload. `link` is the id of another record."""

    at: datetime
    title: str
    tone: str = "plain"
    by: str = ""
    text: str = ""
    value: Any = None
    link: str | None = None


async def timeline(site: Site, details: RecordDetails, payloads: bool) -> list[Event]:
    """Oldest first. Without `payloads`, it has no value and no error's message."""
    events = []
    for decision in details.decisions:
        title = words.DECISIONS.get(decision.kind) or decision.kind.replace("_", " ").capitalize()
        data = decision.data if payloads else None
        text = decision.reason
        if decision.kind.startswith("observed_"):
            code, _, names = text.partition(", ")
            text = f"{words.OBSERVED.get(code, '')} {words.sentence(names)}".strip()
        event = Event(decision.at, title, "person", decision.by, text, data)
        # The reason of this kind of decision is the id of the undo's own record.
        events.append(
            event._replace(text="", link=event.text or None) if decision.kind == "undone" else event
        )
    for attempt in details.history:
        if attempt.started_at is not None:
            cause = words.ATTEMPTS.get(attempt.cause, attempt.cause)
            events.append(Event(attempt.started_at, f"Attempt {attempt.number} began: {cause}"))
        if attempt.state is State.UNDONE and attempt.ended_at is not None:
            if not any(
                d.kind == "undone" and d.attempt == attempt.number for d in details.decisions
            ):
                events.append(Event(attempt.ended_at, "Closed, with nothing to reverse"))
        elif attempt.ended_at is not None:
            label = words.STATES[attempt.state]
            title = f"Attempt {attempt.number}: {label.text.lower()}"
            text = words.sentence(attempt.reason) if payloads else ""
            events.append(Event(attempt.ended_at, title, label.tone, text=text))
    if details.undo and details.undo.id and (undo := await site.control.get(details.undo.id)):
        for event in await timeline(site, undo, payloads):
            events.append(event._replace(title=f"Undo · {event.title}"))
    # The sort is stable, so a decision stays before what it brought about at the same moment.
    return sorted(events, key=lambda event: event.at)
