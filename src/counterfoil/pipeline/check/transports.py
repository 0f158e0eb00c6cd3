"""How an await step sends its request: as a command on an `http` or a `kafka` binding."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from counterfoil.connectors import ConfigError, Provider
from counterfoil.connectors.framework.config import read_config
from counterfoil.connectors.framework.registry import find_provider
from counterfoil.pipeline.check.bindings import Bindings
from counterfoil.pipeline.check.scope import NameScope
from counterfoil.pipeline.check.step_keys import transport_of
from counterfoil.pipeline.parse.model import (
    AwaitSection,
    ConnectorSection,
    StepSection,
    TransportSection,
)
from counterfoil.pipeline.parse.problems import Location, quote
from counterfoil.pipeline.plan import CommandPlan, OperationPlan

# Each transport reads these keys. Any other is reported, so that none is skipped in silence.
_KNOWN_KEYS = {
    "interaction-api": {"type"},
    "webhook": {
        "type",
        "using",
        "operation",
        "config",
        "headers",
        "url",
        "request.url",
        "dispatch.url",
    },
    "kafka": {"type", "using", "config", "request.topic", "response.topic", "consumer.group"},
}


@dataclass(frozen=True)
class ReplyTopic:
    """A topic on which answers arrive."""

    connection: str
    topic: str
    group: str


@dataclass(frozen=True)
class TransportPlan:
    command: CommandPlan | None = None
    replies: tuple[ReplyTopic, ...] = ()


def plan_request(
    scope: NameScope, bindings: Bindings, step: StepSection, at: Location
) -> TransportPlan:
    wait = step.await_ or AwaitSection()
    kind, at = transport_of(wait), (*at, "await", "transport")
    if kind is None:
        return TransportPlan()
    _warn_of_unread(scope, wait.transport, kind, at)
    if kind == "interaction-api":
        if wait.correlation.strategy == "signedResumeToken":
            message = "no request carries the resume token, so only an operator can answer"
            scope.report.add("warning", at, message, "Correlate by `interactionId`.")
        return TransportPlan()
    replies: tuple[ReplyTopic, ...] = ()
    if kind == "webhook":
        operation = _webhook(scope, bindings, wait, at)
    else:
        operation, replies = _kafka(scope, bindings, step, wait.transport, at)
    if operation is None:
        return TransportPlan()
    command = CommandPlan(
        name=f"{step.slug}.request",
        takes={},
        key=["id"],
        generator=None,
        on_duplicate=None,
        operation=operation,
    )
    return TransportPlan(command, replies)


def _warn_of_unread(scope: NameScope, transport: TransportSection, kind: str, at: Location) -> None:
    for key, value in transport.model_dump(exclude_unset=True).items():
        nested = isinstance(value, dict) and key not in _KNOWN_KEYS[kind]
        for path in [f"{key}.{inner}" for inner in value] if nested else [key]:
            # A Kafka request is always keyed by the await's id, and both of these values mean that.
            by_id = path == "request.key" and value["key"] in ("correlationId", "interactionId")
            if path not in _KNOWN_KEYS[kind] and not by_id:
                message = f"the {kind} transport does not read {quote(path)}"
                scope.report.add("warning", (*at, *path.split(".")), message, "Remove it.")


def _binding(
    scope: NameScope, bindings: Bindings, name: str, wanted: str, at: Location
) -> tuple[ConnectorSection, type[Provider]] | None:
    if (provider := bindings.provider(name)) is None:
        return None
    if provider.name != wanted:
        message = f"the binding {quote(name)} is on {provider.name}, not {wanted}"
        scope.report.error((*at, "using"), message, f"Name a binding of the {wanted} provider.")
        return None
    return scope.structure.file.connectors[name], provider


def _webhook(
    scope: NameScope, bindings: Bindings, wait: AwaitSection, at: Location
) -> OperationPlan | None:
    transport = wait.transport
    places = (transport.request, {"url": transport.url}, transport.dispatch, wait.dispatch)
    url = next((place["url"] for place in places if place.get("url")), None)
    name = transport.operation or "request"
    config = ({"headers": transport.headers} if transport.headers else {}) | transport.config
    if transport.using and url:
        scope.report.error(at, "the webhook has `using` beside a URL", "Keep one of them.")
    elif transport.using:
        if bound := _binding(scope, bindings, transport.using, "http", at):
            found = bindings.operation(at, transport.using, *bound, name, 1, config, {})
            return found[1] if found else None
    elif url:
        return _webhook_by_url(scope, bindings, str(url), config, at)
    else:
        fix = "Add `using:` with an http binding, or `request: {url: ...}`."
        scope.report.error(at, "the webhook has nowhere to send its request", fix)
    return None


def _webhook_by_url(
    scope: NameScope, bindings: Bindings, url: str, config: dict[str, Any], at: Location
) -> OperationPlan | None:
    provider = find_provider("http", 1)
    try:
        parts = urlsplit(url)
        base = parts._replace(path="", query="", fragment="").geturl()
        read_config(provider.connection_type, {"url": base})
    except (ConfigError, ValueError):
        fix = "Write a plain http or https URL, or put it in a connection and add `using:`."
        scope.report.error((*at, "request", "url"), "the webhook's URL cannot be used", fix)
        return None
    if install := provider.missing_install():
        scope.report.unready(at, "http has no client here", f"Run: {install}")
    config = {"path": parts.path, "query": dict(parse_qsl(parts.query))} | config
    connector = ConnectorSection(provider="http")
    found = bindings.operation(at, "webhook", connector, provider, "request", 1, config, {})
    if found is None:
        return None
    found[1]["url"] = base
    return found[1]


def _kafka(
    scope: NameScope,
    bindings: Bindings,
    step: StepSection,
    transport: TransportSection,
    at: Location,
) -> tuple[OperationPlan | None, tuple[ReplyTopic, ...]]:
    topics = {
        "request": transport.request.get("topic"),
        "response": transport.response.get("topic"),
    }
    for direction, topic in topics.items():
        if not isinstance(topic, str):
            message = f"the kafka transport has no `{direction}.topic`"
            scope.report.error((*at, direction), message, "Name the topic.")
    if transport.using:
        bound = _binding(scope, bindings, transport.using, "kafka", at)
    else:
        connector = ConnectorSection(provider="kafka", config={"connection": "kafka"})
        provider = bindings.check("kafka", connector, at)
        bound = (connector, provider) if provider else None
    if bound is None or not all(isinstance(topic, str) for topic in topics.values()):
        return None, ()
    config = {"topic": topics["request"]} | transport.config
    found = bindings.operation(at, transport.using or "kafka", *bound, "publish", 1, config, {})
    group = transport.consumer.get("group") or f"counterfoil.{step.slug}"
    replies = ReplyTopic(
        str(bound[0].config.get("connection")), str(topics["response"]), str(group)
    )
    return found[1] if found else None, (replies,)
