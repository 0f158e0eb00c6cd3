"""The `counterfoil delay` commands, which call `DelayClient`."""

import asyncio
import contextlib
import dataclasses
import functools
import getpass
import os
import shlex
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from counterfoil.cli.errors import BadInput, CliError
from counterfoil.cli.options import (
    Duration,
    Instant,
    StoreChoice,
    Text,
    Verb,
    converter_option,
    json_option,
    store_options,
)
from counterfoil.cli.output import as_text, counted, emit, note, say, table

if TYPE_CHECKING:
    from counterfoil.delay import CommandAppliedReceipt, DelayClient, Message

_STATES = "SCHEDULED RETRY_WAIT PUBLISHING PUBLISHED UNCERTAIN CANCELED EXPIRED DEAD_LETTER"
_PAGE = 500


@click.group()
def delay() -> None:
    """Run a command later, unless it is cancelled or moved."""


def _with_client(verb: Callable[..., Coroutine[Any, Any, None]]) -> Verb:
    """Add the store options, pass the verb an unopened `DelayClient`, and report its errors."""

    @store_options
    @converter_option
    @json_option
    @functools.wraps(verb)
    def run(store: StoreChoice, converter: str | None, **arguments: Any) -> None:
        from counterfoil.core.errors import InvalidCommand
        from counterfoil.delay import DelayClient, NoResult, SubmitFailed, SubmitUncertain
        from counterfoil.runner.user_code import load_converter

        data_converter = load_converter(converter)
        built = store.build(create=verb.__name__ == "schedule")
        path = None if built.database.is_postgres else built.database.engine.url.database
        missing = path is not None and not os.path.exists(path)
        try:
            asyncio.run(verb(DelayClient(store=built, data_converter=data_converter), **arguments))
        except InvalidCommand as error:
            raise BadInput(error.message) from None
        except NoResult as error:
            if arguments["as_json"]:
                emit({**dataclasses.asdict(error.receipt), "status": error.status})
            raise CliError(str(error)) from None
        except SubmitFailed as error:
            raise CliError(
                f"{error}\nIf it was queued, running this again could queue a second message. "
                f"First run: counterfoil delay status {shlex.quote(error.prepared.message_id)}"
                if isinstance(error.outcome, SubmitUncertain)
                else str(error)
            ) from None
        if missing:
            note(f"Made a new store at {path}. Only workers that use it will send the message.")

    return run


def _request_options(verb: Verb) -> Verb:
    verb = click.option("--reason", help="Why, for the audit trail.")(verb)
    return click.option("--by", default=_user, help="Who asks. Default: your user name.")(verb)


def _time_options(verb: Verb) -> Verb:
    verb = click.option("--expire-at", type=Instant(), help="Never send it after this.")(verb)
    verb = click.option("--at", type=Instant(), help="When, as in 2031-05-17T09:00Z.")(verb)
    return click.option("--in", "after", type=Duration(), help="How soon, as in 30d.")(verb)


_wait_option = click.option(
    "--wait",
    type=Duration(),
    default="30s",
    show_default=True,
    help="How long to wait for a worker to apply it.",
)
_version_option = click.option(
    "--expected-version", type=click.IntRange(1), help="Act only if the message has this version."
)


def _user() -> str:
    with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return "unknown"


def _require_one_time(options: dict[str, Any]) -> None:
    if (options["at"] is None) == (options["after"] is None):
        raise BadInput("Give either --in DURATION or --at TIME.")
    if options["at"] is not None and options["at"] < datetime.now(UTC):
        note(f"{_time(options['at'])} has passed, so the message is due at once.")


@delay.command()
@click.argument("command")
@click.option(
    "--task-queue", type=Text(), required=True, help="That of the workers that have the command."
)
@click.option("--input", "inputs", metavar="JSON", multiple=True, help="Once for each argument.")
@_time_options
@click.option("--key", help="Makes the message id, so that a repeat is rejected.")
@click.option("--tenant", type=Text(), default="default", help="Whose quota it counts against.")
@click.option("--partitions", type=int, default=1, help="The route's number of shards.")
@click.option("--wait", type=Duration(), help="Wait this long for a worker to apply it.")
@_request_options
@_with_client
async def schedule(
    client: "DelayClient",
    command: str,
    task_queue: str,
    inputs: tuple[str, ...],
    partitions: int,
    wait: timedelta | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Queue a message, and print its id.

    COMMAND is a command's name, or MODULE:ATTR, with which the input is checked now.
    """
    from counterfoil.delay import Route

    _require_one_time(options)
    name, args = _parse_command_and_input(command, inputs)
    route = Route(name, task_queue, partitions=partitions)
    receipt = await client.schedule(route, *args, **options)
    if wait is not None:
        applied = await client.applied(receipt, timeout=wait.total_seconds())
        if as_json or applied.status == "REJECTED":
            return _report(applied, as_json)
    if as_json:
        emit({**dataclasses.asdict(receipt), "status": receipt.status})
    else:
        say(receipt.message_id)


def _parse_command_and_input(command: str, inputs: tuple[str, ...]) -> tuple[str, list[Any]]:
    from temporalio.contrib.pydantic import pydantic_data_converter

    from counterfoil.core.definition import definition_of
    from counterfoil.delay.model.destination import JsonText, check_args
    from counterfoil.files.jsons import parse
    from counterfoil.runner.user_code import load_command

    try:
        args = [JsonText(text, parse(text)) for text in inputs]
    except ValueError as error:
        raise BadInput(f"--input is not JSON: {error}.") from None
    if ":" not in command:
        if not args:
            raise BadInput("Give the command's input with --input JSON.")
        return command, args
    definition = definition_of(load_command(command))
    check_args(definition, pydantic_data_converter.payload_converter, args)
    return definition.name, args


@delay.command()
@click.argument("message_id")
@_version_option
@_wait_option
@_request_options
@_with_client
async def cancel(
    client: "DelayClient", message_id: str, wait: timedelta, as_json: bool, **options: Any
) -> None:
    """Cancel a message that is waiting, or discard a dead letter."""
    applied = await client.cancel(message_id, timeout=wait.total_seconds(), **options)
    _report(applied, as_json, also_ok="ALREADY_CANCELED")


@delay.command()
@click.argument("message_id")
@_time_options
@_version_option
@_wait_option
@_request_options
@_with_client
async def reschedule(
    client: "DelayClient", message_id: str, wait: timedelta, as_json: bool, **options: Any
) -> None:
    """Move a message that is waiting."""
    _require_one_time(options)
    _report(await client.reschedule(message_id, timeout=wait.total_seconds(), **options), as_json)


@delay.command()
@click.argument("message_id")
@click.option("--generation", type=click.IntRange(1), help="Act only if this is what failed.")
@click.option("--expire-at", type=Instant(), help="A new expiry.")
@_wait_option
@_request_options
@_with_client
async def replay(
    client: "DelayClient", message_id: str, wait: timedelta, as_json: bool, **options: Any
) -> None:
    """Send a dead letter again."""
    _report(await client.replay(message_id, timeout=wait.total_seconds(), **options), as_json)


def _report(applied: "CommandAppliedReceipt", as_json: bool, also_ok: str = "") -> None:
    ok = applied.outcome.took_effect or applied.outcome == also_ok
    if as_json:
        emit({**dataclasses.asdict(applied), "status": applied.status})
    elif ok:
        say(f"{applied.outcome} {applied.message_id}")
    if not ok:
        raise CliError(
            f"{applied.outcome}: nothing was changed. To see the message, run: "
            f"counterfoil delay status {shlex.quote(applied.message_id)}"
        )


@delay.command()
@click.argument("message_id")
@_with_client
async def status(client: "DelayClient", message_id: str, as_json: bool) -> None:
    """Show a message and its audit trail."""
    async with client:
        # Check the queue first. In the other order, a schedule that is applied between the two
        # reads would be missed by both.
        queued = await client.is_queued(message_id)
        message, events = await client.get(message_id), await client.history(message_id)
        if message is None:
            if not queued:
                raise CliError(f"There is no message {message_id}, and no command for it waits.")
            if as_json:
                return emit({"message_id": message_id, "state": None, "status": "QUEUED"})
            return say(f"{message_id} is QUEUED. It exists once a worker has applied it.")
    if as_json:
        return emit({**dataclasses.asdict(message), "history": events})
    facts = [
        ("message", message.message_id),
        ("state", message.state + (" (recorded: no call was made)" if message.recorded else "")),
        ("command", f"{message.command} on {message.task_queue}"),
        ("tenant", message.tenant),
        ("version", f"{message.version} (generation {message.generation})"),
        ("deliver at", _time(message.deliver_at)),
        ("expire at", message.expire_at and _time(message.expire_at)),
        ("record", message.effect_id),
        ("evidence", None if message.evidence is None else as_text(message.evidence)),
        ("reason", message.reason),
        ("next", _next_step(message)),
    ]
    table([fact for fact in facts if fact[1]], heading=False)
    say()
    rows = [(_time(e.at), e.generation, e.state, e.by or "", e.reason or "") for e in events]
    table([("AT", "GENERATION", "STATE", "BY", "REASON"), *rows])


def _next_step(message: "Message") -> str | None:
    if message.state == "UNCERTAIN":
        return (
            f"Check the destination, then run: counterfoil resolve "
            f"{shlex.quote(message.effect_id or '')} --happened --output JSON | --not-happened"
        )
    if message.state == "DEAD_LETTER":
        return (
            f"Fix the cause, then run: counterfoil delay replay {shlex.quote(message.message_id)}"
        )
    return None


@delay.command("list")
@click.option("--state", multiple=True, type=click.Choice(_STATES.split(), case_sensitive=False))
@click.option("--task-queue", type=Text())
@click.option("--command", type=Text())
@click.option("--tenant", type=Text())
@click.option("--limit", type=click.IntRange(1), help="Default: 100, or all with --json.")
@_with_client
async def list_messages(
    client: "DelayClient", limit: int | None, as_json: bool, **where: Any
) -> None:
    """List messages, in order of id."""
    left, after = limit or (float("inf") if as_json else 100), ""
    rows: list[tuple[str, ...]] = []
    async with client:
        while left and (
            page := await client.list(after=after, limit=int(min(left, _PAGE)), **where)
        ):
            after, left = page[-1].message_id, left - len(page)
            for m in page:
                if as_json:
                    emit(m)
                else:
                    rows.append((m.message_id, m.state, _time(m.deliver_at), m.reason or ""))
        more = not left and await client.list(after=after, limit=1, **where)
    if rows:
        table([("MESSAGE", "STATE", "DELIVER AT", "REASON"), *rows])
    elif not as_json:
        note("No messages.")
    if more:
        note("There are more. Raise --limit to see them.")


@delay.command()
@click.option("--tenant", type=Text())
@click.option("--command", type=Text(), help="With --task-queue, a route.")
@click.option("--task-queue", type=Text())
@click.option("--limit", type=click.IntRange(0), help="How many live messages it may have.")
@click.option("--remove", is_flag=True, help="Take the limit away.")
@_with_client
async def quota(
    client: "DelayClient",
    tenant: str | None,
    command: str | None,
    task_queue: str | None,
    limit: int | None,
    remove: bool,
    as_json: bool,
) -> None:
    """Show the quotas, or set one."""
    from counterfoil.delay import Route

    given = [value is not None for value in (tenant, command, task_queue)]
    if any(given) or remove or limit is not None:
        if given not in ([True, False, False], [False, True, True]) or remove == (
            limit is not None
        ):
            raise BadInput(
                "Give --tenant, or --command with --task-queue, and either --limit or --remove."
            )
        route = None if command is None or task_queue is None else Route(command, task_queue)
        await client.set_quota(limit, tenant=tenant, route=route)
    quotas = await client.quotas()
    if as_json:
        for each in quotas:
            emit(each)
    else:
        table([("SCOPE", "NAME", "LIMIT", "USED"), *map(dataclasses.astuple, quotas)])


@delay.command()
@click.option("--older-than", type=Duration(), required=True)
@click.confirmation_option(
    prompt="Forget old results and finished messages, with their audit trail?"
)
@_with_client
async def prune(client: "DelayClient", older_than: timedelta, as_json: bool) -> None:
    """Forget old results, and messages that were published, cancelled or expired."""
    pruned = await client.prune(older_than)
    if as_json:
        emit(pruned)
    else:
        say(
            f"Forgot {counted(pruned.results, 'result')} and {counted(pruned.messages, 'message')}."
        )


def _time(value: datetime) -> str:
    return value.strftime("%Y-%m-%dT%H:%M:%SZ")
