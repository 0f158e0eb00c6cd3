"""The verbs `reconcile` and `findings`."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from counterfoil.cli.errors import BadInput
from counterfoil.cli.options import (
    Instant,
    StoreChoice,
    Text,
    Verb,
    converter_option,
    file_options,
    json_option,
    store_options,
)
from counterfoil.cli.output import age, emit, note, table

_STORED_KINDS = ("excluded", "missing", "extra", "doubled", "different")


class _Pair(Text):
    """`NAME=VALUE`, split at the first `=`. With `bare`, a value alone has the name ""."""

    def __init__(self, bare: bool = False) -> None:
        self._bare = bare

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        name, equals, rest = super().convert(value, param, ctx).partition("=")
        if not equals and self._bare:
            return "", name
        if not equals or not name.strip():
            self.fail(f"{value!r} is not {param and param.metavar}.", param, ctx)
        return name.strip(), rest.strip()


def _column(flag: str, help: str, **more: Any) -> Callable[[Verb], Verb]:
    return click.option(flag, metavar="COLUMN", type=Text(), help=help, **more)


def _pairs(flag: str, metavar: str, help: str) -> Callable[[Verb], Verb]:
    kind = _Pair(bare=metavar.startswith("["))
    return click.option(flag, metavar=metavar, type=kind, multiple=True, help=help)


@click.command()
@click.argument("target", metavar="MODULE:COMMAND")
@click.argument("path", metavar="[FILE]", required=False)
@_column("--key", "Holds the command's key. Give it once for each part.", multiple=True)
@_column("--provider-key", "Holds the idempotency key that was sent.")
@_column("--reference", "Holds the reference of an accepted write.")
@_column("--receipt", "Holds the provider's id. Rows with the same one are one write.")
@_pairs("--where", "COLUMN=VALUE", "Only such rows show a write. Repeat it for more values.")
@_pairs("--compare", "FIELD=COLUMN", "Check a field of the input.")
@_pairs("--output", "[FIELD=]COLUMN", "Holds the output, or one field of it.")
@_pairs("--scale", "FIELD=FACTOR", "Multiply the ledger's number, as in cents=100.")
@click.option("--since", type=Instant(), help="When the ledger's period begins, with a zone.")
@click.option("--until", type=Instant(), help="When it ends.")
@click.option("--complete", is_flag=True, help="The ledger has every write of the period.")
@click.option("--apply", is_flag=True, help="Settle and flag records. Without it nothing changes.")
@click.option("--retry", is_flag=True, help="Send the writes that did not happen again.")
@click.option("--no-orphans", is_flag=True, help="Retry only those that a workflow waits for.")
@click.option("--by", metavar="NAME", type=Text(), help="Who decides. Default: your login name.")
@click.option("--command", "name", metavar="NAME", help="Which, if a pipeline file is named.")
@file_options
@click.option("--time-zone", metavar="NAME", help="Of compared times that have none.")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="A CSV report that is safe in a spreadsheet.")
@converter_option
@store_options
def reconcile(**options: Any) -> None:
    """Compare a command's records with the provider's ledger.

    FILE is the provider's export: CSV, JSON, JSON Lines or .xlsx. Without it, the command's own
    @cmd.ledger is read. It exits with 1 if a write is missing, extra, doubled or different, or if
    the ledger looks cut short.

    \b
    counterfoil reconcile billing:charge march.csv --key order --receipt id \\
        --where status=paid --compare cents=amount --output id
    """
    from counterfoil.cli.reconcile_session import ReconcileSession

    if options["as_json"] and options["as_csv"]:
        raise BadInput("Choose --json or --csv.")
    raise click.exceptions.Exit(ReconcileSession(**options).run())


@click.command()
@click.option("--command", metavar="NAME", type=Text(), help="Only this command's.")
@click.option("--finding", type=click.Choice(_STORED_KINDS), help="Only this kind.")
@click.option("--dismissed", is_flag=True, help="List those that were dealt with instead.")
@json_option
@store_options
def findings(store: StoreChoice, as_json: bool, **filters: Any) -> None:
    """List what reconciliations found and nobody has dealt with yet."""
    from counterfoil.control import Control

    async def show() -> int:
        count, after = 0, None
        async with Control(None, store=store.build()) as control:
            while page := await control.findings(after=after, limit=1000, **filters):
                if as_json:
                    for found in page:
                        emit(found)
                else:
                    now = datetime.now().timestamp()
                    rows = [
                        (f.id, f.finding, age(now - f.found_at.timestamp()), f.detail) for f in page
                    ]
                    table(
                        [("ID", "FINDING", "AGE", "DETAIL"), *rows][bool(count) :],
                        heading=not count,
                    )
                count, after = count + len(page), (page[-1].id, page[-1].finding)
        return count

    if not asyncio.run(show()):
        note("There are no such findings.")
    elif not filters["dismissed"] and not as_json:
        note(f"When one is dealt with: counterfoil dismiss ID --reason TEXT{store.flags()}")
