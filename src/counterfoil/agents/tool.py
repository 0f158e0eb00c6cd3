"""`CommandTool`: a command as a model may call it, in any framework."""

import asyncio
import contextlib
import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict

from temporalio import workflow
from temporalio.exceptions import FailureError, is_cancelled_exception

from counterfoil.agents import approval as approvals
from counterfoil.agents import replies
from counterfoil.agents.approval import Approval
from counterfoil.agents.arguments import Arguments, BadArguments
from counterfoil.agents.conversation import Calls, Conversation, read_outcomes
from counterfoil.agents.replies import UNSETTLED, ToolOutcome, ToolReply
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import CommandConflict, CommandUndone, InvalidCommand
from counterfoil.core.values import seconds
from counterfoil.temporal.workflow.execute import execute_detailed, limits
from counterfoil.temporal.workflow.steps import OpenSteps

DEFAULT_WAIT = timedelta(minutes=5)
# A step that parks at all is noted on its record, where a later run of the workflow finds it.
_BRIEFLY = timedelta(milliseconds=1)
_UNUSABLE = "they do not describe an action that can be carried out"


class ToolOptions(TypedDict, total=False):
    """The options of `CommandTool`, which describes them."""

    name: str
    description: str
    fixed: Mapping[str, Any]
    approval: Approval
    wait: timedelta
    timeout: timedelta
    task_queue: str
    on_reply: Callable[[ToolReply], object]


class CommandTool:
    """A command that a model calls from inside a workflow. The workflow is the conversation.

    Args:
        cmd: A function that `@command` has declared.
        name: What the model calls it. It defaults to the command's name.
        description: What the model is told of it. It defaults to the command's docstring.
        fixed: Arguments that the model neither sees nor sets, each named as for `key=`. A value
            that is callable is given the agent's context, and returns the argument.
        approval: Makes calls wait for a person.
        wait: How long the model waits for retries, lookups, limits or the provider. It is then
            told that the write is in progress. See `finish_tool_calls`. It defaults to 5 minutes.
        timeout: The limit on one call to the provider, as for `execute`.
        task_queue: Where the command's workers are, if not on the workflow's queue.
        on_reply: Is given each `ToolReply`, so that the workflow need not take the model's word.
            It may be async.

    Attributes:
        name: The tool's name.
        description: The tool's description.
        schema: The JSON Schema of the model's arguments.

    Raises:
        InvalidCommand: `cmd` is not a command.
        TypeError: An option has the wrong type, or the command takes `*args`.
        ValueError: `fixed` names no argument of the command, a default that it leaves to the model
            is new each time, or a duration is out of range.
    """

    def __init__(
        self,
        cmd: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        fixed: Mapping[str, Any] | None = None,
        approval: Approval | None = None,
        wait: timedelta = DEFAULT_WAIT,
        timeout: timedelta | None = None,
        task_queue: str | None = None,
        on_reply: Callable[[ToolReply], object] | None = None,
    ) -> None:
        self._cmd, self._definition = cmd, definition_of(cmd)
        if not isinstance(approval, Approval | None):
            raise TypeError("approval= takes an Approval, such as Approval(timedelta(days=1))")
        self._definition.require_not_an_undo()
        limits(timeout, None)
        self._arguments = Arguments(cmd, fixed or {})
        self._approval = approval
        self._wait = seconds("wait", wait)
        self._timeout, self._task_queue = timeout, task_queue
        self._on_reply = on_reply
        self.name = name or re.sub(r"[^\w-]", "_", self._definition.name)[:64]
        self.description = description or inspect.getdoc(cmd) or ""
        self.schema = self._arguments.schema

    async def call(self, arguments: str | Mapping[str, Any], context: Any = None) -> ToolReply:
        """Make the write unless something speaks against it. No outcome of the write is raised.

        Args:
            arguments: What the model sent, as JSON text or as parsed JSON.
            context: What the functions in `fixed` are given.

        Raises:
            InvalidCommand: This is not a workflow, or its worker does not have the plugin.
        """
        if not workflow.in_workflow():
            raise InvalidCommand(
                f"The tool {self.name} works only in an agent that a workflow runs."
            )
        OpenSteps.current()
        reply = await self._reply(arguments, context)
        if self._on_reply is not None and inspect.isawaitable(told := self._on_reply(reply)):
            await told
        return reply

    async def _reply(self, arguments: str | Mapping[str, Any], context: Any) -> ToolReply:
        try:
            args = self._arguments.read(arguments, context)
            id = self._definition.command_id(args)
        except BadArguments as error:
            return replies.invalid(error.args)
        except InvalidCommand as error:
            return replies.invalid([_UNUSABLE], error)
        calls = Conversation.current().calls[self._definition.name]
        call = _Call(id, args, calls, calls.found_made)
        if reply := await self._unless_approved(call):
            return reply
        async with calls.turn:
            return (await self._check(call))[0] or await self._send(call)

    async def _unless_approved(self, call: "_Call") -> ToolReply | None:
        """The reply to a call that needs approval and does not get it."""
        approval, definition = self._approval, self._definition
        if approval is None or (approval.when and not approval.when(*call.args)):
            return None
        if (digest := approvals.digest(definition, call.args)) in call.calls.approved:
            return None
        async with call.calls.turn:
            # Nobody is asked about a call that would not be sent anyway.
            reply, known = await self._check(call)
            if reply is None and known in (
                *UNSETTLED,
                ToolOutcome.ALREADY_DONE,
                ToolOutcome.REFUSED,
            ):
                reply = call.told(replies.differing(known, call.id, None))
        if reply is not None:
            return reply
        try:
            if not await approvals.ask(approval, definition, call.args):
                return replies.plain(ToolOutcome.NOT_APPROVED, call.id)
        except FailureError as error:
            if is_cancelled_exception(error):
                raise
            workflow.logger.warning("%s was not approved: %s", call.id, type(error).__name__)
            return replies.plain(ToolOutcome.NOT_APPROVED, call.id, error)
        call.calls.approved.add(digest)
        return None

    async def _check(self, call: "_Call") -> tuple[ToolReply | None, ToolOutcome | None]:
        """The reply if earlier calls stand in the way, and how this call's own record stands."""
        calls, id = call.calls, call.id
        if calls.sending is not None and not (task := calls.sending[1]).done():
            if calls.sending[0] != id:
                return replies.plain(ToolOutcome.BLOCKED, id), None
            if not await self._ends_in_time(task):
                return replies.plain(ToolOutcome.IN_PROGRESS, id), None
        others = await read_outcomes(self._definition.name, calls.untold | {id})
        known = others.pop(id, None)
        if known in UNSETTLED or (known is ToolOutcome.ALREADY_DONE and id in calls.untold):
            return None, known
        if unsettled := {other for other, outcome in others.items() if outcome in UNSETTLED}:
            calls.untold |= unsettled
            return replies.plain(ToolOutcome.BLOCKED, id), known
        calls.untold &= {id}
        calls.found_made += ToolOutcome.ALREADY_DONE in others.values()
        # The model chose this call while it took an earlier one for unknown. It may be a rewording.
        if calls.found_made != call.found_made:
            return replies.earlier_call_was_made(id), known
        return None, known

    async def _send(self, call: "_Call") -> ToolReply:
        calls = call.calls
        call.was_untold = call.id in calls.untold
        calls.untold.add(call.id)
        task = asyncio.create_task(self._execute(call))
        calls.sending = call.id, task
        try:
            if not await self._ends_in_time(task):
                return replies.plain(ToolOutcome.IN_PROGRESS, call.id)
        except asyncio.CancelledError:
            task.cancel()
            raise
        return call.told(task.result())

    async def _ends_in_time(self, task: asyncio.Task[Any]) -> bool:
        with contextlib.suppress(TimeoutError):
            await workflow.wait_condition(task.done, timeout=self._wait, timeout_summary=self.name)
        return task.done()

    async def _execute(self, call: "_Call") -> ToolReply:
        try:
            done = await execute_detailed(
                self._cmd,
                *call.args,
                timeout=self._timeout,
                task_queue=self._task_queue,
                park_for=_BRIEFLY,
                # A call that is cancelled must go on blocking others for as long as it may write.
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        except InvalidCommand as error:
            return replies.invalid([_UNUSABLE], error)
        except CommandUndone as error:
            return replies.plain(ToolOutcome.UNDONE, error.command_id, error)
        except FailureError as error:
            if is_cancelled_exception(error):
                raise asyncio.CancelledError from None
            return await self._failure(getattr(error, "command_id", call.id), error)
        outcome = ToolOutcome.ALREADY_DONE if done.recorded else ToolOutcome.DONE
        return replies.with_output(outcome, done.command_id, done.output)

    async def _failure(self, id: str, error: FailureError) -> ToolReply:
        """The error's own text is for operators, so the reply is made from the record."""
        outcome = (await read_outcomes(self._definition.name, {id})).get(id, ToolOutcome.UNKNOWN)
        if isinstance(error, CommandConflict):
            return replies.differing(outcome, id, error)
        return replies.plain(outcome, id, error)


@dataclasses.dataclass
class _Call:
    """One call by the model. `found_made` is that of `calls` when the call arrived."""

    id: str
    args: Sequence[Any]
    calls: Calls
    found_made: int
    was_untold: bool = True

    def told(self, reply: ToolReply) -> ToolReply:
        """Note that the model is about to be given `reply`."""
        calls = self.calls
        made = reply.outcome in (ToolOutcome.DONE, ToolOutcome.ALREADY_DONE)
        calls.found_made += made and self.was_untold and self.id in calls.untold
        calls.untold.discard(self.id)
        if reply.outcome in UNSETTLED:
            calls.untold.add(reply.command_id or self.id)
        return reply
