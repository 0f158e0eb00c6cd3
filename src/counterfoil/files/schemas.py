"""Describes the user's types in JSON Schema, which tells `RowCoercer` how to read text."""

from collections.abc import Iterable, Sequence
from types import NoneType, UnionType
from typing import Any, Union, cast, get_args, get_origin

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from pydantic import PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

ALIASES = "x-aliases"
"""In an object's schema, maps each other name that a field is accepted under to its property."""
OWN_PARSER = "x-own-parser"
"""Marks a value that the user's own code reads before its type is checked."""


def adapter_for(kind: Any) -> TypeAdapter[Any] | None:
    """Pydantic's adapter for a type, or None if only the data converter can read that type."""
    try:
        return TypeAdapter(Any if kind is None else kind)
    except PydanticUserError:
        return None


def schema_of(adapters: Iterable[TypeAdapter[Any] | None]) -> tuple[list[Any], dict[str, Any]]:
    """The schema of each type, and the definitions that they refer to."""
    given = [(i, "validation", a or TypeAdapter(Any)) for i, a in enumerate(adapters)]
    schemas, shared = TypeAdapter.json_schemas(given, schema_generator=_Generator)  # type: ignore[arg-type]
    return [schemas[index, "validation"] for index in range(len(given))], shared


def schemas_for(kinds: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """As `schema_of`, for types that may also be protobuf messages."""
    schemas, shared = schema_of(map(adapter_for, kinds))
    for index, kind in enumerate(kinds):
        if message := protobuf_message(kind):
            schemas[index] = _protobuf_schema(message)
    return schemas, shared


def protobuf_message(kind: Any) -> Descriptor | None:
    """The descriptor of `kind`, if it is a protobuf message or an optional one."""
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    match [option for option in options if option is not NoneType]:
        case [type() as only] if issubclass(only, Message):
            return cast(Descriptor, only.DESCRIPTOR)
    return None


def _protobuf_schema(message: Descriptor, within: tuple[Descriptor, ...] = ()) -> dict[str, Any]:
    """The schema of a protobuf message. Protobuf's own parser reads what this leaves open."""
    if message in within or message.full_name.startswith("google.protobuf."):
        return {}
    if message.GetOptions().map_entry:
        return {"type": "object"}
    fields = {field.name: _protobuf_field(field, (*within, message)) for field in message.fields}
    aliases = {field.json_name: field.name for field in message.fields}
    return {"type": "object", "properties": fields, ALIASES: aliases}


def _protobuf_field(field: FieldDescriptor, within: tuple[Descriptor, ...]) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    if field.message_type is not None:
        schema = _protobuf_schema(field.message_type, within)
    elif field.type == field.TYPE_BOOL:
        schema = {"type": "boolean"}
    elif field.cpp_type not in (field.CPPTYPE_STRING, field.CPPTYPE_ENUM):
        is_float = field.type in (field.TYPE_DOUBLE, field.TYPE_FLOAT)
        schema = {"type": "number" if is_float else "integer", OWN_PARSER: True}
    # Only a repeated field has a list for its default, in every version of protobuf.
    is_list = field.default_value == [] and schema != {"type": "object"}
    return {"type": "array", "items": schema} if is_list else schema


class _Generator(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "decimal"}

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        return super().function_before_schema(schema) | _own_parser(schema)

    def function_wrap_schema(self, schema: Any) -> JsonSchemaValue:
        return super().function_wrap_schema(schema) | _own_parser(schema)

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return super().model_schema(schema) | _aliases(schema)

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        return super().dataclass_schema(schema) | _aliases(schema)

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return super().typed_dict_schema(schema) | _aliases(schema)

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}

    def emit_warning(self, kind: Any, detail: str) -> None:
        """The schema is only a guide to reading text, so what it leaves out does not matter."""


def _own_parser(schema: Any) -> dict[str, Any]:
    module = getattr(schema["function"]["function"], "__module__", None) or ""
    return {} if module.startswith(("pydantic.", "counterfoil.")) else {OWN_PARSER: True}


def _aliases(schema: Any) -> dict[str, Any]:
    """Every name that pydantic accepts for a field. Its own JSON Schema lists only one."""
    by_name = schema.get("config", {}).get("validate_by_name")
    while "schema" in schema:
        schema = schema["schema"]
    fields = schema.get("fields", {})
    if isinstance(fields, list):
        fields = {field["name"]: field for field in fields}
    aliases: dict[str, str | None] = {}
    for name, field in fields.items():
        if (alias := field.get("validation_alias")) is None:
            continue
        # An alias is a name, a path into the input, or a list of paths to choose from.
        paths = [[alias]] if isinstance(alias, str) else alias
        paths = paths if isinstance(paths[0], list) else [paths]
        listed = next((path[0] for path in paths if len(path) == 1), name)
        aliases |= {path[0]: listed if len(path) == 1 else None for path in paths}
        if by_name:
            aliases[name] = listed
    return {ALIASES: aliases} if aliases else {}
