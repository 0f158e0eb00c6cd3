"""The templates, which escape all that they are given, and the ways in which values are shown."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from counterfoil.common.text import printable, trimmed
from counterfoil.control.console_app import words

MAX_SHOWN_CHARS = 20_000
_MAX_FIELDS = 60
# These cannot be encoded, or would make an id or an amount read as another.
_MISLEADING = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str)


def _instant(time: datetime | float) -> datetime:
    return time.astimezone(UTC) if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)


def _when(time: datetime | float) -> str:
    moment = _instant(time)
    return f"{moment.day} {moment:%b %Y, %H:%M:%S} UTC"


def _relative(time: datetime | float) -> str:
    seconds = (datetime.now(UTC) - _instant(time)).total_seconds()
    for unit, size in _UNITS:
        if abs(seconds) >= size:
            length = counted(round(abs(seconds) / size), unit)
            return f"{length} ago" if seconds > 0 else f"in {length}"
    return "just now" if seconds > -2 else "in under a minute"


def _fields(value: Any) -> list[tuple[str, str]]:
    """A value as rows of a name and a text. One that is not a small object is a single row."""
    named = isinstance(value, dict) and 0 < len(value) <= _MAX_FIELDS
    return [
        (str(name), trimmed(item if isinstance(item, str) else as_json(item), MAX_SHOWN_CHARS))
        for name, item in (value.items() if named else [("", value)])
    ]


def _spelled_out(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _MISLEADING.sub(lambda found: printable(found[0]), value)
    return value


TEMPLATES = Environment(
    loader=PackageLoader("counterfoil.control.console_app"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    finalize=_spelled_out,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["words"] = words
TEMPLATES.filters |= {
    "counted": counted,
    "fields": _fields,
    "number": "{:,}".format,
    "relative": _relative,
    "when": _when,
}
