"""What a reconciliation returns."""

from dataclasses import dataclass, field

MAX_LISTED = 1000


@dataclass(frozen=True)
class Finding:
    """One difference between the store and a ledger.

    Attributes:
        finding: `happened`, `not_happened`, `excluded`, `missing`, `extra`, `doubled` or
            `different`.
        id: The command id. An `extra` row that has no key is named by what it does have, as in
            `charge/receipt=ch_1`.
        state: The record's state when it was compared, or None if there is no record.
        detail: What was found. It may quote the ledger and the input.
        lines: The ledger's rows, up to ten, by their line in the file or place among the entries.
        result: `found` without `apply`, and otherwise `applied`, `retried`, `unchanged`,
            `needs_output`, `withheld` or `refused`. It is `dismissed` once it is dealt with.
        message: More about the result, if there is more to say.
    """

    finding: str
    id: str
    state: str | None
    detail: str
    lines: tuple[int, ...] = ()
    result: str = "found"
    message: str = ""


@dataclass
class Reconciliation:
    """The outcome of holding one command's records against a ledger.

    Attributes:
        command: The command's name.
        rows: How many rows the ledger has, apart from totals.
        left_out: How many of those show no write of this command, such as pending ones.
        matched: How many records succeeded, are in the ledger, and agree with it.
        counts: The number of findings of each kind that there is, apart from dismissed ones.
        results: The number of findings that had each result.
        undecided: How many records are still `AMBIGUOUS` because the ledger does not have them,
            and their absence is no evidence.
        doubt: Why the ledger looks cut short or wrong, or "". No absence was then applied.
        notes: What else a reader should know.
        findings: The first 1,000 findings. `on_finding` is given them all.
        ok: False if anything is `missing`, `extra`, `doubled` or `different`, if a change was
            refused, or if there is a `doubt`.
    """

    command: str
    rows: int = 0
    left_out: int = 0
    matched: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    results: dict[str, int] = field(default_factory=dict)
    undecided: int = 0
    doubt: str = ""
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    ok: bool = True
