"""Who is asking, what they may do, and whether the request really comes from them."""

import hmac
import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from enum import StrEnum
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from counterfoil.common.text import printable, trimmed

UserOf = Callable[[Request], str | Awaitable[str | None] | None]
RolesOf = (
    Callable[[str], Iterable[str] | Awaitable[Iterable[str]]]
    | Mapping[str, Iterable[str]]
    | Iterable[str]
)

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_HOST = re.compile(r"(?P<name>[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?")
# Two names and the words between them must fit in a decision's `by`.
_MAX_NAME = 90


class Role(StrEnum):
    """Each role includes `READ`, and no other."""

    READ = "read"
    PAYLOADS = "payloads"
    DECIDE = "decide"
    ADMINISTER = "administer"


class Access:
    """The checks that every request passes. Each raises `HTTPException`."""

    def __init__(self, user: UserOf | None, roles: RolesOf, hosts: Iterable[str] | None) -> None:
        if user is not None and not callable(user):
            raise TypeError("user must be a function from a request to a name, or to None.")
        self._user = user
        self._roles = roles if callable(roles) or isinstance(roles, Mapping) else _known(roles)
        for given in roles.values() if isinstance(roles, Mapping) else ():
            _known(given)
        self._hosts = None if hosts is None else _host_names(hosts)

    def check_host(self, request: Request) -> None:
        """Refuse a site that has pointed its own name at this server. Such a name has a dot."""
        name = _host_name(request.headers.get("host", ""))
        if self._hosts is None:
            known = name in LOOPBACK or re.fullmatch(r"[a-z0-9_-]+", name) is not None
        else:
            known = name in self._hosts
        if not known:
            raise HTTPException(
                400,
                "The console does not answer at this address. If it should, whoever runs it must "
                "add the name to its hosts.",
            )

    async def identify(self, request: Request) -> tuple[str, frozenset[Role]]:
        name = await _result(self._user(request)) if self._user else None
        if not isinstance(name, str) or not name.strip():
            raise HTTPException(403, "You are not signed in. Sign in, then open this page again.")
        if callable(self._roles):
            roles = _known(await _result(self._roles(name)))
        elif isinstance(self._roles, Mapping):
            roles = _known(self._roles.get(name, ()))
        else:
            roles = self._roles
        if not roles:
            raise HTTPException(403, "You have no role in this console. Ask whoever runs it.")
        return trimmed(printable(name.strip()), _MAX_NAME), roles | {Role.READ}

    def check_origin(self, request: Request) -> None:
        """Refuse a form that the browser says was sent from another site, or another port."""
        headers = request.headers
        site, origin = headers.get("sec-fetch-site"), headers.get("origin")
        if site is not None:
            # A proxy may have changed Host, but only the browser sets this.
            own = site in ("same-origin", "none")
        else:
            own = origin is None or origin.partition("://")[2] == headers.get("host")
        if not own:
            raise HTTPException(403, "This form came from another site, so nothing was done.")


def form_token(cookie: str, user: str) -> str:
    """What a form must send back. Another site can read neither it nor the cookie."""
    return hmac.new(cookie.encode(), user.encode(), "sha256").hexdigest()


async def _result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def _known(roles: Iterable[str] | None) -> frozenset[Role]:
    given = {roles} if isinstance(roles, str) else set(roles or ())
    if unknown := given - set(Role):
        raise ValueError(f"{min(map(repr, unknown))} is not a role. Use {', '.join(Role)}.")
    return frozenset(map(Role, given))


def _host_name(host: str) -> str:
    found = _HOST.fullmatch(host.lower())
    return found["name"] if found else ""


def _host_names(hosts: Iterable[str]) -> frozenset[str]:
    names = frozenset(map(_host_name, [hosts] if isinstance(hosts, str) else hosts))
    if not names or "" in names:
        raise ValueError('hosts takes names with no scheme or path, as in ["ops.example.com"].')
    return names
