"""No option of a command, and no fault of the store, lets shadow mode change what a try does."""

import asyncio
import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from temporalio import activity, workflow
from temporalio.exceptions import CancelledError
from temporalio.worker import ActivityInboundInterceptor, Interceptor

from counterfoil import Backoff, Breaker, Limit, OnDuplicate, State, command
from tests.shadow.fleet import ONCE, RETRIES, Fleet
from tests.store.proxy import Proxy
from tests.support import eventually
from tests.support.rig import Rig

LIMIT = timedelta(seconds=60)


def with_every_option(bank, used):
    @command(
        "pay",
        key="order",
        on_duplicate=OnDuplicate.FAIL,
        retryable=ConnectionRefusedError,
        retry=Backoff(attempts=2, initial=timedelta(hours=1), maximum=timedelta(hours=1)),
        limit=Limit("bank", rate=1, per=timedelta(hours=1), concurrency=1),
        breaker=Breaker(failures=1),
    )
    async def pay(order: str) -> str:
        return await bank.pay("shadow", order)

    @pay.lookup
    async def find(order: str) -> str:
        used.append("lookup")

    @pay.probe
    async def is_up() -> None:
        used.append("probe")

    @pay.batch(size=10)
    async def pay_many(orders: list[str]) -> list[str]:
        used.append("batch")

    @pay.undo
    async def refund(order: str) -> None:
        used.append("undo")

    return pay


@pytest.mark.parametrize("link", ["pass", "reset", "swallow"])
async def test_limits_breakers_pauses_and_undos_stop_nothing(temporal_address, postgres_url, link):
    fleet, used = await Fleet.connect(temporal_address, postgres_url), []
    fleet.bank.plan["A"] += [ConnectionRefusedError, ConnectionResetError, ConnectionRefusedError]
    pay = with_every_option(fleet.bank, used)
    await fleet.control.pause("pay")
    with Proxy(postgres_url) as proxy:
        rig = await Rig.connect(temporal_address, proxy.url, shadow=True, breaker=Breaker())
        async with rig.worker(pay):
            proxy.new_links = link
            proxy.break_open_links(link)
            paid = [await rig.plain(pay, "A", retry_policy=RETRIES) for _ in range(2)]
            # This ends the waits of the connections that hang.
            proxy.close_links()
            proxy.new_links = "pass"
            await fleet.counts(writes=1, tries=5, twice=1, unknown=1)
    assert (paid, used) == (["A #2", "A #3"], [])


async def test_a_store_that_hangs_takes_neither_the_default_threads_nor_a_completion(
    temporal_address, postgres_url
):
    left_open = asyncio.Queue()

    @command("later", key="id")
    async def later(id: str) -> str:
        left_open.put_nowait(await asyncio.to_thread(activity.info))
        activity.raise_complete_async()

    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
    with Proxy(postgres_url) as proxy:
        rig = await Rig.connect(temporal_address, proxy.url, shadow=True)
        async with rig.worker(later):
            proxy.new_links = "swallow"
            proxy.break_open_links("swallow")
            try:
                # The store's own deadlines would take 20 seconds or more to free either.
                async with asyncio.timeout(15):
                    result = asyncio.create_task(rig.plain(later, "A"))
                    info = await left_open.get()
                    names = ("workflow_id", "activity_id")
                    which = {name: getattr(info, name) for name in names} | {"run_id": None}
                    await rig.client.get_async_activity_handle(**which).complete("done")
                    assert await result == "done"
            finally:
                proxy.new_links = "pass"
                proxy.close_links()


async def test_the_providers_word_stops_no_repeat(fleet):
    async with fleet.worker("shadow"):
        await fleet.control.observe("happened", id="pay:early", output="from before")
        await fleet.pay("late")
        await fleet.counts(writes=1, tries=1)
        await fleet.control.observe("happened", id="pay:late", output="late #1")
        assert [await fleet.pay("early"), await fleet.pay("late")] == ["early #1", "late #2"]
        await fleet.counts(writes=2, tries=3, twice=1)


@pytest.mark.parametrize("opts_out", [False, True])
async def test_a_thread_is_interrupted_as_it_was_before(temporal_address, sqlite_url, opts_out):
    began, ends = threading.Event(), []

    @command("watch", key="id", no_thread_cancel_exception=opts_out)
    def watch(id: str) -> None:
        try:
            began.set()
            while not activity.is_cancelled():
                began.wait()
            # Temporal raises in the thread just after it has set the flag.
            for _ in range(50):
                threading.Event().wait(0.01)
            ends.append("by itself")
        except CancelledError:
            ends.append("interrupted")
            raise

    rig = await Rig.connect(temporal_address, sqlite_url, shadow=True)
    async with rig.worker(watch):
        await rig.start(lambda: workflow.execute_activity(watch, "A", start_to_close_timeout=LIMIT))
        await eventually(began.is_set)
    assert ends == ["by itself" if opts_out else "interrupted"]
    record = await rig.control.get("watch:A")
    assert record.state is (State.SUCCEEDED if opts_out else State.AMBIGUOUS)


async def test_the_retries_of_a_local_activity_add_no_events(temporal_address, sqlite_url):
    histories = []
    for kind in ("plain", "shadow"):
        fleet = await Fleet.connect(temporal_address, sqlite_url)
        fleet.bank.plan["A"] += [ConnectionRefusedError] * 2
        options = {"start_to_close_timeout": LIMIT, "retry_policy": RETRIES}
        async with fleet.worker(kind):
            handle = await fleet.rig.start(
                lambda: workflow.execute_local_activity("pay", args=["A", 1], **options)  # noqa: B023
            )
            assert await handle.result() == "A #1"
        histories.append([event.event_type for event in (await handle.fetch_history()).events])
    assert histories[0] == histories[1]


async def test_an_argument_that_an_interceptor_adds_need_not_be_serialisable(
    temporal_address, sqlite_url, caplog
):
    class Injecting(Interceptor):
        def intercept_activity(self, next):
            class Inbound(ActivityInboundInterceptor):
                async def execute_activity(self, input):
                    args = [*input.args, threading.Lock()]
                    return await self.next.execute_activity(dataclasses.replace(input, args=args))

            return Inbound(next)

    @command("save", key="id")
    async def save(id: str, lock=None) -> bool:
        return lock.locked()

    rig = await Rig.connect(temporal_address, sqlite_url, shadow=True)
    async with rig.worker(save, interceptors=[Injecting()]):
        assert await rig.plain(save, "A", retry_policy=ONCE) is False
    assert [count.refused for count in await rig.control.shadow_stats()] == [1]
    assert "an argument of save cannot be serialised" in caplog.text
