"""Posts a message to the webhook."""

import asyncio
import json
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from counterfoil.control.incidents.webhook import (
    POST_SECONDS,
    NotDelivered,
    Trouble,
    Webhook,
    message,
)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, which would look like a delivery."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


async def post(webhook: Webhook, trouble: Trouble) -> None:
    """Raises `NotDelivered`, with words that do not quote the URL."""
    headers = {"content-type": "application/json", "user-agent": "counterfoil"}
    body = json.dumps(message(webhook, trouble)).encode()
    request = urllib.request.Request(webhook.url, body, headers)

    def send() -> None:
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=POST_SECONDS).close()
        except HTTPError as error:
            error.close()
            raise NotDelivered(f"it answered {error.code}") from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise NotDelivered(f"it cannot be reached ({type(cause).__name__})") from None

    await asyncio.to_thread(send)
