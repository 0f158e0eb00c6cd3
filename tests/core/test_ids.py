from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum, StrEnum
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from counterfoil.core.ids import MAX_KEY_CHARS, command_id, key_of, provider_key


class Region(StrEnum):
    EU = "eu"


class Level(Enum):
    HIGH = 3


@pytest.mark.parametrize(
    ("key", "golden"),
    [
        ("A-1001", "charge-card:A-1001"),
        (42, "charge-card:42"),
        (
            datetime(1, 1, 1, tzinfo=timezone(timedelta(hours=2))),
            "charge-card:0001-01-01T00%3A00%3A00+02%3A00",
        ),
        ((Decimal("12.50"), Decimal("12.5"), Decimal("-0.00")), "charge-card:12.5:12.5:0"),
        ((Decimal("1E+2"), Decimal("100.0"), Decimal("1E-7")), "charge-card:100:100:0.0000001"),
        (Decimal("1." + "1" * 40), "charge-card:1." + "1" * 40),
        (("a:b", "c"), "charge-card:a%3Ab:c"),
        (("a", "b:c"), "charge-card:a:b%3Ac"),
        ("a%3Ab", "charge-card:a%253Ab"),
        ("Zoë 王", "charge-card:Zoë 王"),
        (UUID(int=1), "charge-card:00000000-0000-0000-0000-000000000001"),
        ((Region.EU, Level.HIGH, date(2026, 1, 2)), "charge-card:eu:3:2026-01-02"),
        (datetime(2026, 1, 2, 3, tzinfo=UTC), "charge-card:2026-01-02T03%3A00%3A00+00%3A00"),
        (
            datetime(2026, 1, 2, 5, tzinfo=timezone(timedelta(hours=2))),
            "charge-card:2026-01-02T03%3A00%3A00+00%3A00",
        ),
    ],
)
def test_ids_never_change(key, golden):
    assert command_id("charge-card", key) == golden


def test_provider_keys_never_change():
    assert provider_key("charge-card:A-1001", 1) == "8f800a288708ce8f6933aadb89fd8fff"
    assert provider_key("charge-card:A-1001", 2) == "7d94a7c4132cd40c036dd05bbdc98fba"
    assert provider_key("charge-card:A-1001", 1, "order-7") == "order-7"
    assert provider_key("charge-card:A-1001", 3, "order-7") == "order-7-g3"


@pytest.mark.parametrize(
    "key",
    [None, "", "  ", " a", "a\t", (), ("a", None), "a\nb", "a\0", "\ud800", 1.5, True, {}, [["a"]]],
    ids=ascii,
)
def test_a_key_that_cannot_identify_a_write_is_refused(key):
    with pytest.raises(ValueError):
        command_id("a", key)


@pytest.mark.parametrize("text", ["NaN", "sNaN", "-Infinity", "1E+999999999"])
def test_a_decimal_that_is_no_amount_is_refused(text):
    with pytest.raises(ValueError, match=r"finite|digits"):
        command_id("a", Decimal(text))


def test_the_limit_is_inclusive():
    assert command_id("a", "k" * MAX_KEY_CHARS)
    with pytest.raises(ValueError, match="over the limit"):
        command_id("a", "k" * (MAX_KEY_CHARS + 1))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("a:%3A25", min_size=1, max_size=8), min_size=1, max_size=4))
def test_an_id_gives_back_its_key_so_no_two_keys_collide(parts):
    assert key_of(command_id("a", parts)) == tuple(parts)
