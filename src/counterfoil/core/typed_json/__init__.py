"""Payloads of JSON that pydantic reads and writes, and in which a union keeps its variant.

Pipeline steps store their commands' values in this form. A client's converter cannot stand in for
it: the default one carries no `Decimal`, and both of the SDK's converters read `Granted | Denied`
as the first variant that fits. The payload is marked, so that a lookup or a resend on any worker
reads it as the first call did.
"""

import json
from types import ModuleType
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.core.typed_json import labels

_MARK = "counterfoil-typed"


def is_typed(payload: Payload) -> bool:
    return _MARK in payload.metadata


def json_payload(value: Any) -> Payload:
    """A marked payload for a value that is already in JSON's types."""
    data = json.dumps(value, separators=(",", ":")).encode()
    return Payload(metadata={"encoding": b"json/plain", _MARK: b"1"}, data=data)


def from_payload(payload: Payload, kind: Any) -> Any:
    """The value in `payload`, as the type `kind`. Raises `DecodeError`."""
    # A run that began under release 0.1 sends no tags, and must still find its variant by fit.
    return _values().read(json.loads(payload.data), kind or Any, guess=True)


def to_payload(value: Any, kind: Any) -> Payload:
    """The payload for a value of the type `kind`. Raises `DecodeError`."""
    values = _values()
    if not values.has_variants(kind or Any):
        return json_payload(values.dump(value, kind or Any))
    return json_payload(labels.tagged(values.write(value, kind, guess=True)))


def checked_payload(value: Any, kind: Any) -> Payload:
    """The payload for a value that an operator gave. Raises `DecodeError` unless it fits `kind`."""
    labelled = _values().label(_values().write(value), kind or Any)
    _values().read(labelled, kind or Any)
    return json_payload(labels.tagged(labelled))


def has_tags(payload: Payload, kind: Any) -> bool:
    """Whether a marked payload holds a tag, which the client's converter could not read."""
    value = json.loads(payload.data)
    return bool(labels.bare(_values().label(value, kind or Any, guess=True)) != value)


def variants_differ(old: Payload, new: Payload, kind: Any) -> bool:
    """Whether two marked payloads are known to hold different variants of a union."""
    if not (is_typed(old) and is_typed(new)):
        return False
    first, second = (
        _values().label(json.loads(p.data), kind or Any, guess=True) for p in (old, new)
    )
    return labels.disagree(first, second)


def _values() -> ModuleType:
    # Pydantic is slow to import, and most processes never meet a marked payload.
    from counterfoil.core.typed_json import values

    return values
