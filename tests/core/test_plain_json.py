import pytest
from temporalio.api.common.v1 import Payload, Payloads

from counterfoil.core.plain_json import head_for, json_in, json_payload_of
from counterfoil.temporal import wire


@pytest.mark.parametrize("size", [1, 2, 126, 127, 128, 129, 16383, 16384, 2**21 - 1, 2**21])
def test_bare_json_has_the_bytes_of_its_payload(size):
    data = b"1" * size
    serialized = json_payload_of(data).SerializeToString()

    assert head_for(size) + data == serialized
    assert json_in(serialized) == data


def test_other_payloads_are_packed_and_unpacked_as_they_are():
    plain = {"encoding": b"json/plain"}
    others = [
        Payload(),
        Payload(metadata=plain),
        Payload(metadata=plain | {"z": b"1"}, data=b"1"),
        Payload(metadata={"encoding": b"json/other"}, data=b"1"),
    ]
    packed = wire.pack("head", [b"[1]", *others])

    expected = [wire.json_payload("head"), json_payload_of(b"[1]"), *others]
    assert list(Payloads.FromString(packed.payload.data).payloads) == expected
    assert wire.unpack(packed) == ("head", expected[1:])
    assert wire.unpack_json(packed) == ("head", [b"[1]", *others])
