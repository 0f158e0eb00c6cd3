"""The async client, which submits prepared commands and reads their results."""

import asyncio
import builtins
import contextlib
import inspect
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self, TypeVar, Unpack

from temporalio.client import Client
from temporalio.converter import DataConverter

from counterfoil.core.decoding import DecodeError
from counterfoil.core.errors import InvalidCommand, StoreError
from counterfoil.delay.client import native
from counterfoil.delay.client.preparing import (
    Destination,
    Preparer,
    ScheduleOptions,
    SubmitOptions,
    TimingOptions,
)
from counterfoil.delay.model.errors import NoResult, SubmitFailed
from counterfoil.delay.model.ids import Route, check_name, escape, is_native, shard_of
from counterfoil.delay.model.message import Event, Message, MessageState, Pruned, Quota
from counterfoil.delay.model.operations import Replay
from counterfoil.delay.model.prepared import Mode, NativeDelivery, Prepared, PreparedCommand, load
from counterfoil.delay.model.receipts import (
    CommandAppliedReceipt,
    CommandQueuedReceipt,
    NativeReceipt,
    NotQueued,
    QueryResult,
    QueryStatus,
    Submitted,
    SubmitUncertain,
)
from counterfoil.delay.sql import pruning, queries
from counterfoil.delay.sql.log import Log
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.delay.sql.transaction import TENANT, route_account
from counterfoil.engine.codec import StorageCodec
from counterfoil.store import as_store
from counterfoil.store.sql.group_commit import GroupCommit
from counterfoil.store.sql.store import SqlStore

T = TypeVar("T")

_ADVICE = {
    QueryStatus.PENDING: "it stays queued, and applies when a worker of its task queue is up.",
    QueryStatus.RESULT_EXPIRED: "its result has been pruned. Look at the message.",
    QueryStatus.RECEIPT_MISMATCH: "this store did not issue the receipt.",
    QueryStatus.BEFORE_RESTORE: "the store has been restored since. Once the hold is lifted, a"
    " message that the store forgot is sent again, so check the destination first. While the hold"
    " stands, submit the same bytes again.",
}


class DelayClient(Preparer):
    """Schedules, cancels, reschedules and reads delayed messages from outside a workflow.

    Use it in an `async with` block to keep the store open between calls.

    Args:
        client: A Temporal client that has the plugin. Without one, there is no native delivery.
        store: The store or its URL. The default is the store of the client's plugin.
        data_converter: The workers' data converter, which is used if there is no client.

    Raises:
        ValueError: There is no store, or it is not a SQL store.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        store: Any = None,
        data_converter: DataConverter = DataConverter.default,
    ) -> None:
        if store is None:
            plugins: Iterable[Any] = client.config()["plugins"] if client else ()
            store = next((p.store for p in plugins if hasattr(p, "delay")), None)
        if store is None:
            raise ValueError("DelayClient needs a client that has a CounterfoilPlugin, or store=.")
        if not isinstance(store := as_store(store), SqlStore):
            raise ValueError("Delayed commands need the SQL store, on SQLite or PostgreSQL.")
        codec = StorageCodec(client.data_converter if client else data_converter)
        super().__init__(codec, client.namespace if client else None)
        self._temporal = client
        self._sql = DelaySql(store)
        self._log = Log(self._sql)
        self._users = 0
        self._appends: GroupCommit[PreparedCommand, Submitted]

    async def __aenter__(self) -> Self:
        if not self._users:
            await self._sql.store.open()
            if self._users:  # Another task opened it meanwhile.
                self._users += 1
                await self._sql.store.close()
                return self
            self._appends = GroupCommit(self._log.submit)
        self._users += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        self._users -= 1
        if not self._users:
            await asyncio.to_thread(self._appends.stop)
            await self._sql.store.close()

    async def submit(self, prepared: Prepared | bytes | str, *, timeout: float = 30) -> Submitted:
        """Queue a prepared command. Submitting the same one again is safe.

        A failure is returned as `NotQueued` or `SubmitUncertain`, and is not raised.

        Args:
            prepared: A prepared command, or its bytes.
            timeout: How long to wait, in seconds.
        """
        return (await self.submit_many([prepared], timeout=timeout))[0]

    async def submit_many(
        self, batch: Iterable[Prepared | bytes | str], *, timeout: float = 30
    ) -> builtins.list[Submitted]:
        """Queue several prepared commands, and return one outcome for each, in order.

        The commands share database commits, but each succeeds or fails independently.

        Args:
            batch: Prepared commands, or their bytes.
            timeout: How long to wait, in seconds.
        """
        items = [_load_or_reject(item) for item in batch]
        managed = [item for item in items if isinstance(item, PreparedCommand)]
        natives = [item for item in items if isinstance(item, NativeDelivery)]
        queued = iter(await self._append(managed, timeout) if managed else ())
        delivered = iter(
            await asyncio.gather(*(native.submit(self._temporal, n, timeout) for n in natives))
        )
        return [
            item
            if isinstance(item, NotQueued)
            else next(delivered if isinstance(item, NativeDelivery) else queued)
            for item in items
        ]

    async def _append(
        self, commands: Sequence[PreparedCommand], timeout: float
    ) -> Sequence[Submitted]:
        try:
            await self.__aenter__()
        except StoreError as error:
            return [NotQueued(c.command_id, c.message_id, error.message) for c in commands]
        try:
            futures = [self._appends.submit(command) for command in commands]
            # The futures complete in order, so it is enough to wait for the last.
            await asyncio.wait(futures[-1:], timeout=timeout)
            reason = f"the store gave no answer in {timeout:g} s"
            return [
                future.result()
                if future.done()
                else SubmitUncertain(c.command_id, c.message_id, reason)
                for c, future in zip(commands, futures, strict=True)
            ]
        finally:
            await self.__aexit__()

    async def enqueue(self, transaction: Any, prepared: Prepared | bytes | str) -> None:
        """Queue a command if, and only if, the caller's own transaction commits.

        Args:
            transaction: A SQLAlchemy connection or session on the store's database.
            prepared: A prepared command, or its bytes.

        Raises:
            InvalidCommand: An argument is wrong, and nothing was queued.
        """
        if inspect.isawaitable(done := transaction.execute(self._outbox_insert(prepared))):
            await done

    def _outbox_insert(self, prepared: Prepared | bytes | str) -> Any:
        command = prepared if isinstance(prepared, Prepared) else load(prepared)
        if isinstance(command, NativeDelivery):
            raise InvalidCommand("A native delivery cannot join a transaction. Use Mode.MANAGED.")
        return self._log.enqueue_statement(command)

    async def query(
        self, about: CommandQueuedReceipt | NativeReceipt | Prepared | str
    ) -> QueryResult:
        """Look up the result of a command, without waiting for it.

        Without a receipt, finding nothing does not prove that the command was never queued.

        Args:
            about: A receipt, a prepared command or a command id.

        Raises:
            StoreError: The store cannot be used.
        """
        command_id = about if isinstance(about, str) else about.command_id
        if is_native(command_id):
            return QueryResult(QueryStatus.NOT_APPLICABLE)
        if isinstance(about, CommandQueuedReceipt):
            return await self._read(partial(self._log.query_receipt, about))
        digest = about.hash if isinstance(about, PreparedCommand) else None
        return await self._read(partial(self._log.query_id, command_id, digest))

    async def applied(
        self, receipt: CommandQueuedReceipt, *, timeout: float = 30
    ) -> CommandAppliedReceipt:
        """Wait until a queued command has been applied or rejected, and return the result.

        Args:
            receipt: What `submit` or `schedule` returned.
            timeout: How long to wait, in seconds.

        Raises:
            InvalidCommand: `receipt` is not a `CommandQueuedReceipt`.
            NoResult: The command is queued, but its result is not available.
            StoreError: The store cannot be used.
        """
        if not isinstance(receipt, CommandQueuedReceipt):
            raise InvalidCommand(
                f"Only a queued command is applied, not a {type(receipt).__name__}."
            )
        loop, pause = asyncio.get_running_loop(), 0.01
        deadline = loop.time() + timeout
        async with self:
            while (result := await self.query(receipt)).status is QueryStatus.PENDING:
                if loop.time() >= deadline:
                    break
                await asyncio.sleep(pause)
                pause = min(pause * 1.3, 0.25)
        if result.applied is None or result.status in _ADVICE:
            raise NoResult(receipt, result.status, _ADVICE[result.status])
        return result.applied

    async def schedule(
        self, destination: Destination, *args: Any, **options: Unpack[ScheduleOptions]
    ) -> CommandQueuedReceipt:
        """Queue a message that runs `destination(*args)` later.

        The shard may still reject the message. Pass the receipt to `applied` to find out.

        Args:
            destination: A `Route`, a command or a command's name.
            args: The command's arguments.
            options: `at` or `after`, `expire_at`, `task_queue`, `key`, `tenant`, `request_id`,
                `retry_until`, `by` and `reason`.

        Raises:
            InvalidCommand: An argument is wrong, and nothing was queued.
            SubmitFailed: There is no receipt. Submit its `prepared` again, since a new call could
                queue a second command.
        """
        return await self._submit_or_raise(
            await self.prepare_schedule(destination, *args, mode=Mode.MANAGED, **options)
        )

    async def cancel(
        self,
        message_id: str,
        *,
        expected_version: int | None = None,
        timeout: float = 30,
        **options: Unpack[SubmitOptions],
    ) -> CommandAppliedReceipt:
        """Cancel a message, and wait for the result.

        Only the outcome `CANCELED` guarantees that this call stopped the message.

        Args:
            message_id: The id of a managed message.
            expected_version: Act only if the message has this version.
            timeout: How long to wait, in seconds.
            options: `request_id`, `retry_until`, `by` and `reason`.

        Raises:
            InvalidCommand: An argument is wrong, and nothing was queued.
            SubmitFailed: There is no receipt. Submit its `prepared` again, since a new call could
                queue a second command.
            NoResult: The command is queued, but its result is not available.
        """
        prepared = await self.prepare_cancel(
            message_id, expected_version=expected_version, **options
        )
        return await self._submit_and_wait(prepared, timeout)

    async def reschedule(
        self,
        message_id: str,
        *,
        expected_version: int | None = None,
        timeout: float = 30,
        **options: Unpack[TimingOptions],
    ) -> CommandAppliedReceipt:
        """Give a message a new delivery time, and wait for the result.

        Args:
            message_id: The id of a managed message.
            expected_version: Act only if the message has this version.
            timeout: How long to wait, in seconds.
            options: `at` or `after`, `expire_at`, `request_id`, `retry_until`, `by` and `reason`.

        Raises:
            InvalidCommand: An argument is wrong, and nothing was queued.
            SubmitFailed: There is no receipt. Submit its `prepared` again, since a new call could
                queue a second command.
            NoResult: The command is queued, but its result is not available.
        """
        prepared = await self.prepare_reschedule(
            message_id, expected_version=expected_version, **options
        )
        return await self._submit_and_wait(prepared, timeout)

    async def replay(
        self,
        message_id: str,
        *,
        generation: int | None = None,
        expire_at: datetime | None = None,
        timeout: float = 30,
        **options: Unpack[SubmitOptions],
    ) -> CommandAppliedReceipt:
        """Schedule a dead letter to be sent again at once, and wait for the result.

        Pass `generation` to make a repeat of this call do nothing.

        Args:
            message_id: The id of a managed message.
            generation: Act only if this is the generation that failed.
            expire_at: The message is not sent after this time.
            timeout: How long to wait, in seconds.
            options: `request_id`, `retry_until`, `by` and `reason`.

        Raises:
            InvalidCommand: An argument is wrong, and nothing was queued.
            SubmitFailed: There is no receipt. Submit its `prepared` again, since a new call could
                queue a second command.
            NoResult: The command is queued, but its result is not available.
        """
        async with self:
            if generation is None:
                message = await self.get(message_id)
                generation = message.generation if message else 1
            prepared = await self.prepare(message_id, Replay(generation, expire_at), **options)
            return await self._submit_and_wait(prepared, timeout)

    async def _submit_or_raise(self, prepared: Prepared) -> CommandQueuedReceipt:
        outcome = await self.submit(prepared)
        if isinstance(outcome, SubmitUncertain):
            outcome = await self.submit(prepared)
            if isinstance(outcome, NotQueued):  # The first try may still have been queued.
                outcome = SubmitUncertain(prepared.command_id, prepared.message_id, outcome.reason)
        if isinstance(outcome, NotQueued | SubmitUncertain):
            raise SubmitFailed(prepared, outcome)
        assert isinstance(outcome, CommandQueuedReceipt)
        return outcome

    async def _submit_and_wait(
        self, prepared: PreparedCommand, timeout: float
    ) -> CommandAppliedReceipt:
        return await self.applied(await self._submit_or_raise(prepared), timeout=timeout)

    async def get(
        self, message_id: str, *, after: CommandQueuedReceipt | None = None, timeout: float = 30
    ) -> Message | None:
        """Return a message, or None if it does not exist or its schedule is still queued.

        Args:
            message_id: The id of a managed message.
            after: A receipt whose command must be applied first.
            timeout: How long to wait, in seconds.

        Raises:
            InvalidCommand: The id is not that of a managed message.
            NoResult: The command is queued, but its result is not available.
            StoreError: The store cannot be used.
        """
        shard_of(message_id)
        async with self:
            if after is not None:
                await self.applied(after, timeout=timeout)
            message, output = await self._read(partial(queries.one, self._sql, message_id))
        if message is None:
            return None
        evidence = None
        if output is not None:
            # A client that lacks the codec still returns the message, without its evidence.
            with contextlib.suppress(DecodeError):
                [evidence] = await self._codec.decode(output)
        return message.view(evidence)

    async def is_queued(self, message_id: str) -> bool:
        """Whether a command about this message is waiting to be applied.

        Args:
            message_id: The id of a managed message.

        Raises:
            InvalidCommand: The id is not that of a managed message.
            StoreError: The store cannot be used.
        """
        return await self._read(partial(self._log.is_queued, message_id))

    async def history(self, message_id: str) -> builtins.list[Event]:
        """Return a message's audit trail, oldest event first.

        Args:
            message_id: The id of a managed message.

        Raises:
            InvalidCommand: The id is not that of a managed message.
            StoreError: The store cannot be used.
        """
        shard_of(message_id)
        return await self._read(partial(queries.events, self._sql, message_id))

    async def list(
        self,
        *,
        state: MessageState | Iterable[MessageState] = (),
        task_queue: str | None = None,
        command: str | None = None,
        tenant: str | None = None,
        after: str = "",
        limit: int = 100,
    ) -> builtins.list[Message]:
        """Return one page of messages in order of id. Pass the last id as `after` for the next.

        Args:
            state: One or more states. By default, all.
            task_queue: List only this task queue's messages.
            command: List only this command's messages.
            tenant: List only this tenant's messages.
            after: The last id of the page before.
            limit: The most messages to return.

        Raises:
            ValueError: A state or the limit is wrong.
            StoreError: The store cannot be used.
        """
        if limit < 1:
            raise ValueError("limit must be 1 or more")
        states = [MessageState(each) for each in ([state] if isinstance(state, str) else state)]
        where = (states, task_queue, command, tenant, after, limit)
        return [m.view() for m in await self._read(partial(queries.page, self._sql, *where))]

    async def set_quota(
        self, limit: int | None, *, tenant: str | None = None, route: Route | None = None
    ) -> None:
        """Limit how many unfinished messages a tenant or a route may have.

        Messages count while they are `SCHEDULED`, `RETRY_WAIT`, `PUBLISHING` or `UNCERTAIN`.

        Args:
            limit: The most messages allowed, or None to remove the limit.
            tenant: The tenant to limit.
            route: The route to limit, in place of a tenant.

        Raises:
            InvalidCommand: The limit is wrong, or there is not exactly one tenant or route.
            StoreError: The store cannot be used.
        """
        if (tenant is None) == (route is None):
            raise InvalidCommand("Give either tenant= or route=.")
        if limit is not None and (type(limit) is not int or not 0 <= limit < 2**63):
            raise InvalidCommand(f"A quota is a whole number from 0, or None, not {limit!r:.40}")
        account = (
            route_account(escape(route.task_queue), route.command)
            if route
            else (TENANT, check_name("tenant", tenant))
        )
        async with self:
            await asyncio.to_thread(queries.set_quota, self._sql, account, limit)

    async def quotas(self) -> builtins.list[Quota]:
        """Return each quota, with its limit and how much of it is used.

        Raises:
            StoreError: The store cannot be used.
        """
        return await self._read(partial(queries.quotas, self._sql))

    async def prune(self, older_than: timedelta) -> Pruned:
        """Delete old command results, and old published, cancelled or expired messages.

        Args:
            older_than: Only what finished at least this long ago is deleted.

        Raises:
            ValueError: `older_than` is negative.
            StoreError: The store cannot be used.
        """
        if older_than < timedelta(0):
            raise ValueError("older_than must not be negative")
        async with self:
            return await asyncio.to_thread(pruning.prune, self._sql, older_than.total_seconds())

    async def _read(self, work: Callable[[Any], T]) -> T:
        async with self:
            return await self._sql.database.ask(work)


def _load_or_reject(item: Prepared | bytes | str) -> Prepared | NotQueued:
    try:
        return item if isinstance(item, Prepared) else load(item)
    except InvalidCommand as error:
        return NotQueued(None, None, error.message)
