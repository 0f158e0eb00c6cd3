"""The keys of a pipeline file. The JSON Schema for editors is generated from these classes."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from counterfoil.connectors import Confirmation
from counterfoil.pipeline.parse.problems import quote
from counterfoil.pipeline.parse.sections import (
    Count,
    Duration,
    Section,
    Text,
    Texts,
    one_of,
    refuse,
)

Kind = Annotated[str, *one_of("command", "await", "internal", "delegated", "remote", "query")]
Cardinality = Annotated[
    str,
    *one_of(
        "ONE_TO_ONE",
        "ONE_TO_MANY",
        "MANY_TO_ONE",
        "MANY_TO_MANY",
        "SIDE_EFFECT",
        EXPANSION="ONE_TO_MANY",
        REDUCTION="MANY_TO_ONE",
        COLLAPSE="MANY_TO_ONE",
    ),
]
Strategy = Annotated[
    str,
    *one_of(
        "interactionId",
        "businessKey",
        "signedResumeToken",
        idempotencyKey="businessKey",
        correlationId="businessKey",
    ),
]
JavaOnly = Annotated[Any, Field(description="Only matters to Java. Accepted and ignored.")]
Unsupported = Annotated[Any, Field(description="Well formed, but Counterfoil cannot run it.")]


class PolicySection(Section):
    """What a command step demands of its operation."""

    require_idempotency: bool = False
    require_reconciliation: bool = False
    require_retry_redrive: bool = False
    required_execution_posture: Annotated[str, *one_of("UNSPECIFIED", "AUTOMATED", "ATTENDED")] = (
        "UNSPECIFIED"
    )
    minimum_machine_confirmation: Annotated[str, *one_of(*map(str, Confirmation))] = "NONE"
    require_user_confirmation: bool = False
    required_execution_style: JavaOnly = None
    required_concurrency_scope: JavaOnly = None


class LimitSection(Section):
    """Bounds the calls of a binding, across all workers."""

    name: Annotated[Text | None, Field(description="Defaults to the binding's name.")] = None
    rate: Annotated[float | None, Field(gt=0, description="Calls in each `per`.")] = None
    per: Annotated[Duration | None, Field(description="Defaults to one second.")] = None
    burst: Count | None = None
    concurrency: Annotated[Count | None, Field(description="Calls in flight at once.")] = None
    by: Annotated[Texts, Field(description="Input fields whose values each get a limit.")] = Field(
        default_factory=list
    )


class BreakerSection(Section):
    """Holds back the writes of a binding while its provider is down."""

    failures: Count = 5
    cool_down: Annotated[Duration | None, Field(description="Defaults to 5 seconds.")] = None
    max_cool_down: Annotated[Duration | None, Field(description="Defaults to 5 minutes.")] = None


class ConnectorSection(Section):
    """A binding: a provider with its config."""

    provider: Text | None = None
    version: Count = 1
    config: dict[str, Any] = Field(default_factory=dict)
    limit: LimitSection | None = None
    breaker: BreakerSection | None = None


class SelectorSection(Section):
    """The older way to name an operation, with no binding."""

    provider: Text | None = None
    provider_version: Count = 1
    operation: Text | None = None
    operation_version: Count = 1
    policy: PolicySection | None = None


class CorrelationSection(Section):
    model_config = ConfigDict(extra="allow")

    strategy: Strategy | None = None


class TransportSection(Section):
    model_config = ConfigDict(extra="allow")

    type: Annotated[Text | None, Field(examples=["interaction-api", "webhook", "kafka"])] = None
    using: Annotated[Text | None, Field(description="The binding that sends the request.")] = None
    operation: Annotated[Text | None, Field(description="Of that binding.")] = None
    url: Text | None = None
    request: dict[str, Any] = Field(default_factory=dict)
    response: dict[str, Any] = Field(default_factory=dict)
    consumer: dict[str, Any] = Field(default_factory=dict)
    callback: dict[str, Any] = Field(default_factory=dict)
    headers: dict[str, Any] = Field(default_factory=dict)
    config: dict[str, Any] = Field(default_factory=dict)
    dispatch: dict[str, Any] = Field(default_factory=dict)


class Idempotency(Section):
    fields: Texts = Field(default_factory=list)


class OperationOutput(Section):
    type: Text | None = None
    java: JavaOnly = None


class CompletionSection(Section):
    type: Text | None = None
    projector: Text | None = None


class AwaitSection(Section):
    timeout: Duration | None = None
    correlation: CorrelationSection = CorrelationSection()
    transport: TransportSection = TransportSection()
    idempotency: Idempotency = Idempotency()
    operation_output: OperationOutput = OperationOutput()
    completion: CompletionSection = CompletionSection()
    assignee: Text | None = None
    tenant: Text | None = None
    dispatch: dict[str, Any] = Field(default_factory=dict)
    callback: Unsupported = None
    accepts: Unsupported = None
    output: Unsupported = None


def _operation(value: object) -> object:
    if isinstance(value, list | bool):
        raise refuse(f"{quote(value)} is not a name", "Write it like `index.document`.")
    return value


class UndoSection(Section):
    """The operation of the step's binding that reverses its write."""

    operation: Text | None = None
    operation_version: Count = 1
    config: dict[str, Any] = Field(default_factory=dict)
    again: Annotated[bool, Field(description="A later run may make the write again.")] = False


def _undo(value: object) -> object:
    if value is True or isinstance(value, str):
        return {} if value is True else {"operation": value}
    return None if value is False else value


class StepSection(Section):
    name: Text | None = None
    id: Annotated[Text | None, Field(description="Keeps command ids stable under a rename.")] = None
    description: str | None = None
    kind: Kind | None = None
    cardinality: Cardinality = "ONE_TO_ONE"
    input: Text | None = None
    output: Text | None = None
    input_type_name: Text | None = None
    output_type_name: Text | None = None
    input_fields: list[Any] | None = None
    output_fields: list[Any] | None = None
    accepts: Annotated[Texts, Field(description="Values of other types skip the step.")] = Field(
        default_factory=list
    )
    terminal: Annotated[bool, Field(description="No value may skip this step.")] = False

    service: Text | None = None
    operator: Text | None = None
    delegate: Text | None = None

    command: Annotated[Text | None, Field(description="The name of a @command.")] = None
    operation: Annotated[Text | dict[str, Any] | None, BeforeValidator(_operation)] = None
    operation_version: Count = 1
    using: Annotated[Text | None, Field(description="A binding under `connectors`.")] = None
    connector: SelectorSection | None = None
    config: dict[str, Any] = Field(default_factory=dict)
    command_id_generator: Text | None = None
    key: Annotated[Texts, Field(description="Input fields that identify the write.")] = Field(
        default_factory=list
    )
    duplicate_policy: Annotated[str, *one_of("RETURN_RECORDED", "FAIL")] | None = None
    policy: PolicySection | None = None
    undo: Annotated[
        UndoSection | None,
        BeforeValidator(_undo, json_schema_input_type=UndoSection | bool | str | None),
        Field(description="Reverses the write if the run fails or is cancelled. Or `skip`."),
    ] = None
    keep_input: Annotated[bool, Field(description="Pass on the input, not the output.")] = False

    timeout: Duration | None = None
    idempotency_key_fields: Texts = Field(default_factory=list)
    idempotency: Idempotency = Idempotency()
    await_: Annotated[AwaitSection | None, Field(alias="await")] = None

    pipeline: Unsupported = None
    execution: Unsupported = None
    paging: Unsupported = None
    query: Unsupported = None
    capture: Unsupported = None
    callables: Unsupported = None
    negative_cache_ttl: Unsupported = None
    batch_size: Unsupported = None
    batch_timeout_ms: Unsupported = None

    java: JavaOnly = None
    inbound_mapper: JavaOnly = None
    outbound_mapper: JavaOnly = None
    operator_mapper: JavaOnly = None
    external_mapper: JavaOnly = None
    mapper_fallback: JavaOnly = None
    run_on_virtual_threads: JavaOnly = None
    parallel: JavaOnly = None
    flow_role: JavaOnly = None
    flow_boundary_rationale: JavaOnly = None

    @property
    def slug(self) -> str:
        """The step's name as ids spell it. Stored records depend on it, so it must not change."""
        return slug(self.id or self.name or "")

    @property
    def code(self) -> str | None:
        return self.service or self.operator or self.delegate

    @property
    def takes(self) -> str | None:
        return self.input_type_name or self.input

    @property
    def gives(self) -> str | None:
        return self.output_type_name or self.output

    @property
    def has_undo(self) -> bool:
        """`undo: skip` is none: it keeps the step out of the run's saga."""
        return self.undo is not None and self.undo.operation != "skip"

    @property
    def passes_input_on(self) -> bool:
        return self.keep_input or self.cardinality == "SIDE_EFFECT"


class Subscription(Section):
    publication: Text | None = None
    mapper: Text | None = None


class Input(Section):
    subscription: Subscription | None = None
    object: Unsupported = None
    from_: Annotated[Unsupported, Field(alias="from")] = None
    emits: Unsupported = None
    selection: Unsupported = None


class Checkpoint(Section):
    publication: Text | None = None
    idempotency_key_fields: Texts = Field(default_factory=list)


class Output(Section):
    checkpoint: Checkpoint | None = None
    object: Unsupported = None
    to: Unsupported = None
    consumes: Unsupported = None


class Contract(Section):
    input: Text | None = None
    output: Text | None = None


class PipelineFile(Section):
    """A Counterfoil pipeline, in The Pipeline Framework's format."""

    # The Pipeline Framework allows other top-level keys, which is also where anchors are kept.
    model_config = ConfigDict(extra="allow", title="pipeline.yaml")

    version: Annotated[int, Field(ge=1, le=3)] = 1
    app_name: Annotated[Text | None, Field(description="Defaults to the file's name.")] = None
    description: str | None = None
    connectors: dict[str, ConnectorSection] = Field(default_factory=dict)
    types: dict[str, dict[str, Any]] = Field(default_factory=dict)
    messages: dict[str, dict[str, Any]] = Field(default_factory=dict)
    unions: dict[str, dict[str, Any]] = Field(default_factory=dict)
    contract: Contract = Contract()
    input: Input = Input()
    output: Output = Output()
    steps: list[StepSection] = Field(default_factory=list)

    aspects: Unsupported = None
    materialization: Unsupported = None
    queries: Unsupported = None
    sources: Unsupported = None
    publish: Unsupported = None
    pipelines: Unsupported = None
    block_bindings: Unsupported = None
    http_payloads: Unsupported = None

    base_package: JavaOnly = None
    transport: JavaOnly = None
    platform: JavaOnly = None
    runtime_layout: JavaOnly = None


def slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFC", name).lower()).strip("-._")


def json_schema() -> dict[str, Any]:
    schema = PipelineFile.model_json_schema()
    schema["required"] = ["steps"]
    schema["$defs"]["StepSection"]["required"] = ["name"]
    schema["$defs"]["ConnectorSection"]["required"] = ["provider"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
