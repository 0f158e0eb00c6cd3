"""Compares what a connector reports with what its provider did, under each network fault."""

import asyncio
import time
import uuid
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DataConverter

from counterfoil.connectors import BoundOperation, Call
from counterfoil.core.definition import definition_of
from counterfoil.core.outcomes import NotFound
from counterfoil.engine.classify import classify
from counterfoil.temporal.command import command
from counterfoil.testing.counting import count_writes, result_of
from counterfoil.testing.proxy import Fault, FaultProxy

# An operation declares no exception types, so its errors are classified by a command with none.
_DEFAULT_DEFINITION = definition_of(command("conformance", key="id")(lambda id: None))
_STALLING_FAULTS = (Fault.REFUSE, Fault.STALL_BEFORE, Fault.STALL_AFTER)


@dataclass(frozen=True, kw_only=True)
class Subject:
    """An operation under test, and how to count its writes. The functions may be async.

    Attributes:
        upstream: The host and port of a provider that you may write to, without TLS.
        bind: Takes a port on 127.0.0.1, and returns an operation of a new binding to that port.
        sample: Takes a marker (a unique text), and returns an input whose request contains it.
        writes: Takes a marker, and returns the provider's own count of the writes that have it.
        stall: Seconds to the deadline of a stalled call. It grows if the machine is slow.
        patience: Seconds to the deadline of other calls, and the most that one may overrun.
        reconnects: The client may go back to the provider within one call, because the
            protocol drops its repeats or because it only reads. Writes are still counted.
        rewrite: Changes the provider's replies, as the `rewrite` of `FaultProxy` does.
    """

    upstream: tuple[str, int]
    bind: Callable[[int], Any]
    sample: Callable[[str], Any]
    writes: Callable[[str], Any]
    stall: float = 0.5
    patience: float = 30
    reconnects: bool = False
    rewrite: Callable[[bytes, int], bytes] | None = None


@dataclass(frozen=True)
class Trial:
    """The state that one call would be recorded in, and the provider's count of its writes."""

    state: str
    writes: int
    reason: str
    problems: tuple[str, ...]


class ConformanceError(AssertionError):
    """An operation did not keep its guarantees.

    Attributes:
        trials: The result under each fault.
    """

    def __init__(self, trials: dict[Fault, Trial]) -> None:
        self.trials = trials
        lines = [
            f"  {fault}: {problem} [{trial.state}: {trial.reason}]"
            for fault, trial in trials.items()
            for problem in trial.problems
        ]
        super().__init__("\n".join(["the connector does not conform:", *lines]))


async def check_conformance(
    subject: Subject, faults: Iterable[Fault] = tuple(Fault)
) -> dict[Fault, Trial]:
    """Make one write under each network fault, and check what the operation reports about it.

    Args:
        subject: The operation to test.
        faults: The faults to try. The default is all of them.

    Returns:
        For each fault, the state that the call would be recorded in and the number of writes.

    Raises:
        ConformanceError: What the operation reported contradicts the provider's count of writes.
        ValueError: `faults` is empty.
    """
    trials = {}
    for fault in map(Fault, faults):
        seconds = subject.stall if fault in _STALLING_FAULTS else subject.patience
        while True:
            trial, fired = await _FaultTrial(subject, fault).trial(seconds)
            if fired or seconds >= subject.patience or fault not in _STALLING_FAULTS:
                break
            seconds = min(seconds * 4, subject.patience)
        trials[fault] = trial
    if not trials:
        raise ValueError("name at least one fault")
    if any(trial.problems for trial in trials.values()):
        raise ConformanceError(trials)
    return trials


class _FaultTrial:
    """One write through a `FaultProxy`, and the checks on its result."""

    def __init__(self, subject: Subject, fault: Fault) -> None:
        self.subject = subject
        self.fault = fault
        self.marker = f"cf{uuid.uuid4().hex}"
        self.provider_key = uuid.uuid4().hex
        self.problems: list[str] = []

    async def trial(self, seconds: float) -> tuple[Trial, bool]:
        subject = self.subject
        self.value = await result_of(subject.sample(self.marker))
        async with FaultProxy(
            subject.upstream,
            self.fault,
            self.marker.encode(),
            written=self._written,
            rewrite=subject.rewrite,
        ) as proxy:
            self.bound: BoundOperation = await result_of(subject.bind(proxy.port))
            async with self.bound.binding.lifespan():
                state, reason = await self._send(1, seconds)
                await proxy.heal(subject.patience)
                writes = await self._writes()
                self._check_state(state, writes)
                self._check_proxy(proxy, state)
                await self._check_lookup(writes)
                await self._check_resend(state, writes)
        return Trial(state, writes, reason, tuple(self.problems)), proxy.fired

    def _call(self, attempt: int, seconds: float) -> Call:
        deadline = time.monotonic() + seconds
        return Call(f"conformance:{self.marker}", self.provider_key, attempt, deadline)

    async def _writes(self) -> int:
        return await count_writes(self.subject.writes, self.marker)

    async def _written(self) -> bool:
        return await self._writes() > 0

    async def _send(self, attempt: int, seconds: float) -> tuple[str, str]:
        limit = asyncio.timeout(seconds + self.subject.patience)
        try:
            async with limit:
                output = await self.bound.send(self.value, self._call(attempt, seconds))
        except Exception as error:
            if limit.expired():
                self.problems.append("the call ran on past its deadline; use call.time_left()")
            return classify(
                error, _DEFAULT_DEFINITION
            ).state.value, f"{type(error).__name__}: {error}"
        if self.fault is Fault.NONE and attempt == 1:
            self._check_conversion("output", output, self.bound.operation.output_type)
            self._check_conversion("input", self.value, self.bound.operation.input_type)
        return "SUCCEEDED", "it returned"

    def _check_state(self, state: str, writes: int) -> None:
        if writes > 1:
            self.problems.append(f"one call made {writes} writes; turn off the client's retries")
        if state == "SUCCEEDED" and not writes:
            self.problems.append("it reported success, and the provider has no write")
        if state not in ("SUCCEEDED", "AMBIGUOUS") and writes:
            self.problems.append("it reported that nothing happened, and the provider wrote")

    def _check_proxy(self, proxy: FaultProxy, state: str) -> None:
        if self.fault is Fault.NONE:
            if state != "SUCCEEDED":
                self.problems.append("it did not succeed on a sound connection")
        elif proxy.repeated and not self.subject.reconnects:
            self.problems.append("the client sent the request again by itself")
        if not proxy.fired or (self.fault is Fault.REFUSE and state == "SUCCEEDED"):
            self.problems.append(
                "the fault was never applied; the write must pass through the proxy's port, "
                "show the marker in plain text, and be counted by `writes`"
            )

    async def _check_lookup(self, writes: int) -> None:
        if not self.bound.guarantees.lookup:
            return
        try:
            async with asyncio.timeout(2 * self.subject.patience):
                output = await self.bound.look_up(self.value, self._call(1, self.subject.patience))
        except NotFound:
            if writes:
                self.problems.append("the lookup missed a write that the provider made")
        except Exception as error:
            self.problems.append(f"the lookup failed on a sound connection: {error!r}")
        else:
            if not writes:
                self.problems.append("the lookup found a write that the provider never made")
            self._check_conversion("lookup's output", output, self.bound.operation.output_type)

    async def _check_resend(self, state: str, before: int) -> None:
        """Retry or resend if the engine would be allowed to, and check that one write results."""
        if state == "FAILED_RETRYABLE" and not before:
            what = "a retry"
        elif self.bound.guarantees.resend_within is not None and before <= 1:
            what = "a resend inside the declared window"
        else:
            return
        state, reason = await self._send(2, self.subject.patience)
        writes = await self._writes()
        if writes > 1:
            self.problems.append(f"{what} left {writes} writes")
        elif state != "SUCCEEDED" or not writes:
            self.problems.append(f"{what} ended {state} ({reason}), with {writes} writes")

    def _check_conversion(self, what: str, value: Any, hint: Any) -> None:
        if what == "input" and isinstance(hint, type) and not isinstance(value, hint):
            return
        for name, data in (
            ("default", DataConverter.default),
            ("pydantic", pydantic_data_converter),
        ):
            converter = data.payload_converter
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("error")
                    (back,) = converter.from_payloads(converter.to_payloads([value]), [hint])
                cause = None if back == value else "it comes back changed"
            except Exception as error:
                cause = repr(error)
            if cause:
                self.problems.append(f"the {what} fails Temporal's {name} converter: {cause}")
