"""Builds a mail message in which users' text cannot become a header or a recipient."""

import hashlib
import re
from dataclasses import dataclass, field
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formataddr, formatdate

from counterfoil.connectors.support.text import one_line
from counterfoil.core.outcomes import TerminalFailure

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_LOCAL = re.compile(rf"{_ATOM}(\.{_ATOM})*")
_NAMED = re.compile(r'(?:"((?:[^"\\]|\\.)*)" *|([^<>@]*))<([^<>]*)>')
DOMAIN = r"^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$"
_MAX_FIELD = 2000


@dataclass(frozen=True)
class Email:
    """A mail to send. Each address is `name@example.com` or `Name <name@example.com>`.

    Attributes:
        to: The recipients.
        subject: One line of text.
        text: The body, as plain text.
        html: The same body as HTML, for readers that can show it.
        cc: Further recipients, whom the others can see.
        bcc: Further recipients, who appear in no header.
        reply_to: The address that replies should go to.
    """

    to: list[str]
    subject: str
    text: str
    html: str | None = None
    cc: list[str] = field(default_factory=list)
    bcc: list[str] = field(default_factory=list)
    reply_to: str | None = None


@dataclass(frozen=True)
class Mailbox:
    """An address with its display name. `str` gives it as a header holds it."""

    name: str
    address: str

    @classmethod
    def parse(cls, text: str, what: str) -> "Mailbox":
        """Read one address. `what` names it in the `TerminalFailure` if it is not valid."""
        name, address = "", _header_text(text, what).strip()
        if named := _NAMED.fullmatch(address):
            name = re.sub(r"\\(.)", r"\1", named[1]) if named[1] else (named[2] or "").strip()
            address = named[3]
        local, _, domain = address.rpartition("@")
        # A domain must be ASCII already. Python's IDNA codec follows the old standard, which
        # maps some names to other domains.
        valid = _LOCAL.fullmatch(local) and "=?" not in local and re.fullmatch(DOMAIN, domain)
        if not valid or len(address) > 254:
            raise TerminalFailure(
                f"nothing was sent: {what} must be one ASCII address, such as name@example.com "
                "or Name <name@example.com>"
            )
        return cls(name, address)

    def __str__(self) -> str:
        if _needs_no_encoding(self.name):
            return formataddr((self.name, self.address))
        return f"{_encoded(self.name)}\r\n <{self.address}>"


def message_id(provider_key: str, domain: str) -> str:
    """A Message-ID that is the same for every attempt with this provider key."""
    return f"<{hashlib.sha256(provider_key.encode()).hexdigest()[:32]}@{domain}>"


def compose(email: Email, sender: Mailbox, identifier: str) -> tuple[list[str], bytes]:
    """Return the addresses to deliver to, and the bytes of the message."""
    to, cc, bcc = (
        _mailboxes(given, what)
        for given, what in ((email.to, "to"), (email.cc, "cc"), (email.bcc, "bcc"))
    )
    recipients = list(dict.fromkeys(mailbox.address for mailbox in to + cc + bcc))
    if not recipients:
        raise TerminalFailure("nothing was sent: the mail has no recipient")
    subject = _header_text(email.subject, "the subject")
    headers = {
        "From": str(sender),
        "To": ",\r\n ".join(map(str, to)),
        "Cc": ",\r\n ".join(map(str, cc)),
        "Reply-To": str(Mailbox.parse(email.reply_to, "reply_to")) if email.reply_to else "",
        "Subject": subject if _needs_no_encoding(subject) else _encoded(subject),
        "Date": formatdate(usegmt=True),
        "Message-ID": identifier,
    }
    body = EmailMessage(SMTP.clone(cte_type="7bit"))
    try:
        body.set_content(email.text)
        if email.html is not None:
            body.add_alternative(email.html, subtype="html")
    except UnicodeError:
        raise TerminalFailure("nothing was sent: the mail's body is not valid text") from None
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
    return recipients, head.encode("ascii") + body.as_bytes()


def _mailboxes(given: list[str], what: str) -> list[Mailbox]:
    if not isinstance(given, list | tuple):
        raise TerminalFailure(f"nothing was sent: {what} must be a list of addresses")
    return [Mailbox.parse(text, f"{what}[{i}]") for i, text in enumerate(given)]


def _header_text(text: str, what: str) -> str:
    if len(text) > _MAX_FIELD:
        raise TerminalFailure(f"nothing was sent: {what} is over {_MAX_FIELD} characters")
    return one_line(text, what)


def _needs_no_encoding(text: str) -> bool:
    # A reader would decode `=?...?=`, and with it any line break that it hides.
    return text.isascii() and "=?" not in text and len(text) <= 200


def _encoded(text: str) -> str:
    return Header(text, "utf-8", header_name="Reply-To").encode(linesep="\r\n")
