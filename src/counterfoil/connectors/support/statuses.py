"""What each HTTP status proves about a write."""

import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BeforeValidator

from counterfoil.connectors.support.http_client import Reply
from counterfoil.connectors.support.text import lower_snake
from counterfoil.core.outcomes import (
    AmbiguousOutcome,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
)


class Verdict(StrEnum):
    """The outcome that a status stands for."""

    SUCCESS = "success"
    RETRYABLE = "retryable"
    RETRYABLE_NEW_KEY = "retryable_new_key"
    TERMINAL = "terminal"
    USER_ACTION = "user_action"
    AMBIGUOUS = "ambiguous"


_DEFAULTS = {
    "2xx": Verdict.SUCCESS,
    **dict.fromkeys(("401", "407", "408", "421", "423", "425", "429"), Verdict.RETRYABLE),
    "409": Verdict.AMBIGUOUS,
    "499": Verdict.AMBIGUOUS,
    "4xx": Verdict.TERMINAL,
}


def _status(given: Any) -> str:
    text = str(given).strip().lower()
    if not re.fullmatch(r"[2-5]([0-9][0-9]|xx)", text):
        raise ValueError("write a status such as 503, or a class such as 5xx")
    return text


StatusTable = dict[
    Annotated[str, BeforeValidator(_status)], Annotated[Verdict, BeforeValidator(lower_snake)]
]


# With these rows, every refusal but 410 Gone may be retried.
RETRY_REFUSALS = {"4xx": Verdict.RETRYABLE, "410": Verdict.TERMINAL}


def _verdict_of(reply: Reply, table: Mapping[str, Verdict]) -> Verdict:
    """A status wins over its class, and `table` wins over the defaults."""
    # A server that says when to come back has not refused for good.
    invited = reply.retry_after is not None and "4xx" not in table
    rows = {**_DEFAULTS, **(RETRY_REFUSALS if invited else {}), **table}
    return rows.get(str(reply.status)) or rows.get(f"{reply.status // 100}xx") or Verdict.AMBIGUOUS


def require_success(
    reply: Reply, table: Mapping[str, Verdict], conclusive: Collection[int] = ()
) -> None:
    """Raise the outcome that the reply's status stands for, unless that is a success."""
    verdict = _verdict_of(reply, table)
    if verdict is Verdict.SUCCESS:
        return
    message, replayed = reply.describe(), reply.status in conclusive
    match verdict:
        case Verdict.RETRYABLE | Verdict.RETRYABLE_NEW_KEY:
            new_key = verdict is Verdict.RETRYABLE_NEW_KEY
            raise RetryableFailure(
                message, retry_after=reply.retry_after, new_key=new_key, conclusive=replayed
            )
        case Verdict.TERMINAL:
            raise TerminalFailure(message, conclusive=replayed)
        case Verdict.USER_ACTION:
            raise UserActionRequired(message, conclusive=replayed)
    if 300 <= reply.status < 400:
        message += (
            " (the server may have written before it redirected. Redirects are not followed, "
            "so give the connection the final URL)"
        )
    raise AmbiguousOutcome(message)
