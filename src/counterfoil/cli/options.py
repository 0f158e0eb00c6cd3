"""Options that several verbs take."""

import functools
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from counterfoil.cli.errors import BadInput, CliError
from counterfoil.cli.output import note

if TYPE_CHECKING:
    from counterfoil.files import InputFile
    from counterfoil.store.sql.store import SqlStore

LOCAL_FOLDER = Path(".counterfoil")
LOCAL_STORE = LOCAL_FOLDER / "effects.db"
_PREFIX = "counterfoil_"

Verb = Callable[..., Any]


@dataclass(frozen=True)
class StoreChoice:
    """The store that the options name. With no `url`, it is the one under `.counterfoil/`."""

    url: str | None = None
    schema: str | None = None
    prefix: str = _PREFIX

    def build(self, *, create: bool = False, migrate: bool | None = None) -> "SqlStore":
        """The store, not yet open. Without `create`, no file is made and no table is changed."""
        from counterfoil.store.sql.store import SqlStore

        try:
            store = SqlStore(
                self.url or f"sqlite:///{LOCAL_STORE}",
                schema=self.schema,
                prefix=self.prefix,
                migrate=create if migrate is None else migrate,
            )
        except ValueError as error:
            raise BadInput(str(error)) from None
        if create and self.url is None:
            make_local_folder()
        if not create and not store.database.is_postgres:
            path = store.database.engine.url.database or ""
            if not os.path.exists(path):
                raise CliError(
                    f"There is no store at {path}. Name yours with --store or COUNTERFOIL_STORE."
                )
        return store

    def flags(self) -> str:
        """The options by which a suggested command finds this store. They hold no password."""
        words = []
        if self.url not in (None, os.environ.get("COUNTERFOIL_STORE")):
            url = str(self.url)
            words += ["--store", "URL" if re.search(r"://.*:.*@|\?", url) else url]
        if self.schema not in (None, os.environ.get("COUNTERFOIL_SCHEMA")):
            words += ["--schema", str(self.schema)]
        if self.prefix != os.environ.get("COUNTERFOIL_PREFIX", _PREFIX):
            words += ["--prefix", self.prefix]
        return "".join(f" {shlex.quote(word)}" for word in words)


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `counterfoil run`."""

    target: str
    path: str
    concurrency: int
    timeout: timedelta
    dry_run: bool
    format: str | None
    encoding: str | None
    reading: dict[str, Any]
    settings: str | None
    wait: bool
    store: StoreChoice
    converter: str | None
    as_json: bool


def make_local_folder() -> None:
    """Create `.counterfoil/`, private to this user and ignored by Git."""
    if not LOCAL_FOLDER.exists():
        LOCAL_FOLDER.mkdir(mode=0o700, exist_ok=True)
        (LOCAL_FOLDER / ".gitignore").write_text("*\n")


def store_options(verb: Verb) -> Verb:
    """Gives the verb `store: StoreChoice`."""

    @click.option(
        "--store",
        metavar="URL",
        envvar="COUNTERFOIL_STORE",
        show_envvar=True,
        help=f"The effect store. Default: {LOCAL_STORE}",
    )
    @click.option(
        "--schema",
        metavar="NAME",
        envvar="COUNTERFOIL_SCHEMA",
        show_envvar=True,
        help="The PostgreSQL schema of its tables.",
    )
    @click.option(
        "--prefix",
        envvar="COUNTERFOIL_PREFIX",
        show_envvar=True,
        default=_PREFIX,
        help="What its tables' names begin with.",
    )
    @functools.wraps(verb)
    def chosen(*args: Any, store: str | None, schema: str | None, prefix: str, **rest: Any) -> Any:
        # An unset shell variable must not send writes against another, empty store.
        if store is not None and not store.strip():
            raise BadInput("--store is empty. Give a URL, or leave the option out.")
        return verb(*args, store=StoreChoice(store, schema, prefix), **rest)

    return chosen


def file_options(verb: Verb) -> Verb:
    """Gives the verb `format`, `encoding`, `decimal` and `date_format`."""
    options = (
        click.option(
            "--format",
            type=click.Choice(["jsonl", "json", "csv"], case_sensitive=False),
            help="If the file's name and first line do not tell.",
        ),
        click.option("--encoding", metavar="NAME", help="If it is neither UTF-8 nor UTF-16."),
        click.option(
            "--decimal",
            type=click.Choice([".", ","]),
            help="The decimal mark, for 1.234 and 1,234.",
        ),
        click.option(
            "--date-format", metavar="FORMAT", help="For 01/02/2031: DD/MM/YYYY or MM/DD/YYYY."
        ),
    )
    for option in reversed(options):
        verb = option(verb)
    return verb


def input_options(verb: Verb) -> Verb:
    """Gives the verb `format`, `encoding`, and the `reading` options of `RowCoercer`."""

    @file_options
    @click.option("--ignore-unknown", is_flag=True, help="Leave out fields that are not known.")
    @functools.wraps(verb)
    def with_reading(
        *, decimal: str | None, date_format: str | None, ignore_unknown: bool, **rest: Any
    ) -> Any:
        from counterfoil.files.dates import DateReader
        from counterfoil.files.scalars import NumberReader

        try:
            dates = DateReader(date_format)
        except ValueError as error:
            raise BadInput(f"--date-format: {error}.") from None
        reading = {
            "numbers": NumberReader(decimal),
            "dates": dates,
            "ignore_unknown": ignore_unknown,
        }
        return verb(reading=reading, **rest)

    return with_reading


@contextmanager
def input_file(
    path: str, format: str | None, encoding: str | None, ending: str
) -> Iterator["InputFile"]:
    """Open a verb's file. If it has bad rows, list them and end the error with `ending`."""
    from counterfoil.files import open_input

    with input_errors(ending), open_input(path, format=format, encoding=encoding) as file:
        yield file


@contextmanager
def input_errors(ending: str) -> Iterator[None]:
    from counterfoil.files import BadFile

    try:
        yield
    except BadFile as error:
        for problem in error.problems:
            note(problem)
        raise BadInput(f"{error} {ending}" if error.problems else str(error)) from None


json_option = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")

converter_option = click.option(
    "--converter",
    metavar="MODULE:ATTR",
    envvar="COUNTERFOIL_CONVERTER",
    show_envvar=True,
    help="Your workers' DataConverter or PayloadCodec.",
)


class Text(click.ParamType):  # type: ignore[type-arg]  # older clicks take no type argument
    """Text that is valid UTF-8, as a database requires."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return str(value.encode().decode())
        except UnicodeError:
            self.fail("it is not valid UTF-8.", param, ctx)


class Duration(click.ParamType):  # type: ignore[type-arg]  # older clicks take no type argument
    """A length of time, such as 90s, 15m or 1h30m."""

    name = "duration"

    def convert(self, value: Any, param: Any, ctx: Any) -> timedelta:
        if isinstance(value, timedelta):
            return value
        units = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
        part, text = r"([0-9]{1,6}(?:\.[0-9]{1,6})?) ?(ms|min|[smhdw]) ?", value.strip().lower()
        if not re.fullmatch(f"(?:{part}){{1,6}}", text):
            self.fail(f"{value!r} needs a number and a unit, as in 90s, 15m, 2h or 7d.", param, ctx)
        return timedelta(seconds=sum(float(n) * units[u] for n, u in re.findall(part, text)))


class Instant(click.ParamType):  # type: ignore[type-arg]  # older clicks take no type argument
    """An ISO 8601 time with its zone."""

    name = "time"

    def convert(self, value: Any, param: Any, ctx: Any) -> datetime:
        try:
            time = value if isinstance(value, datetime) else datetime.fromisoformat(value.upper())
            if time.utcoffset() is not None:
                return time.astimezone(UTC)
        except (ValueError, OverflowError):
            pass
        self.fail(f"{value!r} needs a date, a time and a zone: 2031-05-17T09:00Z.", param, ctx)
