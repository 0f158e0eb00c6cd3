"""Turns the columns that a user has picked into the arguments of `Control.reconcile`."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.forms import FormErrors, ValueForm
from counterfoil.control.console_app.visit import Visit

MATCHES = {"key": "Its key", "provider_key": "The provider key", "reference": "The reference"}
# The library's messages name options of the command line. These are their fields here.
_LABELS = {
    "key": "Column",
    "provider-key": "The provider key",
    "reference": "The reference",
    "receipt": "The provider's own id",
    "where": "Count only rows",
    "compare": "Check a field",
    "scale": "Multiply the column by",
    "output": "The result",
    "decimal": "Decimal mark",
    "date-format": "Date format",
    "time-zone": "Time zone",
    "encoding": "Text encoding",
    "since": "From",
    "until": "To",
    "complete": "The export is complete",
}


def in_the_forms_words(message: str) -> str:
    def label(found: re.Match[str]) -> str:
        return f"“{_LABELS[found[1]]}”" if found[1] in _LABELS else found[0]

    return re.sub(r"--([a-z][a-z-]*)", label, message)


def arguments(visit: Visit, output: ValueForm, uploaded_at: float) -> dict[str, Any]:
    """Raises `FormErrors`."""
    given, problems = visit.query, {}
    match = visit.choice("match", MATCHES) or "key"
    if not given("column"):
        problems["column"] = "Choose the column that names each write."
    parts = [given(name) for name in ("column", "column2", "column3") if given(name)]
    found: dict[str, Any] = {match: parts if match == "key" else given("column")}
    found["receipt"] = given("receipt") or None
    for first, second in (("where", "equals"), ("field", "against")):
        if bool(given(first)) != bool(given(second)):
            problems[second if given(first) else first] = "Give both of these, or neither."
    if given("where"):
        found["where"] = {given("where"): [part.strip() for part in given("equals").split(",")]}
    if given("field"):
        visit.require(Role.PAYLOADS)  # A comparison tells what the input holds.
        found["compare"] = {given("field"): given("against")}
        found["scale"] = {given("field"): given("scale")} if given("scale") else None
    found["output"] = {".".join(f.path): given(f.name) for f in output.fields if given(f.name)}
    found["decimal"] = visit.choice("decimal", (".", ",")) or None
    found["date_format"] = given("date_format") or None
    try:
        zone = _zone(given("zone"))
        # With none, a cell whose reading depends on it is refused, and is not guessed.
        found["time_zone"] = zone if given("zone") else None
    except (KeyError, ValueError, OSError):
        zone, problems["zone"] = UTC, "Give a name such as Europe/Berlin, or UTC."
    if given("complete"):
        found["complete"] = True
        for name in ("since", "until"):
            try:
                time = datetime.fromisoformat(given(name))
                found[name] = time if time.tzinfo else time.replace(tzinfo=zone)
            except ValueError:
                problems[name] = "Give a date and a time."
        if "until" in found and found["until"].timestamp() > uploaded_at:
            problems["until"] = "The file is older than this. Give the time when it was exported."
    elif given("since") or given("until"):
        problems["since"] = (
            "A period counts only if the export is complete. Tick that, or clear it."
        )
    if problems:
        raise FormErrors(problems)
    return found


def _zone(name: str) -> tzinfo:
    return UTC if name.upper() in ("", "UTC") else ZoneInfo(name)
