"""Gives the checks of `doctor` the connection and the modules that the command line names."""

from collections.abc import Iterator

from temporalio.converter import DataConverter

from counterfoil.common.findings import Finding
from counterfoil.connectors.framework.health import bindings_among, examine_binding
from counterfoil.runner.connection import TemporalUnreachable, UnreadableSettings, find, settings
from counterfoil.runner.user_code import LoadError, load
from counterfoil.temporal.worker.health import examine_cluster, examine_sqlite_sharing


async def of_temporal() -> list[Finding]:
    try:
        connection = await find(DataConverter.default)
    except (TemporalUnreachable, UnreadableSettings) as error:
        return [Finding("temporal", "failed", str(error))]
    if connection is None:
        message = "No address is set, so `counterfoil run` starts a dev server of its own."
        return [Finding("temporal", "warning", message, "For your cluster, set TEMPORAL_ADDRESS.")]
    return await examine_cluster(connection.client)


def of_sqlite_behind_temporal() -> Iterator[Finding]:
    try:
        address = settings().get("target_host")
    except UnreadableSettings:
        return  # `of_temporal` reports this.
    yield from examine_sqlite_sharing(address)


def of_bindings(module: str) -> Iterator[Finding]:
    """Check the bindings that the module names, and those of the commands that it names."""
    try:
        found = [load(module)] if ":" in module else list(load(f"{module}:__dict__").values())
    except LoadError as error:
        yield Finding("bindings", "failed", str(error))
        return
    bindings = bindings_among(found)
    if not bindings:
        fix = "Name the module that declares them, or leave --import out if you have none."
        yield Finding("bindings", "warning", f"{module} names none, so none was checked.", fix)
    yield from map(examine_binding, bindings)
