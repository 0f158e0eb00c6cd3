"""Finds Temporal: where the SDK's own settings say, or else a dev server under `.counterfoil/`."""

import asyncio
import functools
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from temporalio.client import Client, Plugin
from temporalio.converter import DataConverter
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig

from counterfoil.cli.errors import BadInput, CliError
from counterfoil.cli.options import LOCAL_FOLDER, make_local_folder
from counterfoil.cli.output import note
from counterfoil.common.text import trimmed
from counterfoil.devserver.programs import ProgramUnavailable
from counterfoil.devserver.server import DevServer, DevServerError, running_server
from counterfoil.store.sql import SqlStore
from counterfoil.telemetry import tracing_interceptors

DATA_FILE = LOCAL_FOLDER / "temporal.db"
_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class Connection:
    client: Client
    ui_url: str | None
    local: bool  # it is a dev server under `.counterfoil/`


def settings() -> dict[str, Any]:
    """The arguments of `Client.connect` from TEMPORAL_* and the SDK's config file."""
    try:
        return dict(ClientConfig.load_client_connect_config())
    except Exception as error:
        raise BadInput(f"Temporal's settings cannot be read: {error}") from None


def is_configured() -> bool:
    return bool(settings().get("target_host"))


def ui_url() -> str | None:
    """Where the Temporal UI is, if that is known."""
    if given := os.environ.get("COUNTERFOIL_UI_URL"):
        return given.rstrip("/")
    if address := settings().get("target_host"):
        in_cloud = address.rpartition(":")[0].endswith((".tmprl.cloud", ".api.temporal.io"))
        return "https://cloud.temporal.io" if in_cloud else None
    running = running_server(DATA_FILE)
    return running[1] if running else None


def workflow_link(ui: str | None, namespace: str, workflow_id: str | None) -> str | None:
    if ui is None or workflow_id is None:
        return None
    return f"{ui}/namespaces/{quote(namespace, safe='')}/workflows/{quote(workflow_id, safe='')}"


def _is_local(store: SqlStore) -> bool:
    """Whether `store` is under `.counterfoil/`, beside the dev server's data."""
    path = Path(store.database.engine.url.database or "")
    return not store.database.is_postgres and path.parent == LOCAL_FOLDER.absolute()


async def client_for(store: SqlStore, converter: DataConverter) -> Client | None:
    """A client of the Temporal that goes with `store`, for work that can do without one."""
    # A dev server would answer that the workflows of a real cluster are gone.
    if not (is_configured() or _is_local(store)):
        return None
    try:
        connection = await find(converter)
    except BadInput:
        raise
    except CliError as failure:
        note(f"{failure.message} Going on with the store alone.")
        return None
    return connection.client if connection else None


async def find(converter: DataConverter, plugins: Sequence[Plugin] = ()) -> Connection | None:
    """The configured server, or a dev server that is already up. It starts nothing."""
    config = settings()
    if config.get("target_host"):
        return Connection(await _client(config, converter, plugins), ui_url(), False)
    if (running := running_server(DATA_FILE)) is None:
        return None
    address, ui = running
    return Connection(await _client({"target_host": address}, converter, plugins), ui, True)


@asynccontextmanager
async def connect(
    converter: DataConverter, plugins: Sequence[Plugin] = ()
) -> AsyncIterator[Connection]:
    """As `find`, but with no server it runs a dev server for the length of the block."""
    with ExitStack() as stack:
        connection = await find(converter, plugins)
        if connection is None:
            make_local_folder()
            try:
                server = stack.enter_context(DevServer(DATA_FILE, say=note))
            except (DevServerError, ProgramUnavailable) as error:
                raise CliError(" ".join(str(error).split())) from None
            client = await _client({"target_host": server.address}, converter, plugins)
            connection = Connection(client, server.ui_url, True)
        if connection.local:
            note(
                f"TEMPORAL_ADDRESS is not set, so this uses a dev server with its data in "
                f"{LOCAL_FOLDER}/. UI, while it runs: {connection.ui_url or 'none'}"
            )
        yield connection


async def _client(
    config: dict[str, Any], converter: DataConverter, plugins: Sequence[Plugin]
) -> Client:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await Client.connect(
                **config,
                data_converter=converter,
                plugins=list(plugins),
                runtime=_runtime(),
                interceptors=tracing_interceptors(),
            )
    except (RuntimeError, ValueError, TimeoutError) as error:
        why = "Connection refused" if "Connection refused" in str(error) else str(error)
        raise CliError(
            f"Temporal at {config['target_host']} cannot be reached "
            f"({trimmed(why, 300) or 'no answer'}). Check that it is running, and TEMPORAL_ADDRESS."
        ) from None


@functools.cache
def _runtime() -> Runtime:
    """Left alone, the SDK's core logs to standard output, in among the lines of `--json`."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    logs = LoggingConfig(LoggingConfig.default.filter, forwarding)
    return Runtime(telemetry=TelemetryConfig(logging=logs))
