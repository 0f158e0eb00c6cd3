"""`pause` and `resume`, and what `stats` and `show` say of writes that are held back."""

import shlex
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from counterfoil.cli.errors import BadInput
from counterfoil.cli.options import StoreChoice, Text, json_option, store_options
from counterfoil.cli.output import emit, note, say, table
from counterfoil.common.suggestions import closest

if TYPE_CHECKING:
    from counterfoil.control import GateView


@click.command()
@click.argument("name", type=Text())
@click.option("--by", type=Text(), metavar="NAME", help="Who pauses it. The default is your login.")
@click.option("--reason", type=Text(), default="", metavar="TEXT", help="Why, for others to read.")
@store_options
@json_option
def pause(name: str, by: str | None, reason: str, store: StoreChoice, as_json: bool) -> None:
    """Hold back the writes of a command, a limit or a binding.

    Workers stop sending within two seconds. Calls in flight end as usual, and repeats of recorded
    writes are still answered. The other writes wait, and go on by themselves after `resume`.
    """
    import asyncio

    from counterfoil.control import Control

    async def work() -> tuple[bool, set[str]]:
        async with Control(None, store=store.build()) as control:
            changed = await control.pause(name, by=by, reason=reason)
            known = {count.command for count in await control.stats()}
            for view in await control.limits():
                known.update(() if view.kind == "pause" else (view.name, *view.commands))
            return changed, known

    _check(name)
    changed, known = asyncio.run(work())
    if as_json:
        emit({"name": name, "paused": True, "changed": changed})
    else:
        say(f"{name} is paused." if changed else f"{name} was paused already.")
        say(f"To end it, run: counterfoil resume {shlex.quote(name)}{store.flags()}")
    if name not in known:
        hint = f" Did you mean {close}?" if (close := closest(name, sorted(known))) else ""
        note(
            f"No command or limit named {name} has used this store yet. It may be a binding.{hint}"
        )


@click.command()
@click.argument("name", type=Text())
@store_options
@json_option
def resume(name: str, store: StoreChoice, as_json: bool) -> None:
    """End a pause, or the cool-down of an open breaker."""
    import asyncio

    from counterfoil.control import Control

    async def work() -> "tuple[bool, list[GateView]]":
        async with Control(None, store=store.build()) as control:
            return await control.resume(name), await control.limits()

    _check(name)
    changed, views = asyncio.run(work())
    if as_json:
        emit({"name": name, "paused": False, "changed": changed})
    elif changed:
        say(f"{name} is resumed. Each write that waits goes on when it next asks.")
    else:
        say(f"{name} was not paused.")
    if paused := [view.name for view in views if view.kind == "pause"]:
        note(f"Still paused: {', '.join(paused)}")


def print_gates(views: "Sequence[GateView]") -> None:
    rows = [
        (view.name, view.kind, view.state, _time(view.since), _until(view), _details(view))
        for view in views
    ]
    table([("NAME", "KIND", "STATE", "SINCE", "UNTIL", "DETAILS"), *rows])


def holding(views: "Sequence[GateView]", command_id: str) -> list[str]:
    """A sentence for each gate that would hold back a call of this id now."""
    command = command_id.partition(":")[0]
    return [
        f"Writes of {command} are held back: {view.reason}"
        + (f" (until {until})." if (until := _until(view)) != "-" else ".")
        for view in views
        if view.holding and view.covers(command)
    ]


def _check(name: str) -> None:
    from counterfoil.core.limits import check_name

    try:
        check_name(name)
    except ValueError as error:
        raise BadInput(f"{error}. A pause covers a whole command, and takes no id.") from None


def _until(view: "GateView") -> str:
    return "it is resumed" if view.kind == "pause" else _time(view.until)


def _details(view: "GateView") -> str:
    parts = [
        view.reason if view.state != "free" else "",
        view.settings,
        view.by and f"by {view.by}",
        f"commands: {', '.join(view.commands)}" if view.commands else "",
    ]
    return "; ".join(filter(None, parts))


def _time(time: datetime | None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ") if time else "-"
