"""A checked pipeline as JSON. A run records its plan first, and follows that to the end.

These shapes are in workflow histories: add keys with `NotRequired`, and never change one.
"""

from typing import Any, Literal, NotRequired, TypedDict

WORKFLOW = "counterfoil.pipeline"
BEGIN = "counterfoil.pipeline.begin"
SERVICE = "counterfoil.pipeline.service"
COMMAND = "counterfoil.pipeline.command"
PROJECT = "counterfoil.pipeline.project"
ANSWER = "counterfoil.pipeline.answer"
IDENTIFY = "counterfoil.pipeline.identify"
FIND = "counterfoil.pipeline.find"

LABELLED = 2
"""The version of a plan whose values carry labels. See `core.typed_json.labels`."""

MAX_ITEMS = 1000

REFUSED = "Misfit"
"""The type of the `ApplicationError` for a value that a step cannot take."""


class TypeRef(TypedDict, total=False):
    """A Python path, or a name with its declarations. If empty, the code's annotation is used."""

    python: str
    name: str
    declared: dict[str, dict[str, Any]]


class ServicePlan(TypedDict):
    function: str
    takes: TypeRef
    gives: TypeRef
    many_in: bool
    many_out: bool


class OperationPlan(TypedDict):
    # This pipeline's runtime settings hold the connection.
    pipeline: str
    binding: str
    provider: str
    provider_version: int
    provider_config: dict[str, Any]
    operation: str
    version: int
    config: dict[str, Any]
    policy: dict[str, Any]
    # A webhook that gives its own URL has this in place of a named connection.
    url: NotRequired[str]
    # The fields of an `UndoChoice`, for an operation of the same binding.
    undo: NotRequired[dict[str, Any]]


class CommandPlan(TypedDict):
    name: str
    takes: TypeRef
    key: list[str]
    generator: str | None
    on_duplicate: str | None
    # The paths of the input's decimal fields.
    decimals: NotRequired[list[str]]
    config: NotRequired[dict[str, Any]]
    # The step's `output`, if it holds a union.
    gives: NotRequired[TypeRef]
    attempts: NotRequired[int]
    function: NotRequired[str]
    operation: NotRequired[OperationPlan]
    # The name of the command's undo, if it has one.
    undo: NotRequired[str]


class ProjectorPlan(TypedDict):
    function: str
    request: TypeRef
    answer: TypeRef
    # The step's `output`, if it holds a union.
    gives: NotRequired[TypeRef]


class AwaitPlan(TypedDict):
    timeout: float
    key: list[str]
    correlation: str
    transport: str
    schema: dict[str, Any]
    assignee: str | None
    tenant: str | None
    projector: ProjectorPlan | None
    request: CommandPlan | None
    decimals: NotRequired[list[str]]
    # The type to read the answer as, if there is no projector to do it.
    answer: NotRequired[TypeRef]


class RoutePlan(TypedDict):
    """Which types a step takes, if other values skip it. Names are folded, as in labels."""

    accepts: list[str]
    # The name for the step's output, unless that is a union, whose variants name themselves.
    gives: str | None


class StepPlan(TypedDict):
    name: str
    id: str
    timeout: float
    attempts: int
    park_for: float | None
    keep_input: bool
    service: NotRequired[ServicePlan]
    command: NotRequired[CommandPlan]
    wait: NotRequired[AwaitPlan]
    route: NotRequired[RoutePlan]
    skips_saga: NotRequired[bool]


class HandoffTarget(TypedDict):
    """A subscriber of a checkpoint: a pipeline by name, or any other workflow by its type."""

    name: str  # The handoff's name, which is part of its record's id.
    pipeline: str | None
    workflow: str | None
    task_queue: str | None


class KeySearch(TypedDict):
    """Where `FIND` looks for a key: among the awaits of a step, or the handoffs to a target."""

    kind: Literal["await", "pipeline", "workflow"]
    name: str


class CheckpointPlan(TypedDict):
    publication: str
    key: list[str]
    targets: list[HandoffTarget]
    decimals: NotRequired[list[str]]


class PipelinePlan(TypedDict):
    name: str
    concurrency: int
    steps: list[StepPlan]
    checkpoint: CheckpointPlan | None
    # A plan with no version is one that release 0.1 can follow as well.
    version: NotRequired[int]
    # Some step has `undo`, so the steps run as one saga.
    saga: NotRequired[bool]
    # The tag of each type that a run can end with, if branches end with several.
    output_tags: NotRequired[dict[str, str]]
