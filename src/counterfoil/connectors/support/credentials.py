"""Reads secrets and certificates without blocking the event loop."""

import asyncio
import ssl

from counterfoil.connectors.framework.config import ConfigError
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.connectors.support.text import UNSAFE_IN_A_LINE
from counterfoil.core.outcomes import RetryableFailure


async def read_secret(secret: Secret) -> str:
    """A one-line secret. It is read for each call, so that a rotated file needs no restart."""
    try:
        value = await asyncio.to_thread(secret.reveal) if secret.file else secret.reveal()
    except ConfigError as error:
        raise RetryableFailure(f"nothing was sent: {error}") from None
    if UNSAFE_IN_A_LINE.search(value):
        raise RetryableFailure(f"nothing was sent: the secret {secret} must be one line of text")
    return value


async def tls_context(ca_file: str | None) -> ssl.SSLContext:
    """A client context that trusts the certificates in `ca_file`, or else the system's."""
    try:
        return await asyncio.to_thread(ssl.create_default_context, cafile=ca_file)
    except OSError as error:
        raise ConfigError(f"cannot load ca_file {ca_file}: {error.strerror}") from None
