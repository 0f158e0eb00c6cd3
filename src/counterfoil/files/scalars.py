"""Text to numbers, truth values and dates. What could be read in two ways is refused."""

import math
import re
from decimal import Decimal

from counterfoil.files.rows import quoted

_PLAIN = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(?P<exponent>[eE][+-]?[0-9]{1,3})?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}")
_GROUPING = "' \u00a0\u202f\u2019"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIMES = (
    ("date", _DAY, "2031-05-17"),
    ("date-time", _DAY, "2031-05-17T09:00:00Z"),
    ("time", r"[0-9]{2}:[0-9]{2}", "09:00:00"),
    ("duration", r"-?P|[0-9]+:[0-9]{2}:[0-9]{2}", "PT1H30M or 01:30:00"),
)
TIME_FORMATS = frozenset(kind for kind, _, _ in _TIMES)


def number(text: str, mark: str | None, *, rounded: bool = False) -> Decimal:
    """`mark` is the decimal mark, if the user has said. A `rounded` number may have an exponent."""
    plain = text.strip().replace("\u2212", "-")
    if mark is not None:
        whole, _, fraction = plain.partition(mark)
        separators = re.escape(_GROUPING + ",.".replace(mark, ""))
        if re.fullmatch(rf"[+-]?[1-9][0-9]{{0,2}}([{separators}][0-9]{{3}})+", whole):
            whole = re.sub(f"[{separators}]", "", whole)
        if "." in whole:
            raise ValueError(f"{quoted(text)} is not a number with --decimal {mark}")
        plain = f"{whole}.{fraction}" if mark in plain else whole
    elif _MAYBE_THOUSANDS.fullmatch(plain):
        raise ValueError(
            f"{quoted(text)} may be a fraction or thousands. Name the decimal mark with "
            "--decimal . or --decimal ,"
        )
    found = _PLAIN.fullmatch(plain) if len(plain) <= 1000 else None
    if found is None:
        if mark is None and re.fullmatch(rf"[+-]?[0-9][0-9.,{_GROUPING}]*", plain):
            raise ValueError(
                f"{quoted(text)} has separators. Name the decimal mark with --decimal . or "
                "--decimal ,"
            )
        raise ValueError(f"{quoted(text)} is not a number. Write digits only, with no unit")
    if found["exponent"] and not rounded:
        raise ValueError(f"{quoted(text)} may have been rounded by a spreadsheet. Write it in full")
    if not math.isfinite(float(plain)) and rounded:
        raise ValueError(f"{quoted(text)} is too large")
    return Decimal(plain)


def whole_number(value: Decimal) -> int:
    if value != value.to_integral_value():
        raise ValueError(f"{quoted(str(value))} is not a whole number")
    return int(value)


def truth(text: str) -> bool:
    word = text.strip().lower()
    if word not in ("true", "yes", "y", "1", "false", "no", "n", "0"):
        raise ValueError(f"{quoted(text)} is neither true nor false")
    return word in ("true", "yes", "y", "1")


def iso_time(value: object, kind: str) -> str:
    """Left alone, pydantic would read 20310517 as seconds since 1970."""
    text = value.strip() if isinstance(value, str) else ""
    text = re.sub(r"^([0-9]{4})/([0-9]{2})/", r"\1-\2-", text)
    for name, start, example in _TIMES:
        if name == kind and not re.match(start, text):
            raise ValueError(f"{quoted(str(value))} is not ISO 8601. Write it as {example}")
    return text
