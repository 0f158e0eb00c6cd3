"""An application that uses only what release 0.1 has, so that both releases can run it."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID, uuid4

import aiohttp
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, PlainSerializer, SecretStr
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from counterfoil import (
    NotFound,
    RetryableFailure,
    UserActionRequired,
    command,
    current_attempt,
    delay,
    execute,
    execute_many,
    wait_for,
)

PROVIDER_VARIABLE = "SHOP_PROVIDER"


async def _ask_provider(path: str, value: str) -> str:
    body = {"id": current_attempt().command_id, "value": value}
    async with aiohttp.request("POST", os.environ[PROVIDER_VARIABLE] + path, json=body) as reply:
        match reply.status:
            case 404:
                raise NotFound
            case 429:
                raise RetryableFailure("the provider is busy")
            case 403:
                raise UserActionRequired("the account is locked")
        reply.raise_for_status()
        return await reply.text()


@command("pay", key="order")
async def pay(order: str) -> str:
    return await _ask_provider("/write", order)


@command("ship", key="order")
async def ship(order: str) -> str:
    return await _ask_provider("/write", order)


@ship.lookup
async def find_shipment(order: str) -> str:
    return await _ask_provider("/find", order)


class Charge(BaseModel):
    order: str
    amount: Decimal


class Plain(Charge):
    detail: str


class Aliased(Charge):
    detail: str = Field("none", validation_alias="reference")


class RequiredAlias(Charge):
    detail: str = Field(validation_alias="reference")


class Secret(Charge):
    detail: SecretStr


class SecretSet(Charge):
    detail: frozenset[SecretStr]


class Excluded(Charge):
    detail: str = Field("main account", exclude=True)


class Masked(Charge):
    detail: Annotated[str, PlainSerializer(lambda card: "****" + card[-4:])]


class Converted(Charge):
    detail: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


class Generated(Charge):
    detail: UUID = Field(default_factory=uuid4)


class Tagged(Charge):
    detail: set[str]


class Linked(Charge):
    detail: HttpUrl


def _text(value: Any) -> str:
    match value:
        case SecretStr():
            return value.get_secret_value()
        case list() | set() | frozenset():
            return " ".join(sorted(map(_text, value)))
    return str(value)


def _charge_command(model: type[Charge]) -> Any:
    """A command for `model` whose lookup finds only a write with exactly the same values."""

    name = model.__name__

    @command(name, key="order", activity_name=name)
    async def charge(charge: model) -> str:
        return await _ask_provider("/write", _text([charge.amount, charge.detail]))

    @charge.lookup
    async def find_charge(charge: model) -> str:
        return await _ask_provider("/find", _text([charge.amount, charge.detail]))

    return charge


MODELS = Charge.__subclasses__()
COMMANDS = {"pay": pay, "ship": ship} | {model.__name__: _charge_command(model) for model in MODELS}


@dataclass
class Work:
    """`way` is `execute`, `local` or `many`."""

    way: str
    command: str
    inputs: list[Any] = field(default_factory=list)
    task_queue: str | None = None
    timeout_seconds: float = 120


async def _run(work: Work) -> list[str]:
    cmd = COMMANDS[work.command]
    options: dict[str, Any] = {"timeout": timedelta(seconds=work.timeout_seconds)}
    if work.way == "local":
        return [await execute(cmd, one, local=True, **options) for one in work.inputs]
    if work.task_queue:
        # With one try, an activity that the other release cannot read fails its workflow.
        options |= {"task_queue": work.task_queue, "retry_policy": RetryPolicy(maximum_attempts=1)}
    if work.way == "execute":
        return [await execute(cmd, one, **options) for one in work.inputs]
    heartbeat = timedelta(seconds=5)
    return await execute_many(
        cmd, work.inputs, concurrency=1, heartbeat_timeout=heartbeat, **options
    )


@workflow.defn
class Run:
    @workflow.run
    async def run(self, work: Work) -> list[str]:
        return await _run(work)

    @workflow.signal
    def poke(self) -> None:
        """Causes a workflow task, which any worker of the queue may take."""


@workflow.defn
class CancelThenRepeat:
    """Cancels its batch at the first signal, and runs the same batch again at the second."""

    def __init__(self) -> None:
        self._signals = 0
        self._cancelled = False

    @workflow.run
    async def run(self, work: Work) -> list[str]:
        batch = asyncio.create_task(_run(work))
        await workflow.wait_condition(lambda: self._signals >= 1)
        batch.cancel()
        with suppress(asyncio.CancelledError, ActivityError):
            await batch
        self._cancelled = True
        await workflow.wait_condition(lambda: self._signals >= 2)
        return await _run(work)

    @workflow.signal
    def go_on(self) -> None:
        self._signals += 1

    @workflow.query
    def cancelled(self) -> bool:
        return self._cancelled


@workflow.defn
class PayOnceApproved:
    @workflow.run
    async def run(self, order: str) -> list[str]:
        approved = await wait_for("approval", bool, key=order, timeout=timedelta(days=1))
        return [await execute(pay, order)] if approved else []


@workflow.defn
class PayTomorrow:
    @workflow.run
    async def run(self, order: str) -> str:
        route = delay.Route(pay, task_queue=workflow.info().task_queue)
        queued = await delay.schedule(route, order, after=timedelta(days=1), key=order)
        await delay.applied(queued)
        return queued.message_id


WORKFLOWS = [Run, CancelThenRepeat, PayOnceApproved, PayTomorrow]
