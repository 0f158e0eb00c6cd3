"""What the delay client raises. An outcome of a submit or a query is a value, not an error."""

from counterfoil.delay.model.prepared import Prepared
from counterfoil.delay.model.receipts import CommandQueuedReceipt, NotQueued, SubmitUncertain


class SubmitFailed(Exception):
    """A one-line call got no receipt. To try again, submit `prepared`; do not prepare anew."""

    def __init__(self, prepared: Prepared, outcome: NotQueued | SubmitUncertain) -> None:
        super().__init__(f"{outcome.message_id} is {outcome.status}: {outcome.reason}")
        self.prepared = prepared
        self.outcome = outcome


class NoResult(Exception):
    """The command is queued, but its result cannot be told. `status` says why."""

    def __init__(self, receipt: CommandQueuedReceipt, status: str, advice: str) -> None:
        super().__init__(f"{receipt.command_id} is {status}: {advice}")
        self.receipt = receipt
        self.status = status
