"""What the checks behind `counterfoil doctor` report."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """The result of one check, and what to do if it is not "ok"."""

    check: str
    level: Literal["ok", "warning", "failed"]
    message: str
    fix: str = ""
