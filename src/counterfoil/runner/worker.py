"""The worker inside the `counterfoil` program.

Records name a stable task queue, their home queue, so that a later `run` or `retry` can send them.
The rows of a file travel on a private queue that only this process polls. So no later worker picks
up what a killed run left in Temporal, which may hold rows that the user has since removed.
"""

import hashlib
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from temporalio.common import WorkerDeploymentVersion
from temporalio.worker import UnsandboxedWorkflowRunner, Worker, WorkerDeploymentConfig

from counterfoil.core.definition import definition_of
from counterfoil.plugin import CounterfoilPlugin
from counterfoil.runner.connection import TemporalConnection
from counterfoil.runner.workflow import Slice, SliceInterceptor
from counterfoil.store.sql.store import SqlStore

_QUEUES = "counterfoil-run."
_ACTIVITIES = 4


def home_queue(command: str, store: SqlStore) -> str:
    """The stable queue of a command. It depends on the store, since a worker has only one store."""
    host = "" if store.database.is_postgres else socket.gethostname()
    digest = hashlib.sha256(f"{host} {store.database.name} {store.names}".encode()).hexdigest()
    return f"{_QUEUES}{command}.{digest[:8]}"


def is_home_queue(task_queue: str) -> bool:
    """Whether a record came from `counterfoil run`, and so has no standing worker."""
    return task_queue.startswith(_QUEUES)


def plugin_for(
    connection: TemporalConnection, store: SqlStore, home: str, **options: Any
) -> CounterfoilPlugin:
    """A plugin whose records name `home` as their task queue, whichever queue its worker polls."""
    plugin = CounterfoilPlugin(store, **options)
    plugin.installation.home_queue, plugin.installation.on_dev_server = home, connection.local
    return plugin


@asynccontextmanager
async def working(
    connection: TemporalConnection,
    store: SqlStore,
    fn: Callable[..., Any],
    home: str,
    on_call: Callable[[str], None] | None = None,
) -> AsyncIterator[str]:
    """Run a worker for the records of `home`, and yield the name of its private queue."""
    plugin = plugin_for(connection, store, home)
    plugin.installation.on_call = on_call
    private = f"{home}.{secrets.token_hex(6)}"
    version = WorkerDeploymentVersion("counterfoil", secrets.token_hex(6))
    with ThreadPoolExecutor(_ACTIVITIES) as threads:
        async with Worker(
            connection.client,
            task_queue=private,
            workflows=[Slice],
            activities=[fn],
            activity_executor=threads,
            max_concurrent_activities=_ACTIVITIES,
            workflow_runner=UnsandboxedWorkflowRunner(),
            interceptors=[SliceInterceptor(definition_of(fn))],
            plugins=[plugin],
            # Without a version, the SDK would hash every module that has been imported.
            deployment_config=WorkerDeploymentConfig(version, use_worker_versioning=False),
        ):
            yield private
