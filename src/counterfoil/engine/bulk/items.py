"""One job of a run of many, and whether it can be claimed as part of a set."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from temporalio.api.common.v1 import Payload

from counterfoil.core.admission import ClaimRequest
from counterfoil.core.plain_json import Arguments, as_payloads
from counterfoil.core.record import Record
from counterfoil.core.reports import CallSuccess
from counterfoil.engine.attempt import ActiveCall, CurrentAttempt
from counterfoil.engine.bulk.observing import Observation
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import Job
from counterfoil.store.row_forms import FirstClaim

if TYPE_CHECKING:
    from counterfoil.store.sql.first_tries import FirstTries

NO_ANSWER: Any = object()


def sets_of(engine: Engine) -> "FirstTries | None":
    """What claims and saves sets for `engine`, unless all must go through its store's `update`."""
    # The class is asked, since a user's store may pass unknown attributes on to one that it wraps.
    sets = getattr(type(engine.store), "sets", None)
    return None if sets is None or engine.may_crash else sets(engine.store)


def takes_sets(job: Job) -> bool:
    """Whether the first try of `job` is a plain claim, a plain call and a plain save."""
    definition = job.input.definition
    if definition.undo or definition.transactional or job.caller.saga is not None:
        return False
    return job.transaction is None and job.invoke is None and not job.outlast_cancel


class AlikeJobs(NamedTuple):
    """Jobs that differ from `model` only in their arguments, and in the index in their step.

    With `is_long`, they are part of a list that is too long to have a span for each item.
    """

    model: Job
    items: Sequence[tuple[int, Arguments]]
    is_long: bool = False

    def job(self, place: int, args: Sequence[Any] | None = None) -> Job:
        (index, sent), job, given = self.items[place], self.model.copy(), self.model.input
        job.input = CommandInput(given.definition, given.converter, as_payloads(sent), args)
        job.caller = job.caller.of_item(index)
        return job


class Item(ActiveCall):
    """One write of a list. Its `job`, `request` and `record` are made only if they are asked for.

    Attributes:
        model: Its job, or one that differs only in its arguments and its step.
        is_for_sets: Its first try can be part of a set.
        is_json: It is one of alike jobs, and was read as plain JSON with no job of its own.
        claim, args: What is asked of the store and given to the call, once it `is_prepared`.
        kept_defaults: As `Engine.request_for` gives it.
        maybe_claimed: A statement that may have claimed it failed.
        task: Makes its call. The items of a batch share one.
        answer: What the call returned, or a `Failure`.
        json: That as plain JSON, if it is one of alike jobs and has been converted so.
        output: That as the caller gets it, if a set can save it. Bytes are plain JSON.
        encoded: What `encode_output` gave, if a set cannot save it.
        is_calling: Its task has yet to pass it on, to be saved or to `Engine.finish`.
        is_encoding: Its task is waiting for `encode_output`.
    """

    is_json = is_for_sets = is_prepared = kept_defaults = maybe_claimed = is_calling = False
    is_encoding = False
    claim: FirstClaim
    args: Sequence[Any] | None = None
    task: asyncio.Task[None]
    answer: Any = NO_ANSWER
    json: bytes | None = None
    output: Payload | bytes | None = None
    encoded: tuple[CallSuccess, Payload | None] | None = None
    observation: Observation | None = None
    entered = False
    batch = ()
    _job: Job | None = None
    _record: Record | None = None

    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __init__(self, index: int, model: Job, alike: AlikeJobs | None = None) -> None:
        self.index, self.model, self.alike = index, model, alike

    @property
    def job(self) -> Job:
        if self._job is None:
            self._job = self.alike.job(self.index, self.args) if self.alike else self.model
        return self._job

    @cached_property
    def request(self) -> ClaimRequest:
        return self.claim.request()

    @property
    def token(self) -> str:
        return self.claim.token

    @property
    def record(self) -> Record:  # type: ignore[override]
        if self._record is None:
            self._record = self.claim.claimed_record()
        return self._record

    @property
    def command(self) -> str:
        return self.claim.model.command

    def attempt(self) -> CurrentAttempt:
        claim = self.claim
        return CurrentAttempt(claim.id, 1, 1, claim.provider_key, *claim.forms.times)
