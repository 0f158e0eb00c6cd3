"""Runs lists on an engine, with no Temporal."""

import json
from contextlib import asynccontextmanager

from counterfoil.core.admission import Caller
from counterfoil.engine.bulk import AlikeJobs, run_alike
from counterfoil.engine.engine import Engine
from counterfoil.engine.job import CommandResult, Job
from counterfoil.store import EffectStore, SqlStore

CALLER = Caller("default", "queue", "workflow", "step", "activity", waits=True)


class OldStore:
    """A user's own store, with release 0.1's protocol and nothing more."""

    keeps_history = True

    def __init__(self, url):
        self.sql = SqlStore(url)
        for name in ("open", "close", "update", "history", "find", "due", "counts"):
            setattr(self, name, getattr(self.sql, name))
        assert isinstance(self, EffectStore)


@asynccontextmanager
async def engine_on(store, **options):
    store = SqlStore(store) if isinstance(store, str) else store
    await store.open()
    engine = Engine(store, **options)
    try:
        yield engine
    finally:
        await engine.drain(5) if engine.stopping else await engine.wait_for_tasks(5)
        await engine.close()
        await store.close()


def jobs_for(engine, cmd, items, caller=CALLER, timeout=60):
    context = caller.namespace, caller.workflow_id
    return [
        Job(
            cmd,
            engine.input_for(cmd, engine.codec.converter(context).to_payloads([item]), context),
            caller._replace(step=f"{caller.step}/{index}"),
            timeout,
        )
        for index, item in enumerate(items)
    ]


def told(result):
    """An output, or else the state or the class of the error."""
    if result is None or isinstance(result, CommandResult):
        return result and result.output
    return str(getattr(result, "state", type(result).__name__))


async def send_alike(engine, jobs, concurrency):
    """`run_many` for what `jobs_for` gave, by the way that a chunk of `execute_many` takes."""
    model = jobs[0].copy()
    model.caller = model.caller._replace(step=model.caller.step.rpartition("/")[0])
    items = [(index, job.input.json or job.input.payloads) for index, job in enumerate(jobs)]
    return [
        CommandResult(None, json.loads(one[1]), one[0], 1, False) if type(one) is tuple else one
        for one in await run_alike(engine, AlikeJobs(model, items), concurrency)
    ]


async def send(engine, cmd, items, concurrency=4, **options):
    results = await send_alike(engine, jobs_for(engine, cmd, items, **options), concurrency)
    return [told(result) for result in results]
