"""Validates times, and converts them for prepared commands and for the store."""

from datetime import UTC, datetime, timedelta

from counterfoil.core.errors import InvalidCommand

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The store keeps times as float seconds, which are exact to the microsecond until this date.
LATEST = datetime(2200, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LATEST_MICROS = (LATEST - EPOCH) // _MICROSECOND


def check_time(what: str, value: object) -> datetime:
    if type(value) is datetime and value.tzinfo is UTC and EPOCH <= value < LATEST:
        return value
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise InvalidCommand(
            f"INVALID_DELIVERY_WINDOW: {what} must be a datetime with a time zone, such as"
            f" datetime(2030, 1, 1, tzinfo=UTC), not {value!r:.80}"
        )
    if not EPOCH <= value < LATEST:
        raise InvalidCommand(f"INVALID_DELIVERY_WINDOW: {what} must be in the years 1970 to 2199")
    return value.astimezone(UTC)


def delivery_time(at: datetime | None, after: timedelta | None, now: datetime) -> datetime:
    if (at is None) == (after is None):
        raise InvalidCommand("Give either at= (a datetime) or after= (a timedelta).")
    if after is None:
        return check_time("at", at)
    if not isinstance(after, timedelta) or not timedelta(0) <= after < LATEST - now:
        raise InvalidCommand(
            "INVALID_DELIVERY_WINDOW: after must be a timedelta that is not negative and ends"
            f" before the year 2200, not {after!r:.80}"
        )
    return now + after


def to_micros(value: datetime) -> int:
    return (value - EPOCH) // _MICROSECOND


def from_micros(value: object) -> datetime:
    if type(value) is not int or not 0 <= value < _LATEST_MICROS:
        raise InvalidCommand(f"{value!r:.40} is not a time in microseconds")
    return EPOCH + timedelta(0, 0, value)


def from_seconds(value: float) -> datetime:
    return datetime.fromtimestamp(value, UTC)
