"""Columns of times that are spelled as text."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from seenbefore.base.cells import MISSING, MONTH
from seenbefore.base.checks import Floats
from seenbefore.base.lengths import DAY, HOUR
from seenbefore.times.reading import Kind, Parsed, Reading, in_seconds, of_numbers, settled, unread

# Each shape of date, with its format. FIRST and SECOND are the day and the month, in an order to be found.
_DATES = [
    (r"\d{4}([-/.])\d\d?\1\d\d?", r"%Y\1%m\1%d"),
    (r"\d\d?\.\d\d?\.\d{4}", "%d.%m.%Y"),
    (r"\d\d?\.\d\d?\.\d\d", "%d.%m.%y"),
    (r"\d\d?([-/])\d\d?\1\d{4}", r"FIRST\1SECOND\1%Y"),
    (r"\d\d?([-/])\d\d?\1\d\d", r"FIRST\1SECOND\1%y"),
    (rf"\d\d?([- ]){MONTH}\1\d{{4}}", r"%d\1%B\1%Y"),
    (rf"\d\d?([- ]){MONTH}\1\d\d", r"%d\1%B\1%y"),
    (rf"{MONTH} \d\d?(,?) \d{{4}}", r"%B %d\1 %Y"),
    (r"\d{8}T\d{6}(Z?)", r"%Y%m%dT%H%M%S\1"),
    (r"\d{4}([-/])\d\d", r"%Y\1%m"),
    (rf"{MONTH}([- ])\d{{4}}", r"%B\1%Y"),
]
_STAMP = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*(?P<comma>,?) )?(?P<date>.+?)"
    r"(?:(?P<joint>T|,? +)\d\d?:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<half> ?[ap]m)?"
    r"(?P<gap> ?)(?:(?P<offset>Z|[-+]\d\d(?::?\d\d)?)|(?P<zone>UTC|GMT))?)?",
    re.IGNORECASE,
)
_OFFSET = r"(?i):\d\d(?:\.\d+)?(?: ?[ap]m)? ?([-+])(\d\d):?(\d\d)?$"
_ZONE = re.compile(rf"{_OFFSET}|(?:\d ?Z|UTC|GMT)$")
_MOST_SHAPES = 8
_DAY_FIRST, _MONTH_FIRST = ("%d", "%m"), ("%m", "%d")


def parse_times(times: pl.Series) -> pl.Series | None:
    """Times as `Datetime` or as numbers, or None when that cannot be done without guessing.

    A missing time is null. Times with an offset become UTC, and the result carries no zone. Clock times
    without a date, and durations, become seconds. `01/02/2024` is read only if the column rules out day
    first or month first, by an impossible date or by running in order only one way.
    """
    readings = readings_of(times.alias(""), unread_share=0)
    if len(readings) == 2:
        readings = [reading for reading in readings if reading.drop_nulls().is_sorted()]
    return readings[0].alias(times.name) if len(readings) == 1 else None


def read_text(cells: pl.Series | Sequence[str | None], reading: Reading) -> Parsed:
    """A cell that is no time is NaN. So is a date, until day and month have been told apart."""
    text = _cleaned(pl.Series(cells, dtype=pl.String).alias(""))
    if (typical := _typical(text)) is None:
        return unread(len(text), reading)
    if (form := _format(typical)) is None:
        if ":" not in typical:
            return of_numbers(_numbers(text).cast(pl.Float64).to_numpy(), reading)
        return settled(_seconds(text).to_numpy(), 0.0, reading, Kind.TIME_OF_DAY)
    if "FIRST" in form and reading.day_first is None:
        both = (in_seconds(_datetimes(text, *order).to_numpy()) for order in (_DAY_FIRST, _MONTH_FIRST))
        reading = reading._replace(day_first=_is_day_first(*both))
        if reading.day_first is None:
            return unread(len(text), reading)
    seconds = in_seconds(_datetimes(text, *(_DAY_FIRST if reading.day_first else _MONTH_FIRST)).to_numpy())
    if _ZONE.search(typical):
        return settled(seconds, _offsets(text).to_numpy(), reading, Kind.UNIVERSAL)
    return settled(seconds, 0.0, reading, Kind.LOCAL)


def _is_day_first(day_first: Floats, month_first: Floats) -> bool | None:
    """The right way reads more dates, or steps back less often, or has no leap of a month at midnight."""

    def faults(seconds: Floats) -> tuple[int, int, int]:
        steps = np.diff(seconds[~np.isnan(seconds)])
        leaps = np.count_nonzero(steps > 27 * DAY) if ((steps > 0) & (steps < DAY)).any() else 0
        return int(np.isnan(seconds).sum()), int(np.count_nonzero(steps < 0)), int(leaps)

    one, other = faults(day_first), faults(month_first)
    return None if one == other else one < other


def _offsets(text: pl.Series) -> pl.Series:
    sign, hours, minutes = text.str.extract_groups(_OFFSET).struct.unnest().get_columns()
    size = HOUR * hours.cast(pl.Float64) + 60 * minutes.cast(pl.Float64).fill_null(0)
    return (size * (1 - 2 * (sign == "-").cast(pl.Float64))).fill_null(0)


def _cleaned(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def _typical(text: pl.Series) -> str | None:
    """A cell that shows the column's spelling. It is one of several tried, since any may be a stray."""
    present = text.drop_nulls()
    cells = [present[len(present) * part // 4] for part in (2, 1, 3)] if len(present) else []
    return next((cell for cell in cells if _format(cell)), cells[0] if cells else None)


def readings_of(times: pl.Series, unread_share: float) -> list[pl.Series]:
    """The distinct ways to read most of the column: none, one, or day first and month first."""
    dtype = times.dtype
    if times.null_count() == len(times):
        return []
    if dtype.is_numeric():
        return [times if dtype.is_integer() else times.cast(pl.Float64).fill_nan(None)]
    if isinstance(dtype, pl.Datetime):
        return [times.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if dtype.time_zone else times]
    if dtype == pl.Date:
        return [times.cast(pl.Datetime("us"))]
    if dtype.is_temporal():
        return [pl.Series(times.cast(pl.Duration("ns")).cast(pl.Int64).to_numpy() / 1e9, nan_to_null=True)]
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        return []

    text = _cleaned(times.cast(pl.String))
    if (typical := _typical(text)) is None:
        return []
    form = _format(typical)
    if form is None:
        readings = [_seconds(text) if ":" in typical else _numbers(text)]
    else:
        orders = [_DAY_FIRST, _MONTH_FIRST] if "FIRST" in form else [_DAY_FIRST]
        readings = [_datetimes(text, *order) for order in orders]
    least = max((1 - unread_share) * text.count(), *(reading.count() for reading in readings))
    readings = [reading for reading in readings if reading.count() >= least]
    return readings[:1] if len(readings) == 2 and readings[0].equals(readings[1]) else readings


def _numbers(text: pl.Series) -> pl.Series:
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _seconds(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(
        r"(?i)^(-?)([0-9]+):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))?(?: ?([ap])m)?$"
    ).struct.unnest()
    hours, minutes, seconds = (column.cast(pl.Float64) for column in parts.get_columns()[1:4])
    hours = (hours % 12 + 12 * parts.to_series(4).str.to_lowercase().eq("p").cast(pl.Float64)).fill_null(
        hours
    )
    sign = 1 - 2 * (parts.to_series(0) == "-").cast(pl.Float64)
    return sign * (3600 * hours + 60 * minutes + seconds.fill_null(0))


def _datetimes(text: pl.Series, first: str, second: str) -> pl.Series:
    """Parse by the shape of one cell, then by that of a cell left over, and so on."""
    result = pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True)
    tried: set[str] = set()
    while len(unread := text.filter(result.is_null()).drop_nulls()):
        form = _format(unread[len(unread) // 2])
        if form is None or form in tried or len(tried) == _MOST_SHAPES:
            break
        tried.add(form)
        form = form.replace("FIRST", first).replace("SECOND", second)
        parsed = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        # %Y would take the 24 of 31/01/24 for a year of antiquity.
        parsed = parsed.dt.replace_time_zone(None).set((parsed.dt.year() < 1000).fill_null(False), None)
        result = result.fill_null(parsed)
    return result


def _format(cell: str) -> str | None:
    stamp = _STAMP.fullmatch(cell)
    if stamp is None:
        return None
    for shape, template in _DATES:
        if date := re.fullmatch(shape, stamp["date"], re.IGNORECASE):
            form = (f"%A{stamp['comma']} " if stamp["weekday"] else "") + date.expand(template)
            break
    else:
        return None
    if stamp["joint"]:
        form += (
            stamp["joint"] + ("%I:%M" if stamp["half"] else "%H:%M") + (":%S%.f" if stamp["seconds"] else "")
        )
        form += stamp["half"][:-2] + "%p" if stamp["half"] else ""
        form += stamp["gap"] + ("%#z" if stamp["offset"] else stamp["zone"] or "")
    return form
