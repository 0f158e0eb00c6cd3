"""The `smtp` provider. SMTP has no keys and no lookup, so a lost reply stays unknown."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from counterfoil.connectors.framework.config import Config, Connection
from counterfoil.connectors.framework.guarantees import Confirmation, Guarantees
from counterfoil.connectors.framework.provider import Call, Provider, operation
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.connectors.support.mail import DOMAIN, Email, Mailbox, compose, message_id
from counterfoil.connectors.support.statuses import lower
from counterfoil.connectors.support.wire import excerpt, reveal, tls_context
from counterfoil.core.outcomes import AmbiguousOutcome, RetryableFailure, TerminalFailure

if TYPE_CHECKING:
    import aiosmtplib

__all__ = ["Email", "Refusal", "Sent", "Smtp"]

_PORTS = {"starttls": 587, "implicit": 465, "none": 25}
_CLOSING = 421
_SIGN_IN_FIRST = 530


@dataclass(frozen=True)
class Refusal:
    address: str
    code: int
    message: str


@dataclass(frozen=True)
class Sent:
    """The server took the mail for `accepted`. Nobody in `refused` will get it."""

    message_id: str
    accepted: list[str]
    refused: list[Refusal]


class SmtpConnection(Connection):
    host: str = Field(pattern=r"^[^\s/@]+$")
    port: int | None = Field(None, ge=1, le=65535, description="By default 587, 465 or 25, by tls")
    tls: Annotated[Literal["starttls", "implicit", "none"], BeforeValidator(lower)] = "starttls"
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


class SendConfig(Config):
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
        secure = self.connection.tls != "none"
        self._tls = await tls_context(self.connection.ca_file) if secure else None

    @operation("send", proves=Guarantees(confirmation=Confirmation.PROVIDER_ACKNOWLEDGED))
    async def send(self, email: Email, config: SendConfig, call: Call) -> Sent:
        """Send one mail, with a Message-ID that is the same on every attempt."""
        import aiosmtplib

        sender = Mailbox.parse(config.sender, "sender")
        domain = config.message_id_domain or sender.address.rpartition("@")[2]
        identifier = message_id(call.provider_key, domain)
        recipients, message = await asyncio.to_thread(compose, email, sender, identifier)
        connection = self.connection
        ends = time.monotonic() + call.time_left(connection.timeout)
        # A connection for each mail: a drop on an idle one could not be told from a lost reply.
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
            refused = await self._envelope(client, sender.address, recipients, ends)
            if refused and (config.all_or_none or len(refused) == len(recipients)):
                # A refusal for good decides all_or_none. Otherwise one for now leaves hope.
                worst = (max if config.all_or_none else min)(refused, key=lambda r: r.code)
                counted = f"{len(refused)} of {len(recipients)} recipients"
                raise _refusal(counted, worst.code, worst.message)
            await _deliver(client, message, ends)
            with suppress(aiosmtplib.SMTPException, OSError):
                await client.quit(timeout=call.time_left(1) / 2)
        finally:
            client.close()
        missed = {refusal.address for refusal in refused}
        return Sent(identifier, [to for to in recipients if to not in missed], refused)

    async def _envelope(
        self, client: "aiosmtplib.SMTP", sender: str, recipients: list[str], ends: float
    ) -> list[Refusal]:
        """Everything before DATA, where no failure can have delivered the mail."""
        import aiosmtplib

        held = self.connection.password
        password = await reveal(held) if held else None
        refused = []
        try:
            async with asyncio.timeout(ends - time.monotonic()):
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
            raise _refusal("the sender", error.code, error.message) from None
        except aiosmtplib.SMTPAuthenticationError as error:
            raise RetryableFailure(
                f"nothing was sent: sign-in failed with {error.code}; check the credentials"
            ) from None
        except (aiosmtplib.SMTPException, OSError) as error:
            said = excerpt(str(error), [password] if password else [])
            raise RetryableFailure(f"nothing was sent: {type(error).__name__} {said}") from None
        if not client.is_connected or time.monotonic() >= ends:
            raise RetryableFailure("nothing was sent: the connection or the time ran out")
        return refused


async def _deliver(client: "aiosmtplib.SMTP", message: bytes, ends: float) -> None:
    import aiosmtplib

    try:
        async with asyncio.timeout(ends - time.monotonic()):
            await client.data(message)
    except aiosmtplib.SMTPDataError as error:
        if 400 <= error.code < 600:
            raise _refusal("the mail", error.code, error.message) from None
        raise AmbiguousOutcome(f"the server's reply to the mail was {error.code}") from None
    except (aiosmtplib.SMTPException, OSError) as error:
        # This includes an overlong reply, for which the client makes up a code of 500.
        raise AmbiguousOutcome(
            f"no readable reply came after the mail began ({type(error).__name__})"
        ) from None


def _refusal(what: str, code: int, message: str) -> Exception:
    said = f"nothing was sent: the server refused {what}: {code} {excerpt(message)}"
    final = 500 <= code < 600 and code != _SIGN_IN_FIRST
    return TerminalFailure(said) if final else RetryableFailure(said)
