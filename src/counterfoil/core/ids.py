"""Command ids and provider keys. They are stored and sent, so their spelling must never change."""

import hashlib
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from uuid import UUID

MAX_KEY_CHARS = 255
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
# The characters are listed, since `str.isprintable` changes with each version of Unicode.
_FORBIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# Most keys are like this, and need no other check and no escaping.
_SIMPLE_KEY = re.compile(rf"[!-$&-9;-~]{{1,{MAX_KEY_CHARS}}}")


def check_name(name: object) -> None:
    """Raises `ValueError` unless `name` can be the first part of an id."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} cannot name a command: use up to 100 letters, digits, '.', '_' and '-', "
            'as in @command("charge-card", key="order_id")'
        )


def command_id(name: str, key: object) -> str:
    """The id `name:key`, for a key of one value or a tuple of values.

    Raises:
        ValueError: The key cannot identify a write. The message completes the sentence "The
            key ...", and never quotes the key.
    """
    if type(key) is str and _SIMPLE_KEY.fullmatch(key):
        return f"{name}:{key}"
    parts = key if isinstance(key, tuple | list) else (key,)
    if not parts:
        raise ValueError("is empty")
    text = ":".join([_part(part) for part in parts])
    if len(text) > MAX_KEY_CHARS:
        raise ValueError(f"has {len(text)} characters, over the limit of {MAX_KEY_CHARS}: hash it")
    return f"{name}:{text}"


def key_of(command_id: str) -> tuple[str, ...]:
    """The parts of the key that `command_id` was made from."""
    parts = command_id.split(":")[1:]
    return tuple(part.replace("%3A", ":").replace("%25", "%") for part in parts)


def _part(part: object) -> str:
    text = part if type(part) is str else _text(part)
    if not text.strip():
        raise ValueError("is blank" if text else "is empty")
    if text != text.strip():
        raise ValueError("begins or ends with a space: strip it")
    if _FORBIDDEN.search(text):
        raise ValueError("holds a control character: remove it, or hash the key")
    return text.replace("%", "%25").replace(":", "%3A")


def _text(part: object) -> str:
    match part:
        case None:
            raise ValueError("is None")
        case Enum():
            return _text(part.value)
        case str():
            return str.__str__(part)
        case int() if not isinstance(part, bool):
            return str(int(part))
        case Decimal():
            return _decimal_text(part)
        case UUID():
            return str(part)
        case datetime() if part.utcoffset() is not None:
            return _datetime_text(part)
        case date():
            return part.isoformat()
    raise ValueError(
        f"is a {type(part).__name__}: use text, whole numbers, Decimals, UUIDs, dates or enums"
    )


def _datetime_text(moment: datetime) -> str:
    try:
        return moment.astimezone(UTC).isoformat()
    except OverflowError:  # In UTC it would fall outside the years 1 to 9999.
        return moment.isoformat()


def _decimal_text(number: Decimal) -> str:
    """Spell equal amounts alike: 12.50 is `12.5`, and 1E+2 is `100`, like the whole number."""
    if not number.is_finite():
        raise ValueError("is not a finite number")
    if not number:
        return "0"
    if abs(number.adjusted()) > MAX_KEY_CHARS:
        raise ValueError(f"has over {MAX_KEY_CHARS} digits: hash it")
    # `normalize` would round to the precision of the current context.
    text = format(number, "f")
    return text.rstrip("0").removesuffix(".") if "." in text else text


def provider_key(command_id: str, generation: int, own_key: str | None = None) -> str:
    """The idempotency key to send: 32 hex digits, or the user's own key and its generation."""
    if own_key is not None:
        return own_key if generation == 1 else f"{own_key}-g{generation}"
    return hashlib.sha256(f"counterfoil\n{generation}\n{command_id}".encode()).hexdigest()[:32]
