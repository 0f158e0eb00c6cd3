"""The stored form of a record. What people query has a column, and the rest is JSON in `detail`.

This file fixes the order of the columns and of each list, whatever the order of a class's fields.
A later release may add keys to `detail`, and items to the end of its lists. This release ignores
them, and writes them back.

A worker of release 0.1 drops the keys of `detail` that it does not know, but leaves new columns
alone. So each field that `Record` gains is stored in `extra_detail`, as pydantic's JSON for it.
"""

import json
from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Any, get_type_hints

from pydantic import TypeAdapter
from pydantic_core import to_json

from counterfoil.core.record import (
    AmbiguityState,
    BackoffSchedule,
    CallGuarantees,
    Cause,
    Claim,
    Flag,
    Record,
    Waiter,
)
from counterfoil.core.values import State
from counterfoil.core.waiters import due_at

DECODE_ERRORS = (ValueError, TypeError, AttributeError, LookupError, RecursionError)


class _ListFormat:
    """A named tuple that is stored as a JSON list of `fields`.

    The first `identity` items say which claim, waiter or other thing the list describes. Items
    from a later release are written back for as long as those stay the same.
    """

    def __init__(self, kind: type, fields: str, identity: int) -> None:
        self._kind, self._fields, self._identity = kind, fields.split(), identity
        self.encode = attrgetter(*self._fields)

    def decode(self, items: Any) -> Any:
        if not isinstance(items, list) or len(items) < len(self._fields):
            raise ValueError("The list is too short.")
        return self._kind(**dict(zip(self._fields, items, strict=False)))

    def is_extended(self, items: Sequence[Any] | None) -> bool:
        return items is not None and len(items) > len(self._fields)

    def extend(self, items: Sequence[Any], candidates: Sequence[Any]) -> list[Any]:
        """`items`, followed by the unknown items of the stored list for the same thing."""
        for stored in candidates:
            if stored and list(items[: self._identity]) == stored[: self._identity]:
                return [*items, *stored[len(self._fields) :]]
        return list(items)


_CLAIM = _ListFormat(Claim, "token at deadline step activity activity_try", identity=1)
_TERMS = _ListFormat(CallGuarantees, "resend_within settle backoff target", identity=2)
_BACKOFF = _ListFormat(BackoffSchedule, "attempts initial factor maximum", identity=4)
_UNKNOWN = _ListFormat(
    AmbiguityState, "since quiet_at resend_after lookup_at lookups looking", identity=1
)
_WAITER = _ListFormat(Waiter, "namespace workflow_id step seen", identity=3)
_LISTS = {"claim": _CLAIM, "terms": _TERMS, "unknown": _UNKNOWN}
_BACKOFF_INDEX = 2

# These columns come first. `waiters`, `detail`, `due_at` and `ADDED_COLUMNS` follow them.
_COLUMNS = (
    *("id", "command", "state", "attempt", "generation", "provider_key", "fingerprint"),
    *("input", "output", "error", "reason", "flag", "workflow_id"),
    *("created_at", "updated_at", "version"),
)
ADDED_COLUMNS = ("extra_detail", "extra_flags", "reference")
_FIRST_ADDED = Record._fields.index("extra_flags")
# Every other field is a key of `detail` or `extra_detail`, unless it has its default.
_DEFAULTS = Record._field_defaults
_DETAIL = {
    k: _DEFAULTS[k] for k in Record._fields[:_FIRST_ADDED] if k not in (*_COLUMNS, "waiters")
}
_EXTRA = {k: _DEFAULTS[k] for k in Record._fields[_FIRST_ADDED:] if k not in ADDED_COLUMNS}
_NOTHING_ADDED = tuple(_DEFAULTS[k] for k in Record._fields[_FIRST_ADDED:])
_column_values, _detail_values = attrgetter(*_COLUMNS), attrgetter(*_DETAIL)


class _ExtendedRecord(Record):
    """A record whose row holds more than this release knows, with that row's JSON."""

    stored_detail: dict[str, Any] | None = None
    stored_waiters: Sequence[Any] = ()
    unknown_extra: dict[str, Any] | None = None
    unknown_flags: Sequence[str] = ()


def encode(value: Any) -> str:
    """`value` as compact JSON."""
    try:
        return to_json(value).decode()  # This is several times as fast as the standard library.
    except ValueError:  # The value has a lone surrogate.
        return json.dumps(value, separators=(",", ":"))


def successor(stored: Record | None, record: Record) -> Record:
    """`record` as the next version of `stored`, with whatever unknown data that has."""
    record = record._replace(version=stored.version + 1 if stored else 1)
    if isinstance(stored, _ExtendedRecord):
        return _extended(record, **vars(stored))
    return record


def to_row(record: Record) -> tuple[Any, ...]:
    """The values of the `records` table's columns, in order."""
    detail = {
        key: value
        for (key, unset), value in zip(_DETAIL.items(), _detail_values(record), strict=True)
        if value != unset
    }
    for key, form in _LISTS.items():
        if key in detail:
            detail[key] = form.encode(detail[key])
    if backoff := record.terms.backoff:
        detail["terms"] = list(detail["terms"])
        detail["terms"][_BACKOFF_INDEX] = _BACKOFF.encode(backoff)
    waiters: list[Sequence[Any]] = [_WAITER.encode(waiter) for waiter in record.waiters]
    if isinstance(record, _ExtendedRecord) and record.stored_detail is not None:
        _restore_unknown(record, detail, record.stored_detail)
        waiters = [_WAITER.extend(waiter, record.stored_waiters) for waiter in waiters]
    return (
        *_column_values(record),
        encode(waiters) if waiters else None,
        encode(detail),
        due_at(record),
        *_added_values(record),
    )


def from_row(row: Sequence[Any]) -> Record:
    """The record in the values of a row. A damaged row raises one of `DECODE_ERRORS`."""
    fields = dict(zip(_COLUMNS, row, strict=False))
    waiters = json.loads(row[len(_COLUMNS)] or "[]")
    detail = json.loads(row[len(_COLUMNS) + 1])
    known = {key: value for key, value in detail.items() if key in _DETAIL}
    extended = len(known) < len(detail) or any(map(_WAITER.is_extended, waiters))
    for key in known.keys() & _LISTS.keys():
        extended |= _LISTS[key].is_extended(known[key])
        known[key] = _LISTS[key].decode(known[key])
    if "terms" in known and (backoff := known["terms"].backoff):
        extended |= _BACKOFF.is_extended(backoff)
        known["terms"] = known["terms"]._replace(backoff=_BACKOFF.decode(backoff))
    if "cause" in known:
        known["cause"] = Cause(known["cause"])
    if "earlier" in known:
        known["earlier"] = tuple(known["earlier"])
    fields["state"] = State(fields["state"])
    fields["flag"] = fields["flag"] and Flag(fields["flag"])
    record = Record(**fields, **known, waiters=tuple(map(_WAITER.decode, waiters)))
    unknown: dict[str, Any] = (
        {"stored_detail": detail, "stored_waiters": waiters} if extended else {}
    )
    extra_detail, extra_flags, reference = row[len(_COLUMNS) + 3 :][: len(ADDED_COLUMNS)]
    if extra_detail is not None or extra_flags is not None or reference is not None:
        record = record._replace(
            reference=reference, **_read_added(extra_detail, extra_flags, unknown)
        )
    return _extended(record, **unknown) if unknown else record


def _extended(record: Record, **unknown: Any) -> Record:
    extended = _ExtendedRecord(*record)
    vars(extended).update(unknown)
    return extended


@cache
def _adapter(field: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(Record)[field])


def _added_values(record: Record) -> tuple[str | None, ...]:
    """The values of `ADDED_COLUMNS`."""
    extended = record if isinstance(record, _ExtendedRecord) else None
    if extended is None and record[_FIRST_ADDED:] == _NOTHING_ADDED:
        return None, None, None
    extra = {
        key: _adapter(key).dump_python(value, mode="json", exclude_defaults=True)
        for key, unset in _EXTRA.items()
        if (value := getattr(record, key)) != unset
    }
    flags: list[str] = [*record.extra_flags]
    if extended is not None:
        extra |= extended.unknown_extra or {}
        flags += extended.unknown_flags
    return encode(extra) if extra else None, ",".join(flags) or None, record.reference


def _read_added(detail: str | None, flags: str | None, unknown: dict[str, Any]) -> dict[str, Any]:
    """The fields in `extra_detail` and `extra_flags`. What is not known is added to `unknown`."""
    extra, names = json.loads(detail or "{}"), flags.split(",") if flags else []
    fields = {k: _adapter(k).validate_python(extra.pop(k)) for k in extra.keys() & _EXTRA.keys()}
    known = set(map(str, Flag))
    if extra:
        unknown["unknown_extra"] = extra
    if not known.issuperset(names):
        unknown["unknown_flags"] = [name for name in names if name not in known]
    return fields | {"extra_flags": tuple(Flag(name) for name in names if name in known)}


def _restore_unknown(record: Record, detail: dict[str, Any], stored: dict[str, Any]) -> None:
    if _TERMS.is_extended(stored.get("terms")):
        detail.setdefault("terms", _TERMS.encode(record.terms))
    for key in detail.keys() & _LISTS.keys():
        detail[key] = _LISTS[key].extend(detail[key], [stored.get(key)])
    if record.terms.backoff and "terms" in stored:
        terms, earlier = detail["terms"], stored["terms"][_BACKOFF_INDEX]
        terms[_BACKOFF_INDEX] = _BACKOFF.extend(terms[_BACKOFF_INDEX], [earlier])
    detail |= {key: value for key, value in stored.items() if key not in _DETAIL}
