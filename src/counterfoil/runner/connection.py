"""Finds Temporal: where the SDK's own settings say, or else a dev server under `.counterfoil/`."""

import asyncio
import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from temporalio.client import Client, Plugin
from temporalio.converter import DataConverter
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig

from counterfoil.common.text import trimmed
from counterfoil.devserver.server import running_server
from counterfoil.telemetry import tracing_interceptors

DATA_FILE = Path(".counterfoil/temporal.db")
_CONNECT_SECONDS = 15


class UnreadableSettings(Exception):
    """TEMPORAL_* or the SDK's config file is wrong."""


class TemporalUnreachable(Exception):
    """The server that the settings name does not answer."""


@dataclass(frozen=True)
class TemporalConnection:
    """A client and its server's UI. `local` says that it is a dev server in `.counterfoil/`."""

    client: Client
    ui_url: str | None
    local: bool


def settings() -> dict[str, Any]:
    """The arguments of `Client.connect` from TEMPORAL_* and the SDK's config file."""
    try:
        return dict(ClientConfig.load_client_connect_config())
    except Exception as error:
        raise UnreadableSettings(f"Temporal's settings cannot be read: {error}") from None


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


async def find(
    converter: DataConverter, plugins: Sequence[Plugin] = ()
) -> TemporalConnection | None:
    """Connect to the configured server, or to a dev server that is already running, if any."""
    config = settings()
    if config.get("target_host"):
        return TemporalConnection(await open_client(config, converter, plugins), ui_url(), False)
    if (running := running_server(DATA_FILE)) is None:
        return None
    address, ui = running
    return TemporalConnection(
        await open_client({"target_host": address}, converter, plugins), ui, True
    )


async def open_client(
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
        raise TemporalUnreachable(
            f"Temporal at {config['target_host']} cannot be reached "
            f"({trimmed(why, 300) or 'no answer'}). Check that it is running, and TEMPORAL_ADDRESS."
        ) from None


@functools.cache
def _runtime() -> Runtime:
    """Return a runtime that forwards the SDK core's logs, which would corrupt `--json`."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    logs = LoggingConfig(LoggingConfig.default.filter, forwarding)
    return Runtime(telemetry=TelemetryConfig(logging=logs))
