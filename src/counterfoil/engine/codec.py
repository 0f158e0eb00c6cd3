"""Values to stored text and back, through the user's own converter and codec.

Plain JSON is stored as it is, one value to a line. Anything else is `#` and a JSON array: the
namespace and workflow id that the converter was bound to, whether a codec ran, and the payloads
in base64.
"""

import base64
import json
from collections.abc import Sequence
from typing import Any

from temporalio.api.common.v1 import Payload, Payloads
from temporalio.converter import DataConverter, PayloadConverter, WorkflowSerializationContext

from counterfoil.core.decoding import DecodeError, decode

Context = tuple[str, str | None]
"""A namespace and a workflow id."""


class StorageCodec:
    def __init__(self, converter: DataConverter) -> None:
        self.data_converter = converter
        bound = converter.with_context(WorkflowSerializationContext("default", "counterfoil"))
        self._plain = (
            converter.payload_codec is None
            and bound.payload_converter is converter.payload_converter
        )

    def converter(self, context: Context) -> PayloadConverter:
        return (self.data_converter if self._plain else self._bound(context)).payload_converter

    async def encode(self, values: Sequence[Any], context: Context) -> str:
        return await self.encode_payloads(self.converter(context).to_payloads(values), context)

    async def encode_payloads(self, payloads: Sequence[Payload], context: Context) -> str:
        if self._plain and (text := _as_lines(payloads)) is not None:
            return text
        codec = self._bound(context).payload_codec
        if codec is not None:
            payloads = await codec.encode(payloads)
        data = base64.b64encode(Payloads(payloads=payloads).SerializeToString()).decode()
        return "#" + json.dumps([*context, codec is not None, data])

    async def decode(self, text: str, types: Sequence[Any] | None = None) -> list[Any]:
        """The values in `text`, as `types` or else untyped. Raises `DecodeError`."""
        payloads, converter = await self.decode_payloads(text)
        return decode(converter, payloads, [None] * len(payloads) if types is None else types)

    async def decode_payloads(self, text: str) -> tuple[Sequence[Payload], PayloadConverter]:
        if not text.startswith("#"):
            lines = text.split("\n") if text else []
            return [_from_line(line) for line in lines], self.data_converter.payload_converter
        namespace, workflow_id, coded, data = json.loads(text[1:])
        bound = self._bound((namespace, workflow_id))
        payloads: Sequence[Payload] = Payloads.FromString(base64.b64decode(data)).payloads
        if coded:
            if bound.payload_codec is None:
                raise DecodeError("it was stored through a payload codec, and there is none here")
            payloads = await bound.payload_codec.decode(payloads)
        return payloads, bound.payload_converter

    def _bound(self, context: Context) -> DataConverter:
        namespace, workflow_id = context
        return self.data_converter.with_context(
            WorkflowSerializationContext(namespace, workflow_id or "")
        )


def size_of(sealed: str) -> int:
    """About how many bytes Temporal would have to carry."""
    if sealed.startswith("#"):
        return len(sealed) * 3 // 4
    return len(sealed) if sealed.isascii() else len(sealed.encode())


def _as_lines(payloads: Sequence[Payload]) -> str | None:
    lines = []
    for payload in payloads:
        metadata, data = payload.metadata, payload.data
        encoding = metadata.get("encoding") if len(metadata) == 1 else None
        if encoding == b"binary/null":
            data = b"null"
        elif encoding != b"json/plain" or data[:1] in (b"", b"#") or b"\n" in data or 0 in data:
            return None
        lines.append(data)
    try:
        return b"\n".join(lines).decode()
    except UnicodeDecodeError:
        return None


def _from_line(line: str) -> Payload:
    if line == "null":
        return Payload(metadata={"encoding": b"binary/null"})
    return Payload(metadata={"encoding": b"json/plain"}, data=line.encode())
