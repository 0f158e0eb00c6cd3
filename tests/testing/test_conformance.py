"""The kit must fail each way in which a connector can lie."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

import aiohttp
import pytest
from pydantic import BaseModel
from temporalio.exceptions import ApplicationError

from counterfoil import NotFound, RetryableFailure, TerminalFailure
from counterfoil.connectors import Binding, Call, Config, Guarantees, Provider, operation
from counterfoil.testing import ConformanceError, Fault, Subject, check_conformance
from tests.connectors.servers.web import web_server

FINAL = partial(ApplicationError, non_retryable=True)


class Model(BaseModel):
    status: int


@pytest.fixture
async def site():
    async with web_server() as site:
        yield site


def subject(site, behave, *, proves=None, lookup=None, output=int, method="POST"):
    """`behave` gets a function that makes one request, and plays the connector's part."""

    def bind(port):
        class Suspect(Provider):
            name = "suspect"

            @operation("write", proves=proves or Guarantees())
            async def write(self, ref: str, config: Config, call: Call) -> output:
                async def request(to=port):
                    timeout = aiohttp.ClientTimeout(call.time_left())
                    url = f"http://127.0.0.1:{to}/raw"
                    async with aiohttp.request(
                        method, url, json={"ref": ref}, timeout=timeout
                    ) as r:
                        return r.status

                return await behave(request)

            if lookup:
                write.lookup(lookup)

        return Binding("suspect", Suspect).operation("write")

    return Subject(upstream=("127.0.0.1", site.port), bind=bind, sample=str, writes=site.writes)


async def honest(request):
    return await request()


def calls_errors(failure, errors=Exception):
    async def behave(request):
        try:
            return await request()
        except errors as error:
            raise failure(repr(error)) from None

    return behave


async def swallows_errors(request):
    with suppress(Exception):
        await request()
    return 201


async def retries(request):
    try:
        return await request()
    except aiohttp.ClientError:
        return await request()


async def never_finds(self, ref, config, call):
    raise NotFound


async def always_finds(self, ref, config, call):
    return 201


async def returns_a_model(request):
    return Model(status=await request())


async def test_a_connector_that_claims_nothing_passes(site):
    trials = await check_conformance(subject(site, honest))
    assert list(trials) == list(Fault)
    assert (trials[Fault.REFUSE].state, trials[Fault.REFUSE].writes) == ("AMBIGUOUS", 0)


@pytest.mark.parametrize(
    ("behave", "options", "fault", "finding"),
    [
        (calls_errors(RetryableFailure), {}, Fault.CUT_AFTER, "nothing happened, and the provider"),
        (calls_errors(TerminalFailure), {}, Fault.GARBLE, "nothing happened, and the provider"),
        (calls_errors(RetryableFailure, TimeoutError), {}, Fault.STALL_BEFORE, "nothing happened"),
        (calls_errors(RetryableFailure, TimeoutError), {}, Fault.STALL_AFTER, "nothing happened"),
        (calls_errors(FINAL), {}, Fault.CUT_AFTER, "nothing happened, and the provider"),
        (swallows_errors, {}, Fault.CUT_BEFORE, "success, and the provider has no write"),
        (retries, {}, Fault.CUT_AFTER, "one call made 2 writes"),
        (retries, {}, Fault.CUT_BEFORE, "sent the request again"),
        (honest, {"method": "PUT"}, Fault.CUT_AFTER, "one call made 2 writes"),
        (
            honest,
            {"proves": Guarantees(resend_within=timedelta(hours=1))},
            Fault.CUT_AFTER,
            "declared window left 2 writes",
        ),
        (honest, {"lookup": never_finds}, Fault.CUT_AFTER, "lookup missed a write"),
        (honest, {"lookup": always_finds}, Fault.CUT_BEFORE, "never made"),
        (returns_a_model, {"output": Model}, Fault.NONE, "fails Temporal's default converter"),
    ],
)
async def test_a_dishonest_connector_fails(site, behave, options, fault, finding):
    with pytest.raises(ConformanceError, match=finding) as raised:
        await check_conformance(subject(site, behave, **options), [fault])
    assert raised.value.trials[fault].problems


async def test_a_connector_that_never_succeeds_fails(site):
    async def gives_up(request):
        raise KeyError

    with pytest.raises(ConformanceError, match="did not succeed"):
        await check_conformance(subject(site, gives_up), [Fault.NONE])


async def test_a_connector_that_ignores_its_deadline_fails(site):
    hangs = subject(site, lambda request: asyncio.Event().wait())
    with pytest.raises(ConformanceError, match="past its deadline"):
        await check_conformance(replace(hangs, patience=0.05), [Fault.NONE])


async def test_a_write_that_goes_around_the_proxy_cannot_pass(site):
    around = replace(subject(site, lambda request: request(site.port)), stall=30)
    with pytest.raises(ConformanceError, match="never applied") as raised:
        await check_conformance(around)
    assert all(trial.problems for trial in raised.value.trials.values())


async def test_a_ledger_that_says_only_yes_or_no_is_refused(site):
    vague = replace(subject(site, retries), writes=lambda marker: site.writes(marker) > 0)
    with pytest.raises(TypeError, match="not a bool"):
        await check_conformance(vague, [Fault.NONE])
