"""One job of a run of many, and whether it can be claimed as part of a set."""

import asyncio
from typing import TYPE_CHECKING, Any

from temporalio.api.common.v1 import Payload

from counterfoil.core import first_tries
from counterfoil.core.admission import ClaimRequest
from counterfoil.core.record import Record
from counterfoil.core.reports import CallSuccess
from counterfoil.engine.attempt import ActiveCall, CurrentAttempt
from counterfoil.engine.bulk.observing import Observation
from counterfoil.engine.engine import Engine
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


class Item(ActiveCall):
    """A job, and its claim once a set has made one. A `Record` is made only if one is asked for.

    Attributes:
        is_for_sets: Its first try can be part of a set.
        request, kept_defaults: What `Engine.request_for` gave, once it `is_prepared`.
        maybe_claimed: A statement that may have claimed it failed.
        task: Makes its call. The items of a batch share one.
        answer: What the call returned, or a `Failure`.
        stored, payload: That output, as a set is to save it and as the caller gets it.
        encoded: What `encode_output` gave, if a set cannot save it.
        is_calling: Its task has yet to pass it on, to be saved or to `Engine.finish`.
    """

    is_for_sets = False
    is_prepared = False
    request: ClaimRequest
    kept_defaults: bool
    maybe_claimed = False
    claim: FirstClaim
    task: asyncio.Task[None]
    answer: Any = NO_ANSWER
    encoded: tuple[CallSuccess, Payload | None] | None = None
    stored: str | None = None
    payload: Payload
    is_calling = False
    observation: Observation | None = None
    entered = False
    batch = ()
    _record: Record | None = None

    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __init__(self, index: int, job: Job) -> None:
        self.index, self.job = index, job

    @property
    def record(self) -> Record:  # type: ignore[override]
        if self._record is None:
            self._record = self.claim.claimed_record()
        return self._record

    @property
    def success(self) -> first_tries.Success:
        assert self.stored is not None
        return first_tries.Success(
            self.stored, self.observation.trace if self.observation else None
        )

    @property
    def command(self) -> str:
        return self.claim.request.command

    def attempt(self) -> CurrentAttempt:
        claim = self.claim
        return CurrentAttempt(claim.request.id, 1, 1, claim.provider_key, *claim.forms.times)
