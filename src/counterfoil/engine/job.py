"""One run of a command: its function, its input, and the request that they make of the store."""

import asyncio
import contextvars
import json
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.common.text import printable, trimmed
from counterfoil.core.admission import Caller, ClaimRequest
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition
from counterfoil.core.errors import CommandConflict, InvalidCommand
from counterfoil.core.fingerprint import MAX_DEPTH, canonical, differences, fingerprint
from counterfoil.core.record import Record
from counterfoil.engine.codec import Context, StorageCodec
from counterfoil.engine.engine import Services

Invoke = Callable[[Sequence[Any]], Awaitable[Any]]


@dataclass(slots=True)
class Job:
    fn: Callable[..., Any]
    definition: Definition
    args: Sequence[Any]
    request: ClaimRequest
    context: Context
    invoke: Invoke | None
    executor: Executor | None

    def call(self, args: Sequence[Any]) -> Awaitable[Any]:
        if self.invoke is not None:
            return self.invoke(args)
        if self.definition.is_async:
            result: Awaitable[Any] = self.fn(*args)
            return result
        return in_thread(self.fn, args, self.executor)


def in_thread(
    fn: Callable[..., Any], args: Sequence[Any], executor: Executor | None = None
) -> Awaitable[Any]:
    """Never in the loop's own pool, where a hung provider would hold up the store and DNS."""
    pool = executor or ThreadPoolExecutor(1, thread_name_prefix="counterfoil-call")
    run = contextvars.copy_context().run
    try:
        return asyncio.get_running_loop().run_in_executor(pool, run, fn, *args)
    finally:
        if executor is None:
            pool.shutdown(wait=False)


async def request_for(
    services: Services,
    definition: Definition,
    args: Sequence[Any],
    payloads: Sequence[Payload] | None,
    caller: Caller,
    timeout: float,
) -> ClaimRequest:
    """All that is taken from the input, before the function has a chance to change it."""
    context = (caller.namespace, caller.workflow_id)
    converter = services.codec.converter(context)
    command_id = definition.command_id(args)
    digest = fingerprint(meaning(definition, args, converter))
    own_key = definition.own_provider_key(definition.complete(args))
    if payloads is None:
        payloads = converter.to_payloads(args)
    terms = definition.terms
    if target := definition.target_of(args):
        terms = terms._replace(target=target)
    if not services.store.keeps_history:
        terms = terms._replace(resend_within=None, backoff=None)
    sealed = await services.codec.encode_payloads(payloads, context)
    token = services.new_token()
    return ClaimRequest(
        command_id, definition.name, digest, sealed, own_key, terms, caller, token, timeout
    )


def meaning(definition: Definition, args: Sequence[Any], converter: PayloadConverter) -> Any:
    """The part of the input that must match on a repeat, in canonical form."""

    def as_sent(value: Any) -> Any:
        [payload] = converter.to_payloads([value])
        is_json = payload.metadata.get("encoding", b"").startswith(b"json/")
        return json.loads(payload.data) if is_json else payload.data

    part: Any = args
    if definition.fingerprint is not None:
        part = definition.select("fingerprint", definition.fingerprint, definition.complete(args))
    try:
        return canonical(part, as_sent)
    except Exception as error:
        raise InvalidCommand(
            f"{definition.name} was not run: its input has no fingerprint ({type(error).__name__})."
            f" It must be serialisable, and nested at most {MAX_DEPTH} deep."
        ) from None


def typed(
    definition: Definition, args: Sequence[Any], converter: PayloadConverter
) -> Sequence[Any]:
    """`args` as the command's types. Temporal drops the types when defaults are left out."""
    try:
        return decode(converter, converter.to_payloads(args), definition.arg_types)
    except DecodeError as misfit:
        raise unfit_input(definition, misfit) from None


def unfit_input(definition: Definition, misfit: DecodeError) -> InvalidCommand:
    return InvalidCommand(f"{definition.name} was not run: its input is wrong, since {misfit}.")


async def require_same_input(codec: StorageCodec, job: Job, record: Record) -> None:
    """The fingerprints differ. A deploy can cause that, so compare as today's types."""
    definition, converter = job.definition, codec.converter(job.context)
    fields: list[str] = []
    # It may be the same write, and a new key would make it again.
    advice = "Ask the provider whether it is the same write, before you give it a new key."
    try:
        if record.input is None:
            raise DecodeError("it has been erased")
        stored = await codec.decode(record.input, definition.arg_types)
        old, new = (
            _by_name(definition, meaning(definition, definition.complete(args), converter))
            for args in (stored, job.args)
        )
        found = islice(differences(old, new), 10)
        fields = [trimmed(printable(path), 100) or "the input" for path in found]
        if not fields:
            return
        detail = f"it differs in {', '.join(fields)}"
        advice = (
            "Give a new write a new key, or say with fingerprint= which part of the input must "
            "match."
        )
    except (DecodeError, InvalidCommand) as error:
        why = error if isinstance(error, DecodeError) else "the command no longer takes it"
        detail = f"the two cannot be compared, since {why}"
    raise CommandConflict(
        f"{record.id} is on record with another input: {detail}. Nothing was sent. {advice}",
        {"command_id": record.id, "fields": fields},
    )


def _by_name(definition: Definition, part: Any) -> Any:
    selector = definition.fingerprint
    if isinstance(selector, str):
        return {selector: part}
    if isinstance(selector, tuple):
        return dict(zip(selector, part, strict=True))
    if selector is not None:
        return part
    if len(part) == 1 and isinstance(part[0], dict):
        return part[0]
    return {p.name: value for p, value in zip(definition.parameters, part, strict=True)}
