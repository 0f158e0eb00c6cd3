"""A real SMTP server. `replies` holds what to say at MAIL, at DATA, or for a recipient."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiosmtpd.smtp import SMTP


@dataclass
class MailHandler:
    port: int = 0
    mails: list = field(default_factory=list)
    replies: dict = field(default_factory=dict)

    def writes(self, marker):
        return sum(marker.encode() in mail.content for mail in self.mails)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self.replies.get("MAIL") == "drop":
            server.transport.abort()
        envelope.mail_from = address
        return self.replies.get("MAIL", "250 OK")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.replies:
            envelope.rcpt_tos.append(address)
        return self.replies.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        reply = self.replies.get("DATA", "250 OK")
        if reply[0] not in "45":
            self.mails.append(envelope)
        return reply


@asynccontextmanager
async def mail_server(implicit_tls=None, **options):
    handler = MailHandler()
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(handler, hostname="mail.test", **options), "127.0.0.1", 0, ssl=implicit_tls
    )
    handler.port = server.sockets[0].getsockname()[1]
    try:
        yield handler
    finally:
        server.close()
