"""Checks that the cluster has the search attributes under which parked workflows are listed."""

from contextlib import suppress

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.client import Client
from temporalio.service import RPCError

from counterfoil.common.logs import log
from counterfoil.temporal import wire


async def has_search_attributes(client: Client) -> bool:
    """Whether both exist as keyword lists. A workflow that sets any other kind stalls for good."""
    names = (wire.STATE_ATTRIBUTE, wire.COMMAND_ATTRIBUTE)
    try:
        # A query needs no operator's rights, and fails if an attribute is missing.
        await client.count_workflows(" AND ".join(f"{name} = 'none'" for name in names))
        usable = True
    except RPCError:
        usable = False
    # Only those who may list the attributes can see their types.
    with suppress(RPCError):
        request = ListSearchAttributesRequest(namespace=client.namespace)
        kinds = (await client.operator_service.list_search_attributes(request)).custom_attributes
        usable &= all(
            kinds.get(name) == IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD_LIST for name in names
        )
    if not usable:
        flags = " ".join(f"--name {name} --type KeywordList" for name in names)
        log.warning(
            "Parked workflows will not be listed by search attribute. Run this, then restart: "
            "temporal operator search-attribute create %s",
            flags,
        )
    return usable
