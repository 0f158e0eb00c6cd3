import hashlib
import json
import random
import time
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from counterfoil.core.errors import InvalidCommand
from counterfoil.delay.model.ids import Route
from counterfoil.delay.model.operations import Cancel, Custom, Replay, Reschedule, Schedule
from counterfoil.delay.model.prepared import (
    MAX_BYTES,
    Mechanism,
    NativeDelivery,
    PreparedCommand,
    load,
)
from counterfoil.delay.model.receipts import CommandQueuedReceipt

NOON = datetime(2030, 1, 2, 12, 0, 0, 1, tzinfo=UTC)
DAY = timedelta(days=1)
GOLDEN = (Path(__file__).parent / "golden" / "prepared-v1.txt").read_bytes().splitlines()


def prepared(operation, **options):
    return PreparedCommand(
        command_id="orders/0/r1",
        message_id="orders/0/remind:A-1001",
        retry_until=NOON - DAY,
        operation=operation,
        **options,
    )


def one_of_each():
    return [
        prepared(Schedule("remind", "sealed", NOON)),
        prepared(Schedule("remind", "sealed", NOON, NOON + DAY, "café"), by="shop", reason="a\nb"),
        prepared(Cancel()),
        prepared(Cancel(3)),
        prepared(Reschedule(NOON, NOON + DAY, 2)),
        prepared(Replay(1)),
        prepared(Custom("snooze", {"days": 2, "note": "é", "loud": True, "until": None})),
        NativeDelivery(
            command_id="orders/native/r1",
            message_id="orders/native/remind:r1",
            retry_until=NOON - DAY,
            operation=Schedule("remind", "sealed", NOON),
            mechanism=Mechanism.TEMPORAL,
        ),
    ]


def framed(canonical):
    return f"cfd1.{hashlib.sha256(canonical.encode()).hexdigest()}.{canonical}"


def test_version_1_bytes_never_change():
    assert [each.to_bytes() for each in one_of_each()] == GOLDEN
    assert [load(line) for line in GOLDEN] == one_of_each()


def test_message_ids_never_change():
    assert Route("remind", "orders").message_id("A-1001") == "orders/0/remind:A-1001"
    assert Route("a.b", "eu/1").message_id("é /:") == "eu%2F1/0/a.b:%C3%A9%20%2F%3A"
    spread = Route("remind", "orders", partitions=8)
    assert [spread.message_id(str(n)).split("/")[1] for n in range(8)] == list("21732766")


def test_the_same_instant_in_another_zone_gives_the_same_bytes():
    elsewhere = NOON.astimezone(timezone(timedelta(hours=5, minutes=45)))
    assert prepared(Reschedule(elsewhere)).to_bytes() == prepared(Reschedule(NOON)).to_bytes()


def test_bytes_saved_by_an_editor_read_as_the_clean_ones():
    assert load(b"\xef\xbb\xbf" + GOLDEN[0] + b"\r\n\r\n") == load(GOLDEN[0].decode())


def test_every_changed_byte_is_refused():
    for index in range(len(GOLDEN[1])):
        damaged = bytearray(GOLDEN[1])
        damaged[index] ^= 1
        with pytest.raises(InvalidCommand):
            load(damaged)


def test_an_unknown_version_says_to_upgrade():
    with pytest.raises(InvalidCommand, match=r"version 2.*Upgrade"):
        load(b"cfd2" + GOLDEN[0][4:])


@pytest.mark.parametrize(
    "operation",
    [
        lambda: Schedule("remind", "x", datetime(2030, 1, 1)),
        lambda: Schedule("remind", "x", NOON, NOON - DAY),
        lambda: Schedule("remind", "x", NOON, NOON),
        lambda: Reschedule(NOON, datetime(2031, 1, 1)),
        lambda: Reschedule(datetime.max.replace(tzinfo=UTC)),
    ],
)
def test_a_time_with_no_zone_or_an_expiry_before_delivery_is_refused(operation):
    with pytest.raises(InvalidCommand, match="INVALID_DELIVERY_WINDOW"):
        operation()


def test_size_and_nesting_are_refused_quickly():
    started = time.monotonic()
    with pytest.raises(InvalidCommand, match="limit is"):
        prepared(Schedule("remind", "x" * MAX_BYTES, NOON))
    with pytest.raises(InvalidCommand, match="at most"):
        load(b" " * (20 * MAX_BYTES))
    with pytest.raises(InvalidCommand, match="malformed"):
        load(framed("[" * 500_000))
    assert time.monotonic() - started < 30


def test_fuzzed_bytes_are_refused_or_read_back_exactly():
    rng = random.Random(6)
    values = [None, True, 0, -1, 1, 2**70, 1.5, float("nan"), "", "\0", "\ud800", "a/0/b", [], {}]
    values += ["cancel", "schedule", "temporal", "orders/native/x", {"a": {}}, ["a"], "x" * 900]
    read = 0
    for _ in range(6000):
        document = json.loads(rng.choice(GOLDEN)[70:])
        target = rng.choice([document, document["fields"]])
        key = rng.choice([*target, "native", "extra", "by"])
        if rng.random() < 0.2:
            target.pop(key, None)
        else:
            target[key] = rng.choice(values)
        canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
        if rng.random() < 0.3:
            cut = rng.randrange(len(canonical))
            canonical = canonical[:cut] + rng.choice(' "{}[],:0e\\') + canonical[cut + 1 :]
        # The hash is made to fit, so that the parser behind it is reached.
        text = framed(canonical)
        try:
            assert load(text).to_bytes() == text.encode()
            read += 1
        except InvalidCommand:
            pass
    assert 100 < read < 3000


def test_a_receipt_can_be_saved():
    receipt = CommandQueuedReceipt("q/0/c", "q/0/m", "h", 7, "log", "one")
    assert CommandQueuedReceipt.from_json(receipt.to_json()) == receipt
    for bad in ["", "[]", "{}", receipt.to_json().replace("7", '"7"')]:
        with pytest.raises(InvalidCommand):
            CommandQueuedReceipt.from_json(bad)
