"""The `smtp` provider. SMTP has no keys and no lookup, so a lost reply stays unknown."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from counterfoil.connectors.framework.config import Config, Connection
from counterfoil.connectors.framework.guarantees import Confirmation, Guarantees
from counterfoil.connectors.framework.provider import Call, Provider, operation
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.connectors.support.credentials import read_secret, tls_context
from counterfoil.connectors.support.mail import DOMAIN, Email, Mailbox, compose, message_id
from counterfoil.connectors.support.text import excerpt, lower_snake
from counterfoil.core.outcomes import AmbiguousOutcome, RetryableFailure, TerminalFailure

if TYPE_CHECKING:
    import aiosmtplib

__all__ = ["Email", "Refusal", "Sent", "Smtp"]

_PORTS = {"starttls": 587, "implicit": 465, "none": 25}
_CLOSING = 421
_SIGN_IN_FIRST = 530
# Some servers give a 5xx for a state that passes. By RFC 3463, 5.3.1 is a full mail system, 5.4.5
# is congestion (Gmail's daily limit) and 5.5.3 is too many recipients.
_TEMPORARY_5XX = re.compile(
    r"^5\.(3\.1|4\.5|5\.3)\b|too many recipients|\b(sending|relay|rate) (limit|quota)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Refusal:
    """A recipient that the server refused for good, with the code and text of its reply."""

    address: str
    code: int
    message: str


@dataclass(frozen=True)
class Sent:
    """A mail that the server has taken.

    Attributes:
        message_id: The Message-ID header, with its angle brackets.
        accepted: The addresses that the server will try to deliver to.
        refused: The recipients who will not get the mail.
    """

    message_id: str
    accepted: list[str]
    refused: list[Refusal]


class SmtpConnection(Connection):
    """A mail server's address and credentials."""

    host: str = Field(pattern=r"^[^\s/@]+$")
    port: int | None = Field(None, ge=1, le=65535, description="By default 587, 465 or 25, by tls")
    tls: Annotated[Literal["starttls", "implicit", "none"], BeforeValidator(lower_snake)] = (
        "starttls"
    )
    username: str | None = None
    password: Secret | None = None
    ca_file: str | None = Field(None, description="Certificates to trust, in PEM")
    local_hostname: str | None = Field(None, pattern=DOMAIN, description="Our name in EHLO")
    max_concurrency: int = Field(4, ge=1, le=10_000, description="Calls in flight at once")

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        return self


class SmtpConfig(Config):
    """The settings of `send`."""

    sender: str = Field(description="The From address")
    message_id_domain: str | None = Field(
        None, pattern=DOMAIN, description="By default the sender's domain"
    )
    all_or_none: bool = Field(False, description="Send nothing if any recipient is refused")

    @field_validator("sender")
    @classmethod
    def _one_address(cls, sender: str) -> str:
        try:
            Mailbox.parse(sender, "sender")
        except TerminalFailure:
            raise ValueError("write one address, such as Shop <shop@example.com>") from None
        return sender


class Smtp(Provider):
    """Mail through an SMTP server."""

    name = "smtp"
    connection_type = SmtpConnection
    requires = ("aiosmtplib",)
    install = "counterfoil[smtp]"
    connection: SmtpConnection

    async def start(self) -> None:
        """Load the certificates to trust. No connection is made."""
        secure = self.connection.tls != "none"
        self._tls = await tls_context(self.connection.ca_file) if secure else None

    @operation("send", proves=Guarantees(confirmation=Confirmation.PROVIDER_ACKNOWLEDGED))
    async def send(self, email: Email, config: SmtpConfig, call: Call) -> Sent:
        """Send one mail, with a Message-ID that is the same on every attempt."""
        import aiosmtplib

        sender = Mailbox.parse(config.sender, "sender")
        domain = config.message_id_domain or sender.address.rpartition("@")[2]
        identifier = message_id(call.provider_key, domain)
        recipients, message = await asyncio.to_thread(compose, email, sender, identifier)
        connection = self.connection
        deadline = time.monotonic() + call.time_left(connection.timeout)
        # Each mail gets a new connection, since a drop on an idle one looks like a lost reply.
        client = aiosmtplib.SMTP(
            hostname=connection.host,
            port=connection.port or _PORTS[connection.tls],
            use_tls=connection.tls == "implicit",
            start_tls=connection.tls == "starttls",
            tls_context=self._tls,
            local_hostname=connection.local_hostname,
            timeout=None,
        )
        try:
            refused = await self._send_envelope(client, sender.address, recipients, deadline)
            _check_recipients(refused, len(recipients), config.all_or_none)
            await _send_data(client, message, deadline)
            with suppress(aiosmtplib.SMTPException, OSError):
                await client.quit(timeout=call.time_left(1) / 2)
        finally:
            client.close()
        missed = {refusal.address for refusal in refused}
        return Sent(identifier, [to for to in recipients if to not in missed], refused)

    async def _send_envelope(
        self, client: "aiosmtplib.SMTP", sender: str, recipients: list[str], deadline: float
    ) -> list[Refusal]:
        """Do everything before DATA, and return the refused recipients. Nothing is delivered."""
        import aiosmtplib

        secret = self.connection.password
        password = await read_secret(secret) if secret else None
        refused = []
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                await client.connect()
                if password:
                    await client.login(self.connection.username or "", password)
                await client.mail(sender)
                for recipient in recipients:
                    try:
                        await client.rcpt(recipient)
                    except aiosmtplib.SMTPRecipientRefused as error:
                        if error.code == _CLOSING or not 400 <= error.code < 600:
                            raise
                        refused.append(Refusal(recipient, error.code, excerpt(error.message)))
        except aiosmtplib.SMTPSenderRefused as error:
            raise _failure("the sender", error.code, error.message) from None
        except aiosmtplib.SMTPAuthenticationError as error:
            raise RetryableFailure(
                f"nothing was sent: sign-in failed with {error.code}; check the credentials"
            ) from None
        except (aiosmtplib.SMTPException, OSError) as error:
            text = excerpt(str(error), [password] if password else [])
            raise RetryableFailure(f"nothing was sent: {type(error).__name__} {text}") from None
        if not client.is_connected or time.monotonic() >= deadline:
            raise RetryableFailure("nothing was sent: the connection or the time ran out")
        return refused


def _check_recipients(refused: list[Refusal], total: int, all_or_none: bool) -> None:
    """Raise unless the mail should go to the recipients that the server accepted.

    A mail is sent once, so a recipient who is refused only for now would never get it.
    """
    temporary = [each for each in refused if _is_temporary(each.code, each.message)]
    permanent = [each for each in refused if each not in temporary]
    if permanent and (all_or_none or len(permanent) == total):
        cause = permanent[0]
    elif temporary:
        cause = temporary[0]
    else:
        return
    raise _failure(f"{len(refused)} of {total} recipients", cause.code, cause.message)


async def _send_data(client: "aiosmtplib.SMTP", message: bytes, deadline: float) -> None:
    import aiosmtplib

    try:
        async with asyncio.timeout(deadline - time.monotonic()):
            await client.data(message)
    except aiosmtplib.SMTPDataError as error:
        if 400 <= error.code < 600:
            raise _failure("the mail", error.code, error.message) from None
        raise AmbiguousOutcome(f"the server's reply to the mail was {error.code}") from None
    except (aiosmtplib.SMTPException, OSError) as error:
        # This includes an overlong reply, for which the client makes up a code of 500.
        raise AmbiguousOutcome(
            f"no readable reply came after the mail began ({type(error).__name__})"
        ) from None


def _is_temporary(code: int, message: str) -> bool:
    permanent = 500 <= code < 600 and code != _SIGN_IN_FIRST
    return not permanent or _TEMPORARY_5XX.search(message) is not None


def _failure(what: str, code: int, message: str) -> Exception:
    kind = RetryableFailure if _is_temporary(code, message) else TerminalFailure
    return kind(f"nothing was sent: the server refused {what}: {code} {excerpt(message)}")
