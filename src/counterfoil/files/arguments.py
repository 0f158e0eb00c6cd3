"""Turns a row into a command's arguments, checked as its worker will check them."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition
from counterfoil.core.errors import InvalidCommand
from counterfoil.core.plain_json import Arguments as Sent
from counterfoil.core.plain_json import as_payloads
from counterfoil.core.typed_converter import quickened
from counterfoil.engine.inputs import defaults
from counterfoil.engine.inputs.comparing import differing_fields
from counterfoil.engine.inputs.reading import CommandInput, json_reader, same_meaning
from counterfoil.files.coercion import RowCoercer
from counterfoil.files.rows import BadRow, Row
from counterfoil.files.schemas import protobuf_message, schemas_for
from counterfoil.files.values import TypedValue, ValueType, as_written
from counterfoil.temporal.workflow.chunks import MAX_ITEM_BYTES


class Checked(NamedTuple):
    """A good row. `sent` is what is sent, and `args` are what the command will receive."""

    id: str
    fingerprint: str
    args: Sequence[Any]
    sent: Sent
    own_key: str | None = None

    @property
    def payloads(self) -> Sequence[Payload]:
        return as_payloads(self.sent)


class Arguments:
    """Reads rows for one command.

    A row is the command's one argument, or else it names the parameters or lists them in order.
    `reading` has the options of `RowCoercer`. Without `hashed`, a row's fingerprint may be empty.
    """

    def __init__(
        self,
        definition: Definition,
        converter: PayloadConverter,
        *,
        hashed: bool = True,
        **reading: Any,
    ) -> None:
        self._hashed = hashed
        self._definition = definition
        self._converter = converter = quickened(converter)
        self._names = [parameter.name for parameter in definition.parameters]
        self._types = [ValueType(kind, converter) for kind in definition.arg_types]
        schemas, shared = schemas_for(definition.arg_types)
        required = [p.name for p in definition.parameters if p.default is inspect.Parameter.empty]
        fields = dict(zip(self._names, schemas, strict=True))
        by_name = {"type": "object", "properties": fields, "required": required}
        self._by_name = RowCoercer(by_name | shared, **reading)
        self._whole = None
        if len(schemas) == 1:
            options = self._by_name.options(schemas[0])
            if any(option.get("type") in ("object", None) for option in options):
                self._whole = RowCoercer(schemas[0] | shared, **reading)
        self._read_json = None
        is_json = len(schemas) == 1 and protobuf_message(definition.arg_types[0]) is None
        if is_json and not hashed and not callable(definition.key):
            self._read_json = json_reader(definition, converter)

    @property
    def fields(self) -> list[str]:
        """The names by which a CSV file's header is known."""
        key = self._definition.key
        keys = [] if callable(key) else [key] if isinstance(key, str) else key
        return (self._whole or self._by_name).fields or [name.split(".")[0] for name in keys]

    def check(self, row: Row) -> Checked:
        """The row's id and its payloads, which hold the row as written. Raises `BadRow`."""
        if self._read_json is not None and (checked := self._check_json(row, self._read_json)):
            return checked
        # What held for one row is likely to hold for the next.
        self._read_json = None
        return self._identify(row.line, self._values(row))

    def _check_json(self, row: Row, read: Callable[[bytes], Any]) -> Checked | None:
        """A good row of one argument, with no `Payload` made. Any other row is left to `check`."""
        with suppress(Exception):
            data = as_written(self._given(row)[self._names[0]])
            args = [read(data)]
            if len(data) < MAX_ITEM_BYTES // 2 and not defaults.has_a_factory(args[0]):
                return Checked(self._definition.command_id(args), "", args, data)
        return None

    def plain(self, row: Row) -> Any:
        """The checked input, ready for `Control.redo`: a list if there are several parameters."""
        values = self._values(row)
        self._identify(row.line, values)
        plain = [value.for_converter for value in values]
        return plain[0] if len(self._names) == 1 else plain

    def are_same(self, one: Sequence[Payload], other: Sequence[Payload]) -> bool:
        """Whether two inputs whose fingerprints differ would still count as the same write."""
        old, new = (CommandInput(self._definition, self._converter, p) for p in (one, other))
        try:
            return not differing_fields(old, new)
        except (DecodeError, InvalidCommand):
            return False

    def _values(self, row: Row) -> list[TypedValue]:
        """The arguments to send. Those that the row leaves out at the end stay left out."""
        given, values = self._given(row), []
        for parameter, kind in zip(self._definition.parameters, self._types, strict=True):
            name = parameter.name
            if name in given:
                values.append(kind.check(given.pop(name), row.line, [] if self._whole else [name]))
            elif parameter.default is inspect.Parameter.empty:
                raise BadRow(row.line, "it is missing", name)
            # Arguments go by position, so a gap needs its default. So does a batch's lone argument.
            elif given or len(self._names) == 1:
                values.append(self._default(row.line, parameter))
        return values

    def _given(self, row: Row) -> dict[str, Any]:
        """The coerced JSON of each argument that the row gives, by its parameter's name."""
        value, names = row.value, self._names
        if self._whole is not None:
            # An untyped parameter that is itself the key is named by its column.
            named = isinstance(value, dict) and [*value] == names == [self._definition.key]
            return {names[0]: value[names[0]] if named else self._whole.shape(row)}
        if not isinstance(value, dict):
            listed = [value] if len(names) == 1 else value
            if not isinstance(listed, list) or len(listed) > len(names):
                problem = f"a row must name ({', '.join(names)}), or list them in that order"
                raise BadRow(row.line, problem)
            row = row._replace(value=dict(zip(names, listed, strict=False)))
        coerced: dict[str, Any] = self._by_name.shape(row)
        return coerced

    def _default(self, line: int, parameter: inspect.Parameter) -> TypedValue:
        kind = self._definition.arg_types[self._names.index(parameter.name)]
        try:
            [payload] = self._converter.to_payloads([parameter.default])
            # A secret would arrive masked, and a validator may change the value.
            intact = same_meaning(decode(self._converter, [payload], [kind])[0], parameter.default)
        except Exception:
            intact = False
        if not intact:
            raise BadRow(line, "its default cannot be sent, so give it a value", parameter.name)
        return TypedValue(parameter.default, payload, parameter.default)

    def _identify(self, line: int, values: list[TypedValue]) -> Checked:
        definition, key = self._definition, self._definition.key
        payloads, args = [value.payload for value in values], [value.decoded for value in values]
        if sum([payload.ByteSize() for payload in payloads]) > MAX_ITEM_BYTES:
            raise BadRow(line, f"the input is over the limit of {MAX_ITEM_BYTES:,} bytes")
        key_field = key if isinstance(key, str) else None
        given = CommandInput(definition, self._converter, payloads, args)
        try:
            command_id, fingerprint, own_key = (
                given.identify() if self._hashed else given.identify_by_key()
            )
            # A file can afford this check for every row, so it also finds a key that is hashed.
            if given.generated and definition.command_id(given.decode()) != command_id:
                problem = (
                    "its key comes from a default that is new each time, so a second run would "
                    "write again. Give the key in the row"
                )
                raise BadRow(line, problem, key_field)
        except InvalidCommand as error:
            problem = error.message.removeprefix(f"{definition.name} was not run: ")
            about_key = problem.startswith(("its key", "key="))
            raise BadRow(line, problem, key_field if about_key else None) from None
        sent = given.json or payloads
        return Checked(command_id, fingerprint, definition.complete(args), sent, own_key)
