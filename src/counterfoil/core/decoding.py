"""Reads payloads as today's types, and explains a misfit without quoting any value."""

import re
from collections.abc import Sequence
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

_FIELD = re.compile(r"Failed converting field (\w+)|missing \d+ required [\w-]+ arguments?: (.+)")


class DecodeError(Exception):
    """A value cannot be read as the type that is wanted."""


def decode(
    converter: PayloadConverter, payloads: Sequence[Payload], types: Sequence[Any]
) -> list[Any]:
    if len(payloads) > len(types):
        raise DecodeError(f"there are {len(payloads)} values, and room for {len(types)}")
    try:
        return converter.from_payloads(payloads, list(types[: len(payloads)]))
    except Exception as error:
        raise DecodeError(_explain(error, types)) from None


def _explain(error: BaseException, types: Sequence[Any]) -> str:
    wanted = ", ".join(getattr(kind, "__name__", None) or str(kind) for kind in types)
    path: list[str] = []
    cause: BaseException | None = error
    while cause is not None:
        if type(cause).__name__ == "ValidationError" and hasattr(cause, "errors"):
            places = [".".join(map(str, problem["loc"])) for problem in cause.errors()[:10]]
            path += [", ".join(places)] if any(places) else []
            break
        if found := _FIELD.match(str(cause).rpartition("__init__() ")[2]):
            path.append(found[1] or found[2].replace("'", ""))
        cause = cause.__cause__
    return f"it does not fit {wanted}" + (f", at field {'.'.join(path)}" if path else "")
