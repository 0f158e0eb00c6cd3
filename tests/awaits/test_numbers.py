from counterfoil.awaits.envelope import parse_json


def test_a_number_that_a_float_would_round_keeps_its_digits_as_text():
    exact = "[12.50, 0.1, 0.10000000000000001, 1e3]"
    assert parse_json(exact) == [12.5, 0.1, 0.1, 1000.0]
    assert parse_json("[12345678901234567890.123456789]") == ["12345678901234567890.123456789"]
