"""The operator's console. Only this file can be imported without the `serve` extra."""

from collections.abc import Iterable
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING

from counterfoil.control.control import Control

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from counterfoil.control.console_app.access import RolesOf, UserOf

MAX_UPLOAD_BYTES = 50 * 1024 * 1024


def console(
    control: Control,
    *,
    user: "UserOf | None" = None,
    roles: "RolesOf" = ("read",),
    hosts: Iterable[str] | None = None,
    second_person: bool = False,
    temporal_ui: str | None = None,
    max_upload_bytes: int = MAX_UPLOAD_BYTES,
    upload_folder: str | PathLike[str] | None = None,
) -> "ASGIApp":
    """The console, as an ASGI app to mount under any path, behind your own sign-in.

    Args:
        control: What the console reads and decides through. Its store must be a SQL store.
        user: A function, sync or async, from a Starlette request to the name of whoever is signed
            in, or None. The name is kept with each decision. Without it, everybody is refused.
        roles: Which of `read`, `payloads`, `decide` and `administer` a user has: a function of the
            name, a mapping from names, or one collection for all. A user with none is refused.
        hosts: The host names under which the console is reached. By default, loopback and names
            without a dot.
        second_person: Whatever can repeat a write waits until another user approves it.
        temporal_ui: The address of the Temporal UI, for links to workflows.
        max_upload_bytes: The largest export that can be uploaded.
        upload_folder: Where an upload is kept while it is in use. Processes that serve one console
            must share it. By default, each has a temporary folder.

    Raises:
        ImportError: The `serve` extra is not installed.
        TypeError: `user` is not a function.
        ValueError: A role, a host, the address or the limit is wrong, or the store is not SQL.
    """
    if not all(map(find_spec, ("starlette", "jinja2", "python_multipart"))):
        raise ImportError("The console needs an extra. Run: pip install 'counterfoil[serve]'")
    from counterfoil.control.console_app.access import Access
    from counterfoil.control.console_app.app import create_app
    from counterfoil.control.console_app.site import Site
    from counterfoil.control.console_app.uploads import Uploads

    uploads = Uploads(upload_folder, max_upload_bytes)
    site = Site(control, uploads, second_person=second_person, temporal_ui=temporal_ui)
    return create_app(site, Access(user, roles, hosts))
