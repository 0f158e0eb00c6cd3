"""The errors that the delay client raises. `submit` and `query` return their outcomes."""

from counterfoil.delay.model.prepared import Prepared
from counterfoil.delay.model.receipts import CommandQueuedReceipt, NotQueued, SubmitUncertain


class SubmitFailed(Exception):
    """`schedule`, `cancel`, `reschedule` or `replay` got no receipt for its command.

    To try again, submit `prepared`. Repeating the original call could queue a second command.

    Attributes:
        prepared: The command that was submitted.
        outcome: `NotQueued`, or `SubmitUncertain` if the command may have been queued.
    """

    def __init__(self, prepared: Prepared, outcome: NotQueued | SubmitUncertain) -> None:
        super().__init__(f"{outcome.message_id} is {outcome.status}: {outcome.reason}")
        self.prepared = prepared
        self.outcome = outcome


class NoResult(Exception):
    """A command was queued, but its result is not available.

    Attributes:
        receipt: The command's receipt, to pass to `DelayClient.applied` or `query` later.
        status: The `QueryStatus` that says why there is no result.
    """

    def __init__(self, receipt: CommandQueuedReceipt, status: str, advice: str) -> None:
        super().__init__(f"{receipt.command_id} is {status}: {advice}")
        self.receipt = receipt
        self.status = status
