from decimal import Decimal

import pytest

from counterfoil.files.dates import DateReader
from counterfoil.files.scalars import NumberReader


@pytest.mark.parametrize(
    "text",
    [
        *("17/05/2031", "17-5-2031", "17. 5. 2031", "2031/5/17", "2031.05.17", "2031年5月17日"),
        *("17-May-2031", "17MAY2031", "Sat, May 17th, 2031", "the 17th of May 2031", "2031 May 17"),
    ],
)
def test_a_date_with_one_reading_needs_no_format(text):
    assert DateReader().read(text, "date") == "2031-05-17"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("17.05.2031 9:30", "09:30:00"),
        ("May 17, 2031 at 12:05 AM", "00:05:00"),
        ("5/17/2031 12 p.m.", "12:00:00"),
        ("Sat, 17 May 2031 09:30:10 -0500", "09:30:10-05:00"),
        ("Sat May 17 09:30:10 UTC 2031", "09:30:10Z"),
        ("2031-05-17t09:30:10,5z", "09:30:10.5Z"),
        ("2031-05-17_09:30", "09:30:00"),
        ("2031-05-17T09:30:10+0200", "09:30:10+02:00"),
    ],
)
def test_a_time_of_day_keeps_its_zone_and_gains_none(text, expected):
    assert DateReader().read(text, "date-time") == f"2031-05-17T{expected}"


@pytest.mark.parametrize(
    ("form", "text", "expected"),
    [
        ("DD/MM/YYYY", "1.2.2031", "2031-02-01"),
        ("m/d/yyyy", "01/02/2031 9:00", "2031-01-02T09:00:00"),
        ("%d/%m/%Y %H:%M", "01/02/2031 09:00", "2031-02-01T09:00:00"),
        ("DD-MMM-YY", "01-Feb-31", "2031-02-01"),
        ("YYYYMMDD", "20310201", "2031-02-01"),
        ("DD/MM/YYYY", "2031-01-02", "2031-01-02"),
    ],
)
def test_a_format_settles_what_is_ambiguous(form, text, expected):
    assert DateReader(form).read(text, "date-time") == expected


@pytest.mark.parametrize(
    ("form", "text", "problem"),
    [
        (None, "01/02/2031", "--date-format DD/MM/YYYY"),
        (None, "17/05/31", "no year of four digits"),
        (None, "31/02/2031", "not a day of the calendar"),
        (None, "Mon 17 May 2031", "is a Saturday"),
        (None, "17 May 2031 09:00 CST", "time zone"),
        (None, "17 May 2031 13:00 pm", "from 1 to 12"),
        ("DD/MM/YYYY", "05/17/2031", "has the month first"),
        ("DDMMYYYY", "1122031", "cannot be read"),
    ],
)
def test_a_doubtful_date_is_refused(form, text, problem):
    with pytest.raises(ValueError, match=problem):
        DateReader(form).read(text, "date-time")


def test_another_rows_order_does_not_settle_an_ambiguous_date():
    dates = DateReader()
    dates.read("17/05/2031", "date")
    with pytest.raises(ValueError, match="--date-format"):
        dates.read("01/02/2031", "date")


@pytest.mark.parametrize(
    "form", ["", "%d/%m", "%Y-%d-%m", "%d/%m/%Y %I:%M", "%d %d", "%d/%m/%Y %Z"]
)
def test_a_format_that_would_lose_or_swap_a_part_is_refused(form):
    with pytest.raises(ValueError, match="is not a date format"):
        DateReader(form)


@pytest.mark.parametrize("text", ["-1219,99", "-1.219,99", "(1,219.99)", "1 219,99-"])
def test_a_number_with_one_reading_needs_no_decimal_mark(text):
    assert NumberReader().read(text) == Decimal("-1219.99")


def test_a_file_has_one_decimal_mark():
    numbers = NumberReader()
    numbers.read("25.50")
    with pytest.raises(ValueError, match="another decimal mark"):
        numbers.read("12,34")
