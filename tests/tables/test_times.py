from datetime import date, datetime, time, timedelta

import polars as pl
import pytest

from seenbefore.times.text import parse_times

AFTERNOON = datetime(2024, 1, 31, 14, 5)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("2024-01-31 14:05", AFTERNOON),
        ("2024-01-31T14:05:00.25", AFTERNOON + timedelta(seconds=0.25)),
        ("2024-01-31T14:05:00Z", AFTERNOON),
        ("2024-01-31T19:35:00+05:30", AFTERNOON),
        ("2024-01-31 09:05:00 -0500", AFTERNOON),
        ("2024/01/31 14:05:00 UTC", AFTERNOON),
        ("31/01/2024 14:05", AFTERNOON),
        ("1/31/24 2:05 PM", AFTERNOON),
        ("31.01.2024 14:05:00", AFTERNOON),
        ("Wed, 31 Jan 2024 14:05:00 GMT", AFTERNOON),
        ("20240131T140500Z", AFTERNOON),
        ("January 31, 2024", datetime(2024, 1, 31)),
        ("31-Jan-24", datetime(2024, 1, 31)),
        ("2024-03", datetime(2024, 3, 1)),
        ("1700000000123456789", 1700000000123456789),
        ("2,5", 2.5),
        ("01:00:30", 3630),
        (date(2024, 1, 31), datetime(2024, 1, 31)),
        (time(1, 0, 30), 3630),
        (timedelta(minutes=2), 120),
        (7, 7),
    ],
)
def test_spellings(given, expected):
    assert parse_times(pl.Series([given, None])).to_list() == [expected, None]


def test_shapes_may_mix_and_times_may_be_missing():
    times = parse_times(pl.Series(["2024-01-31", "NA", "2024-01-31 14:05:00"]))
    assert times.to_list() == [datetime(2024, 1, 31), None, AFTERNOON]


def test_the_column_settles_day_and_month():
    assert parse_times(pl.Series(["01/02/2024", "13/02/2024"]))[0] == datetime(2024, 2, 1)
    assert parse_times(pl.Series(["01/02/2024", "01/13/2024"]))[0] == datetime(2024, 1, 2)
    assert parse_times(pl.Series(["12/01/2024", "01/02/2024"]))[0] == datetime(2024, 1, 12)


@pytest.mark.parametrize(
    "cells", [["01/02/2024", "01/03/2024"], ["soon"], ["2024-01-31", "soon"], [None], []]
)
def test_none_when_it_cannot_tell(cells):
    assert parse_times(pl.Series(cells, dtype=pl.String)) is None
