"""What every connector needs on the way to a provider and back."""

import asyncio
import re
import ssl
from collections.abc import Iterable, Mapping
from typing import Any

from counterfoil.connectors.framework.config import ConfigError
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.core.outcomes import RetryableFailure, TerminalFailure

_NOT_ONE_LINE = re.compile("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


def one_line(text: str, what: str) -> str:
    """Refuses text that could end a header or a protocol line."""
    if _NOT_ONE_LINE.search(text):
        raise TerminalFailure(
            f"nothing was sent: {what} holds a line break or a control character; remove it"
        )
    return text


def field_of(value: Any, path: str) -> Any:
    """The value at a dotted path in a JSON object, or None."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def field_text(value: Any, path: str) -> str:
    """An input's field as text, for a URL or a header."""
    found = field_of(value, path)
    if isinstance(found, bool):
        return str(found).lower()
    if isinstance(found, str | int | float):
        return str(found)
    fault = "is missing or null" if found is None else "must be text or a number"
    raise TerminalFailure(f"nothing was sent: the input's field {path!r} {fault}")


def excerpt(text: str, secrets: Iterable[str] = ()) -> str:
    """The start of what a provider said, fit for an error message."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    line = " ".join("".join(c if c.isprintable() else " " for c in text[:1000]).split())
    return line if len(line) <= 300 else line[:300] + "..."


async def reveal(secret: Secret) -> str:
    """A one-line secret, read for this call so that a rotated file needs no restart."""
    try:
        value = await asyncio.to_thread(secret.reveal) if secret.file else secret.reveal()
    except ConfigError as error:
        raise RetryableFailure(f"nothing was sent: {error}") from None
    if _NOT_ONE_LINE.search(value):
        raise RetryableFailure(f"nothing was sent: the secret {secret} must be one line of text")
    return value


async def tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        return await asyncio.to_thread(ssl.create_default_context, cafile=ca_file)
    except OSError as error:
        raise ConfigError(f"cannot load ca_file {ca_file}: {error.strerror}") from None
