"""What each HTTP status proves about a write."""

import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import Annotated, Any

from pydantic import BeforeValidator

from counterfoil.connectors.support.http_client import Reply
from counterfoil.core.outcomes import (
    AmbiguousOutcome,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
)


class Verdict(StrEnum):
    SUCCESS = "success"
    RETRYABLE = "retryable"
    RETRYABLE_NEW_KEY = "retryable_new_key"
    TERMINAL = "terminal"
    USER_ACTION = "user_action"
    AMBIGUOUS = "ambiguous"


DEFAULTS: Mapping[str, Verdict] = MappingProxyType(
    {
        "2xx": Verdict.SUCCESS,
        "401": Verdict.RETRYABLE,
        "408": Verdict.RETRYABLE,
        "409": Verdict.AMBIGUOUS,
        "425": Verdict.RETRYABLE,
        "429": Verdict.RETRYABLE,
        "499": Verdict.AMBIGUOUS,
        "4xx": Verdict.TERMINAL,
    }
)


def _status(given: Any) -> str:
    text = str(given).strip().lower()
    if not re.fullmatch(r"[2-5]([0-9][0-9]|xx)", text):
        raise ValueError("write a status such as 503, or a class such as 5xx")
    return text


def lower(given: Any) -> Any:
    return given.strip().lower().replace("-", "_") if isinstance(given, str) else given


StatusTable = dict[
    Annotated[str, BeforeValidator(_status)], Annotated[Verdict, BeforeValidator(lower)]
]


def verdict_of(status: int, table: Mapping[str, Verdict]) -> Verdict:
    """The narrowest row wins, and the user's wins a tie. What no row covers is unknown."""
    rows = {**DEFAULTS, **table}
    return rows.get(str(status)) or rows.get(f"{status // 100}xx") or Verdict.AMBIGUOUS


def require_success(
    reply: Reply, table: Mapping[str, Verdict], conclusive: Collection[int] = ()
) -> None:
    verdict = verdict_of(reply.status, table)
    if verdict is Verdict.SUCCESS:
        return
    said, final = reply.describe(), reply.status in conclusive
    match verdict:
        case Verdict.RETRYABLE | Verdict.RETRYABLE_NEW_KEY:
            new_key = verdict is Verdict.RETRYABLE_NEW_KEY
            raise RetryableFailure(
                said, retry_after=reply.retry_after, new_key=new_key, conclusive=final
            )
        case Verdict.TERMINAL:
            raise TerminalFailure(said, conclusive=final)
        case Verdict.USER_ACTION:
            raise UserActionRequired(said, conclusive=final)
    if 300 <= reply.status < 400:
        said += " (redirects are not followed; give the connection the final URL)"
    raise AmbiguousOutcome(said)
