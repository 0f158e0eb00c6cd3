import asyncio
import uuid
from contextlib import nullcontext
from datetime import timedelta
from urllib.parse import quote

import pytest
from aiohttp import web

from counterfoil import AmbiguousOutcome, NotFound, RetryableFailure, TerminalFailure, execute_many
from counterfoil.connectors import Binding, ConfigError
from counterfoil.connectors.opensearch import DocumentResult, OpenSearch
from counterfoil.testing import Subject, check_conformance
from tests.connectors.calls import EXPECTED_OUTCOMES, look_up, outcomes, send, send_many
from tests.connectors.servers.opensearch import opensearch_node
from tests.connectors.servers.web import web_server

pytestmark = [pytest.mark.xdist_group("opensearch"), pytest.mark.timeout(600)]

INDEX, DELETE = "index.document", "delete.document"
VERIFIED = {"minimumMachineConfirmation": "READ_AFTER_WRITE_VERIFIED"}


@pytest.fixture(scope="module")
def node():
    with opensearch_node() as node:
        yield node


@pytest.fixture
def index(node):
    name = uuid.uuid4().hex
    settings = {"number_of_replicas": 0, "gc_deletes": "1h"}
    mappings = {"properties": {"total": {"type": "integer"}}}
    assert node.ask("PUT", f"/{name}", {"settings": settings, "mappings": mappings})["acknowledged"]
    return name


def bound(port, operation, index, policy=None, **config):
    binding = Binding("search", OpenSearch, connection={"url": f"http://127.0.0.1:{port}"})
    return binding.operation(operation, {"index": index, **config}, policy=policy)


def stored(node, index, name, query=""):
    return node.ask("GET", f"/{index}/_doc/{quote(name, safe='')}{query}")


@pytest.mark.parametrize(
    ("operation", "config"),
    [
        (INDEX, {}),
        (INDEX, {"mode": "create", "resend_within": 600}),
        (INDEX, {"version_field": "v", "resend_within": 600}),
        (DELETE, {}),
    ],
)
async def test_it_conforms(node, index, operation, config):
    before = {}

    def sequence_number():
        stats = node.ask("GET", f"/{index}/_stats?level=shards")
        return stats["indices"][index]["shards"]["0"][0]["seq_no"]["max_seq_no"]

    def sample(marker):
        if operation == DELETE:
            node.ask("PUT", f"/{index}/_doc/{marker}", {"total": 1})
        before[marker] = sequence_number()
        return {"v": 7}

    subject = Subject(
        upstream=("127.0.0.1", node.port),
        bind=lambda port: bound(port, operation, index, **config),
        sample=sample,
        # Every write, even of the same document, takes the shard's next sequence number.
        writes=lambda marker: asyncio.to_thread(lambda: sequence_number() - before[marker]),
    )
    assert outcomes(await check_conformance(subject)) == EXPECTED_OUTCOMES


@pytest.mark.parametrize("name", ["A-1", "a/../_search?q=*#x", "_bulk", "é +%20"])
async def test_an_id_stays_text(node, index, name):
    document = {"id": name, "total": 3}
    options = {"id_field": "id", "verify": True, "policy": VERIFIED}
    written = await send(bound(node.port, INDEX, index, **options), document)
    assert written == DocumentResult(index, name, "created", 1)
    assert stored(node, index, name)["_source"] == document
    delete = bound(node.port, DELETE, index, **options)
    assert [(await send(delete, document)).result for _ in range(2)] == ["deleted", "not_found"]


async def test_the_id_is_the_commands_key_and_refresh_makes_it_searchable(node, index):
    await send(bound(node.port, INDEX, index, refresh=True), {"total": 1}, key="A-7")
    assert [hit["_id"] for hit in node.ask("GET", f"/{index}/_search")["hits"]["hits"]] == ["A-7"]


async def test_create_tells_its_own_write_from_another(node, index):
    create = bound(node.port, INDEX, index, mode="create")
    assert [(await send(create, {"total": 1})).result for _ in range(2)] == ["created", "present"]
    with pytest.raises(TerminalFailure, match="another document"):
        await send(create, {"total": 2})
    assert stored(node, index, "A-1")["_source"] == {"total": 1}


async def test_versions_stop_a_late_write_from_undoing_a_newer_one(node, index):
    write, delete = (bound(node.port, op, index, version_field="v") for op in (INDEX, DELETE))
    await send(write, {"v": 5})
    assert await send(write, {"v": 4}) == DocumentResult(index, "A-1", "superseded", 5)
    assert (await send(delete, {"v": 4})).result == "superseded"
    assert stored(node, index, "A-1")["_source"] == {"v": 5}
    with pytest.raises(NotFound):
        await look_up(write, {"v": 6})
    assert (await send(delete, {"v": 6})).result == "deleted"
    with pytest.raises(TerminalFailure):
        await send(write, {"v": 5})
    assert stored(node, index, "A-1")["found"] is False


async def test_a_lookup_that_meets_another_document_does_not_guess(node, index):
    write = bound(node.port, INDEX, index)
    await send(write, {"total": 1})
    with pytest.raises(AmbiguousOutcome, match="older or newer"):
        await look_up(write, {"total": 2})


async def test_a_lookup_uses_the_routing_of_the_write(node):
    node.ask("PUT", "/routed", {"mappings": {"_routing": {"required": True}}})
    write = bound(node.port, INDEX, "routed", routing_field="tenant")
    await send(write, {"tenant": "a&b"})
    assert stored(node, "routed", "A-1", "?routing=a%26b")["_routing"] == "a&b"
    assert (await look_up(write, {"tenant": "a&b"})).result == "present"


async def test_a_mapping_error_is_terminal_and_a_write_block_is_retryable(node, index):
    write = bound(node.port, INDEX, index)
    with pytest.raises(TerminalFailure, match="mapper_parsing_exception"):
        await send(write, {"total": "many"})
    for block, status in (("write", 403), ("read_only_allow_delete", 429)):
        node.ask("PUT", f"/{index}/_settings", {f"index.blocks.{block}": True})
        with pytest.raises(RetryableFailure, match=f"HTTP {status}"):
            await send(write, {"total": 1})
        node.ask("PUT", f"/{index}/_settings", {f"index.blocks.{block}": None})
    assert stored(node, index, "A-1")["found"] is False


async def test_a_missing_index_is_no_proof_of_a_delete(node):
    with pytest.raises(NotFound):
        await look_up(bound(node.port, INDEX, "absent"), {})
    with pytest.raises(AmbiguousOutcome, match="index_not_found"):
        await look_up(bound(node.port, DELETE, "absent"), {})
    with pytest.raises(TerminalFailure, match="index_not_found"):
        await send(bound(node.port, DELETE, "absent"), {})


@pytest.fixture
def alias(node):
    """An alias with its own routing, for an index with several shards."""
    name = uuid.uuid4().hex
    aliases = {name: {"is_write_index": True, "routing": "tenant"}}
    node.ask("PUT", f"/{name}-000001", {"aliases": aliases, "settings": {"number_of_shards": 3}})
    return name


def roll_over(node, name):
    assert node.ask("POST", f"/{name}/_rollover")["rolled_over"]


def copies(node, name):
    node.ask("POST", f"/{name}/_refresh")
    return [hit["_source"] for hit in node.ask("GET", f"/{name}/_search")["hits"]["hits"]]


async def test_an_alias_is_followed_to_the_document_after_a_rollover(node, alias):
    create = bound(node.port, INDEX, alias, mode="create")
    overwrite, delete = (
        bound(node.port, op, alias, VERIFIED, verify=True) for op in (INDEX, DELETE)
    )
    async with create.binding.lifespan():
        await send(create, {"total": 1})
        roll_over(node, alias)
        assert (await send(create, {"total": 1})).result == "present"
    assert (await look_up(create, {"total": 1})).result == "present"
    with pytest.raises(TerminalFailure, match="another document"):
        await send(create, {"total": 2})
    assert (await send(overwrite, {"total": 3})).result == "updated"
    assert copies(node, alias) == [{"total": 3}]

    with pytest.raises(NotFound):
        await look_up(delete, {})
    assert (await send(delete, {})).result == "deleted"
    assert copies(node, alias) == []
    assert (await look_up(delete, {})).result == "not_found"
    with pytest.raises(NotFound):
        await look_up(create, {"total": 1})
    await send(create, {"total": 4})
    assert copies(node, f"{alias}-000002") == [{"total": 4}]


async def test_an_alias_is_refused_while_one_index_cannot_answer_for_the_id(node, alias):
    delete = bound(node.port, DELETE, alias)
    for number in (1, 2):
        node.ask("PUT", f"/{alias}/_doc/A-1", {"total": number})
        roll_over(node, alias)
    with pytest.raises(RetryableFailure, match="nothing was sent: the id is in several indexes"):
        await send(delete, {})
    assert len(copies(node, alias)) == 2
    node.ask("POST", f"/{alias}-000001/_close")
    with pytest.raises(RetryableFailure, match=r"nothing was sent.*index_closed"):
        await send(delete, {})
    with pytest.raises(AmbiguousOutcome, match="index_closed"):
        await look_up(delete, {}, key="A-2")


async def test_a_data_stream_keeps_one_copy_across_a_rollover(node):
    node.ask("PUT", "/_index_template/events", {"index_patterns": ["events"], "data_stream": {}})
    create, event = bound(node.port, INDEX, "events", mode="create"), {"@timestamp": 1}
    await send(create, event)
    assert (await look_up(create, event)).result == "present"
    roll_over(node, "events")
    assert (await send(create, event)).result == "present"
    assert copies(node, "events") == [event]
    delete = bound(node.port, DELETE, "events")
    assert [(await send(delete, {})).result for _ in range(2)] == ["deleted", "not_found"]


async def test_a_closed_index_or_an_alias_with_no_write_index_is_retryable(node, index):
    node.ask("PUT", f"/{index}/_alias/{index}-read", {"is_write_index": False})
    with pytest.raises(RetryableFailure, match="no write index"):
        await send(bound(node.port, INDEX, f"{index}-read"), {})
    node.ask("POST", f"/{index}/_close")
    for operation in (INDEX, DELETE):
        with pytest.raises(RetryableFailure, match="index_closed"):
            await send(bound(node.port, operation, index), {})


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("cluster.max_shards_per_node", 1, "validation_exception"),
        ("action.auto_create_index", False, "index_not_found"),
    ],
)
async def test_an_index_that_cannot_be_created_yet_is_retryable(node, setting, value, cause):
    node.ask("PUT", "/_cluster/settings", {"transient": {setting: value}})
    try:
        with pytest.raises(RetryableFailure, match=cause):
            await send(bound(node.port, INDEX, "absent"), {})
    finally:
        node.ask("PUT", "/_cluster/settings", {"transient": {setting: None}})


async def test_require_index_keeps_a_mistyped_name_from_making_an_index(node, index):
    with pytest.raises(RetryableFailure, match="there is no index odrers"):
        await send(bound(node.port, INDEX, "odrers", require_index=True), {})
    assert node.ask("GET", "/odrers")["status"] == 404
    assert (await send(bound(node.port, INDEX, index, require_index=True), {})).result == "created"


@pytest.mark.parametrize(("get_status", "writes"), [(400, 0), (404, 1), (403, 1)])
async def test_an_account_that_may_not_resolve_a_name_writes_unless_it_has_several_indexes(
    get_status, writes
):
    def answer(request):
        if request.method == "PUT":
            return web.json_response({"result": "created"}, status=201)
        return web.json_response({}, status=get_status if "/_doc/" in request.path else 403)

    async with web_server() as site:
        site.answer = answer
        refusal = pytest.raises(RetryableFailure, match="grant indices:admin/get")
        with nullcontext() if writes else refusal:
            await send(bound(site.port, INDEX, "a"), {})
        assert [seen.method for seen in site.requests].count("PUT") == writes


async def test_a_failed_read_back_never_denies_the_write():
    async with web_server() as site:
        site.answer = lambda request: (
            web.Response(status=429)
            if request.method == "GET" and "/_doc/" in request.path
            else web.json_response({"result": "created"})
        )
        assert (await send(bound(site.port, INDEX, "a", verify=True), {})).result == "created"
        with pytest.raises(AmbiguousOutcome, match="READ_AFTER_WRITE_VERIFIED"):
            await send(bound(site.port, INDEX, "a", VERIFIED, verify=True), {})


async def test_a_server_that_is_not_opensearch_proves_nothing():
    async with web_server() as site:
        site.answer = lambda _: web.json_response({"ok": True})
        with pytest.raises(AmbiguousOutcome, match="not OpenSearch"):
            await send(bound(site.port, INDEX, "a"), {})
        site.answer = lambda _: web.json_response({"message": "no route"}, status=404)
        with pytest.raises(AmbiguousOutcome):
            await look_up(bound(site.port, DELETE, "a"), {})


@pytest.mark.parametrize(
    "document", [{"v": 1}, {"id": "..", "v": 1}, {"id": "x" * 513, "v": 1}, {"id": "a", "v": True}]
)
async def test_a_bad_id_or_version_is_refused_with_nothing_sent(document):
    async with web_server() as site:
        with pytest.raises(TerminalFailure, match="nothing was sent"):
            await send(bound(site.port, INDEX, "a", id_field="id", version_field="v"), document)
        assert site.requests == []


@pytest.mark.parametrize("name", ["", "Orders", "a*", "a,b", "_all", "a/b", ".."])
def test_an_index_name_is_checked_without_a_server(name):
    with pytest.raises(ConfigError, match="name one index"):
        Binding("search", OpenSearch).operation(INDEX, {"index": name})


def kinds(results):
    return {key: getattr(result, "result", type(result)) for key, result in results.items()}


async def test_each_document_of_a_batch_has_its_own_outcome(node, index):
    create = bound(node.port, INDEX, index, mode="create", verify=True)
    await send_many(create, {"same": {"total": 1}, "other": {"total": 1}})
    batch = {
        'new"\\é': {"total": 1, "note": "two\nlines"},
        "same": {"total": 1},
        "other": {"total": 2},
        "unmapped": {"total": "many"},
        "x" * 513: {},
        "not json": {"total": float("nan")},
    }
    refused = dict.fromkeys(list(batch)[2:], TerminalFailure)
    assert (
        kinds(await send_many(create, batch)) == {'new"\\é': "created", "same": "present"} | refused
    )
    assert stored(node, index, 'new"\\é')["_source"] == batch['new"\\é']
    assert stored(node, index, "other")["_source"] == {"total": 1}


async def test_execute_many_goes_through_bulk_with_a_record_for_each_document(
    node, index, sqlite_rig
):
    def bulk_requests():
        usage = node.ask("GET", "/_nodes/usage/rest_actions")["nodes"]
        return sum(one["rest_actions"].get("bulk_action", 0) for one in usage.values())

    search = Binding("search", OpenSearch, connection={"url": f"http://127.0.0.1:{node.port}"})
    put = search.command("put", INDEX, key="order", config={"index": index})
    orders = [{"order": f"o{n}", "total": "many" if n == 7 else n} for n in range(150)]

    async def send_all():
        results = await execute_many(put, orders, park_for=timedelta(0), return_exceptions=True)
        return {n: str(one) for n, one in enumerate(results) if isinstance(one, Exception)}

    before = bulk_requests()
    async with sqlite_rig.worker(put):
        assert list(failures := await sqlite_rig.run(send_all)) == ["7"], failures
        first = bulk_requests() - before
        assert list(failures := await sqlite_rig.run(send_all)) == ["7"], failures
        assert (await sqlite_rig.control.get("put:o7")).state == "DLQ"
    assert 2 <= first == bulk_requests() - before <= 10
    node.ask("POST", f"/{index}/_refresh")
    assert node.ask("GET", f"/{index}/_count")["count"] == 149
    assert stored(node, index, "o149")["_version"] == 1


async def test_a_batch_keeps_versions_and_routing(node, index):
    options = {"version_field": "v", "routing_field": "tenant"}
    write, delete = (bound(node.port, op, index, **options) for op in (INDEX, DELETE))

    def versions(a, b):
        return {"a": {"v": a, "tenant": "t"}, "b": {"v": b, "tenant": "u"}}

    await send_many(write, versions(5, 5))
    assert kinds(await send_many(write, versions(4, 6))) == {"a": "superseded", "b": "updated"}
    assert kinds(await send_many(delete, versions(6, 5))) == {"a": "deleted", "b": "superseded"}
    assert stored(node, index, "b", "?routing=u")["_routing"] == "u"


async def test_a_batch_finds_each_document_behind_an_alias(node, alias):
    write = bound(node.port, INDEX, alias)
    await send(write, {"n": 1}, key="old")
    roll_over(node, alias)
    results = await send_many(write, {"new": {"n": 2}, "old": {"n": 3}})
    assert kinds(results) == {"new": "created", "old": "updated"}
    assert sorted(copy["n"] for copy in copies(node, alias)) == [2, 3]


async def test_a_write_block_makes_each_item_retryable(node, index):
    node.ask("PUT", f"/{index}/_settings", {"index.blocks.write": True})
    results = await send_many(bound(node.port, INDEX, index), {"a": {}, "b": {}})
    assert set(kinds(results).values()) == {RetryableFailure}


def item(name, status=201):
    return {"index": {"_id": name, "status": status, "result": "created"}}


@pytest.mark.parametrize(
    ("status", "items", "outcomes", "singly"),
    [
        (200, [item("a"), item("b")], ["created", "created"], 0),
        (200, [item("a", 503), item("b", 429)], [AmbiguousOutcome, RetryableFailure], 0),
        (200, [item("a")], [AmbiguousOutcome] * 2, 0),
        (200, [item("b"), item("a")], [AmbiguousOutcome] * 2, 0),
        (504, None, [AmbiguousOutcome] * 2, 0),
        (429, None, [RetryableFailure] * 2, 0),
        (413, None, ["updated"] * 2, 2),
    ],
)
async def test_a_batch_is_one_request_and_only_a_refusal_of_it_sends_the_items_alone(
    status, items, outcomes, singly
):
    def answer(request):
        if request.path == "/_bulk":
            return web.json_response({"items": items}, status=status)
        return web.json_response({"result": "updated"})

    async with web_server() as site:
        site.answer = answer
        results = await send_many(bound(site.port, INDEX, "i"), {"a": {}, "b": {}})
        assert list(kinds(results).values()) == outcomes
        assert [seen.method for seen in site.requests] == ["GET", "POST", *["PUT"] * singly]
