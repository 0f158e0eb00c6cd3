"""The webhook that tells people of an incident, and its messages."""

from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode, urlsplit

from counterfoil.control.addresses import web_address
from counterfoil.core.errors import CounterfoilError
from counterfoil.core.values import seconds

POST_SECONDS = 10.0
NEEDS_A_PERSON = "needs_a_person"
BREAKER_OPEN = "breaker_open"


@dataclass(frozen=True)
class Webhook:
    """Where workers post when a command first needs a person, or a breaker opens.

    Args:
        url: Where to post. It is never logged or stored, since it may hold a secret.
        console_url: Where people reach the console. Each message links there.
        format: `json`, or `slack` for an incoming webhook of Slack's.
        quiet_for: An incident ends when it is settled, or when no record has joined it for this
            long. The next record that needs a person then starts another.
        check_every: How often one of the workers looks.

    Raises:
        TypeError: A duration is not a `timedelta`.
        ValueError: An address, the format or a duration is wrong.
    """

    url: str = field(repr=False)
    _: KW_ONLY
    console_url: str | None = None
    format: Literal["json", "slack"] = "json"
    quiet_for: timedelta = timedelta(hours=1)
    check_every: timedelta = timedelta(seconds=15)

    def __post_init__(self) -> None:
        if urlsplit(web_address("The webhook's url", self.url)).username is not None:
            raise ValueError("The webhook's url cannot hold a user name. Put a secret in its path.")
        if self.console_url is not None:
            web_address("console_url", self.console_url)
        if self.format not in ("json", "slack"):
            raise ValueError('format must be "json" or "slack"')
        seconds("quiet_for", self.quiet_for)
        seconds("check_every", self.check_every)


class Trouble(NamedTuple):
    """What is wrong with one command or breaker now. `newest` is when it last got worse."""

    event: str
    name: str
    size: int
    newest: float
    text: str

    @property
    def key(self) -> str:
        return f"{self.event}:{self.name}"


class NotDelivered(CounterfoilError):
    """The webhook did not take a message."""


def message(webhook: Webhook, trouble: Trouble) -> dict[str, Any]:
    """It holds names and counts only. Even a record's id may be personal data."""
    link = None
    if webhook.console_url:
        page = f"?{urlencode({'command': trouble.name})}"
        page = "commands" if trouble.event == BREAKER_OPEN else page
        link = f"{webhook.console_url.rstrip('/')}/{page}"
    if webhook.format == "slack":
        linked = f" <{_for_slack(link)}|Open the console>" if link else ""
        return {"text": _for_slack(trouble.text) + linked}
    return {
        "event": trouble.event,
        "name": trouble.name,
        "count": trouble.size or None,
        "text": trouble.text,
        "link": link,
    }


def _for_slack(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
