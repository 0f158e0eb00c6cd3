"""Makes the rows of many first tries by filling in the row of one stand-in record."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby, repeat
from operator import attrgetter
from typing import Any, NamedTuple, Self

from counterfoil.core import first_tries, ids
from counterfoil.core.admission import ClaimRequest
from counterfoil.core.columns import column
from counterfoil.core.first_tries import Marks, Success
from counterfoil.core.record import Moment, Record
from counterfoil.store import rows

# The columns that a first try fills, in the order of the rows made here. All others stay null.
_OWN = ("id", "provider_key", "fingerprint", "input")
_MARKED = ("waiters", "detail", "extra_detail")
_SHARED = (
    *("command", "state", "attempt", "generation"),
    *("workflow_id", "created_at", "version", "due_at"),
)
COLUMNS = (*_OWN, "output", "updated_at", *_MARKED, *_SHARED)
# The columns in which a success differs from its claim.
SAVED_COLUMNS = ("state", "output", "updated_at", "version", "due_at", *_MARKED)


class Rows(NamedTuple):
    """`size` rows, by column. A list has a value for each row, and all share any other value."""

    size: int
    columns: dict[str, Any]

    def tuples(self) -> Iterator[tuple[Any, ...]]:
        """Each row, in the order of `COLUMNS`."""
        values = map(self.columns.__getitem__, COLUMNS)
        return zip(*[v if type(v) is list else repeat(v, self.size) for v in values], strict=True)


class _RowForm:
    """The row of a stand-in record. Text that has marks is kept as the pieces between them."""

    def __init__(self, record: Record, columns: list[str], marks: Marks) -> None:
        self.record = record
        row = dict(zip(columns, rows.to_row(record), strict=True))
        row["state"] = str(row["state"])
        self.is_complete = all(row[name] is None for name in row.keys() - COLUMNS)
        self._shared = {name: row[name] for name in (*_MARKED, *_SHARED)}
        self._marked = {name: _pieces(row[name], marks) for name in _MARKED if row[name]}

    def fill(self, claims: list["FirstClaim"], output: list[str] | None, now: float) -> Rows:
        columns = self._shared | {"output": output, "updated_at": now}
        for name in _OWN:
            columns[name] = column(claims, name)
        fields = {field for pieces in self._marked.values() for field in pieces[1::2]}
        values = {field: _escaped(column(claims, field)) for field in fields}
        for name, pieces in self._marked.items():
            parts = [values[p] if at % 2 else [p] * len(claims) for at, p in enumerate(pieces)]
            columns[name] = list(map("".join, zip(*parts, strict=True)))
        return Rows(len(claims), columns)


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
        *("forms", "provider_key", "output", "trace"),
    )
    forms: Forms
    output: str
    trace: str | None

    def __init__(
        self, model: ClaimRequest, id: str, fingerprint: str, input: str, step: str, token: str
    ) -> None:
        self.model, self.id, self.fingerprint = model, id, fingerprint
        self.input, self.step, self.token = input, step, token
        self.provider_key = ids.provider_key(id, 1, model.own_key)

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

    @property
    def own_key(self) -> str | None:
        return self.model.own_key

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


def claimed_rows(claims: Sequence[FirstClaim]) -> list[Rows]:
    return [
        forms.claimed.fill(list(alike), None, forms.at.now)
        for forms, alike in groupby(claims, attrgetter("forms"))
    ]


def saved_rows(claims: Sequence[FirstClaim], now: float) -> list[Rows]:
    alike: dict[_RowForm, list[FirstClaim]] = defaultdict(list)
    for claim in claims:
        alike[claim.forms.saved if claim.trace is None else claim.forms.traced].append(claim)
    return [form.fill(some, column(some, "output"), now) for form, some in alike.items()]


def _pieces(text: str, marks: Marks) -> list[str]:
    """The text before the first mark, the name of that mark, the text after it, and so on."""
    # JSON has no null character.
    for name, mark in marks._asdict().items():
        text = text.replace(mark, f"\0{name}\0")
    return text.split("\0")


def _escaped(texts: list[str]) -> list[str]:
    """Each of `texts` as it stands between the quotes of a JSON string."""
    whole = "".join(texts)
    if whole.isprintable() and '"' not in whole and "\\" not in whole:
        return texts
    return [rows.encode(text)[1:-1] for text in texts]
