"""A record as a row. What people query has a column; the rest is JSON in `detail`."""

import json
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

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

_PLAIN = Record._fields.index("waiters")
_DETAIL = tuple((name, Record._field_defaults[name]) for name in Record._fields[_PLAIN + 1 :])
_REVIVE: Mapping[str, Callable[[Any], Any]] = MappingProxyType(
    {
        "claim": Claim._make,
        "terms": lambda t: CallGuarantees(t[0], t[1], t[2] and BackoffSchedule._make(t[2]), *t[3:]),
        "cause": Cause,
        "unknown": AmbiguityState._make,
        "earlier": tuple,
    }
)


def encode(value: Any) -> str:
    try:
        return to_json(value).decode()  # several times as fast as the standard library
    except ValueError:  # a lone surrogate
        return json.dumps(value, separators=(",", ":"))


def to_row(record: Record) -> tuple[Any, ...]:
    """The values of the `records` table's columns, in order."""
    detail: dict[str, Any] = {
        name: value
        for (name, default), value in zip(_DETAIL, record[_PLAIN + 1 :], strict=True)
        if value != default
    }
    # A plain tuple is much quicker to encode than a named one.
    if record.claim:
        detail["claim"] = tuple(record.claim)
    waiters = encode(list(map(tuple, record.waiters))) if record.waiters else None
    return (*record[:_PLAIN], waiters, encode(detail), due_at(record))


def from_row(row: Sequence[Any]) -> Record:
    plain = list(row[:_PLAIN])
    plain[2] = State(plain[2])
    plain[11] = plain[11] and Flag(plain[11])
    waiters = tuple(map(Waiter._make, json.loads(row[_PLAIN]))) if row[_PLAIN] else ()
    detail = json.loads(row[_PLAIN + 1])
    for name in detail.keys() & _REVIVE.keys():
        detail[name] = _REVIVE[name](detail[name])
    return Record._make([*plain, waiters, *[detail.get(name, unset) for name, unset in _DETAIL]])
