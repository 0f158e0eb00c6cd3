"""One request of a signed-in user, and the pages and redirects that answer it."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from starlette.background import BackgroundTask
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from counterfoil.common.text import trimmed
from counterfoil.control.console_app.access import Role
from counterfoil.control.console_app.rendering import TEMPLATES
from counterfoil.control.console_app.site import Site

PAGE_SIZE = 50
MAX_REASON = 500


@dataclass
class Visit:
    site: Site
    request: Request
    user: str = ""
    roles: frozenset[Role] = frozenset()
    token: str = ""
    form: FormData = field(default_factory=FormData)

    def may(self, role: str) -> bool:
        return role in self.roles

    def require(self, role: Role) -> None:
        if role not in self.roles:
            raise HTTPException(403, f"This needs the role “{role}”, so nothing was done.")

    def query(self, name: str) -> str:
        return trimmed(self.request.query_params.get(name, "")).strip()

    def number(self, name: str) -> int:
        """A whole number in the URL. It is 0 if it is left out."""
        if not re.fullmatch(r"[0-9]{0,9}", text := self.query(name)):
            raise HTTPException(400, f"“{name}” in the address must be a whole number.")
        return int(text or 0)

    def choice(self, name: str, choices: Any) -> str:
        """A value in the URL that is one of `choices`, or is left out."""
        if (text := self.query(name)) and text not in choices:
            raise HTTPException(400, f"The address has a value for “{name}” that is not known.")
        return text

    def typed(self, name: str) -> str:
        value = self.form.get(name, "")
        return trimmed(value, len(value)) if isinstance(value, str) else ""

    def all_typed(self, name: str) -> list[str]:
        return [trimmed(value) for value in self.form.getlist(name) if isinstance(value, str)]

    @property
    def reason(self) -> str:
        return trimmed(self.typed("reason").strip(), MAX_REASON)

    def url(self, path: str = "", /, **query: Any) -> str:
        # A second slash at the start would make it the address of another host.
        root = quote(self.request.scope.get("root_path", "").strip("/"))
        given = urlencode({name: value for name, value in query.items() if value})
        return f"{'/' if root else ''}{root}/{path}{'?' if given else ''}{given}"

    def here(self, path: str | None = None, /, **changes: Any) -> str:
        """This page's address, with its path or some of its query changed."""
        query = {**self.request.query_params, "done": None, **changes}
        return self.url(self.request.path_params["path"] if path is None else path, **query)

    def page(self, template: str, /, status: int = 200, **values: Any) -> Response:
        html = TEMPLATES.get_template(f"{template}.html").render(visit=self, **values)
        return HTMLResponse(html, status)

    def redirect(self, path: str, /, then: BackgroundTask | None = None, **query: Any) -> Response:
        return RedirectResponse(self.url(path, **query), 303, background=then)


class Page(NamedTuple):
    """One address of the console, and the role that it needs."""

    method: str
    path: str
    handler: Callable[[Visit], Awaitable[Response]]
    role: Role = Role.READ
    takes_upload: bool = False
