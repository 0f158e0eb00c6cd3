"""The data converters that are measured, by name."""

import os
from collections.abc import Sequence
from dataclasses import replace

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from temporalio.api.common.v1 import Payload
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DataConverter, PayloadCodec

_CIPHER = AESGCM(bytes(32))


class Encryption(PayloadCodec):
    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            Payload(metadata={"encoding": b"binary/encrypted"}, data=_sealed(payload))
            for payload in payloads
        ]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        opened = (_CIPHER.decrypt(p.data[:12], p.data[12:], None) for p in payloads)
        return [Payload.FromString(data) for data in opened]


def _sealed(payload: Payload) -> bytes:
    nonce = os.urandom(12)
    return nonce + _CIPHER.encrypt(nonce, payload.SerializeToString(), None)


CONVERTERS = {
    "default": DataConverter.default,
    "pydantic": pydantic_data_converter,
    "codec": replace(DataConverter.default, payload_codec=Encryption()),
}
