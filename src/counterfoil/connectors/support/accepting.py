"""Reads HTTP 202, and the answers to later polls, as a write that is finished later."""

from datetime import timedelta
from typing import Any, Self

from pydantic import Field, model_validator

from counterfoil.connectors.framework.config import Config
from counterfoil.connectors.support.http_client import Reply
from counterfoil.connectors.support.text import field_text
from counterfoil.core.outcomes import Accepted, AmbiguousOutcome, TerminalFailure


class Accepting(Config):
    """How a server that answers 202 names the write, and later tells its outcome."""

    completes_within: timedelta = Field(gt=timedelta(0), description="How long it may take")
    reference: str | None = Field(None, description="The reply's field that names the write")
    reference_header: str | None = Field(None, description="Or the header that does")
    status: str | None = Field(None, description="The field of a lookup's result to go by")
    succeeded: tuple[str, ...] = Field((), description="Its values for a write that was made")
    failed: tuple[str, ...] = Field((), description="Its values for one refused for good")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.reference and self.reference_header:
            raise ValueError("give reference or reference_header, not both")
        if bool(self.status) != bool(self.succeeded) or (self.failed and not self.status):
            raise ValueError("give status together with succeeded, and perhaps failed")
        if set(self.succeeded) & set(self.failed):
            raise ValueError("one value is in both succeeded and failed")
        return self

    def raise_if_accepted(self, reply: Reply) -> None:
        """Raise `Accepted` for a 202, even if its reference cannot be read."""
        if reply.status != 202:
            return
        if self.reference_header:
            raise Accepted(reply.headers.get(self.reference_header.lower()))
        try:
            body = reply.json()
        except AmbiguousOutcome:
            body = None
        raise Accepted(_text(body, self.reference))

    def require_finished(self, result: Any) -> None:
        """Raise unless the `result` of a lookup shows that the write was made."""
        status = _text(result, self.status)
        if status is None:
            raise AmbiguousOutcome(f"the lookup's result has no field {self.status!r}")
        if status in self.failed:
            raise TerminalFailure(f"the provider's status for it is {status}", conclusive=True)
        if status not in self.succeeded:
            raise Accepted(_text(result, self.reference))


def _text(value: Any, field: str | None) -> str | None:
    try:
        return field_text(value, field) if field else None
    except TerminalFailure:
        return None
