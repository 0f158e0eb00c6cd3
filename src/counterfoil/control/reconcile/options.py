"""The options of a reconciliation, checked before anything is read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from decimal import Decimal, InvalidOperation
from typing import Any, TypedDict

from counterfoil.files.cells import CellReader, as_cell
from counterfoil.files.dates import DateReader
from counterfoil.files.ledgers import Columns
from counterfoil.files.scalars import NumberReader


class BadRequest(ValueError):
    """The options are wrong. Unlike an error from the user's own ledger, this never passes."""


class ColumnOptions(TypedDict, total=False):
    """Says how to read a ledger that is made of rows. See `Control.reconcile`."""

    key: str | Sequence[str] | None
    provider_key: str | None
    reference: str | None
    receipt: str | None
    where: Mapping[str, Any] | None
    compare: Mapping[str, str] | None
    output: str | Mapping[str, str] | None
    scale: Mapping[str, int | str | Decimal] | None
    decimal: str | None
    date_format: str | None
    time_zone: tzinfo | None


@dataclass(frozen=True)
class Request:
    """What to do with a ledger. The fields are the arguments of `Control.reconcile`."""

    by: str
    since: datetime | None = None
    until: datetime | None = None
    complete: bool = False
    apply: bool = False
    retry: bool = False
    orphans: bool = True
    apply_absence: bool = True

    def __post_init__(self) -> None:
        for name, time in (("since", self.since), ("until", self.until)):
            if time is not None and time.utcoffset() is None:
                raise BadRequest(f"{name} needs a time zone, such as tzinfo=UTC")
        if self.since and self.until and self.since >= self.until:
            raise BadRequest("--since must be before --until.")
        if self.complete and not (self.since and self.until):
            raise BadRequest(
                "--complete says that the ledger has every write of a period. Give that period "
                "with --since and --until."
            )
        if self.retry and not (self.complete and self.apply and self.apply_absence):
            raise BadRequest(
                "--retry sends the writes that a complete ledger lacks, so it needs --complete "
                "and --apply."
            )


def columns_of(options: ColumnOptions) -> Columns:
    if unknown := options.keys() - ColumnOptions.__annotations__.keys():
        raise TypeError(f"reconcile has no option named {min(unknown)!r}.")
    key, output = options.get("key") or (), options.get("output") or {}
    columns = Columns(
        key=[key] if isinstance(key, str) else list(key),
        provider_key=options.get("provider_key"),
        reference=options.get("reference"),
        receipt=options.get("receipt"),
        where={column: _cells(given) for column, given in (options.get("where") or {}).items()},
        compare=options.get("compare") or {},
        output={"": output} if isinstance(output, str) else output,
        scale={field: _factor(given) for field, given in (options.get("scale") or {}).items()},
    )
    if "" in columns.output and len(columns.output) > 1:
        raise BadRequest("Give --output one COLUMN, or a FIELD=COLUMN for each field, not both.")
    for field in columns.scale.keys() - {
        *columns.compare,
        *(f or "output" for f in columns.output),
    }:
        if columns.identify:
            raise BadRequest(
                f"--scale names {field!r}, which is no field of --compare or --output."
            )
    if "output" in columns.scale and "" in columns.output:
        return replace(columns, scale={**columns.scale, "": columns.scale["output"]})
    return columns


def readers_of(options: ColumnOptions, columns: Columns) -> tuple[dict[str, Any], CellReader]:
    """The options of `RowCoercer`, and a reader of cells that shares them."""
    if options.get("decimal") not in (None, ".", ","):
        raise BadRequest('decimal must be "." or ",".')
    try:
        dates = DateReader(options.get("date_format"))
    except ValueError as error:
        raise BadRequest(f"--date-format: {error}.") from None
    numbers = NumberReader(options.get("decimal"))
    cells = CellReader(numbers, dates, columns.scale, options.get("time_zone"))
    return {"numbers": numbers, "dates": dates}, cells


def _cells(given: Any) -> list[str]:
    several = isinstance(given, Collection) and not isinstance(given, str)
    return [as_cell(value) for value in (given if several else [given])]


def _factor(given: object) -> Decimal:
    try:
        factor = Decimal(str(given))
    except InvalidOperation:
        factor = Decimal(0)
    if not factor.is_finite() or not factor or abs(factor.adjusted()) > 18:
        raise BadRequest(f"--scale takes a number such as 100 or -1, and {given!r} is none.")
    return factor
