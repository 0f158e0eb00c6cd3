"""What `doctor` checks besides the store."""

import ipaddress
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from pydantic import BaseModel
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.cli import temporal
from counterfoil.cli.errors import CliError
from counterfoil.cli.loading import load
from counterfoil.connectors import Binding, ConfigError, Secret
from counterfoil.core.definition import find_definition
from counterfoil.store.health import Finding
from counterfoil.temporal import wire

_PATIENCE = timedelta(seconds=10)


async def of_temporal() -> list[Finding]:
    try:
        connection = await temporal.find(DataConverter.default)
    except CliError as error:
        return [Finding("temporal", "failed", error.message)]
    if connection is None:
        message = "No address is set, so `counterfoil run` starts a dev server of its own."
        return [Finding("temporal", "warning", message, "For your cluster, set TEMPORAL_ADDRESS.")]
    client = connection.client
    where = f"namespace {client.namespace} at {client.service_client.config.target_host}"
    try:
        request = DescribeNamespaceRequest(namespace=client.namespace)
        await client.workflow_service.describe_namespace(request, timeout=_PATIENCE)
    except RPCError as error:
        fix = "Check TEMPORAL_API_KEY and the TEMPORAL_TLS_* settings."
        if error.status is RPCStatusCode.NOT_FOUND:
            fix = "Correct TEMPORAL_NAMESPACE, or run: temporal operator namespace create -n NAME"
        return [Finding("temporal", "failed", f"Asking for {where}: {error.message}", fix)]
    return [Finding("temporal", "ok", f"Reached {where}."), await _search_attributes(client)]


async def _search_attributes(client: Client) -> Finding:
    check, missing = "search attributes", []
    names = (wire.STATE_ATTRIBUTE, wire.COMMAND_ATTRIBUTE)
    if mistyped := await _not_keyword_lists(client, names):
        return Finding(
            check,
            "warning",
            f"Not a KeywordList: {', '.join(mistyped)}. The plugin will not set either attribute.",
            "Remove each with `temporal operator search-attribute remove`, then run doctor again.",
        )
    for name in names:
        try:
            await client.count_workflows(f"{name} = 'none'", rpc_timeout=_PATIENCE)
        except RPCError as error:
            if error.status is not RPCStatusCode.INVALID_ARGUMENT:
                fix = "Check the cluster's visibility store, and this client's right to list."
                return Finding(check, "warning", f"They cannot be checked: {error.message}", fix)
            missing.append(name)
    if not missing:
        return Finding(check, "ok", "Both are registered.")
    flags = " ".join(f"--name {name} --type KeywordList" for name in missing)
    return Finding(
        check,
        "warning",
        f"Missing: {', '.join(missing)}. Only the plugin's search_attributes=True needs them.",
        f"Run: temporal operator search-attribute create -n {client.namespace} {flags}",
    )


async def _not_keyword_lists(client: Client, names: tuple[str, ...]) -> list[str]:
    request = ListSearchAttributesRequest(namespace=client.namespace)
    try:
        listed = await client.operator_service.list_search_attributes(request, timeout=_PATIENCE)
    except RPCError:
        return []  # only an operator may list them
    wanted = IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD_LIST
    return [name for name in names if listed.custom_attributes.get(name, wanted) != wanted]


def of_sqlite_behind_temporal() -> Iterator[Finding]:
    try:
        address = temporal.settings().get("target_host")
    except CliError:
        return  # already reported
    if address and not _is_loopback(address):
        yield Finding(
            "sharing",
            "warning",
            f"THE STORE IS A SQLITE FILE, AND TEMPORAL IS ELSEWHERE ({address}). Two workers with "
            "two files protect nothing: each repeats the other's writes.",
            "Use PostgreSQL, unless every worker opens this one file and it outlives a deploy. "
            "To move: counterfoil export | counterfoil import - --store postgresql://…",
        )


def _is_loopback(address: str) -> bool:
    host = address.rpartition("://")[2]
    host = (host.rpartition(":")[0] or host).strip("[]").lower()
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def of_bindings(module: str) -> Iterator[Finding]:
    """Those that the module names, and those of the commands that it names."""
    try:
        found = [load(module)] if ":" in module else list(load(f"{module}:__dict__").values())
    except CliError as error:
        yield Finding("bindings", "failed", error.message)
        return
    for definition in filter(None, [find_definition(value) for value in found]):
        found += [getattr(lifespan, "__self__", None) for lifespan in definition.lifespans]
    bindings = dict.fromkeys(value for value in found if isinstance(value, Binding))
    if not bindings:
        fix = "Name the module that declares them, or leave --import out if you have none."
        yield Finding("bindings", "warning", f"{module} names none, so none was checked.", fix)
    yield from map(_binding, bindings)


def _binding(binding: Binding) -> Finding:
    check = f"binding {binding.name}"
    if install := binding.provider.missing_install():
        return Finding(check, "failed", "Its client library is missing.", f"Run: {install}")
    try:
        for secret in _secrets(binding.check_connection()):
            secret.reveal()
    except ConfigError as error:
        fix = f"To see its settings, run: counterfoil providers {binding.provider.name}"
        return Finding(check, "failed", str(error), fix)
    except Exception as error:
        # Only the type: the user's function may quote a secret.
        cause = type(error).__name__
        if isinstance(error, KeyError):
            cause += f" for {error}"
        fix = "Set what its connection function reads."
        return Finding(check, "failed", f"Finding its connection raised {cause}.", fix)
    return Finding(check, "ok", "Its settings are valid, and its secrets can be read.")


def _secrets(value: Any) -> Iterator[Secret]:
    if isinstance(value, Secret):
        yield value
    elif isinstance(value, BaseModel | Mapping):
        yield from _secrets(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(item)
