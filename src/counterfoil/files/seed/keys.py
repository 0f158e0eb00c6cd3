"""Works out the id that a hand-written row names.

The id must be spelt exactly as the command spells it, or its record would prevent no repeat.
"""

import json
import re
from typing import Any, get_type_hints

from pydantic import ValidationError

from counterfoil.common.validation import field_problems
from counterfoil.core import ids
from counterfoil.core.definition import Definition
from counterfoil.files import BadRow, Row, jsons
from counterfoil.files.coercion import RowCoercer
from counterfoil.files.rows import quoted
from counterfoil.files.schemas import adapter_for, schemas_for

_AS_A_SPREADSHEET_ROUNDS = re.compile(r"\d([.,]\d+)?E\+\d\d")
_A_FORMATTED_WHOLE_NUMBER = re.compile(r"\d+[.,]0+|[1-9]\d{0,2}(,\d{3})+(\.0+)?")


class KeyType:
    """Spells a key as its command would: `007` is 7 if the field is a number."""

    def __init__(self, definition: Definition, reading: dict[str, Any]) -> None:
        key = definition.key
        self._name = definition.name
        self._paths = () if callable(key) else (key,) if isinstance(key, str) else key
        self._parts = [_KeyPart(_type_at(definition, path), reading) for path in self._paths]
        if isinstance(key, str) and not self._parts[0].is_scalar:
            self._parts = []  # The one field may be a list, with any number of parts.
        self._is_text = len(self._parts) == 1 and self._parts[0].is_text

    def spell(self, command_id: str) -> str:
        # An id with one colon and no escape has one part, and text has only one spelling.
        if not self._parts or (
            self._is_text and command_id.count(":") == 1 and "%" not in command_id
        ):
            return command_id
        texts = ids.key_of(command_id)
        if len(texts) != len(self._parts):
            one = len(self._parts) == 1
            fix = "an id spells its ':' as %3A" if one else "give it as a JSON list"
            raise ValueError(f"of {self._name} is ({', '.join(self._paths)}): {fix}")
        key = [part.read(text) for part, text in zip(self._parts, texts, strict=True)]
        return ids.command_id(self._name, key)


class _KeyPart:
    """Reads one part of a key as the type of its field."""

    def __init__(self, kind: Any, reading: dict[str, Any]) -> None:
        self.is_text = kind is str
        self._adapter = None if self.is_text else adapter_for(kind)
        [schema], shared = schemas_for([kind])
        whole = {"type": "object", "properties": {"key": schema}} | shared
        self._coercer = RowCoercer(whole, **reading)
        kinds = {option.get("type") for option in self._coercer.options(schema)}
        self.is_scalar = not kinds & {None, "array"}

    def read(self, text: str) -> Any:
        if self._adapter is None:
            return text
        try:
            value = self._coercer.shape(Row(0, {"key": text}, from_csv=True))["key"]
            return self._adapter.validate_json(json.dumps(value))
        except BadRow as bad:
            raise ValueError(bad.problem) from None
        except ValidationError as error:
            why = field_problems(error)[0].message
            raise ValueError(f"{quoted(text)} does not fit: {why}") from None


def _type_at(definition: Definition, path: str) -> Any:
    """The annotation of the field that `path` names, or `Any` if there is none to be found."""
    names, given = path.split("."), [parameter.name for parameter in definition.parameters]
    try:
        kind = definition.arg_types[given.index(names.pop(0)) if names[0] in given else 0]
        for name in names:
            kind = get_type_hints(kind)[name]
    except (LookupError, NameError, TypeError):
        return Any
    return kind


def named_id(row: Row, name: str, given: dict[str, Any], typed: KeyType | None) -> str | None:
    """The id from the row's `id` or `key`, or None if it has neither. Raises `BadRow`."""
    named = set()
    for field in sorted(given.keys() & {"id", "key"}):
        key = ids.key_of(given["id"]) if field == "id" else given["key"]
        try:
            if row.from_csv and field == "key":
                key = _key_cell(str(key))
            if isinstance(key, float):
                raise ValueError("is a number with a fraction: put it in quotes")
            command_id = ids.command_id(name, key)
            if field == "id" and command_id != given["id"]:
                raise ValueError("holds a '%', which an id spells %25")
            named.add(spelt := typed.spell(command_id) if typed else command_id)
            as_written = row.from_csv and field == "key" and spelt == command_id
            if as_written and _A_FORMATTED_WHOLE_NUMBER.fullmatch(given["key"]):
                raise ValueError(
                    f"{given['key']} may be a whole number that a spreadsheet has formatted. Write "
                    "its digits alone, or if it is text, give the row an id in place of a key"
                )
        except ValueError as error:
            raise BadRow(row.line, f"the key {error}", field) from None
    if len(named) > 1:
        raise BadRow(row.line, "its id and its key disagree")
    return named.pop() if named else None


def check_not_rounded(cell: str) -> str:
    """`cell`, unless a spreadsheet has taken its id for a number. Raises `ValueError`."""
    if _AS_A_SPREADSHEET_ROUNDS.fullmatch(cell):
        raise ValueError(f"{cell} was rounded by a spreadsheet: format its column as text")
    return cell


def _key_cell(cell: str) -> Any:
    check_not_rounded(cell)
    try:
        return jsons.parse(cell) if cell.startswith("[") else cell
    except ValueError as error:
        raise ValueError(f"begins like a JSON list, but {error}") from None
