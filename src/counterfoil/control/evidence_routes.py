"""Reads the bodies of the HTTP routes that take the provider's word."""

from typing import Any

from counterfoil.awaits.envelope import beyond_limits
from counterfoil.control.control import Control
from counterfoil.control.observing import Observation
from counterfoil.core.observations import ObservationCode

_FIELDS = ("outcome", "id", "provider_key", "reference", "output", "receipt", "source", "command")
# A sender repeats itself until it gets a 2xx, so all that was kept gets one.
_STATUS = {
    ObservationCode.EARLY: 202,
    ObservationCode.KEPT: 202,
    ObservationCode.NEEDS_OUTPUT: 202,
    ObservationCode.BAD_OUTPUT: 422,
}


async def observe_body(control: Control, given: Any) -> Observation:
    """Pass a request's JSON to `Control.observe`. Raises `ValueError` if it is malformed."""
    if not isinstance(given, dict) or "outcome" not in given or not given.keys() <= set(_FIELDS):
        raise ValueError(
            f"it must be one JSON object with an outcome, and {', '.join(_FIELDS[1:])}"
        )
    if problem := beyond_limits(given.get("output")):
        raise ValueError(f"its output was not read, since {problem}")
    # Many senders write null for a field that they leave out.
    fields = {name: value for name, value in given.items() if value is not None}
    return await control.observe(fields.pop("outcome", ""), **({"source": "webhook"} | fields))


def status_of(said: Observation) -> int:
    return _STATUS.get(ObservationCode(said.code), 200)
