"""What publishing to Kafka and to Pulsar have in common."""

import asyncio
import base64
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any, Literal, TypeVar

from pydantic import Field

from counterfoil.connectors.framework.config import Config
from counterfoil.connectors.framework.guarantees import Confirmation, Guarantees
from counterfoil.connectors.framework.provider import Call
from counterfoil.connectors.support.text import compact_json
from counterfoil.core.outcomes import TerminalFailure

KEY_HEADER = "counterfoil-key"
ID_HEADER = "counterfoil-id"

Report = TypeVar("Report")


class PublishConfig(Config):
    """The settings of `publish`."""

    topic: str | None = Field(None, min_length=1, description="For messages that name no topic")
    format: Literal["auto", "json", "base64"] = Field(
        "auto", description="auto sends text as UTF-8, null as a tombstone and the rest as JSON"
    )
    resend_within: timedelta | None = Field(
        None,
        gt=timedelta(0),
        description=f"How long your consumers drop repeats of the {KEY_HEADER} header",
    )


def publish_guarantees(config: PublishConfig) -> Guarantees:
    """A broker has no lookup, and only the user's consumers can drop a resent message."""
    return Guarantees(
        resend_within=config.resend_within, confirmation=Confirmation.PROVIDER_ACKNOWLEDGED
    )


def topic_of(own: str | None, config: PublishConfig) -> str:
    """The message's own topic, or else the config's."""
    topic = config.topic if own is None else own
    if topic is None:
        raise TerminalFailure("nothing was sent: set `topic` on the message or in the config")
    return topic


def payload_of(value: Any, config: PublishConfig) -> bytes | None:
    """A message's value in the configured format. None is a tombstone."""
    try:
        if value is None and config.format != "json":
            return None
        if config.format == "base64":
            return base64.b64decode(value, validate=True)
        if config.format == "auto" and isinstance(value, str):
            return value.encode()
        return compact_json(value)
    except (TypeError, ValueError, RecursionError) as error:
        wanted = "base64 text" if config.format == "base64" else "Unicode text or JSON data"
        raise TerminalFailure(
            f"nothing was sent: the value must be {wanted} ({type(error).__name__})"
        ) from None


def headers_of(own: Mapping[str, str], message_id: str | None, call: Call) -> dict[str, str]:
    """A message's own headers, with those that let a consumer drop a repeat."""
    if reserved := {KEY_HEADER, ID_HEADER} & own.keys():
        raise TerminalFailure(f"nothing was sent: {min(reserved)} is reserved; use another name")
    headers = {**own, KEY_HEADER: call.provider_key}
    if message_id is not None:
        headers[ID_HEADER] = message_id
    for name, value in headers.items():
        # The clients are written in C, where a name ends at its first NUL.
        if b"\0" in utf8(name, "a header's name"):
            raise TerminalFailure("nothing was sent: a header's name holds a NUL character")
        utf8(value, "a header's value")
    return headers


def utf8(text: str, what: str) -> bytes:
    """Encode `text`, or raise a `TerminalFailure` that calls it `what`."""
    try:
        return str.encode(text)
    except (TypeError, UnicodeEncodeError):
        raise TerminalFailure(f"nothing was sent: {what} must be Unicode text") from None


def resolve_from_thread(future: asyncio.Future[Report], report: Report) -> None:
    """Set a future's result from a client's thread, unless its event loop has closed."""
    with suppress(RuntimeError):
        future.get_loop().call_soon_threadsafe(future.set_result, report)
