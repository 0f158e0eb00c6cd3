"""Records the tries of shadow mode. Nothing here may fail a call, or hold one up for long."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from counterfoil.common.logs import describe, log
from counterfoil.common.loops import FailureLog, backoff
from counterfoil.core import shadow
from counterfoil.core.admission import ClaimRequest
from counterfoil.core.errors import (
    CommandConflict,
    DamagedRecord,
    InvalidCommand,
    RecordLocked,
    StoreError,
)
from counterfoil.core.record import Applied, Record
from counterfoil.core.reports import CallFailure, CallSuccess
from counterfoil.core.shadow_tally import SHADOW, Miss
from counterfoil.core.values import State
from counterfoil.engine.classify import classify
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.comparing import matching_fingerprint
from counterfoil.engine.job import Job
from counterfoil.engine.outcome_codec import encode_error, encode_output
from counterfoil.engine.sweep import Sweep

T = TypeVar("T")

# While the store is down, tries wait in memory to be recorded, up to these limits.
MAX_WAITING = 10_000
MAX_WAITING_BYTES = 64 * 1024 * 1024
_OPEN_WAIT = 5.0

Ending = Payload | BaseException | CallSuccess | CallFailure


@dataclass(eq=False)
class ShadowTry:
    """One call. Give `ended` its output's payload, its error, or an outcome, exactly once."""

    job: Job
    late: bool = False
    obeys: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    ended: asyncio.Future[Ending] = field(default_factory=asyncio.Future)


class ShadowRecorder:
    """Notes tries on their records, in the background, through an engine with a SQL store."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._is_down = self._gave_up = False
        # While the store is down, one task at a time tries it, and the others keep their order.
        self._turn = asyncio.Lock()
        self._failures = FailureLog("Recording in shadow mode")
        self._waiting = self._waiting_bytes = 0
        self._misses: Counter[tuple[str, Miss]] = Counter()
        self._warned: set[str] = set()
        self._saving_misses: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def store_opened(self) -> AsyncIterator[None]:
        """Open the store as soon as that works. The worker does not wait long for it."""
        store, tried = self._engine.store, asyncio.Event()

        async def keep_opening() -> None:
            for wait in backoff(0.1, 5.0):
                try:
                    await store.open()
                    return self._worked(None)
                except StoreError as error:
                    self._failed(error)
                finally:
                    tried.set()
                await asyncio.sleep(wait)

        opening = asyncio.create_task(keep_opening())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(tried.wait(), _OPEN_WAIT)
            yield
        finally:
            if lost := self._misses.total():
                log.warning("Shadow mode stops with %d tries unrecorded: the store is down.", lost)
            if not opening.cancel():
                await store.close()

    async def begin(self, job: Job, patience: float) -> ShadowTry | None:
        """Note a try, waiting `patience` seconds at most. None means: obey the record instead."""
        one, size = ShadowTry(job), sum(payload.ByteSize() for payload in job.input.payloads)
        if self._waiting >= MAX_WAITING or self._waiting_bytes + size > MAX_WAITING_BYTES:
            self._miss(job.input.definition.name, Miss.UNRECORDED)
            return one
        self._waiting += 1
        self._waiting_bytes += size
        self._engine.spawn(self._record(one, size))
        try:
            # Even with no wait, the task reads the input before the call can change it.
            await asyncio.wait([one.obeys], timeout=0.0 if self._is_down else patience)
        except asyncio.CancelledError:
            one.ended.set_result(CallFailure(State.FAILED_RETRYABLE))
            raise
        if one.obeys.done():
            return None if one.obeys.result() else one
        one.late = self._is_down = True
        return one

    def refused(self, command: str, why: str) -> None:
        """Count a call that an enforcing worker would refuse, and log the first of its command."""
        if command not in self._warned:
            self._warned.add(command)
            log.warning("Shadow mode let a call through that enforcing would refuse: %s", why)
        self._miss(command, Miss.REFUSED)

    async def _record(self, one: ShadowTry, size: int) -> None:
        name = one.job.input.definition.name
        try:
            request, _ = await self._engine.request_for(one.job)
            request = request._replace(token=SHADOW + request.token)
            noted, begun = await self._until_done(partial(self._note_begin, one, request))
            if begun is None and not (one.late or one.ended.done()):
                one.obeys.set_result(True)
                return
            one.obeys.set_result(False)
            outcome = await self._outcome(one.job, await one.ended)
            rule = partial(shadow.end, noted._replace(late=one.late), begun, outcome)
            await self._until_done(partial(self._engine.update, request.id, rule))
        except InvalidCommand as error:
            self.refused(name, error.message)
        except Exception as error:
            if not self._engine.stopping:
                log.warning("Shadow mode did not record a try of %s: %s", name, describe(error))
            self._miss(name, Miss.UNRECORDED)
        finally:
            self._waiting -= 1
            self._waiting_bytes -= size
            if not one.obeys.done():
                one.obeys.set_result(False)

    async def _note_begin(
        self, one: ShadowTry, request: ClaimRequest
    ) -> tuple[shadow.Try, Record | None]:
        """The try as the record knows it, and that record, unless it is not shadow mode's."""
        noted = shadow.Try(request)
        while True:
            rule = partial(shadow.begin, noted._replace(late=one.late))
            record = (await self._engine.update(request.id, rule)).record
            assert record is not None
            if record.shadow and record.shadow.is_running(request.token):
                return noted, record
            if not shadow.owns(record):
                return noted, None
            try:
                known = await matching_fingerprint(self._engine.codec, one.job.input, record)
                noted = shadow.Try(request._replace(fingerprint=known))
            except CommandConflict:
                noted = shadow.Try(request, differs=True)

    async def _outcome(self, job: Job, ending: Ending) -> CallSuccess | CallFailure:
        codec, context = self._engine.codec, job.caller_context
        if isinstance(ending, Payload):
            return (await encode_output(codec, job.input, RawValue(ending), context))[0]
        if not isinstance(ending, BaseException):
            return ending
        failure = classify(ending, job.input.definition)
        return failure._replace(error=await encode_error(codec, ending, context))

    async def _until_done(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do `work`, which is safe to repeat. A worker that is stopping waits for no outage."""
        if not self._is_down:
            with suppress(StoreError):
                return self._worked(await work())
        async with self._turn:
            waits = backoff(0.05, 1.0)
            while not self._gave_up:
                try:
                    return self._worked(await work())
                except (DamagedRecord, RecordLocked):
                    raise
                except StoreError as error:
                    self._failed(error)
                await asyncio.sleep(next(waits))
        raise StoreError("The store is down, and this worker is stopping.")

    def _failed(self, error: StoreError) -> None:
        self._is_down, self._gave_up = True, self._engine.stopping
        self._failures.failed(error)

    def _worked(self, result: T) -> T:
        self._is_down = False
        self._failures.succeeded()
        return result

    def _miss(self, command: str, kind: Miss) -> None:
        self._misses[command, kind] += 1
        if not self._gave_up and (self._saving_misses is None or self._saving_misses.done()):
            self._saving_misses = self._engine.spawn(self._save_misses())

    async def _save_misses(self) -> None:
        # These load SQLAlchemy, which workflow files that import the plugin must not do.
        from counterfoil.store.sql.shadow import add_misses
        from counterfoil.store.sql.store import SqlStore

        store = self._engine.store
        assert isinstance(store, SqlStore)
        with suppress(StoreError):
            while misses := self._misses.copy():
                await self._until_done(partial(asyncio.to_thread, add_misses, store, misses))
                self._misses -= misses


class ShadowSweep(Sweep):
    """Leaves the lookups of shadow mode's own records to enforcing workers."""

    async def _lease(self, record: Record) -> Applied:
        if record.waiters or not shadow.owns(record):
            return await super()._lease(record)
        with suppress(StoreError):
            await self._recorder.update(record.id, shadow.swept)
        return Applied(None, None, 0.0)
