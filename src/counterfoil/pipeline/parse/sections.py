"""Value types for a pipeline file and its settings, and a validation that finds every error."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

from counterfoil.pipeline.parse.problems import Location, ProblemReport, fold, quote, suggest

_NUMBER = r"([0-9]{1,9}(?:[.,][0-9]{1,9})?)"
_DURATION = re.compile(
    rf"P(?:{_NUMBER}W)?(?:{_NUMBER}D)?(?:T(?=.)(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?",
    re.IGNORECASE,
)
_LONGEST = timedelta(days=3650)


def refuse(message: str, fix: str) -> PydanticCustomError:
    return PydanticCustomError("refused", "{message}", {"message": message, "fix": fix})


def _duration(value: object) -> timedelta:
    match = _DURATION.fullmatch(str(value).strip())
    if not match or not any(match.groups()):
        raise refuse(
            f"{quote(value)} is not an ISO 8601 duration in weeks, days, hours, minutes or seconds",
            "Write it like PT30S, PT15M, PT8H or P2D.",
        )
    parts = (float((part or "0").replace(",", ".")) for part in match.groups())
    seconds = sum(n * unit for n, unit in zip(parts, (604800, 86400, 3600, 60, 1), strict=True))
    if not 0.001 <= seconds <= _LONGEST.total_seconds():
        raise refuse(f"{quote(value)} is zero or over ten years", "Give a duration in between.")
    return timedelta(seconds=seconds)


def one_of(*choices: str, **synonyms: str) -> tuple[BeforeValidator, WithJsonSchema]:
    """Annotations for a word from a list, in any letter case."""
    spellings = {choice: choice for choice in choices} | synonyms
    known = {fold(spelling): choice for spelling, choice in spellings.items()}

    def choose(value: object) -> str:
        if fold(value) not in known:
            raise refuse(f"unknown value {quote(value)}", suggest(value, choices))
        return known[fold(value)]

    listed = dict.fromkeys(case for s in spellings for case in (s, s.lower(), s.upper()))
    return BeforeValidator(choose), WithJsonSchema({"type": "string", "enum": list(listed)})


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Texts = Annotated[list[Text], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]
Count = Annotated[int, Field(ge=1)]
Duration = Annotated[
    timedelta, PlainValidator(_duration), WithJsonSchema({"type": "string", "pattern": "^[Pp]"})
]


class Section(BaseModel):
    """A mapping with known keys. Every key has a default, so that a wrong one can be left out."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        model_title_generator=lambda cls: cls.__name__.removesuffix("Section"),
    )

    @classmethod
    def spellings(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    def given(self) -> dict[str, Any]:
        """The keys that the file sets, in their usual spelling, with their values."""
        fields = type(self).model_fields
        names = (name for name in fields if name in self.model_fields_set)
        return {fields[name].alias or name: getattr(self, name) for name in names}

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else data
        known = {fold(key): key for key in cls.spellings()}
        result: dict[str, Any] = {}
        for key, value in data.items():
            spelling = known.get(fold(key))
            if spelling is None or (spelling != key and (spelling in data or spelling in result)):
                result[key] = value
            elif value is not None:
                result[spelling] = value
        return result


S = TypeVar("S", bound=Section)


def read_section(model: type[S], data: dict[str, Any], report: ProblemReport) -> S:
    """Reports each wrong value and takes it out of `data`, so that the rest can be checked."""
    while True:
        try:
            return model.model_validate(data)
        except ValidationError as invalid:
            errors = invalid.errors(include_url=False, include_input=False)
        for error in errors:
            report.error(error["loc"], *explain(error, model))
        # Removing a list's item shifts those after it, so the last error is handled first.
        if not any([_drop(data, error["loc"], report) for error in reversed(errors)]):  # noqa: C419
            return model()


def explain(error: Mapping[str, Any], model: type[BaseModel] | None) -> tuple[str, str]:
    """A pydantic error as a message and a fix. Neither holds a value that could be a secret."""
    at = error["loc"]
    key = next((part for part in reversed(at) if isinstance(part, str)), "the value")
    match error["type"]:
        case "extra_forbidden":
            keys = _keys_at(model, at[:-1])
            if fold(key) in map(fold, keys) and model and issubclass(model, Section):
                return f"the key {quote(key)} is repeated in another spelling", "Keep one of them."
            return f"unknown key {quote(key)}", suggest(key, keys, "Remove it.")
        case "missing":
            return f"the key {quote(key)} is missing", "Add it."
        case "refused":
            return f"{key}: {error['ctx']['message']}", error["ctx"]["fix"]
        case "model_type" | "dict_type":
            return f"{key}: expected a mapping", "Write `key: value` pairs, indented below it."
        case "list_type":
            return f"{key}: expected a list", "Write `[a, b]`, or one `- item` on each line."
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key}: {message[:1].lower()}{message[1:]}", "Correct the value."


def _keys_at(model: type[BaseModel] | None, at: Location) -> list[str]:
    for part in at:
        fields = model.model_fields.items() if model else ()
        for name, field in fields:
            if part in (name, field.alias):
                model = _model_in(field.annotation)
    return [field.alias or name for name, field in model.model_fields.items()] if model else []


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _drop(data: Any, at: Location, report: ProblemReport) -> bool:
    report.mark_refused(at)
    for depth, part in enumerate(at, 1):
        if isinstance(data, dict) and part not in data:
            part = next((key for key in data if fold(key) == fold(part)), part)
        try:
            inner = data[part]
        except (KeyError, IndexError, TypeError):
            return False
        if depth == len(at) or not isinstance(inner, dict | list):
            if at[0] == "steps" and depth == 2:
                data[part] = {}  # The later steps must keep their positions, to keep their lines.
            else:
                del data[part]
            return True
        data = inner
    return False
