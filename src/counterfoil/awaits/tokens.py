"""Resume tokens: `v1.<await id>.<expiry>.<HMAC-SHA256>`. The format must never change."""

import base64
import hmac
import math
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

MIN_KEY_CHARS = 32
_TOKEN = re.compile(r"(v1\.([\w-]{1,2000})\.(\d{1,12}))\.([\w-]{43})", re.ASCII)


class BadToken(Exception):
    """The text is not a token that one of the keys signed."""


def split_secrets(given: str | Iterable[str]) -> tuple[str, ...]:
    """Several secrets, from a list or from text with commas or spaces between them."""
    return tuple(given.replace(",", " ").split() if isinstance(given, str) else given)


class Tokens:
    """Signs with the first key and accepts any, so that keys can be rotated."""

    def __init__(self, keys: str | Iterable[str] = (), base_url: str | None = None) -> None:
        texts = split_secrets(keys)
        if not all(isinstance(key, str) and len(key) >= MIN_KEY_CHARS for key in texts):
            raise ValueError(
                f"A resume key must be text of {MIN_KEY_CHARS} characters or more. Make one with: "
                "openssl rand -hex 32"
            )
        parts = urlsplit(base_url or "")
        if base_url and not (
            parts.scheme in ("http", "https") and parts.netloc and not set(base_url) & set("?#")
        ):
            raise ValueError("The callback URL must be an http or https URL with no query.")
        self._keys = tuple(key.encode() for key in texts)
        self._base_url = base_url.rstrip("/") if base_url else None

    def __bool__(self) -> bool:
        return bool(self._keys)

    def issue(self, await_id: str, expires: float) -> str:
        body = f"v1.{_text(await_id.encode())}.{math.ceil(expires)}"
        return f"{body}.{_signature(self._keys[0], body)}"

    def url(self, token: str | None) -> str | None:
        if self._base_url is None:
            return None
        return f"{self._base_url}/resume?token={token}" if token else f"{self._base_url}/webhook"

    def read(self, token: str) -> tuple[str, float]:
        """The await id and the expiry of a token that one of the keys signed."""
        found = _TOKEN.fullmatch(token)
        if found is None or not any(
            hmac.compare_digest(_signature(key, found[1]), found[4]) for key in self._keys
        ):
            raise BadToken
        return base64.urlsafe_b64decode(found[2] + "==").decode(), float(found[3])


def _signature(key: bytes, body: str) -> str:
    return _text(hmac.digest(key, f"counterfoil resume\n{body}".encode(), "sha256"))


def _text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
