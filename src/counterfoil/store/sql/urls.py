"""Reads the URL of a store. No error of this module quotes the URL, which may hold a password."""

import re
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

NEEDS_PSYCOPG = "A PostgreSQL store needs psycopg: install Counterfoil with its `postgres` extra."
_EXAMPLES = "Use sqlite:///effects.db or postgresql://user:password@host/database."
_NOT_A_URL = f"The store is not a database URL. {_EXAMPLES}"
_DRIVER = "postgresql+psycopg"
_POSTGRES_SCHEME = re.compile(r"\Apostgres(ql)?(\+\w+)?://", re.IGNORECASE)
_KEYWORD_FORM = re.compile(r"\s*\w+\s*=")
# SQLAlchemy takes an "@" in the query for the end of a password.
_AT_SIGN_IN_QUERY = re.compile(r"[^:]+://[^@?]*\?[^@]*=[^@]*@[^/]*\Z")


class Location(NamedTuple):
    """Where a store is. `name` is safe to show, and `arguments` are for the driver."""

    url: sa.URL
    name: str
    arguments: dict[str, str]


def locate(target: str | sa.URL) -> Location:
    """Read a SQLAlchemy URL, or anything that libpq takes. Raises `ValueError`."""
    url = None
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(target)
    if isinstance(target, str) and _is_for_libpq(target, url):
        return _read_with_libpq(_POSTGRES_SCHEME.sub("postgresql://", target))
    if url is None:
        raise ValueError(_NOT_A_URL)
    backend = url.drivername.partition("+")[0].lower()
    if backend in ("postgres", "postgresql"):
        _require_encoded_password(url.host or "")
        url = url.set(drivername=_DRIVER)
    elif backend != "sqlite":
        raise ValueError(f"A store cannot be kept in {backend}. {_EXAMPLES}")
    elif url.database in (None, "", ":memory:") or "uri" in url.query:
        raise ValueError(f"A SQLite store must be a file, so that it outlives a crash. {_EXAMPLES}")
    else:
        # The path is made absolute, so that a change of directory cannot open a second store.
        path = Path(url.database or "").expanduser().absolute()
        url = sa.URL.create("sqlite", database=str(path))
    return Location(url, url.set(query={}).render_as_string(hide_password=True), {})


def _is_for_libpq(text: str, url: sa.URL | None) -> bool:
    """Whether `text` is a form that SQLAlchemy refuses or misreads, such as a list of hosts."""
    if not _POSTGRES_SCHEME.match(text):
        return bool(_KEYWORD_FORM.match(text))
    return url is None or bool(re.search("[,%]", url.host or "") or _AT_SIGN_IN_QUERY.match(text))


def _read_with_libpq(text: str) -> Location:
    try:
        import psycopg
    except ImportError:
        raise ValueError(NEEDS_PSYCOPG) from None
    try:
        given = {k: str(v) for k, v in psycopg.conninfo.conninfo_to_dict(text).items()}
    except (psycopg.Error, UnicodeError):
        raise ValueError(_NOT_A_URL) from None
    hosts, ports = given.get("host", ""), given.get("port", "")
    _require_encoded_password(hosts + given.get("dbname", ""))
    if not re.fullmatch(r"[\d,]*", ports):
        raise ValueError(_NOT_A_URL)
    servers = zip_longest(hosts.split(","), ports.split(","), fillvalue="")
    place = ",".join(f"{host}:{port}" if port else host for host, port in servers)
    user = f"{given['user']}@" if "user" in given else ""
    name = f"{_DRIVER}://{user}{place}/{given.get('dbname', '')}"
    return Location(sa.URL.create(_DRIVER), name, given)


def _require_encoded_password(after_password: str) -> None:
    """An "@" here means that part of the password was read as the host, and would be shown."""
    if "@" in after_password.lstrip("@"):
        raise ValueError(
            "The store is not a database URL. In its password, write @ as %40 and / as %2F."
        )
