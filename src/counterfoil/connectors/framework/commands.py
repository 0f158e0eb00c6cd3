"""Turns a bound operation into an ordinary command."""

import inspect
import math
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, get_type_hints

from counterfoil.connectors.framework import undos
from counterfoil.connectors.framework.config import ConfigError
from counterfoil.connectors.framework.invoker import Invoker
from counterfoil.connectors.framework.provider import Call
from counterfoil.core.definition import Selector
from counterfoil.core.ledgers import Ledger
from counterfoil.core.outcomes import AmbiguousOutcome, TerminalFailure
from counterfoil.engine.attempt import (
    ACTIVE_CALL,
    CurrentAttempt,
    clock,
    current_attempt,
    current_attempts,
)
from counterfoil.temporal.command import Command, command, derive

_RESERVED_OPTIONS = ("resend_within", "settle", "retryable", "terminal")


def as_command(
    invoker: Invoker,
    provider: str,
    name: str,
    key: Selector,
    input_type: Any,
    prepare: Callable[[Any], Any] | None,
    options: Mapping[str, Any],
    undo: tuple[undos.UndoChoice, Invoker] | None = None,
) -> Command[[Any], Coroutine[Any, Any, Any]]:
    """Declare the command that calls `invoker`. See `Binding.command` for the arguments."""
    if taken := [option for option in _RESERVED_OPTIONS if option in options]:
        raise ConfigError(
            f"{name} cannot set {taken[0]}: the operation says what it proves. "
            f"See its config with: counterfoil providers {provider}"
        )
    if prepare is not None:
        input_type = _input_type_of_prepare(name, prepare, input_type)

    needs_reading = input_type not in (None, invoker.operation.input_type)

    def prepared(given: Any) -> Any:
        if prepare is None:
            # The engine has decoded the input, but Temporal's converter checks no dict's contents.
            return invoker.read(given) if needs_reading or isinstance(given, dict) else given
        try:
            value = prepare(given)
        except Exception as error:
            # Only the type is named, since the error's text may quote the input.
            cause = type(error).__name__
            raise TerminalFailure(f"nothing was sent: prepare raised {cause}") from None
        return invoker.read(value)

    # A key may name a parameter or a field, so the parameter has a name that no field has.
    async def send(_counterfoil_input: Any) -> Any:
        call = sending_call()
        return await invoker.send(prepared(_counterfoil_input), call)

    async def send_many(inputs: list[Any]) -> list[Any]:
        results: dict[int, Any] = {}
        ready: dict[int, Any] = {}
        for at, given in enumerate(inputs):
            try:
                ready[at] = prepared(given)
            except TerminalFailure as error:
                results[at] = error
        if ready:
            deadline, attempts = _deadline(), current_attempts()
            calls = [_call(attempts[at], deadline) for at in ready]
            outputs = await invoker.send_many(list(ready.values()), calls)
            if len(outputs) != len(ready):
                raise AmbiguousOutcome(f"{len(outputs)} results came for {len(ready)} writes")
            results.update(zip(ready, outputs, strict=True))
        return [results[at] for at in range(len(inputs))]

    async def look_up(given: Any) -> Any:
        return await invoker.look_up(prepared(given), lookup_call())

    send.__name__ = send.__qualname__ = name
    send.__doc__ = invoker.operation.summary
    send.__annotations__ = {
        "_counterfoil_input": input_type or invoker.operation.input_type,
        "return": invoker.operation.output_type,
    }
    offered = invoker.guarantees
    options = {"completes_within": offered.completes_within, **options}
    declared = command(
        name, key=key, resend_within=offered.resend_within, settle=offered.settle, **options
    )(send)
    if offered.lookup:
        declared.lookup(look_up)
    if batch := invoker.operation.batch_call:
        window = offered.resend_within if batch.keys_per_item else None
        declared.batch(size=batch.size, resend_within=window)(send_many)
    if undo is not None:
        _add_undo(declared, invoker, prepared, *undo)
    if (ledger := invoker.operation.ledger_call) and (expects := ledger.expects):
        own = Ledger(invoker.read_ledger, lambda given: expects(prepared(given)))
        declared = derive(declared, ledger=own)
    return derive(declared, target=lambda _: invoker.target(), binding=lambda *_: invoker.bound())


def _add_undo(
    cmd: Callable[..., Any],
    write: Invoker,
    prepared: Callable[[Any], Any],
    choice: undos.UndoChoice,
    undo: Invoker,
) -> None:
    def value(given: Any, output: Any) -> Any:
        if choice.prepare is not None:
            return undos.prepared_input(choice, undo, given, output)
        return undos.undo_input(write.operation, undo, prepared(given), output)

    async def send(given: Any, output: Any) -> Any:
        return await undo.send(value(given, output), sending_call())

    async def look_up(given: Any, output: Any) -> Any:
        return await undo.look_up(value(given, output), lookup_call())

    more = {"output_type": undo.operation.output_type, "target": lambda *_: undo.target()}
    more["binding"] = lambda *_: undo.bound()
    undos.add_undo(cmd, choice, undo.guarantees, send, look_up, **more)


def sending_call() -> Call:
    """Return the `Call` for the attempt that is running."""
    return _call(current_attempt(), _deadline())


def lookup_call() -> Call:
    """Return the `Call` for the lookup that is running, which has no deadline."""
    return _call(current_attempt(), math.inf)


def _deadline() -> float:
    running = ACTIVE_CALL.get()
    assert running is not None
    # The attempt's own deadline is on the database's clock, which ours may not match.
    expires = min(claim.expires for claim in running.batch or [running])
    return time.monotonic() + expires - clock()


def _call(attempt: CurrentAttempt, deadline: float) -> Call:
    return Call(
        attempt.command_id,
        attempt.provider_key,
        attempt.number,
        deadline,
        attempt.first_sent_at.timestamp(),
        attempt.reference,
    )


def _input_type_of_prepare(name: str, prepare: Callable[[Any], Any], input_type: Any) -> Any:
    if inspect.iscoroutinefunction(prepare):
        raise ConfigError(f"{name}: prepare must be a plain function, with no I/O")
    if input_type is None and inspect.isroutine(prepare):
        parameter = next(iter(inspect.signature(prepare).parameters), "")
        input_type = get_type_hints(prepare).get(parameter)
    if input_type is None:
        raise ConfigError(f"{name}: annotate the parameter of prepare, or pass its type as input=")
    return input_type
