"""The filters that `list` and the bulk decisions share."""

import functools
from typing import Any

import click

from counterfoil.cli.options import Duration, Instant, Text, Verb
from counterfoil.core.values import PARKED, State

_NAMES: tuple[str, ...] = (
    "state",
    "command",
    "workflow_id",
    "older_than",
    "newer_than",
    "since",
    "until",
)
_NAMES += ("provider_key", "reference")


def _states(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[State]:
    states: list[State] = []
    for word in (word for each in given for word in each.split(",")):
        name = word.strip().upper().replace("-", "_")
        if name != "PARKED" and name not in State.__members__:
            raise click.BadParameter(f"{word!r} is not parked or one of {', '.join(State)}.")
        states += sorted(PARKED) if name == "PARKED" else [State(name)]
    return states


def _not_empty(ctx: click.Context, param: click.Parameter, given: str | None) -> str | None:
    # An unset shell variable must not widen a bulk decision.
    if given is not None and not given.strip():
        raise click.BadParameter("it is empty.")
    return given


def filter_options(verb: Verb) -> Verb:
    """Add the filter options to a verb, which gets those that were set as `filters`."""

    @click.option(
        "--state",
        metavar="STATE",
        multiple=True,
        callback=_states,
        help="One state, several with commas, or `parked`.",
    )
    @click.option(
        "--command", type=Text(), metavar="NAME", callback=_not_empty, help="The command's name."
    )
    @click.option(
        "--workflow",
        "workflow_id",
        metavar="ID",
        type=Text(),
        callback=_not_empty,
        help="Asked for, or waited for, by this workflow.",
    )
    @click.option(
        "--provider-key",
        type=Text(),
        metavar="KEY",
        callback=_not_empty,
        help="Sent with this key.",
    )
    @click.option(
        "--reference", type=Text(), callback=_not_empty, help="Accepted under this reference."
    )
    @click.option("--older-than", type=Duration(), help="In its state for at least this long.")
    @click.option("--newer-than", type=Duration(), help="In its state for at most this long.")
    @click.option("--since", type=Instant(), help="Last changed at or after this time.")
    @click.option("--until", type=Instant(), help="Last changed before this time.")
    @click.option("--flagged", is_flag=True, help="Has a flag, such as late-success.")
    @functools.wraps(verb)
    def filtered(*args: Any, flagged: bool, **rest: Any) -> Any:
        given = {name: rest.pop(name) for name in _NAMES} | {"flagged": flagged or None}
        filters = {name: value for name, value in given.items() if value not in (None, [])}
        return verb(*args, filters=filters, **rest)

    return filtered
