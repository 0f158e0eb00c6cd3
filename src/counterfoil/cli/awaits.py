"""`counterfoil awaits`."""

import asyncio
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from counterfoil.cli.errors import BadInput, CliError
from counterfoil.cli.options import StoreChoice, converter_option, json_option, store_options
from counterfoil.cli.output import age, as_text, emit, note, table
from counterfoil.common.text import trimmed

if TYPE_CHECKING:
    from counterfoil.control import AwaitView, Control


@click.command()
@click.argument("await_id", metavar="[ID]", required=False)
@click.option("--step", help="Only those of this step.")
@click.option("--assignee", help="Only those with this assignee.")
@click.option("--tenant", help="Only those of this tenant.")
@click.option("--after", metavar="ID", help="Start after this id.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=100, show_default=True)
@store_options
@converter_option
@json_option
def awaits(
    await_id: str | None, store: StoreChoice, converter: str | None, as_json: bool, **filters: Any
) -> None:
    """List the open awaits, or show one in any state."""
    from counterfoil.control import Control
    from counterfoil.runner.user_code import load_converter

    control = Control(None, store=store.build(), data_converter=load_converter(converter))
    if await_id is not None:
        return _show(control, await_id, as_json)
    try:
        found = asyncio.run(control.awaits(**filters))
    except ValueError as error:
        raise BadInput(f"Nothing was listed: {error}.") from None
    if as_json:
        for view in found:
            emit(view)
    elif found:
        table([("ID", "ASSIGNEE", "TENANT", "TIME LEFT", "PAYLOAD"), *map(_row, found)])
    else:
        note("No open await matches.")
    if len(found) == filters["limit"]:
        note("There may be more. Raise --limit, or pass the last id as --after.")


def _row(view: "AwaitView") -> tuple[str, ...]:
    assert view.deadline is not None
    left = age((view.deadline - datetime.now(UTC)).total_seconds())
    payload = "-" if view.payload is None else trimmed(as_text(view.payload), 80)
    return view.id, view.assignee or "-", view.tenant or "-", left, payload


def _show(control: "Control", await_id: str, as_json: bool) -> None:
    view = asyncio.run(control.get_await(await_id))
    if view is None:
        raise CliError(f"There is no await {await_id}. To list the open ones: counterfoil awaits")
    if as_json:
        return emit(view)
    rows = [
        (name.replace("_", " "), value if isinstance(value, str | datetime) else as_text(value))
        for name, value in vars(view).items()
        if value is not None
    ]
    table(rows, heading=False)
