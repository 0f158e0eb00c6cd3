"""Makes the rows of many first tries by filling in the row of one stand-in record."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple, Self

from counterfoil.core import first_tries, ids
from counterfoil.core.admission import ClaimRequest
from counterfoil.core.first_tries import Marks, Success
from counterfoil.core.record import Moment, Record
from counterfoil.store import rows

# The columns that a first try fills, in the order of the rows made here. All others stay null.
_OWN = ("id", "provider_key", "fingerprint", "input", "output", "updated_at")
_MARKED = ("waiters", "detail", "extra_detail")
_SHARED = (
    *("command", "state", "attempt", "generation"),
    *("workflow_id", "created_at", "version", "due_at"),
)
COLUMNS = (*_OWN, *_MARKED, *_SHARED)
# The columns in which a success differs from its claim.
SAVED_COLUMNS = ("state", "output", "updated_at", "version", "due_at", *_MARKED)

Row = tuple[Any, ...]


class _RowForm:
    """The row of a stand-in record, with a `%` field in the place of each mark."""

    def __init__(self, record: Record, columns: list[str], marks: Marks) -> None:
        self.record = record
        row = dict(zip(columns, rows.to_row(record), strict=True))
        row["state"] = str(row["state"])
        self.is_complete = all(row[name] is None for name in row.keys() - COLUMNS)
        self._shared = tuple(row[name] for name in _SHARED)
        self._marked = [row[name] and _with_fields(row[name], marks) for name in _MARKED]

    def fill(self, claim: "FirstClaim", output: str | None, now: float) -> Row:
        values = claim.values
        waiters, detail, extra = self._marked
        return (
            claim.id,
            claim.provider_key,
            claim.fingerprint,
            claim.input,
            output,
            now,
            waiters and waiters % values,
            detail % values,
            extra and extra % values,
            *self._shared,
        )


class Forms:
    """The rows of the requests that have one shape and are claimed at the time `at`."""

    def __init__(self, request: ClaimRequest, at: Moment, columns: list[str]) -> None:
        self.at = at
        self._columns, self._marks = columns, first_tries.new_marks()
        self._request = first_tries.stand_in(request, self._marks)
        self._record = first_tries.claimed(self._request, at)
        form = self._record and _RowForm(self._record, columns, self._marks)
        # This is None if the rules want more than a plain claim, as they do under a hold.
        self.claimed = form if form and form.is_complete else None

    @cached_property
    def times(self) -> tuple[datetime, datetime]:
        """The deadline of the claims, and when they were made."""
        now, deadline = self.at.now, self.at.now + self._request.timeout
        return datetime.fromtimestamp(deadline, UTC), datetime.fromtimestamp(now, UTC)

    @cached_property
    def saved(self) -> _RowForm:
        return self._saved(None)

    @cached_property
    def traced(self) -> _RowForm:
        return self._saved(self._marks.trace)

    def _saved(self, trace: str | None) -> _RowForm:
        assert self._record is not None
        record = first_tries.saved(self._request, self._record, Success("", trace), self.at)
        return _RowForm(record, self._columns, self._marks)


class FirstClaim:
    """The request for a new id, and then its claim. It is far quicker to make than a `Record`.

    Attributes:
        model: A request that differs only in the values that are kept here. Many may share one.
        forms: Is set once a store has tried to make the claim.
        output, trace: Are set once the call has succeeded.
    """

    __slots__ = (
        *("model", "id", "fingerprint", "input", "step", "token"),
        *("forms", "provider_key", "values", "output", "trace"),
    )
    output: str
    trace: str | None

    def __init__(
        self, model: ClaimRequest, id: str, fingerprint: str, input: str, step: str, token: str
    ) -> None:
        self.model, self.id, self.fingerprint = model, id, fingerprint
        self.input, self.step, self.token = input, step, token

    @classmethod
    def of(cls, request: ClaimRequest) -> Self:
        step = request.caller.step
        return cls(request, request.id, request.fingerprint, request.input, step, request.token)

    def request(self) -> ClaimRequest:
        model = self.model
        if model.token == self.token:
            return model
        return model._replace(
            id=self.id,
            fingerprint=self.fingerprint,
            input=self.input,
            token=self.token,
            caller=model.caller._replace(step=self.step),
        )

    def use(self, forms: Forms) -> None:
        self.forms, own_key = forms, self.model.own_key
        self.provider_key = ids.provider_key(self.id, 1, own_key)
        self.values = {
            "i": _escaped(self.id),
            "s": _escaped(self.step),
            "t": self.token,
            "k": own_key and _escaped(own_key),
        }

    def claimed_row(self) -> Row:
        assert self.forms.claimed is not None
        return self.forms.claimed.fill(self, None, self.forms.at.now)

    def saved_row(self, now: float) -> Row:
        if self.trace is None:
            return self.forms.saved.fill(self, self.output, now)
        self.values["r"] = _escaped(self.trace)
        return self.forms.traced.fill(self, self.output, now)

    def claimed_record(self) -> Record:
        assert self.forms.claimed is not None
        return self._filled(self.forms.claimed.record, None, None, self.forms.at.now)

    def saved_record(self, now: float) -> Record:
        return self._filled(self.forms.saved.record, self.output, self.trace, now)

    def _filled(self, form: Record, output: str | None, trace: str | None, now: float) -> Record:
        return form._replace(
            id=self.id,
            provider_key=self.provider_key,
            own_key=self.model.own_key,
            fingerprint=self.fingerprint,
            input=self.input,
            step=self.step,
            claim=form.claim and form.claim._replace(token=self.token, step=self.step),
            waiters=tuple([waiter._replace(step=self.step) for waiter in form.waiters]),
            settled_by=form.settled_by and self.token,
            output=output,
            trace=trace,
            updated_at=now,
        )


class Exchange(NamedTuple):
    """Some saves and claims. With `expect_new`, the ids to claim need not be read first."""

    saves: Sequence[FirstClaim]
    claims: Sequence[FirstClaim]
    expect_new: bool


class Exchanged(NamedTuple):
    """The answer to an `Exchange`.

    Attributes:
        saved: Whether each success was saved.
        claims: For each request its claim, or else the id's record if one was read.
        at: The time of the saves and the claims.
        lag: The most seconds by which `at` is behind the database's clock at the time of asking.
    """

    saved: list[bool]
    claims: list[FirstClaim | Record | None]
    at: Moment
    lag: float


def _with_fields(text: str, marks: Marks) -> str:
    text = text.replace("%", "%%")
    for mark, field in zip(marks, "istkr", strict=True):
        text = text.replace(mark, f"%({field})s")
    return text


def _escaped(text: str) -> str:
    """`text` as it stands between the quotes of a JSON string."""
    if text.isprintable() and '"' not in text and "\\" not in text:
        return text
    return rows.encode(text)[1:-1]
