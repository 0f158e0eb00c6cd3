"""Checks that the cluster has the search attributes under which parked workflows are listed."""

from datetime import timedelta

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.common.findings import Finding
from counterfoil.common.logs import log
from counterfoil.temporal import wire

RPC_TIMEOUT = timedelta(seconds=10)


async def has_search_attributes(client: Client) -> bool:
    """Whether both exist as keyword lists. A workflow that sets any other kind stalls for good."""
    finding = await examine_search_attributes(client)
    if finding.level != "ok":
        log.warning(
            "Parked workflows will not be listed by search attribute. Restart after the fix. %s %s",
            finding.message,
            finding.fix,
        )
    return finding.level == "ok"


async def examine_search_attributes(client: Client) -> Finding:
    """What is wrong with the attributes, if anything, and the command that corrects it."""
    check, missing = "search attributes", []
    names = (wire.STATE_ATTRIBUTE, wire.COMMAND_ATTRIBUTE)
    if mistyped := await _not_keyword_lists(client, names):
        return Finding(
            check,
            "warning",
            f"Not a KeywordList: {', '.join(mistyped)}. The plugin will not set either attribute.",
            "Remove each with `temporal operator search-attribute remove`, then add it with "
            "`temporal operator search-attribute create --name NAME --type KeywordList`.",
        )
    for name in names:
        try:
            await client.count_workflows(f"{name} = 'none'", rpc_timeout=RPC_TIMEOUT)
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
        listed = await client.operator_service.list_search_attributes(request, timeout=RPC_TIMEOUT)
    except RPCError:
        return []  # Only an operator may list them.
    wanted = IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD_LIST
    return [name for name in names if listed.custom_attributes.get(name, wanted) != wanted]
