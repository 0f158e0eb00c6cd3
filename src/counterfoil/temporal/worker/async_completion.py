"""Gives a command a task token that names its record, and leaves a plain activity open."""

import dataclasses
from typing import Any

from temporalio import activity
from temporalio.worker import (
    ActivityInboundInterceptor,
    ActivityOutboundInterceptor,
    ExecuteActivityInput,
    Interceptor,
)

from counterfoil.core.definition import find_definition
from counterfoil.core.errors import CommandFailed
from counterfoil.core.values import State
from counterfoil.engine.attempt import ACTIVE_CALL
from counterfoil.engine.unclaimed import UnclaimedCall
from counterfoil.temporal.async_completion import LEFT_OPEN, WriteName, with_name
from counterfoil.temporal.messages import StepHeader


class AsyncCompletionInterceptor(Interceptor):
    """It must come before the `CommandInterceptor`, whose failures it reads."""

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next)


class _Inbound(ActivityInboundInterceptor):
    _input: ExecuteActivityInput

    def init(self, outbound: ActivityOutboundInterceptor) -> None:
        self._outbound = outbound
        super().init(_Outbound(outbound, self))

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        self._input = input
        left_open: list[str] = []
        LEFT_OPEN.set(left_open)
        try:
            return await self.next.execute_activity(input)
        except CommandFailed as error:
            if left_open and error.state is State.ACCEPTED and self.can_stay_open():
                activity.raise_complete_async()
            raise

    def can_stay_open(self) -> bool:
        """Whether the caller takes the command's bare output, and has no other way to wait."""
        if find_definition(self._input.fn) is None or self._outbound.info().is_local:
            return False
        header = StepHeader.read(self._input.headers)
        return not (header.parks or header.detailed)


class _Outbound(ActivityOutboundInterceptor):
    def __init__(self, next: ActivityOutboundInterceptor, inbound: _Inbound) -> None:
        super().__init__(next)
        self._inbound = inbound

    def info(self) -> activity.Info:
        info, call = self.next.info(), ACTIVE_CALL.get()
        if call is None or call.batch or isinstance(call, UnclaimedCall):
            return info
        name = WriteName.of(call.record, self._inbound.can_stay_open())
        return dataclasses.replace(info, task_token=with_name(info.task_token, name))
