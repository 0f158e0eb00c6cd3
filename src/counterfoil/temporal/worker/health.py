"""Checks, for `counterfoil doctor`, that a Temporal cluster suits a worker."""

import ipaddress
from collections.abc import Iterator

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.common.findings import Finding
from counterfoil.temporal.worker.search_attributes import RPC_TIMEOUT, examine_search_attributes


async def examine_cluster(client: Client) -> list[Finding]:
    """Whether the client's namespace answers, and has the search attributes."""
    where = f"namespace {client.namespace} at {client.service_client.config.target_host}"
    try:
        request = DescribeNamespaceRequest(namespace=client.namespace)
        await client.workflow_service.describe_namespace(request, timeout=RPC_TIMEOUT)
    except RPCError as error:
        fix = "Check TEMPORAL_API_KEY and the TEMPORAL_TLS_* settings."
        if error.status is RPCStatusCode.NOT_FOUND:
            fix = "Correct TEMPORAL_NAMESPACE, or run: temporal operator namespace create -n NAME"
        return [Finding("temporal", "failed", f"Asking for {where}: {error.message}", fix)]
    return [Finding("temporal", "ok", f"Reached {where}."), await examine_search_attributes(client)]


def examine_sqlite_sharing(address: str | None) -> Iterator[Finding]:
    """Warn if Temporal's `address` suggests that workers run on other machines too."""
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
