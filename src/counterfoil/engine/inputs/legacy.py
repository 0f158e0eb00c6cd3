"""Reads the inputs that release 0.1 stored.

That release decoded an activity's arguments, and stored them encoded anew. The copy may have lost
an aliased field, had a secret masked, or been through a validator, and it holds every default.
"""

from collections.abc import Set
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
    if _has_lost_part(args):
        return False
    whole = stored.definition.fingerprint is None
    if whole and legacy_fingerprint(stored) == record.fingerprint:
        return True
    # Only a deploy that added or removed a field explains another fingerprint.
    again = stored.converter.to_payloads(stored.decode())
    was, now = (_leaves([json_or_bytes(p) for p in one]) for one in (stored.payloads, again))
    unchanged = all(sorted(was[path]) == sorted(now[path]) for path in was.keys() & now.keys())
    return unchanged and (not whole or was.keys() != now.keys())


def _has_lost_part(value: Any) -> bool:
    """Whether a secret is masked, or a field is missing that is never serialised."""
    if hasattr(type(value), "get_secret_value"):
        return value.get_secret_value() in _MASKS
    declared = getattr(type(value), "model_fields", {})
    if any(f.exclude and name not in value.model_fields_set for name, f in declared.items()):
        return True
    parts = value if isinstance(value, Set) else (part for _, part in children(value))
    return any(map(_has_lost_part, parts))


def _leaves(value: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], list[str]]:
    """The plain values in JSON, by their keys. Indexes are left out, since a list may be a set."""
    if not isinstance(value, dict | list):
        return {path: [repr(value)]}
    found: dict[tuple[str, ...], list[str]] = {path: []}
    for key, part in children(value):
        for place, texts in _leaves(part, (*path, key) if isinstance(key, str) else path).items():
            found.setdefault(place, []).extend(texts)
    return found
