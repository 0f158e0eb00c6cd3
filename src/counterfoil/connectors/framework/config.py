"""Frozen settings, and the errors that say what is wrong with them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from counterfoil.common.suggestions import closest
from counterfoil.common.validation import field_problems
from counterfoil.core.fingerprint import canonical, fingerprint


@dataclass(frozen=True)
class ConfigProblem:
    """One mistake. `path` leads to it by the keys that the user typed."""

    path: tuple[str | int, ...]
    message: str

    def __str__(self) -> str:
        where = ".".join(str(part) for part in self.path)
        return f"{where}: {self.message}" if where else self.message

    def under(self, *keys: str) -> "ConfigProblem":
        """The same mistake, with `keys` at the front of its path."""
        return ConfigProblem((*keys, *self.path), self.message)


class ConfigError(ValueError):
    """A binding, a connection or an operation is set up wrongly. Nothing was sent.

    Args:
        problems: One message for each mistake.

    Attributes:
        problems: The mistakes, each with a `message` and the `path` of keys that leads to it.
    """

    def __init__(self, *problems: ConfigProblem | str) -> None:
        self.problems = tuple(ConfigProblem((), p) if isinstance(p, str) else p for p in problems)
        super().__init__("; ".join(str(problem) for problem in self.problems))


class Config(BaseModel):
    """Settings that are frozen, refuse unknown keys, and read `snake_case` or `camelCase`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        validate_by_alias=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    # These fields do not affect where a write goes, so `digest_of` leaves them out.
    _tuning: ClassVar[tuple[str, ...]] = ("resend_within", "settle")


class ProviderConfig(Config):
    """What a pipeline file may say about a binding."""

    connection: str | None = Field(None, description="The name of a connection")


class Connection(Config):
    """Where a provider is and how to sign in: runtime settings, apart from the steps."""

    _tuning: ClassVar[tuple[str, ...]] = ("timeout", "max_concurrency", "ca_file")

    timeout: float = Field(30, gt=0, description="Seconds that one call may take")
    max_concurrency: int = Field(16, ge=1, le=10_000, description="Calls in flight at once")


Model = TypeVar("Model", bound=Config)


def read_config(model: type[Model], given: Config | Mapping[str, Any] | None, *under: str) -> Model:
    """Check settings, and report every mistake in one `ConfigError`."""
    try:
        return model.model_validate({} if given is None else given)
    except ValidationError as error:
        found = problems_of(error, model.model_fields)
    # Raising outside the `except` block drops pydantic's error, which may hold secret values.
    raise ConfigError(*(problem.under(*under) for problem in found))


def digest_of(*parts: Config | str) -> str:
    """A hash of the settings that decide where a write goes. A secret counts by its reference.

    Defaults are left out, so that a release may add a setting.
    """
    plain = [
        part.model_dump(exclude=set(part._tuning), exclude_defaults=True)
        if isinstance(part, Config)
        else part
        for part in parts
    ]
    return fingerprint(canonical(plain, str))[:19]


def problems_of(error: ValidationError, known: Iterable[str] = ()) -> list[ConfigProblem]:
    """Convert pydantic's error to problems that do not quote the values."""
    problems = []
    for path, check, message in field_problems(error):
        if check == "extra_forbidden":
            message = "unknown key" + (suggest(str(path[0]), known) if len(path) == 1 else "")
        elif check == "missing":
            message = "this key is required"
        problems.append(ConfigProblem(path, message))
    return problems


def suggest(typed: str, known: Iterable[str]) -> str:
    """Return a "did you mean" hint, or else the known names, to end an error message with."""
    names = sorted(set(known))
    if close := closest(typed, names):
        return f" (did you mean {close!r}?)"
    return f" (known: {', '.join(names) or 'none'})"
