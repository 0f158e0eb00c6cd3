"""Reads payloads as the user's types, and explains a failure without quoting any value."""

import json
import re
from collections.abc import Sequence
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.common.validation import field_problems

# The SDK's default converter names a bad field only in the text of its errors.
_FIELD = re.compile(r"Failed converting field (\w+)|missing \d+ required [\w-]+ arguments?: (.+)")


class DecodeError(Exception):
    """A value cannot be read as the type that is wanted. The message never quotes the value."""


def decode(
    converter: PayloadConverter, payloads: Sequence[Payload], types: Sequence[Any]
) -> list[Any]:
    """Each payload as the type in its place. There may be fewer payloads than types."""
    if len(payloads) > len(types):
        raise DecodeError(f"there are {len(payloads)} values, and room for {len(types)}")
    try:
        return converter.from_payloads(payloads, list(types[: len(payloads)]))
    except Exception as error:
        raise DecodeError(explain(error, types)) from None


def json_or_bytes(payload: Payload) -> Any:
    """What a payload holds, read without the user's types or converter."""
    is_json = payload.metadata.get("encoding", b"").startswith(b"json/")
    return json.loads(payload.data) if is_json else payload.data or None


def explain(error: BaseException, types: Sequence[Any]) -> str:
    """Why a converter could not read values as `types`, with no value quoted."""
    from pydantic import ValidationError  # It is slow to import, and only failures need it.

    wanted = ", ".join(getattr(kind, "__name__", None) or str(kind) for kind in types)
    path: list[str] = []
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ValidationError):
            fields = [problem.field for problem in field_problems(cause)[:10]]
            path += [", ".join(fields)] if any(fields) else []
            break
        if found := _FIELD.match(str(cause).rpartition("__init__() ")[2]):
            path.append(found[1] or found[2].replace("'", ""))
        cause = cause.__cause__
    return f"it does not fit {wanted}" + (f", at field {'.'.join(path)}" if path else "")
