import base64
import json
import ssl
import time
from datetime import timedelta
from email.utils import formatdate
from urllib.parse import parse_qsl, unquote

import pytest
import trustme
from aiohttp import web
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from counterfoil import (
    AmbiguousOutcome,
    NotFound,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
)
from counterfoil.connectors import Binding, ConfigError
from counterfoil.connectors.http import Http, Response
from counterfoil.testing import Fault, Subject, check_conformance
from tests.connectors.calls import EXPECTED_OUTCOMES, call, look_up, outcomes, send
from tests.connectors.servers.web import web_server

LOOKUP = {"path": "/orders", "query": {"ref": "{ref}"}, "items": "data", "match": {"ref": "{ref}"}}
SIGNING_KEY = "whsec_" + base64.b64encode(b"k" * 32).decode()


@pytest.fixture
async def site():
    async with web_server() as site:
        yield site


def bound(site, config=None, operation="request", policy=None, **connection):
    binding = Binding("api", Http, connection={"url": site.url, **connection})
    return binding.operation(operation, config, policy=policy)


@pytest.mark.parametrize(
    ("operation", "config"),
    [
        ("request", {"path": "/orders", "resend_within": "PT1H", "lookup": LOOKUP}),
        ("request", {"path": "/raw", "method": "PUT"}),
        ("request", {"path": "/raw/{ref}", "method": "DELETE"}),
        ("webhook", {"path": "/orders", "resend_within": 3600}),
    ],
)
async def test_it_conforms(site, monkeypatch, operation, config):
    monkeypatch.setenv("HOOK_KEY", SIGNING_KEY)
    subject = Subject(
        upstream=("127.0.0.1", site.port),
        bind=lambda port: bound(
            site, config, operation, url=f"http://127.0.0.1:{port}", signingSecrets=["env:HOOK_KEY"]
        ),
        sample=lambda marker: {"ref": marker},
        writes=site.writes,
    )
    # The status arrives whole, and proves the write without the body.
    assert outcomes(await check_conformance(subject)) == {
        **EXPECTED_OUTCOMES,
        Fault.TRUNCATE: ("SUCCEEDED", 1),
    }


async def test_a_request_carries_the_key_and_returns_the_reply(site):
    output = await send(bound(site, {"path": "orders"}, url=site.url + "/v1/"), {"ref": "é"})
    assert output == Response(201, {"number": 1, "ref": "é"}, {"location": "/1"})
    (seen,) = site.requests
    assert (seen.method, seen.target) == ("POST", "/v1/orders")
    assert seen.headers["Idempotency-Key"] == "key-1"
    assert seen.headers["Content-Type"] == "application/json"


async def test_the_key_can_be_quoted_renamed_or_left_out(site):
    await send(bound(site, {"key_header": "X-Once", "quote_key": True}), {})
    await send(bound(site, {"key_header": None}), {})
    assert site.requests[0].headers["X-Once"] == '"key-1"'
    assert not any("Idempotency-Key" in seen.headers for seen in site.requests)


@pytest.mark.parametrize(
    ("failure", "statuses"),
    [
        (RetryableFailure, [401, 407, 408, 421, 423, 425, 429]),
        (TerminalFailure, [400, 403, 404, 410, 422]),
        (AmbiguousOutcome, [301, 303, 307, 308, 409, 499, 500, 502, 503, 504, 799]),
    ],
)
async def test_each_status_proves_what_the_table_says_with_one_request(site, failure, statuses):
    for sent, status in enumerate(statuses, 1):
        site.answer = lambda _, s=status: web.Response(status=s, headers={"Location": "/again"})
        with pytest.raises(failure, match=f"HTTP {status}") as raised:
            await send(bound(site), {})
        assert not getattr(raised.value, "conclusive", False)
        assert len(site.requests) == sent


async def test_users_can_change_the_table(site):
    statuses = {"5XX": "Retryable", 500: "retryable-new-key", 409: "success", 402: "user_action"}
    operation = bound(site, {"statuses": statuses, "conclusive": [402]})

    async def answered(status):
        site.answer = lambda _: web.Response(status=status)
        try:
            return await send(operation, {})
        except (RetryableFailure, UserActionRequired) as error:
            return error

    assert (await answered(503)).new_key is False
    assert (await answered(500)).new_key is True
    assert await answered(409) == Response(409)
    needs_person = await answered(402)
    assert isinstance(needs_person, UserActionRequired) and needs_person.conclusive


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("date", 1000), ("soon", None), ("nan", None), ("-1", None)]
)
async def test_retry_after_is_passed_on(site, header, seconds):
    header = formatdate(time.time() + 1000, usegmt=True) if header == "date" else header
    site.answer = lambda _: web.Response(status=429, headers={"Retry-After": header})
    with pytest.raises(RetryableFailure) as raised:
        await send(bound(site), {})
    wait = raised.value.retry_after
    assert (wait and wait.total_seconds()) == (seconds and pytest.approx(seconds, rel=0.1))


async def test_202_is_too_weak_for_a_policy_that_wants_acknowledgement(site):
    site.answer = lambda _: web.Response(status=202)
    assert await send(bound(site), {}) == Response(202)
    strict = bound(site, policy={"minimumMachineConfirmation": "PROVIDER_ACKNOWLEDGED"})
    with pytest.raises(AmbiguousOutcome, match="SUBMITTED"):
        await send(strict, {})


@pytest.mark.parametrize("text", ["../admin", "a/b?c=d#e", "100% é&x=y+z", "{other}", "%2e%2e"])
async def test_text_stays_text_in_the_url_and_headers(site, text):
    config = {"path": "/raw/{a.b}/x", "query": {"q": "{a.b}"}, "headers": {"X-Note": "{{{a.b}}}"}}
    await send(bound(site, config), {"a": {"b": text}, "other": "no"})
    (seen,) = site.requests
    path, query = seen.target.split("?")
    assert [unquote(part) for part in path.split("/")] == ["", "raw", text, "x"]
    assert parse_qsl(query) == [("q", text)]
    assert seen.headers["X-Note"] == "{" + text + "}"


@pytest.mark.parametrize(
    ("config", "value", "cause"),
    [
        ({"path": "/a/{v}"}, "..", "cannot be part"),
        ({"path": "/a/{v}"}, "", "cannot be part"),
        ({"path": "/a/{v}"}, None, "'v' is missing"),
        ({"path": "/a/{v}"}, [1], "must be text"),
        ({"headers": {"X-Note": "{v}"}}, "a\r\nX-More: 1", "line break"),
        ({}, float("nan"), "NaN"),
        ({}, "\ud800", "JSON"),
        ({}, object(), "JSON"),
        ({"body": "form"}, {"deep": 1}, "plain values"),
        ({"body_field": "absent"}, 1, "no field"),
    ],
)
async def test_bad_input_is_refused_with_nothing_sent(site, config, value, cause):
    with pytest.raises(TerminalFailure, match=cause):
        await send(bound(site, config), {"v": value})
    assert site.requests == []


async def test_bodies_can_be_forms_or_text(site):
    await send(bound(site, {"body": "form"}), {"a": "x&y=1", "b": True, "c": None})
    config = {"body": "text", "body_field": "xml", "headers": {"content-type": "text/xml"}}
    await send(bound(site, config), {"xml": "<a/>"})
    form, text = site.requests
    assert parse_qsl(form.body.decode()) == [("a", "x&y=1"), ("b", "true")]
    assert (text.body, text.headers.getall("Content-Type")) == (b"<a/>", ["text/xml"])


async def test_an_endless_reply_is_dropped_and_the_write_still_counts(site):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b"x" * 65536)

    site.answer = endless
    assert await send(bound(site, max_reply_bytes=1000), {}) == Response(200, complete=False)


@pytest.mark.parametrize("body", ["[" * 5000 + "]" * 5000, '{"a": NaN}', '"\\ud800"', "ok"])
async def test_a_reply_that_is_not_plain_json_is_kept_as_text(site, body):
    site.answer = lambda _: web.Response(text=body)
    assert (await send(bound(site), {})).body == body


async def test_credentials_are_read_for_each_call_and_kept_out_of_errors(site, tmp_path):
    token = tmp_path / "token"
    operation = bound(site, token=f"file:{token}")
    site.answer = lambda r: web.Response(status=401, text=f"bad\x1b {r.headers['Authorization']}")
    async with operation.binding.lifespan():
        with pytest.raises(RetryableFailure, match="cannot read the secret"):
            await operation.send({}, call())
        for value in ("first-token", "second-token"):
            token.write_text(value + "\n")
            with pytest.raises(RetryableFailure) as raised:
                await operation.send({}, call())
            assert str(raised.value) == "HTTP 401: bad Bearer [secret]"
    sent = [seen.headers["Authorization"] for seen in site.requests]
    assert sent == ["Bearer first-token", "Bearer second-token"]


async def test_basic_authentication_and_secret_headers(site, monkeypatch):
    monkeypatch.setenv("PW", "pw")
    secret_headers = {"X-Api-Key": {"env": "PW"}}
    await send(bound(site, username="u", password="env:PW", secret_headers=secret_headers), {})
    headers = site.requests[0].headers
    assert (headers["Authorization"], headers["X-Api-Key"]) == ("Basic dTpwdw==", "pw")


async def test_an_untrusted_certificate_proves_that_nothing_was_sent(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    async with web_server(context) as site:
        url = f"https://127.0.0.1:{site.port}"
        with pytest.raises(RetryableFailure, match="Certificate"):
            await send(bound(site, url=url), {})
        with pytest.raises(RetryableFailure, match="cannot load ca_file"):
            await send(bound(site, url=url, ca_file=str(tmp_path / "absent.pem")), {})
        assert site.requests == []
        assert (
            await send(bound(site, url=url, ca_file=str(tmp_path / "ca.pem")), {})
        ).status == 201


@pytest.mark.parametrize(
    ("status", "body", "failure"),
    [
        (404, {}, NotFound),
        (200, {"data": []}, NotFound),
        (200, {"data": [{"ref": "other"}]}, AmbiguousOutcome),
        (200, {"error": "busy"}, AmbiguousOutcome),
        (401, {"data": []}, AmbiguousOutcome),
        (500, {}, AmbiguousOutcome),
    ],
)
async def test_a_lookup_says_not_found_only_on_evidence(site, status, body, failure):
    site.answer = lambda _: web.json_response(body, status=status)
    with pytest.raises(failure):
        await look_up(bound(site, {"lookup": LOOKUP}), {"ref": "A"})


def test_guarantees_follow_the_config():
    binding = Binding("api", "http")
    plain = binding.operation("request").guarantees
    assert (plain.resend_within, plain.lookup) == (None, False)
    config = {"resendWithin": "PT23H", "lookup": {**LOOKUP, "settle": 5}}
    full = binding.operation("request", config).guarantees
    assert (full.resend_within, full.lookup) == (timedelta(hours=23), True)
    assert full.settle == timedelta(seconds=5)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"path": "https://example.com/a"}, "only the path"),
        ({"path": "/a?b=1"}, "under `query`"),
        ({"path": "/{a"}, "double a brace"),
        ({"headers": {"Authorization": "x"}}, "secret_headers"),
        ({"headers": {"Content-Length": "1"}}, "sets this header"),
        ({"statuses": {"six": "terminal"}}, "such as 503"),
        ({"resend_within": 60, "key_header": None}, "needs a key"),
        ({"lookup": {"path": "/a"}}, "lookup.match"),
    ],
)
def test_bad_config_names_the_fix(config, cause):
    with pytest.raises(ConfigError, match=cause):
        Binding("api", Http).operation("request", config)


@pytest.mark.parametrize(
    "url", ["example.com", "ftp://example.com", "https://u:hunter2@example.com", "http://a:b"]
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(ConfigError, match=r"connection\.url") as raised:
        Binding("api", Http, connection={"url": url}).check_connection()
    assert "hunter2" not in str(raised.value)


async def test_a_webhook_verifies_under_each_key_and_keeps_its_id(site, monkeypatch):
    newer = "whsec_" + base64.b64encode(b"n" * 32).decode()
    monkeypatch.setenv("OLD", SIGNING_KEY)
    monkeypatch.setenv("NEW", newer)
    operation = bound(site, None, "webhook", signing_secrets=["env:OLD", "env:NEW"])
    for _ in range(2):
        await send(operation, {"type": "paid", "name": "Zoë"}, provider_key="team.key")
    first, second = site.requests
    for key in (SIGNING_KEY, newer):
        assert Webhook(key).verify(first.body, dict(first.headers))["name"] == "Zoë"
    with pytest.raises(WebhookVerificationError):
        Webhook(newer).verify(first.body + b" ", dict(first.headers))
    assert first.headers["webhook-id"] == second.headers["webhook-id"] == "msg_team%2Ekey"


async def test_a_webhook_is_never_sent_unsigned(site, monkeypatch):
    monkeypatch.setenv("BAD", "not base64!")
    with pytest.raises(RetryableFailure, match="no signing_secrets"):
        await send(bound(site, None, "webhook"), {})
    with pytest.raises(RetryableFailure, match="env:BAD is not whsec_"):
        await send(bound(site, None, "webhook", signing_secrets=["env:BAD"]), {})
    assert site.requests == []


async def test_a_refusal_that_says_when_to_come_back_is_retryable(site):
    site.answer = lambda _: web.Response(status=403, headers={"Retry-After": "5"})
    with pytest.raises(RetryableFailure):
        await send(bound(site), {})
    for statuses in ({403: "terminal"}, {"4xx": "terminal"}):
        with pytest.raises(TerminalFailure):
            await send(bound(site, {"statuses": statuses}), {})


@pytest.mark.parametrize(
    ("status", "by_default", "by_the_standard"),
    [
        (400, TerminalFailure, RetryableFailure),
        (403, TerminalFailure, RetryableFailure),
        (404, TerminalFailure, RetryableFailure),
        (410, TerminalFailure, TerminalFailure),
        (500, AmbiguousOutcome, AmbiguousOutcome),
    ],
)
async def test_a_webhook_can_retry_every_refusal_but_gone(
    site, monkeypatch, status, by_default, by_the_standard
):
    monkeypatch.setenv("HOOK_KEY", SIGNING_KEY)
    site.answer = lambda _: web.Response(status=status)
    for config, failure in (({}, by_default), ({"standard_retries": True}, by_the_standard)):
        with pytest.raises(failure):
            await send(bound(site, config, "webhook", signing_secrets=["env:HOOK_KEY"]), {})
    assert len(site.requests) == 2


async def test_a_lookup_trusts_neither_a_cache_nor_an_empty_page_among_several(site):
    site.answer = lambda _: web.json_response({"data": []}, headers={"Link": '</2>; rel="next"'})
    with pytest.raises(AmbiguousOutcome, match="there are more"):
        await look_up(bound(site, {"lookup": LOOKUP}), {"ref": "A"})
    assert site.requests[0].headers["Cache-Control"] == "no-cache"


async def test_a_json_body_is_exactly_the_input(site):
    value = {"z": None, "a": [1, 1.0, True, "1", {}], "big": 2**70, "": "é\u0000", "x.y": []}
    await send(bound(site), value)
    assert repr(json.loads(site.requests[0].body)) == repr(value)
