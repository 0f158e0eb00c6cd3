"""Activities of the kinds in Temporal's samples give the same results once they are commands."""

import asyncio
import contextvars
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from ipaddress import IPv4Address

import pytest
from pydantic import BaseModel
from temporalio import activity, workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, Interceptor

from counterfoil import Backoff, command
from tests.support.rig import Rig

TENANT = contextvars.ContextVar("tenant")
SOON = timedelta(milliseconds=10)


class Size(IntEnum):
    SMALL = 1


@dataclass
class Basket:
    sizes: list[Size]


class Visit(BaseModel):
    address: IPv4Address
    at: datetime


class SettingTenant(Interceptor):
    def intercept_activity(self, next):
        class Inbound(ActivityInboundInterceptor):
            async def execute_activity(self, input):
                TENANT.set("acme")
                return await self.next.execute_activity(input)

        return Inbound(next)


def heartbeating(fn):
    @functools.wraps(fn)
    async def wrapper(*args, **kwargs):
        activity.heartbeat()
        return await asyncio.create_task(fn(*args, **kwargs))

    return wrapper


async def no_arguments() -> None:
    activity.logger.info("nothing to do")


@heartbeating
async def decorated(basket: Basket) -> str:
    return basket.sizes.pop().name


async def with_a_model(visit: Visit) -> str:
    return f"{visit.address.version} {visit.at.year}"


async def with_an_iterable(lines: Iterable[str]) -> list[str]:
    return list(lines)


async def with_a_default(name: str, greeting: str = "Hello") -> str:
    return f"{greeting} {name}"


async def raw(value: RawValue) -> RawValue:
    return value


def threaded(name: str) -> str:
    with activity.shield_thread_cancel_exception():
        activity.heartbeat(1)
    activity.metric_meter().create_counter("calls").add(1)
    return f"{TENANT.get()} {activity.info().activity_type}"


async def with_the_client(name: str) -> str:
    handle = activity.client().get_workflow_handle(activity.info().workflow_id)
    return f"{TENANT.get()} {(await handle.describe()).workflow_type}"


async def polling(name: str) -> list[int]:
    info = activity.info()
    if info.attempt < 3:
        activity.heartbeat(info.attempt)
        raise ApplicationError("not yet", type="NotYet", next_retry_delay=SOON)
    return [info.attempt, *info.heartbeat_details]


CASES = {
    no_arguments: ([], None),
    decorated: ([Basket([Size.SMALL])], "SMALL"),
    with_a_model: ([Visit(address="192.0.2.1", at=datetime(2030, 1, 1, tzinfo=UTC))], "4 2030"),
    with_an_iterable: ([["a", "b"]], ["a", "b"]),
    with_a_default: (["Kim"], "Hello Kim"),
    raw: ([{"a": 1}], {"a": 1}),
    threaded: (["a"], "acme threaded"),
    with_the_client: (["a"], "acme Body"),
    polling: (["a"], [3, 2]),
}


@pytest.mark.parametrize("mode", ["shadow", "enforcing"])
async def test_each_kind_gives_its_result_and_is_recorded(temporal_address, sqlite_url, mode):
    options = {"key": lambda *_: "one", "retryable": "NotYet", "retry": Backoff(initial=SOON)}
    commands = [command(fn.__name__, **options)(fn) for fn in CASES]
    limits = {
        "start_to_close_timeout": timedelta(minutes=1),
        "retry_policy": RetryPolicy(SOON, maximum_attempts=5),
    }

    def run(fn):
        args = CASES[fn][0]
        return rig.run(lambda: workflow.execute_activity(fn.__name__, args=args, **limits))

    client = {"data_converter": pydantic_data_converter}
    rig = await Rig.connect(temporal_address, sqlite_url, client=client, shadow=mode == "shadow")
    async with rig.worker(*commands, interceptors=[SettingTenant()]):
        assert await asyncio.gather(*map(run, CASES)) == [result for _, result in CASES.values()]
        for fn in CASES:
            await rig.record(f"{fn.__name__}:one", "SUCCEEDED")
