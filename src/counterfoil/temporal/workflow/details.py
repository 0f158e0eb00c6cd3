"""What the Temporal UI shows: an activity's summary, and a parked workflow's details."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from counterfoil.common.text import code_span, trimmed
from counterfoil.core.values import PARKED, State
from counterfoil.temporal import wire

_MAX_SHOWN = 10
# The server refuses a summary of over 400 bytes, and a codec adds to what it is given.
_SUMMARY_BYTES = 200
# The timeline shows a summary as it is, backticks and all, and other pages read it as Markdown.
_NOT_MARKDOWN = re.compile(r"(?!.*www\.)[a-z0-9]+(?:(?:: |[-_.: ])[a-z0-9]+)*", re.I | re.ASCII)

_Paragraphs = Callable[[dict[str, Any]], list[str]]
_SECTIONS: dict[str, _Paragraphs] = {}


def add_section(state: str, paragraphs: _Paragraphs) -> None:
    """Let a feature write the details of its own steps, which it lists under `state`."""
    _SECTIONS[state] = paragraphs


def summary(label: str, own: str | None) -> str | None:
    """The user's `own` summary, followed by as much of `label` as fits."""
    prefix = f"{own} " if own else ""
    for limit in (180, 120, 60, 30):
        shown = trimmed(label, limit)
        text = prefix + (shown if _NOT_MARKDOWN.fullmatch(shown) else code_span(shown))
        if len(json.dumps(text)) <= _SUMMARY_BYTES:
            return text
    return own


def parked_details(entries: Iterable[dict[str, Any]]) -> str:
    """Markdown with headings and code only, since the UI does not draw tables well."""
    waiting = [entry for entry in entries if entry["state"] != "RUNNING"]
    sections = [_section(entry) for entry in waiting[:_MAX_SHOWN]]
    if len(waiting) > _MAX_SHOWN:
        more = len(waiting) - _MAX_SHOWN
        sections.append(f"And {more} more: run the query `{wire.STEPS_QUERY}`.")
    return "\n\n".join(sections)


def _section(entry: dict[str, Any]) -> str:
    if cause := entry.get("held_back"):
        advice = code_span(entry["next"]) if cause == "pause" else "No signal is needed."
        return (
            f"### {code_span(entry['id'])} is held back\n\n{code_span(entry['reason'])}\n\n"
            f"It asks again at {entry['until']}. {advice}"
        )
    paragraphs = _SECTIONS.get(entry["state"], _command_paragraphs)(entry)
    return "\n\n".join([f"### {code_span(entry['id'])} is {entry['state']}", *paragraphs])


def _command_paragraphs(entry: dict[str, Any]) -> list[str]:
    state, lines = entry["state"], []
    if entry["reason"]:
        lines.append(f"Attempt {entry['attempt']}: {code_span(trimmed(entry['reason'], 500))}")
    if entry.get("refused"):
        lines.append(f"The last signal was refused: {code_span(entry['refused'])}")
    if state == State.ACCEPTED:
        lines.append("It waits for the provider to finish. No signal is needed.")
    elif entry.get("automatic"):
        lines.append("It is recovering by itself. No signal is needed.")
    elif state == State.FAILED_RETRYABLE:
        lines.append(
            f"Nothing was written. Fix the cause, then send the signal `{wire.RETRY_SIGNAL}` "
            "with no payload."
        )
    elif state in PARKED:
        first = "Check the provider" if state == State.AMBIGUOUS else "Do what it asks"
        # No outcome is filled in, so that pasting it unread decides nothing.
        payload = {"command_id": entry["id"], "attempt": entry["attempt"], "outcome": "?"}
        lines += [
            f"{first}, then send the signal `{wire.RESOLVE_SIGNAL}` with this payload. Set the "
            "outcome to `happened` (and give the output), `not_happened` or `abandon`.",
            code_span(json.dumps(payload | {"output": None, "by": "", "reason": ""})),
        ]
    else:
        lines.append(code_span(entry["next"]))
    return lines
