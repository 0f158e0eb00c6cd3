"""The messages between `wait_for` and its local activity.

Histories hold these, so a key can be added but never changed or removed.
"""

from typing import Any, NotRequired, Required, TypedDict


class Opening(TypedDict):
    """The options of a `wait_for`. `deadline` is known once the await has been opened."""

    timeout: float
    token_lifetime: float | None
    terms: list[Any]
    payload: Any
    assignee: str | None
    tenant: str | None
    deadline: NotRequired[float]


class Actions(TypedDict, total=False):
    """What a workflow asks of one visit. With no action, the visit only reads the await.

    Attributes:
        open: Open the await, or join its waiters.
        take: The workflow is about to use the answer that has this `ref`.
        unfit: Set aside the answer that has this `ref`, for this reason.
        expire: The workflow's timer has fired.
        leave: The workflow has stopped waiting.
        signals: Payloads that came as signals, each with its sender, to try as the answer.
        keep: The same, to store for the workflow's next run.
        room: The most bytes of answer that the reply may hold.
    """

    open: Opening
    take: str
    unfit: list[str]
    expire: bool
    leave: bool
    signals: list[Any]
    keep: list[Any]
    room: int


class AwaitStatus(TypedDict, total=False):
    """How an await stands after a visit.

    Attributes:
        remaining: The seconds until `deadline`, by the store's clock.
        refused: Why the latest answer was refused.
        ticket: The resume token and the callback URL.
        ref: Identifies the answer.
        taken: A workflow has used the answer.
        size: The answer's bytes. Release 0.1 did not send it.
        value: The answer, unless it is one of the signals or there was no room for it.
        signal: The index of the signal that is the answer, which the history holds already.
    """

    state: Required[str]
    refused: Required[str | None]
    deadline: float
    remaining: float
    ticket: list[Any]
    ref: str
    taken: bool
    size: int
    value: Any
    signal: int
