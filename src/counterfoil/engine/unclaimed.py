"""Lets a command's function run with no claim: in a test that asks for it, and in shadow mode."""

import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from counterfoil.core import ids
from counterfoil.core.definition import Definition
from counterfoil.core.errors import InvalidCommand
from counterfoil.core.nested import holds_iterator
from counterfoil.core.record import Claim, without_input
from counterfoil.core.values import State
from counterfoil.engine.attempt import ACTIVE_CALL, ActiveCall

_DEFAULT_TIMEOUT = 60.0

# A shadow worker sets this for its activities. It is told the name of a command that one calls.
ON_DIRECT_CALL: ContextVar[Callable[[str], None] | None] = ContextVar(
    "counterfoil_on_direct_call", default=None
)
# Only the pytest plugin sets this. It is global because a test may call from any thread.
allowed_in_tests = False


class UnclaimedCall(ActiveCall):
    """A call that no record protects. It gives `current_attempt()` what a first attempt has."""

    def __init__(
        self, name: str, command_id: str | None, own_key: str | None, timeout: float
    ) -> None:
        # Without a key, the provider must not take two calls for the same write.
        command_id, now = command_id or f"{name}:{uuid.uuid4().hex}", time.time()
        key = ids.provider_key(command_id, 1, own_key)
        record = without_input(command_id, State.DISPATCHING, key, now)._replace(
            command=name, claim=Claim("", now, now + timeout, "", "", 0)
        )
        super().__init__(record, math.inf)

    @classmethod
    def direct(cls, definition: Definition, args: Sequence[Any]) -> "UnclaimedCall":
        """A direct call with `args`, which may have no usable key."""
        command_id = own_key = None
        # A key function could use up an iterator that the command needs.
        if not holds_iterator(args):
            with suppress(InvalidCommand):
                command_id = definition.command_id(args)
            with suppress(InvalidCommand):
                own_key = definition.own_provider_key(args)
        return cls(definition.name, command_id, own_key, _DEFAULT_TIMEOUT)


def is_allowed(name: str) -> bool:
    """Whether the command `name` is being called directly, in a place that allows it."""
    active = ACTIVE_CALL.get()
    if active is not None and not (active.entered and isinstance(active, UnclaimedCall)):
        return False
    if (tell := ON_DIRECT_CALL.get()) is not None:
        tell(name)
    return tell is not None or allowed_in_tests


@contextmanager
def calling(call: UnclaimedCall) -> Iterator[None]:
    """Inside this block, the function of the call's command may be entered once."""
    token = ACTIVE_CALL.set(call)
    try:
        yield
    finally:
        ACTIVE_CALL.reset(token)
