"""What an operation can prove, and what a step may demand of it."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any, Generic, Literal, TypeVar

from pydantic import field_validator

from counterfoil.connectors.framework.config import Config, ConfigProblem
from counterfoil.core.outcomes import AmbiguousOutcome, UserActionRequired

Output = TypeVar("Output")


class Confirmation(StrEnum):
    """How strong the evidence of a success is, weakest first."""

    NONE = "NONE"
    SUBMITTED = "SUBMITTED"
    PROVIDER_ACKNOWLEDGED = "PROVIDER_ACKNOWLEDGED"
    READ_AFTER_WRITE_VERIFIED = "READ_AFTER_WRITE_VERIFIED"


def _weaker(given: Confirmation, wanted: Confirmation) -> bool:
    order = list(Confirmation)
    return order.index(given) < order.index(wanted)


@dataclass(frozen=True, kw_only=True)
class Guarantees:
    """What an operation can prove.

    Attributes:
        resend_within: The provider drops a repeat of the provider key for this long.
        lookup: The provider can be asked whether the write happened. Fixed guarantees take
            this from `@operation.lookup`; a function of the config must state it.
        settle: How long after a call's deadline a lookup's "not found" proves there was no write.
        confirmation: The strongest evidence that a call can return.
        attended: A person takes part in the call.
        user_confirmation: A call can report that a person confirmed it.
        redrive: A proven failure may be tried again. If not, it is recorded as terminal.
        completes_within: How long the provider may take over a write that it has `Accepted`.
    """

    resend_within: timedelta | None = None
    lookup: bool = False
    settle: timedelta = timedelta(seconds=60)
    confirmation: Confirmation = Confirmation.NONE
    attended: bool = False
    user_confirmation: bool = False
    redrive: bool = True
    completes_within: timedelta | None = None


@dataclass(frozen=True)
class Confirmed(Generic[Output]):
    """An operation's output, with the evidence that this one call obtained.

    An operation that returns a bare output is taken to have the confirmation in its `Guarantees`.

    Attributes:
        output: The operation's output.
        confirmation: How strong the evidence of this success is.
        by_user: Whether a person confirmed the write.
    """

    output: Output
    confirmation: Confirmation
    by_user: bool = False


class Policy(Config):
    """What a step demands. The keys are those of `policy` in a pipeline file."""

    require_idempotency: bool = False
    require_reconciliation: bool = False
    require_retry_redrive: bool = False
    required_execution_posture: Literal["AUTOMATED", "ATTENDED"] | None = None
    minimum_machine_confirmation: Confirmation = Confirmation.NONE
    require_user_confirmation: bool = False

    @field_validator("required_execution_posture", "minimum_machine_confirmation", mode="before")
    @classmethod
    def _any_case(cls, given: Any) -> Any:
        return given.strip().upper().replace("-", "_") if isinstance(given, str) else given

    def unmet(self, offered: Guarantees) -> list[ConfigProblem]:
        """Return a problem for each requirement that the operation, as configured, cannot meet."""
        posture = "ATTENDED" if offered.attended else "AUTOMATED"
        demands = (
            (
                "requireIdempotency",
                self.require_idempotency and offered.resend_within is None,
                "has no resend window",
            ),
            (
                "requireReconciliation",
                self.require_reconciliation and not offered.lookup,
                "has no lookup",
            ),
            (
                "requireRetryRedrive",
                self.require_retry_redrive and not offered.redrive,
                "cannot be tried again",
            ),
            (
                "requiredExecutionPosture",
                self.required_execution_posture not in (None, posture),
                f"is {posture}",
            ),
            (
                "minimumMachineConfirmation",
                _weaker(offered.confirmation, self.minimum_machine_confirmation),
                f"confirms no more than {offered.confirmation}",
            ),
            (
                "requireUserConfirmation",
                self.require_user_confirmation and not offered.user_confirmation,
                "cannot report a person's confirmation",
            ),
        )
        return [
            ConfigProblem(
                (key,), f"the operation, as configured, {lack}; change its config or drop this"
            )
            for key, unmet, lack in demands
            if unmet
        ]

    def accept(self, result: Confirmed[Output]) -> Output:
        """Return the output, or raise if its evidence is weaker than the policy requires."""
        if _weaker(result.confirmation, self.minimum_machine_confirmation):
            raise AmbiguousOutcome(
                f"the provider's confirmation is {result.confirmation}, and the policy "
                f"asks for {self.minimum_machine_confirmation}"
            )
        if self.require_user_confirmation and not result.by_user:
            raise UserActionRequired(
                "the provider took the write, and the policy asks that a person confirm it",
                conclusive=True,
            )
        return result.output
