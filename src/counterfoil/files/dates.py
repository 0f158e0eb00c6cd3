"""Rewrites dates and times, as people write them, in ISO 8601. It never guesses."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from counterfoil.files.rows import quoted

FORMATS = frozenset({"date", "date-time", "time", "duration"})
"""The JSON Schema formats that `DateReader` reads."""

# The calendar module's names follow the locale, and a file must read alike on every machine.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DIRECTIVES = {"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "DD": "%d"}
_SAMPLE = datetime(2031, 11, 27, 21, 45, tzinfo=UTC)
_MAX_CHARS = 100

_ISO_DATE_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII
)
_ISO_DURATION = re.compile(r"-?P|\d+:\d\d:\d\d", re.ASCII)
_TIME_OF_DAY = re.compile(
    r"""(?:(?<=\d)[t_]|(?<![\d:.]))(?P<hour>\d{1,2})(?=:|\ ?[ap]\.?m\b)
    (?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?
    (?:\ ?(?P<half>[ap])\.?m\b\.?)?
    (?:\ ?(?P<utc>z|utc|gmt)\b)?
    (?:\ ?(?P<offset>[+-]\d\d)(?::?(?P<offset_minutes>\d\d))?)?(?![\d:])""",
    re.ASCII | re.VERBOSE,
)
_FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|at|the)\b|[,./年月日-]")


class DateReader:
    """Reads the dates of one file, and holds them all to one order of day and month.

    Args:
        date_format: How the file writes dates, as `DD/MM/YYYY` or in the directives of `strptime`.

    Raises:
        ValueError: `date_format` does not describe a whole date.
    """

    def __init__(self, date_format: str | None = None) -> None:
        self.format = None if date_format is None else _strptime_format(date_format)
        order = re.match(r"[^yY]*?%([dm]).*%[dm]", self.format or "")
        self._order_is_given = order is not None
        self._day_first = order[1] == "d" if order else None
        self._decided_by = f"--date-format {date_format}"

    def read(self, text: str, kind: str) -> str:
        """`text` in ISO 8601, for a field whose format is `kind`. Raises `ValueError`."""
        text = text.strip()
        if kind == "duration":
            if not _ISO_DURATION.match(text):
                raise ValueError(f"{quoted(text)} is not ISO 8601. Write it as PT1H30M or 01:30:00")
            return text
        if kind == "time":
            found = _TIME_OF_DAY.fullmatch(_plain(text))
            if found is None:
                raise ValueError(f"{quoted(text)} is not a time of day. Write it as 09:00:00")
            return _iso_time(found, text)
        if _ISO_DATE_TIME.fullmatch(text):
            return text
        if parsed := self._by_format(text):
            has_time = re.search("%[HIXc]", self.format or "")
            return (parsed if has_time else parsed.date()).isoformat()
        plain = _plain(text)
        if found := _TIME_OF_DAY.search(plain):
            rest = f"{plain[: found.start()]} {plain[found.end() :]}".strip(" ,")
            return f"{self._date(rest, text)}T{_iso_time(found, text)}"
        return self._date(plain, text).isoformat()

    def _by_format(self, text: str) -> datetime | None:
        if self.format is None:
            return None
        # `strptime` allows one-digit days and months, so 1122031 would have two readings.
        if text.isdigit() and len(text) != len(_SAMPLE.strftime(self.format)):
            return None
        with suppress(ValueError):
            return datetime.strptime(text, self.format)
        return None

    def _date(self, plain: str, text: str) -> date:
        """The date in `plain`, which is `text` without its time of day."""
        if parsed := self._by_format(plain):
            return parsed.date()
        words = re.findall(r"[0-9]+|[^\s0-9]+", _FILLER.sub(" ", plain))
        weekday = next((word for word in words if _position(word, _WEEKDAYS)), None)
        parts = self._year_month_day([word for word in words if word != weekday], text)
        try:
            day = date(*parts)
        except ValueError:
            raise ValueError(f"{quoted(text)} is not a day of the calendar") from None
        if weekday and _position(weekday, _WEEKDAYS) != day.isoweekday():
            raise ValueError(f"{quoted(text)} is a {_WEEKDAYS[day.weekday()].title()}")
        return day

    def _year_month_day(self, words: list[str], text: str) -> tuple[int, int, int]:
        shape = "".join(map(_shape, words))
        numbers = [_position(word, _MONTHS) or int(word) for word in words if "?" not in shape]
        match shape, numbers:
            case "Ynn" | "YMn", [year, month, day]:
                return year, month, day
            case "nMY", [day, month, year]:
                return year, month, day
            case "MnY", [month, day, year]:
                return year, month, day
            case "nnY", [first, second, year]:
                day_first = first == second or self._is_day_first(first, second, text)
                return (year, second, first) if day_first else (year, first, second)
        why = "cannot be read as a date"
        if shape in ("nnn", "nMn", "Mnn"):
            why = "has no year of four digits"
        elif shape.count("Y") == 1 and "?" in shape and ":" in text:
            why = "has a time zone or a word that is not known. Write a zone as Z or +02:00"
        raise ValueError(
            f"{quoted(text)} {why}. Write the date as 2031-05-17, or say how it is written with "
            "--date-format"
        )

    def _is_day_first(self, first: int, second: int, text: str) -> bool:
        if min(first, second) == 0 or min(first, second) > 12:
            return True  # Neither order gives a date, and the caller reports that.
        if max(first, second) <= 12:
            # Other rows are no proof: a spreadsheet swaps day and month only where both are valid.
            if not self._order_is_given:
                raise ValueError(
                    f"{quoted(text)} may have the day or the month first. Say which with "
                    "--date-format DD/MM/YYYY or --date-format MM/DD/YYYY"
                )
            return bool(self._day_first)
        day_first = first > 12
        if self._day_first is None:
            self._day_first, self._decided_by = day_first, f"the earlier {quoted(text)}"
        if day_first != self._day_first:
            here, there = ("day", "month") if day_first else ("month", "day")
            raise ValueError(
                f"{quoted(text)} has the {here} first, and {self._decided_by} has the {there} "
                "first. Write every date in one order, or as 2031-05-17"
            )
        return day_first


def _strptime_format(given: str) -> str:
    form = given
    if "%" not in given:
        form = re.sub(r"\bD\b|\bM\b", lambda letter: letter[0] * 2, given.upper())
        form = re.sub("|".join(_DIRECTIVES), lambda name: _DIRECTIVES[name[0]], form)
    with suppress(ValueError, re.error):
        parsed = datetime.strptime(_SAMPLE.strftime(form), form)
        whole = parsed.date() == _SAMPLE.date() and parsed.hour in (0, _SAMPLE.hour)
        # `strptime` drops a zone's name, and year-day-month cannot be told from ISO 8601.
        if whole and not re.search("%Z|%Y.*%d.*%m", form):
            return form
    raise ValueError(f"{quoted(given)} is not a date format, such as DD/MM/YYYY or %m/%d/%y")


def _plain(text: str) -> str:
    """`text` in lower case with single spaces, or nothing if it is too long for a date."""
    return " ".join(text.lower().split()) if len(text) <= _MAX_CHARS else ""


def _position(word: str, names: tuple[str, ...]) -> int:
    """Which of `names` is `word` or begins with it, counted from 1. It is 0 if there is none."""
    found = (at for at, name in enumerate(names, 1) if len(word) >= 3 and name.startswith(word))
    return next(found, 0)


def _shape(word: str) -> str:
    """Y for a year, n for a day's or a month's number, M for a month's name, and else ?."""
    if word.isascii() and word.isdigit():
        return {1: "n", 2: "n", 4: "Y"}.get(len(word), "?")
    return "M" if _position(word, _MONTHS) else "?"


def _iso_time(found: re.Match[str], text: str) -> str:
    if re.fullmatch(r"\d?\d:\d\d ?-\d\d:\d\d", found[0]):
        raise ValueError(f"{quoted(text)} may be a span of time. Write a time zone as -0500")
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(f"{quoted(text)} has am or pm, so its hour must be from 1 to 12")
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    zone = "Z" if found["utc"] else ""
    if found["offset"]:
        zone = f"{found['offset']}:{found['offset_minutes'] or '00'}"
    second = (found["second"] or "00").replace(",", ".")
    return f"{hour:02}:{found['minute'] or '00'}:{second}{zone}"
