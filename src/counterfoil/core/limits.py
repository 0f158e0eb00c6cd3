"""`Limit` and `Breaker`, and the reasons for which a write is held back before its claim."""

import math
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from enum import StrEnum
from inspect import iscoroutinefunction
from typing import Any, NamedTuple

from counterfoil.core.values import seconds

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_MOST = 1_000_000_000


def check_name(name: object) -> str:
    """Raises `ValueError` unless `name` can be that of a limit, a command or a binding."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} cannot name a limit or a command: use up to 200 letters, digits, '.', '_' "
            "and '-'"
        )
    return name


def _check_count(option: str, value: object) -> None:
    if value is not None and (type(value) is not int or not 1 <= value <= _MOST):
        raise ValueError(f"{option} must be a whole number from 1 to {_MOST:,}")


@dataclass(frozen=True)
class Limit:
    """Bounds the calls to one provider, across all workers and all commands that have this limit.

    Args:
        name: Limits of one name share their counters. `counterfoil pause` takes it too.
        rate: The most calls that may begin in each `per`. They are spread evenly over it.
        per: The period of `rate`.
        burst: How many calls may begin at once after a quiet time. It defaults to a fiftieth of
            `rate`, and at least 1. One period can hold `rate` calls and a burst.
        concurrency: The most calls in flight at once.
        by: Gives each value of this field a limit of its own. It is given like a command's `key`.

    Raises:
        TypeError: `per` is not a `timedelta`, or `by` is not a name, a tuple or a plain function.
        ValueError: The name or a number is not allowed, or `burst` has no `rate`.
    """

    name: str
    _: KW_ONLY
    rate: float | None = None
    per: timedelta = timedelta(seconds=1)
    burst: int | None = None
    concurrency: int | None = None
    by: str | tuple[str, ...] | Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        check_name(self.name)
        seconds("Limit per", self.per)
        rate = self.rate
        if rate is not None and (type(rate) not in (int, float) or not 1e-6 <= rate <= _MOST):
            raise ValueError(f"Limit rate must be a number over zero, and at most {_MOST:,}")
        _check_count("Limit concurrency", self.concurrency)
        _check_count("Limit burst", self.burst)
        if self.burst is not None and rate is None:
            raise ValueError("Limit burst needs a rate")
        if isinstance(self.by, list):
            object.__setattr__(self, "by", tuple(self.by))
        names = self.by if isinstance(self.by, tuple) else (self.by,)
        is_named = bool(names) and all(isinstance(name, str) and name for name in names)
        is_function = callable(self.by) and not iscoroutinefunction(self.by)
        if not (self.by is None or is_named or is_function):
            raise TypeError("Limit by takes a field name, a tuple of names or a plain function")


def summary(limit: Limit) -> str:
    """The limit's settings in words."""
    parts = []
    if limit.rate is not None:
        parts.append(f"{limit.rate:.10g} in {limit.per.total_seconds():.10g} s")
    if limit.burst is not None:
        parts.append(f"bursts of {limit.burst}")
    if limit.concurrency is not None:
        parts.append(f"{limit.concurrency} at once")
    if limit.by is not None:
        names = (limit.by,) if isinstance(limit.by, str) else limit.by
        parts.append(f"for each {'group' if callable(names) else ' and '.join(names)}")
    return ", ".join(parts) or "no bound"


@dataclass(frozen=True)
class Breaker:
    """Stops calling a provider that is down, so that writes wait instead of failing.

    Args:
        failures: It opens after this many retryable or unknown outcomes in a row.
        cool_down: How long it stays open before one probe, or else one write, is tried.
        max_cool_down: The cool-down doubles after each try that fails, up to this.

    Raises:
        TypeError: A cool-down is not a `timedelta`.
        ValueError: `failures` is less than 1, or a cool-down is zero or in the wrong order.
    """

    failures: int = 5
    cool_down: timedelta = timedelta(seconds=5)
    max_cool_down: timedelta = timedelta(minutes=5)

    def __post_init__(self) -> None:
        _check_count("Breaker failures", 0 if self.failures is None else self.failures)
        first = seconds("Breaker cool_down", self.cool_down)
        if seconds("Breaker max_cool_down", self.max_cool_down) < first:
            raise ValueError("Breaker max_cool_down must be at least cool_down")


def check_options(limit: object, breaker: object) -> None:
    """Raises `TypeError` unless these can be the options `limit` and `breaker`."""
    if not isinstance(limit, Limit | None):
        raise TypeError('limit= takes a Limit, such as Limit("bank", rate=50)')
    if not isinstance(breaker, Breaker | None):
        raise TypeError("breaker= takes a Breaker, such as Breaker(failures=5)")


class BindingLimit(NamedTuple):
    """A binding's own bound, which holds in one process and so needs no store.

    Attributes:
        key: Tells two bindings of one name apart.
        shares_retry_after: Whether one call's `retry_after` holds back the binding's other calls.
    """

    key: str
    name: str
    concurrency: int
    shares_retry_after: bool


class HoldCause(StrEnum):
    """Why a write is held back."""

    PAUSE = "pause"
    BREAKER = "breaker"
    RATE = "rate"
    CONCURRENCY = "concurrency"
    RETRY_AFTER = "retry_after"


_REASONS = {
    HoldCause.PAUSE: "{} is paused",
    HoldCause.BREAKER: "the breaker of {} is open",
    HoldCause.RATE: "{} is at its rate limit",
    HoldCause.CONCURRENCY: "{} is at its limit of calls in flight",
    HoldCause.RETRY_AFTER: "the provider behind {} asked for a wait",
}


class Held(NamedTuple):
    """A write may not be sent now.

    Attributes:
        name: The limit, the command or the binding that holds it back.
        retry_in: The seconds after which its caller should ask again.
        group: Names the counter of one value of `by`, if only that value's writes must wait.
    """

    cause: HoldCause
    name: str
    retry_in: float
    group: str = ""

    @property
    def reason(self) -> str:
        return reason_for(self.cause, self.name)


def reason_for(cause: HoldCause, name: str) -> str:
    return _REASONS[cause].format(name)


class Pause(NamedTuple):
    """An operator's pause. One that has been resumed has no `since`."""

    since: float | None = None
    by: str = ""
    reason: str = ""

    @property
    def needed_until(self) -> float:
        return 0.0 if self.since is None else math.inf

    @property
    def holds_until(self) -> float:
        return self.needed_until


def pause_retry_in(age: float) -> float:
    """When to ask again under a pause that is `age` seconds old. A long one is asked less often."""
    return min(max(1.0, min(age / 20, 60.0), age / 200), 900.0)
