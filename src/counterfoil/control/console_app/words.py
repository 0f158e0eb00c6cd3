"""What the console says, for a reader who knows the business and not the library."""

from typing import NamedTuple

from counterfoil.control.inbox import FLAGS
from counterfoil.core.advice import FLAG_MEANINGS
from counterfoil.core.values import State


class Label(NamedTuple):
    """`tone` is a class of the stylesheet: good, warn, bad, busy or plain."""

    text: str
    tone: str


STATES: dict[str, Label] = {
    State.SUCCEEDED: Label("Made", "good"),
    State.AMBIGUOUS: Label("Outcome unknown", "warn"),
    State.USER_ACTION_REQUIRED: Label("Action required", "warn"),
    State.FAILED_RETRYABLE: Label("Failed", "bad"),
    State.DLQ: Label("Closed as failed", "plain"),
    State.PENDING: Label("Waiting to be sent", "busy"),
    State.DISPATCHING: Label("Being sent", "busy"),
    State.ACCEPTED: Label("Accepted", "busy"),
    State.UNDONE: Label("Undone", "plain"),
    FLAGS: Label("Flagged", "bad"),
}
MESSAGE_STATES = {
    "DEAD_LETTER": Label("Failed", "bad"),
    "UNCERTAIN": Label("Outcome unknown", "warn"),
    "SCHEDULED": Label("Scheduled", "busy"),
    "RETRY_WAIT": Label("Waiting to retry", "busy"),
    "PUBLISHING": Label("Being sent", "busy"),
    "PUBLISHED": Label("Sent", "good"),
    "CANCELED": Label("Cancelled", "plain"),
    "EXPIRED": Label("Expired", "plain"),
    "SUPERSEDED": Label("Replaced", "plain"),
}
AWAIT_STATES = {
    "OPEN": Label("Open", "warn"),
    "EARLY": Label("Answered early", "busy"),
    "COMPLETED": Label("Answered", "good"),
    "TIMED_OUT": Label("Timed out", "plain"),
    "CANCELLED": Label("Cancelled", "plain"),
}
STAGES = {
    "preview": Label("Preview", "plain"),
    "waiting": Label("Awaiting approval", "warn"),
    "running": Label("In progress", "busy"),
    "done": Label("Finished", "good"),
    "declined": Label("Declined", "plain"),
    "expired": Label("Expired", "plain"),
}
ATTEMPTS = {
    "first": "first try",
    "retry": "retry",
    "backoff": "automatic retry",
    "resend": "sent again under the same provider key",
    "redo": "redo",
}
DECISIONS = {
    "retry": "Retry ordered",
    "redo": "Redo ordered",
    "happened": "Marked as made",
    "not_happened": "Marked as not made",
    "abandon": "Given up",
    "not_found": "Not found at the provider",
    "found": "Found at the provider",
    "accepted": "Found to be accepted",
    "refused": "Found to be refused",
    "dismiss": "Flag dealt with",
    "let_go": "No longer wanted by its caller",
    "undo": "Undo ordered",
    "keep": "Kept",
    "undone": "Made, and now reversed by",
    "not_undone": "Its undo failed after all",
    "again": "Asked for again after its undo",
    "late_success": "A late answer said that it was made",
    "late_call": "An earlier attempt was still calling",
    "other_output": "The call's own answer differed",
    "observed_happened": "The provider reported it as made",
    "observed_failed": "The provider reported it as failed",
    "missing": "The provider's export lacks it",
    "doubled": "The provider's export has it too often",
    "different": "The provider's export has it with another value",
    "repeated": "Made again, as shadow mode stops nothing",
}
# What came of a provider's report. One that simply settled the record needs no words.
OBSERVED = {
    "agrees": "It agrees with the record.",
    "flagged": "It disagrees with the record, which was flagged.",
    "kept": "It settles nothing, as it may be about another call.",
    "needs_output": "The result is still needed.",
}

# Each result of a decision has a label, and a sentence that says what to do about it.
RESULTS: dict[str, tuple[Label, str]] = {
    "ready": (Label("Ready", "busy"), ""),
    "applied": (Label("Applied", "good"), ""),
    "queued": (Label("Queued", "busy"), "It takes effect when a worker is running."),
    "orphan": (
        Label("Nobody is waiting", "warn"),
        "Its caller has gone, and may have cancelled the order.",
    ),
    "may_be_made": (
        Label("May have been made", "bad"),
        "A retry could make it twice, so it is left alone. Open it to decide.",
    ),
    "stale_attempt": (
        Label("Changed meanwhile", "warn"),
        "It changed after it was shown to you. Look at it again.",
    ),
    "already_applied": (
        Label("Already done", "plain"),
        "This was decided before. To repeat a retry or a redo, give a new reason.",
    ),
    "contradiction": (Label("Contradicts the record", "bad"), "The record says the opposite."),
    "wrong_state": (Label("Does not apply", "plain"), "This does not apply to it as it stands."),
    "not_found": (Label("Not found", "plain"), "It no longer exists, or cannot be read."),
    "too_early": (
        Label("Too early", "warn"),
        "The call may still arrive. Check the provider again after the call's deadline.",
    ),
    "restored": (
        Label("From a backup", "warn"),
        "It comes from a restored backup. Check the provider, and mark it as made or not made.",
    ),
    "bad_value": (Label("Value refused", "bad"), "The value does not fit the command."),
    "unchecked_value": (
        Label("No worker", "warn"),
        "No worker answered to check the value. Try again when one is running.",
    ),
    "locked": (Label("Locked", "warn"), "Something else is changing it. Try again shortly."),
    "damaged": (Label("Damaged", "bad"), "It cannot be read. Ask an engineer to look at it."),
}
_OTHER_RESULT = (Label("Refused", "bad"), "Open it to see why.")

FINDINGS = {
    "happened": (Label("Made", "good"), "The provider has it. Applying marks it as made."),
    "not_happened": (
        Label("Not made", "busy"),
        "Its outcome was unknown, and the export lacks it.",
    ),
    "excluded": (Label("Left out", "plain"), "It is only in rows that your filter leaves out."),
    "missing": (Label("Missing", "bad"), "We recorded it as made, but the export lacks it."),
    "extra": (Label("Extra", "bad"), "The provider has it, but we have no record of it."),
    "doubled": (Label("Doubled", "bad"), "The provider has it more often than it was sent."),
    "different": (Label("Different", "bad"), "The provider has it with another value."),
}
FINDING_RESULTS = {
    "found": "Not applied yet",
    "applied": "Applied",
    "unchanged": "Already known",
    "needs_output": "Needs its result: choose the columns for it",
    "withheld": "Not applied",
    "refused": "Refused: open the record",
    "dismissed": "Dealt with",
}
GATES = {"limit": "Limit", "breaker": "Breaker", "pause": "Pause"}
GATE_STATES = {
    "free": Label("Within its limit", "good"),
    "open": Label("Open", "bad"),
    "half_open": Label("Testing the provider", "warn"),
    "paused": Label("Paused", "warn"),
}
HOLDING = Label("Holding writes back", "busy")

# A redirect names one of these, so that an address cannot put words of its own on a page.
NOTICES = {
    "decided": "Your decision was recorded.",
    "answered": "Your answer was recorded.",
    "cancelled": "The message was cancelled, and will not be sent.",
    "moved": "The message has its new time.",
    "replayed": "The message will be sent again.",
    "queued": "Your request is queued. It takes effect when a worker is running.",
    "paused": "Paused. Calls in progress will finish, and no new one starts.",
    "resumed": "Resumed. Writes that were held back will go on.",
    "dismissed": "Marked as dealt with.",
}
PROBLEMS = {
    400: "That request cannot be used",
    403: "Not allowed",
    404: "Not found",
    409: "That can no longer be done",
    413: "Too large",
    503: "The database is not available",
}


def result(code: str) -> tuple[Label, str]:
    return RESULTS.get(code, _OTHER_RESULT)


def labels_seen(seen: str) -> list[Label]:
    """The state in what `actions.seen` gave, and whether it was flagged."""
    state, _, flags = seen.partition(":")[2].partition(",")
    label = STATES.get(state.rstrip("?"), Label("Not known", "plain"))
    return [label, STATES[FLAGS]] if flags else [label]


def sentence(text: str) -> str:
    """`text` with a capital first letter, unless its first word looks like a name from code."""
    first = text.partition(" ")[0]
    return text[0].upper() + text[1:] if first.isalpha() else text


def flag_meaning(flag: str) -> str:
    return sentence(FLAG_MEANINGS.get(flag, flag))
