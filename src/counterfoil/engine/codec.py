"""Turns payloads into the text that the store keeps, and back, through the user's payload codec.

Plain JSON is stored as it is, one value to a line. Anything else is `#` and a JSON array: the
namespace and workflow id that the converter was bound to, whether a codec ran, and the payloads
in base64.
"""

import base64
import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from temporalio.api.common.v1 import Payload, Payloads
from temporalio.converter import DataConverter, PayloadConverter, WorkflowSerializationContext

from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.plain_json import json_payload_of, serialized_list
from counterfoil.core.typed_converter import QuickConverter, quickened

Context = tuple[str, str | None]
"""The namespace and the workflow id for which a value is encoded."""


class StorageCodec:
    """Encodes what the store keeps as the user's data converter would encode it for Temporal.

    Attributes:
        is_portable: Whether a payload that was converted for one workflow can be read by any
            other. It cannot if the user's payload converter depends on the serialization context.
    """

    def __init__(self, converter: DataConverter) -> None:
        self.data_converter = converter
        # A payload codec may call a key service, so many values are best encoded at once.
        self.may_be_slow = converter.payload_codec is not None
        bound = self._bind(("default", "counterfoil"))
        self.is_portable = bound.payload_converter is converter.payload_converter
        self._quick = quickened(converter.payload_converter)
        # Whether a payload of plain JSON is stored as its own text.
        self.stores_json = self.is_portable and not self.may_be_slow
        # This gives the JSON of a value, or None if only `converter` can convert it.
        self.json_of: Callable[[Any], bytes | None] = lambda _: None
        if self.is_portable and type(self._quick) is QuickConverter:
            self.json_of = self._quick.write
        # Binding takes longer than most codecs, and all the items of a chunk have one context.
        self._bound = lru_cache(64)(self._bind)

    def converter(self, context: Context) -> PayloadConverter:
        return self._quick if self.is_portable else self._bound(context).payload_converter

    async def encode(self, values: Sequence[Any], context: Context) -> str:
        return await self.encode_payloads(self.converter(context).to_payloads(values), context)

    async def encode_payloads(self, payloads: Sequence[Payload], context: Context) -> str:
        codec = self.data_converter.payload_codec and self._bound(context).payload_codec
        if codec is not None:
            payloads = await codec.encode(payloads)
        elif self.is_portable and (text := _as_lines(payloads)) is not None:
            return text
        data = base64.b64encode(serialized_list(payloads)).decode()
        return f'{_head(*context, codec is not None)}"{data}"]'

    async def decode(self, text: str, types: Sequence[Any] | None = None) -> list[Any]:
        """The values in `text`, as `types` or else untyped. Raises `DecodeError`."""
        payloads, converter = await self.decode_payloads(text)
        return decode(converter, payloads, [None] * len(payloads) if types is None else types)

    async def decode_payloads(self, text: str) -> tuple[Sequence[Payload], PayloadConverter]:
        """The payloads in `text`, and the converter that can read them."""
        if not text.startswith("#"):
            lines = text.split("\n") if text else []
            return [_from_line(line) for line in lines], self._quick
        namespace, workflow_id, used_codec, data = json.loads(text[1:])
        bound = self._bound((namespace, workflow_id))
        payloads: Sequence[Payload] = Payloads.FromString(base64.b64decode(data)).payloads
        if used_codec:
            if bound.payload_codec is None:
                raise DecodeError("it was stored through a payload codec, and there is none here")
            payloads = await bound.payload_codec.decode(payloads)
        return payloads, self._quick if self.is_portable else bound.payload_converter

    def _bind(self, context: Context) -> DataConverter:
        namespace, workflow_id = context
        return self.data_converter.with_context(
            WorkflowSerializationContext(namespace, workflow_id or "")
        )


@lru_cache(64)
def _head(namespace: str, workflow_id: str | None, used_codec: bool) -> str:
    """The stored text up to the last item of its list."""
    return f"#{json.dumps([namespace, workflow_id, used_codec])[:-1]}, "


def size_of(encoded: str) -> int:
    """About how many bytes Temporal would carry for the stored text `encoded`."""
    if encoded.startswith("#"):
        return len(encoded) * 3 // 4
    return len(encoded) if encoded.isascii() else len(encoded.encode())


def _as_lines(payloads: Sequence[Payload]) -> str | None:
    """One line for each payload, or None if `_from_line` could not give them all back."""
    lines = []
    for payload in payloads:
        metadata = payload.metadata
        encoding = metadata.get("encoding") if len(metadata) == 1 else None
        if encoding == b"binary/null":
            lines.append("null")
        elif encoding == b"json/plain" and (line := as_line(payload.data)) is not None:
            lines.append(line)
        else:
            return None
    return "\n".join(lines)


def as_line(data: bytes) -> str | None:
    """The data of a plain JSON payload as stored text, if it can be read back from that."""
    try:
        line = data.decode()
    except UnicodeDecodeError:
        return None
    # The line `null` stands for None, which reaches no validator. JSON's own null does.
    fits = line and line != "null" and line[0] != "#" and "\n" not in line and "\0" not in line
    return line if fits else None


def _from_line(line: str) -> Payload:
    if line == "null":
        return Payload(metadata={"encoding": b"binary/null"})
    return json_payload_of(line.encode())
