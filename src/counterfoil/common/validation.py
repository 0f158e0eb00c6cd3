"""Turns a pydantic validation error into short statements about fields."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pydantic import ValidationError


class FieldProblem(NamedTuple):
    """One thing that is wrong with a value.

    `path` and `check` are safe for a log. `message` may quote the value, if it comes from one of
    the user's own validators.
    """

    path: tuple[str | int, ...]
    check: str  # This is pydantic's name for the check that failed, such as `missing`.
    message: str

    @property
    def field(self) -> str:
        """The dotted path of the field, which is empty for the value as a whole."""
        return ".".join(map(str, self.path))


def field_problems(error: "ValidationError") -> list[FieldProblem]:
    """Each problem in `error`, worded to follow the name of its field."""
    problems = []
    for found in error.errors(include_input=False, include_url=False):
        message = found["msg"].removeprefix("Value error, ").replace("Input should", "it should", 1)
        if found["type"] == "missing":
            message = "it is missing"
        problems.append(FieldProblem(found["loc"], found["type"], message))
    return problems
