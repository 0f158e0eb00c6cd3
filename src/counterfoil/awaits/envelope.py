"""An answer as it arrives: in a signal, an HTTP body or a Kafka message."""

import json
import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from counterfoil.awaits.rules import await_id
from counterfoil.common.text import trimmed
from counterfoil.core import ids

MAX_ANSWER_BYTES = 256 * 1024
MAX_DEPTH = 64
_FIELDS = ("id", "step", "key", "token", "payload", "by")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


@dataclass(frozen=True)
class Envelope:
    """An answer and its address, which is an `id`, a `token` or both."""

    id: str | None
    payload: Any = field(repr=False)
    by_key: bool = False  # The id was made from a step and a business key.
    token: str | None = field(default=None, repr=False)
    by: str = ""
    class_name: str = ""  # The sender gave the payload as an object of this class.


def read_envelope(given: object) -> Envelope:
    """Read an envelope from JSON's types. Raises `ValueError`, which never quotes a value."""
    if not isinstance(given, dict) or not given.keys() <= set(_FIELDS):
        raise ValueError(f"it must be one JSON object, whose fields are {', '.join(_FIELDS)}")
    if "payload" not in given:
        raise ValueError("it has no payload")
    for name in ("id", "token", "by"):
        if not isinstance(given.get(name), str | None):
            raise ValueError(f"its {name} must be text")
    id, token = given.get("id"), given.get("token")
    by_key = given.get("step") is not None or given.get("key") is not None
    if by_key and id is not None:
        raise ValueError("it takes an id, or a step and a key, but not both")
    if by_key:
        id = await_id(given.get("step"), given.get("key"))
    elif id is None and token is None:
        raise ValueError("it must name its await: by id, by step and key, or by token")
    return Envelope(id, given["payload"], by_key, token, trimmed(given.get("by") or "", 200))


def is_await_id(text: str) -> bool:
    try:
        return await_id(text.partition(":")[0], ids.key_of(text)) == text
    except ValueError:
        return False


def parse_json(data: bytes | str) -> Any:
    """Parse JSON from outside. Raises `ValueError`, which never quotes the data."""
    try:
        return json.loads(
            data.removeprefix("\ufeff") if isinstance(data, str) else data, parse_float=_number
        )
    except json.JSONDecodeError as error:
        raise ValueError(
            f"it is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}"
        ) from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError:
        raise ValueError("it is not JSON in UTF-8, or holds too long a number") from None


def _number(text: str) -> float | str:
    """A float, or else the text of a number whose digits a float would lose, such as an amount."""
    value = float(text)
    exact = Decimal(text) in (Decimal(repr(value)), Decimal(f"{value:.17g}"))
    return value if exact or math.isinf(value) else text


def beyond_limits(value: Any) -> str | None:
    """Why `value` cannot be an await's payload or answer, whatever its type."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inner = (v.values() if isinstance(v, dict) else v for v in level if type(v) in (dict, list))
        if not (level := [item for items in inner for item in items]):
            break
    else:
        return _TOO_DEEP
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        size = len(text.encode())
    except (TypeError, ValueError):
        return "it holds something that JSON in UTF-8 cannot, such as NaN"
    return f"it is over {MAX_ANSWER_BYTES} bytes" if size > MAX_ANSWER_BYTES else None
