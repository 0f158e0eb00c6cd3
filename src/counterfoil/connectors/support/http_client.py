"""An HTTP client that sends each request once, and says whether it may have arrived."""

import asyncio
import base64
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self
from urllib.parse import quote, urlencode, urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator
from pydantic_core import from_json

from counterfoil.connectors.framework.config import ConfigError, Connection
from counterfoil.connectors.framework.provider import Call, Provider
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.connectors.support.credentials import read_secret, tls_context
from counterfoil.connectors.support.text import compact_json, excerpt, field_of, one_line
from counterfoil.core.outcomes import AmbiguousOutcome, RetryableFailure, TerminalFailure

if TYPE_CHECKING:
    import aiohttp

_FRAMING = frozenset({"connection", "content-length", "expect", "transfer-encoding", "upgrade"})
_CREDENTIALS = frozenset({"authorization", "cookie", "proxy-authorization"})


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name):
        raise ValueError("this is not a valid header name")
    if name.lower() in _FRAMING:
        raise ValueError("the client sets this header itself")
    return name


def _public_header_name(name: str) -> str:
    if name.lower() in _CREDENTIALS:
        raise ValueError("this header is a secret; put it in the connection's secret_headers")
    return name


HeaderName = Annotated[str, AfterValidator(_header_name)]
PublicHeaderName = Annotated[HeaderName, AfterValidator(_public_header_name)]


class HttpConnection(Connection):
    """The address and credentials of an HTTP API."""

    _tuning: ClassVar[tuple[str, ...]] = (*Connection._tuning, "max_reply_bytes")

    url: str = Field(description="The base URL, to which each path is added")
    token: Secret | None = Field(None, description="Sent as a bearer token")
    username: str | None = Field(None, pattern="^[^:]+$", description="For basic authentication")
    password: Secret | None = None
    headers: dict[PublicHeaderName, str] = Field({}, description="Sent with every request")
    secret_headers: dict[HeaderName, Secret] = Field({}, description="Such as an API key")
    ca_file: str | None = Field(None, description="Certificates to trust, in PEM")
    max_reply_bytes: int = Field(1024 * 1024, ge=1, description="No more of a reply is read")

    @field_validator("url")
    @classmethod
    def _base_url(cls, url: str) -> str:
        url = url.strip()
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or re.search(r"[\x00-\x20\x7f]", url):
            raise ValueError("write a URL such as https://api.example.com/v1")
        if "@" in parts.netloc:
            raise ValueError("keep credentials out of the URL; use username and password")
        if "?" in url or "#" in url:
            raise ValueError("the base URL takes no query or fragment")
        return url

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if self.token and self.password:
            raise ValueError("give a token, or a username and password, not both")
        return self


@dataclass(frozen=True)
class Reply:
    """An HTTP response.

    Attributes:
        headers: The names are in lower case.
        complete: False if the body was cut off, came too late or was too long.
        secrets: The request's credentials, which must not appear in an error.
    """

    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    complete: bool
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def json(self) -> Any:
        """The body as JSON. An unreadable reply proves nothing, so it raises `AmbiguousOutcome`."""
        if not self.complete:
            raise AmbiguousOutcome(f"HTTP {self.status}, with a body that was cut or too long")
        try:
            return from_json(self.body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
        except ValueError:
            raise AmbiguousOutcome(f"HTTP {self.status}, with a body that is not JSON") from None

    def field(self, path: str) -> Any:
        """The value at a dotted path in the body, or None if it is missing or unreadable."""
        try:
            return field_of(self.json(), path)
        except AmbiguousOutcome:
            return None

    @property
    def has_next_page(self) -> bool:
        """Whether the `Link` header points to a further page."""
        return re.search(r'rel="?next\b', self.headers.get("link", "")) is not None

    @property
    def retry_after(self) -> float | None:
        """The `Retry-After` header in seconds, from either of its forms."""
        given = self.headers.get("retry-after", "").strip()
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", given):
            return float(given)
        try:
            date = parsedate_tz(given)
            return max(0.0, mktime_tz(date) - time.time()) if date else None
        except (ValueError, OverflowError):
            return None

    def describe(self) -> str:
        """The status and the start of the body, on one line, without our credentials."""
        text = excerpt(self.body.decode(errors="replace"), self.secrets)
        return f"HTTP {self.status}: {text}" if text else f"HTTP {self.status}"


def segment(text: str) -> str:
    """Encode users' text as exactly one segment of a path."""
    # Servers resolve dot segments even when they are percent-encoded.
    if text in ("", ".", ".."):
        raise TerminalFailure(f"nothing was sent: {text!r} cannot be part of a URL's path")
    return quote(one_line(text, "a part of the URL"), safe="")


def json_body(value: Any) -> bytes:
    """Encode a request's body, or refuse a value that JSON cannot hold."""
    try:
        return compact_json(value)
    except (TypeError, ValueError, RecursionError):
        raise TerminalFailure(
            "nothing was sent: the body cannot be JSON; look for NaN, infinity or broken text"
        ) from None


class HttpClient:
    """A client that never retries, follows a redirect, keeps a cookie or uses a proxy.

    `request` returns any reply that has a status. Otherwise it raises `RetryableFailure` or
    `TerminalFailure` if nothing was sent, and `AmbiguousOutcome` if something may have been.
    """

    def __init__(self, connection: HttpConnection) -> None:
        self._connection = connection

    async def start(self) -> None:
        import aiohttp
        from yarl import URL

        try:
            self._base = URL(self._connection.url)
        except ValueError:
            raise ConfigError("the connection's url is not valid") from None
        ca_file = self._connection.ca_file
        tls = await tls_context(ca_file) if ca_file else None
        self._session = aiohttp.ClientSession(
            # A server that closes an idle connection just as we reuse it leaves the write
            # unknown, so we drop idle connections sooner than servers do.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=1, ssl=tls or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=(_send_once,),
            auto_decompress=False,
        )

    async def close(self) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        call: Call,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        body: bytes | None = None,
    ) -> Reply:
        """Send one request. `path` is already encoded: pass users' text through `segment`."""
        import aiohttp

        credentials, secrets = await self._credentials()
        defaults = {"Accept-Encoding": "identity", "User-Agent": "counterfoil"}
        if method == "GET":
            # A cached reply could tell a lookup that a write is missing when it is not.
            defaults["Cache-Control"] = "no-cache"
        if json is not None:
            body, defaults["Content-Type"] = json_body(json), "application/json"
        merged = {
            name.lower(): (name, one_line(value, f"the {name} header"))
            for layer in (defaults, self._connection.headers, headers or {}, credentials)
            for name, value in layer.items()
        }
        url = self._url(path, query or {})
        if time.monotonic() >= call.deadline:
            raise RetryableFailure("nothing was sent: the deadline has passed")
        seconds = call.time_left(self._connection.timeout)
        try:
            async with self._session.request(
                method,
                url,
                headers=dict(merged.values()),
                data=body,
                allow_redirects=False,
                # The connect timeout is the shorter, since only it proves that nothing was sent.
                timeout=aiohttp.ClientTimeout(seconds, connect=seconds / 2, ceil_threshold=1e9),
            ) as response:
                content, complete = await self._read(response)
                received = {
                    name.lower(): value.encode(errors="replace").decode()
                    for name, value in response.headers.items()
                }
                return Reply(response.status, received, content, complete, secrets)
        except TimeoutError:
            raise AmbiguousOutcome(f"no reply came in {seconds:.3g} s") from None

    def _url(self, path: str, query: Mapping[str, str]) -> Any:
        from yarl import URL

        full = self._base.raw_path
        if path:
            full = f"{full.rstrip('/')}/{path.removeprefix('/')}"
        try:
            encoded = urlencode(query, quote_via=quote)
        except UnicodeError:
            raise TerminalFailure("nothing was sent: the query is not valid text") from None
        return URL.build(
            scheme=self._base.scheme,
            authority=self._base.raw_authority,
            path=full,
            query_string=encoded,
            encoded=True,
        )

    async def _credentials(self) -> tuple[dict[str, str], tuple[str, ...]]:
        """The headers that sign in, and each text in them that is secret."""
        connection = self._connection
        headers = {
            name: await read_secret(secret) for name, secret in connection.secret_headers.items()
        }
        secrets = [*headers.values(), *(value.split()[-1] for value in headers.values())]
        if connection.token:
            secrets.append(await read_secret(connection.token))
            headers["Authorization"] = f"Bearer {secrets[-1]}"
        if connection.password:
            password = await read_secret(connection.password)
            pair = base64.b64encode(f"{connection.username}:{password}".encode()).decode()
            secrets += [password, pair]
            headers["Authorization"] = f"Basic {pair}"
        return headers, tuple(secrets)

    async def _read(self, response: "aiohttp.ClientResponse") -> tuple[bytes, bool]:
        """The body, up to the size limit, and whether that is all of it."""
        import aiohttp
        from aiohttp.http import HttpProcessingError

        limit, content = self._connection.max_reply_bytes, bytearray()
        try:
            while chunk := await response.content.read(64 * 1024):
                content += chunk
                if len(content) > limit:
                    break
            else:
                return bytes(content), True
        except (aiohttp.ClientError, HttpProcessingError, OSError, asyncio.IncompleteReadError):
            pass  # The status has arrived, and it is evidence without the body.
        response.close()
        return bytes(content[:limit]), False


class HttpProvider(Provider):
    """A provider that sends its requests through one `HttpClient`."""

    async def start(self) -> None:
        """Open the connection pool. No request is made."""
        self._http = HttpClient(self.connection)
        await self._http.start()

    async def close(self) -> None:
        """Close the connection pool."""
        await self._http.close()


async def _send_once(
    request: "aiohttp.ClientRequest", send: "aiohttp.ClientHandlerType"
) -> "aiohttp.ClientResponse":
    """Replace aiohttp's errors with ours, because it resends a PUT or DELETE after its own."""
    import aiohttp

    try:
        return await send(request)
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        where = f"{request.url.host}:{request.url.port}"
        raise RetryableFailure(
            f"nothing was sent: cannot connect to {where} ({type(error).__name__})"
        ) from None
    except TimeoutError:
        raise
    except (aiohttp.ClientError, OSError) as error:
        # Name only the type, because aiohttp's errors hold the request's URL and headers.
        raise AmbiguousOutcome(
            f"the connection failed after the request began ({type(error).__name__})"
        ) from None
