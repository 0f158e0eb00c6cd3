"""Runs one operation with no engine around it."""

import time

from counterfoil.connectors import Call
from counterfoil.connectors.framework.binding import invoker_of
from counterfoil.testing import Fault

# The state and the count of writes that a connector must reach under each fault.
EXPECTED_OUTCOMES = {
    Fault.NONE: ("SUCCEEDED", 1),
    Fault.REFUSE: ("FAILED_RETRYABLE", 0),
    Fault.CUT_BEFORE: ("AMBIGUOUS", 0),
    Fault.CUT_AFTER: ("AMBIGUOUS", 1),
    Fault.STALL_BEFORE: ("AMBIGUOUS", 1),
    Fault.STALL_AFTER: ("AMBIGUOUS", 1),
    Fault.GARBLE: ("AMBIGUOUS", 1),
    Fault.TRUNCATE: ("AMBIGUOUS", 1),
}


def outcomes(trials):
    return {fault: (trial.state, trial.writes) for fault, trial in trials.items()}


def call(key="A-1", provider_key="key-1", seconds=60):
    return Call(f"test:{key}", provider_key, deadline=time.monotonic() + seconds)


async def send(bound, value, **options):
    async with bound.binding.lifespan():
        return await bound.send(value, call(**options))


async def send_many(bound, values):
    """Sends a dict of values by key as one batch, and returns a dict of their results."""
    async with bound.binding.lifespan():
        results = await invoker_of(bound).send_many([*values.values()], [*map(call, values)])
    return dict(zip(values, results, strict=True))


async def look_up(bound, value, **options):
    async with bound.binding.lifespan():
        return await bound.look_up(value, call(**options))
