"""How an operator marks a flag as dealt with."""

from counterfoil.common.text import trimmed
from counterfoil.core.decisions import DecisionRequest, at_attempt
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.record import Change, Decision, Flag, Moment, Record


def dismiss(
    request: DecisionRequest, flag: Flag | None, record: Record | None, at: Moment
) -> Change:
    """Take `flag` off the record, or with None, its only flag. Its state stays as it is."""
    record = at_attempt(request, record)
    if flag is None and len(record.flags) > 1:
        raise Refused(
            f"{record.id} has several flags: {', '.join(record.flags)}. Name the one that you "
            "have dealt with.",
            code=RefusalCode.BAD_REQUEST,
        )
    flag = flag or next(iter(record.flags), None)
    if flag is None or flag not in record.flags:
        raise Refused(
            f"{record.id} is not flagged{f' {flag}' if flag else ''}.",
            code=RefusalCode.ALREADY_APPLIED,
        )
    record = record.without_flag(flag)
    if flag is Flag.LATE_SUCCESS:
        # Otherwise the sweep would flag it again.
        record = record._replace(unread_until=None)
    if flag is Flag.POSSIBLE_DUPLICATE:
        # The flag was all that said that an earlier generation may have written.
        record = record._replace(unwritten_through=-1)
    reason = trimmed(f"{flag}: {request.reason}".removesuffix(": "))
    by = trimmed(request.by, 200)
    return Change(record, (), (Decision(record.id, record.attempt, "dismiss", by, at.now, reason),))
