"""Reads the inputs that release 0.1 stored.

That release decoded an activity's arguments, and stored them encoded anew. The copy may have lost
an aliased field, had a secret masked, or been through a validator, and it holds every default.
"""

from collections.abc import Sequence
from typing import Any

from counterfoil.core.decoding import json_or_bytes
from counterfoil.core.fingerprint import canonical, fingerprint
from counterfoil.core.nested import children
from counterfoil.core.record import Record
from counterfoil.engine.inputs.reading import CommandInput

_MASKS = ("**********", b"**********")


def is_legacy(record: Record) -> bool:
    return record.fingerprint.startswith("v1:")


def legacy_fingerprint(given: CommandInput) -> str | None:
    """The fingerprint that release 0.1 gave this input, or None if it refused the input."""
    definition, converter = given.definition, given.converter

    def serialised(value: Any) -> Any:
        return json_or_bytes(converter.to_payloads([value])[0])

    try:
        part: Any = given.decode()
        if definition.fingerprint is not None:
            part = definition.select("fingerprint", definition.fingerprint, part)
        return fingerprint(canonical(part, serialised, v1=True))
    except Exception:
        return None


def is_faithful(record: Record, stored: CommandInput) -> bool:
    """Whether `stored`, the input of `record`, decodes to what the first call was given.

    Raises `DecodeError` if it does not decode at all.
    """
    args = stored.args
    if not is_legacy(record):
        return True
    if _has_masked_secret(args):
        return False
    if stored.definition.fingerprint is None and legacy_fingerprint(stored) == record.fingerprint:
        return True
    # A deploy that adds a field changes the fingerprint too, but loses nothing that was stored.
    return _contains(
        _contents(stored.converter.to_payloads(stored.decode())), _contents(stored.payloads)
    )


def _contents(payloads: Sequence[Any]) -> list[Any]:
    return [json_or_bytes(payload) for payload in payloads]


def _has_masked_secret(value: Any) -> bool:
    if hasattr(type(value), "get_secret_value"):
        return value.get_secret_value() in _MASKS
    return any(_has_masked_secret(part) for _, part in children(value))


def _contains(new: Any, old: Any) -> bool:
    """Whether `new` is `old`, apart from added fields and the order of what may be a set."""
    if isinstance(new, dict) and isinstance(old, dict):
        return all(key in new and _contains(new[key], part) for key, part in old.items())
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return all(map(_contains, new, old)) or sorted(map(repr, new)) == sorted(map(repr, old))
    return bool(new == old)
