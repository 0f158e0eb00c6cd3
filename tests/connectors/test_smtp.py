import email
import email.policy
import ssl
from dataclasses import replace

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from counterfoil import AmbiguousOutcome, RetryableFailure, TerminalFailure
from counterfoil.connectors import Binding, ConfigError
from counterfoil.connectors.smtp import Email, Refusal, Smtp
from counterfoil.testing import Subject, check_conformance
from tests.connectors.calls import EXPECTED_OUTCOMES, outcomes, send
from tests.connectors.servers.mail import mail_server

MAIL = Email(["a@example.com", "b@example.com"], "Your order", "Thanks.\n.\nMore")


@pytest.fixture
async def server():
    async with mail_server() as server:
        yield server


def bound(port, config=None, **connection):
    settings = {"host": "127.0.0.1", "port": port, "tls": "none", "local_hostname": "shop.test"}
    binding = Binding("mail", Smtp, connection={**settings, **connection})
    return binding.operation("send", {"sender": "Shop <shop@example.com>", **(config or {})})


def parsed(envelope):
    return email.message_from_bytes(envelope.content, policy=email.policy.default)


async def test_it_conforms(server):
    subject = Subject(
        upstream=("127.0.0.1", server.port),
        bind=bound,
        sample=lambda marker: replace(MAIL, text=marker),
        writes=server.writes,
    )
    assert outcomes(await check_conformance(subject)) == EXPECTED_OUTCOMES


async def test_the_mail_arrives_whole_and_hides_its_blind_copies(server):
    mail = replace(
        MAIL,
        html="<p>Danke schön</p>",
        cc=['"Doe, J" <c@example.com>', "Zoë <a@example.com>"],
        bcc=["d@example.com"],
        reply_to="help@example.com",
    )
    sent = await send(bound(server.port), mail)
    (envelope,) = server.mails
    message = parsed(envelope)
    assert envelope.rcpt_tos == sent.accepted == [f"{name}@example.com" for name in "abcd"]
    assert b"d@example.com" not in envelope.content
    assert [cc.display_name for cc in message["Cc"].addresses] == ["Doe, J", "Zoë"]
    assert message.get_body(["plain"]).get_content().splitlines() == ["Thanks.", ".", "More"]
    assert "schön" in message.get_body(["html"]).get_content()
    assert message["Date"].datetime and message["Message-ID"] == sent.message_id


async def test_the_message_id_depends_on_the_provider_key_alone(server):
    ids = [(await send(bound(server.port), MAIL, provider_key=key)).message_id for key in "aab"]
    assert ids[0] == ids[1] == "<ca978112ca1bbdcafac231b39a23dc4d@example.com>" != ids[2]


@pytest.mark.parametrize(
    "subject", ["Größe ✓", "=?utf-8?q?a=0D=0ABcc=3A_x?=", "long " * 300 + "end", "a: b, <c>"]
)
async def test_a_subject_stays_text(server, subject):
    await send(bound(server.port), replace(MAIL, subject=subject))
    message = parsed(server.mails[0])
    assert (message["Subject"], message["Bcc"]) == (subject, None)


@pytest.mark.parametrize(
    "change",
    [
        {"subject": "Hello\n"},
        {"subject": "a\r\nBcc: x@example.com"},
        {"subject": "x" * 2001},
        {"to": ["a@example.com\r\nRCPT TO:<x@example.com>"]},
        {"to": ["a@example.com, b@example.com"]},
        {"to": ["a@example.com, B <b@example.com>"]},
        {"to": ["zoë@example.com"]},
        {"to": "a@example.com"},
        {"to": []},
        {"reply_to": "nobody"},
        {"text": "\ud800"},
    ],
)
async def test_bad_fields_are_refused_with_nothing_sent(server, change):
    with pytest.raises(TerminalFailure, match="nothing was sent"):
        await send(bound(server.port), replace(MAIL, **change))
    assert server.mails == []


@pytest.mark.parametrize(
    ("replies", "failure"),
    [
        ({"MAIL": "451 later"}, RetryableFailure),
        ({"MAIL": "550 no"}, TerminalFailure),
        ({"MAIL": "530 sign in"}, RetryableFailure),
        ({"MAIL": "drop"}, RetryableFailure),
        ({"a@example.com": "550 no", "b@example.com": "550 no"}, TerminalFailure),
        ({"a@example.com": "550 no", "b@example.com": "450 later"}, RetryableFailure),
        ({"a@example.com": "450 greylisted"}, RetryableFailure),
        ({"b@example.com": "452 4.2.2 over quota"}, RetryableFailure),
        ({"a@example.com": "530 sign in"}, RetryableFailure),
        ({"a@example.com": "550 5.4.5 come back tomorrow"}, RetryableFailure),
        ({"b@example.com": "552 Too many recipients"}, RetryableFailure),
        ({"MAIL": "550 5.4.5 Daily user sending limit exceeded"}, RetryableFailure),
        ({"DATA": "550 5.4.5 come back tomorrow"}, RetryableFailure),
        ({"DATA": "550 5.7.1 Daily SMTP relay limit exceeded"}, RetryableFailure),
        ({"DATA": "552 5.3.4 message size limit exceeded"}, TerminalFailure),
        ({"b@example.com": "421 closing"}, RetryableFailure),
        ({"DATA": "452 full"}, RetryableFailure),
        ({"DATA": "554 spam"}, TerminalFailure),
    ],
)
async def test_a_refusal_proves_that_nothing_was_delivered(server, replies, failure):
    server.replies = replies
    with pytest.raises(failure):
        await send(bound(server.port), MAIL)
    assert server.mails == []


@pytest.mark.parametrize("reply", ["251 odd", "999 odd", "what", "250 " + "x" * 100_000], ids=len)
async def test_an_odd_reply_after_the_dot_is_unknown(server, reply):
    server.replies = {"DATA": reply}
    with pytest.raises(AmbiguousOutcome):
        await send(bound(server.port), MAIL)
    assert len(server.mails) == 1


async def test_some_refusals_are_in_the_output_unless_all_must_get_it(server):
    server.replies = {"a@example.com": "550 unknown user"}
    with pytest.raises(TerminalFailure, match="1 of 2 recipients"):
        await send(bound(server.port, {"all_or_none": True}), MAIL)
    sent = await send(bound(server.port), MAIL)
    assert sent.refused == [Refusal("a@example.com", 550, "unknown user")]
    assert [mail.rcpt_tos for mail in server.mails] == [sent.accepted] == [["b@example.com"]]


async def test_a_recipient_refused_for_now_gets_the_mail_with_the_others_on_a_retry(server):
    mail = replace(MAIL, to=["a@example.com"], bcc=["archive@example.com", "gone@example.com"])
    server.replies = {"a@example.com": "450 greylisted", "gone@example.com": "550 unknown user"}
    with pytest.raises(RetryableFailure, match="450 greylisted"):
        await send(bound(server.port), mail)
    with pytest.raises(TerminalFailure, match="550 unknown user"):
        await send(bound(server.port, {"all_or_none": True}), mail)
    del server.replies["a@example.com"]
    await send(bound(server.port), mail)
    assert [got.rcpt_tos for got in server.mails] == [["a@example.com", "archive@example.com"]]


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("tls", ["starttls", "implicit"])
async def test_it_signs_in_over_tls(tmp_path, monkeypatch, tls):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    options = {"tls_context": context} if tls == "starttls" else {"implicit_tls": context}
    async with mail_server(
        authenticator=lambda *args: AuthResult(success=args[-1].password == b"pw", handled=False),
        auth_require_tls=tls == "starttls",
        **options,
    ) as server:
        settings = {"tls": tls, "username": "shop", "password": "env:SMTP_PW"}
        trusting = bound(server.port, ca_file=str(tmp_path / "ca.pem"), **settings)
        monkeypatch.setenv("SMTP_PW", "wrong")
        with pytest.raises(RetryableFailure, match="sign-in failed with 535"):
            await send(trusting, MAIL)
        monkeypatch.setenv("SMTP_PW", "pw")
        with pytest.raises(RetryableFailure, match="CERTIFICATE_VERIFY_FAILED"):
            await send(bound(server.port, **settings), MAIL)
        await send(trusting, MAIL)
        assert len(server.mails) == 1


async def test_starttls_never_falls_back_to_plain_text(server):
    with pytest.raises(RetryableFailure, match="STARTTLS"):
        await send(bound(server.port, tls="starttls"), MAIL)
    assert server.mails == []


def test_a_bad_sender_is_found_at_check_time():
    with pytest.raises(ConfigError, match="sender: write one address"):
        bound(25, {"sender": "shop"})
