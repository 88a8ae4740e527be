"""Columns of times that are spelled as text."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore._utils.lengths import DAY, HOUR
from seenbefore.io.cells import PERIOD
from seenbefore.io.times.dates import read_dates, shapes_of
from seenbefore.io.times.numbers import of_numbers
from seenbefore.io.times.reading import Kind, Parsed, Reading, in_seconds, settled, unread

_GLANCE = 64
_PERIOD = re.compile(PERIOD, re.IGNORECASE)
_MONTHS = {"h": 6, "s": 6, "q": 3, "m": 1}
_TIME_OF_DAY = r"(?i)^(-?)([0-9]+):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))?(?: ?([ap])m)?$"


def read_text(cells: pl.Series | Sequence[str | None], reading: Reading) -> Parsed:
    """A cell that is no time is NaN. So is a date, until day and month have been told apart."""
    text = pl.Series(cells, dtype=pl.String).alias("")
    if 2 * text.head(_GLANCE).n_unique() > _GLANCE:
        return _read(text, reading)
    # Where many series share each time, it is read once.
    lengths, text = text.rle().struct.unnest()
    (seconds, offsets, reading), counts = _read(text, reading), lengths.to_numpy()
    return Parsed(
        seconds.repeat(counts),
        offsets.repeat(counts) if isinstance(offsets, np.ndarray) else offsets,
        reading,
    )


def _read(text: pl.Series, reading: Reading) -> Parsed:
    text = text.str.strip_chars()
    if text.str.contains(",", literal=True).any():
        text = text.str.replace(r"(:[0-9]{2}:[0-9]{2}),", "${1}.")
    if (typical := _typical(text)) is None:
        return unread(len(text), reading)
    if _PERIOD.fullmatch(typical):
        return settled(_periods(text), 0.0, reading, Kind.LOCAL)
    if not (shapes := shapes_of(typical)):
        if ":" in typical:
            return settled(_times_of_day(text), 0.0, reading, Kind.TIME_OF_DAY)
        numbers = text.str.replace(",", ".", literal=True)
        return of_numbers(numbers.cast(pl.Float64, strict=False).to_numpy(), reading)
    if shapes[0].is_ambiguous and reading.day_first is None:
        both = (read_dates(text, day_first=way)[0] for way in (True, False))
        reading = reading._replace(day_first=_is_day_first(*both))
        if reading.day_first is None:
            return unread(len(text), reading)
    seconds, offsets = read_dates(text, day_first=bool(reading.day_first))
    if shapes[0].zone_length:
        return settled(seconds, offsets, reading, Kind.UNIVERSAL)
    return settled(seconds, 0.0, reading, Kind.LOCAL)


def _typical(text: pl.Series) -> str | None:
    """A cell that shows the column's spelling. It is one of several tried, since any may be a stray."""
    present = text.filter(text.str.contains("[0-9]"))
    cells = [present[len(present) * part // 4] for part in (2, 1, 3)] if len(present) else []
    dates = (cell for cell in cells if shapes_of(cell) or _PERIOD.fullmatch(cell))
    return next(dates, cells[0] if cells else None)


def _is_day_first(day_first: Floats, month_first: Floats) -> bool | None:
    """The right way reads more dates, or steps back less often, or has no leap of a month at midnight."""

    def faults(seconds: Floats) -> tuple[int, int, int]:
        steps = np.diff(seconds[~np.isnan(seconds)])
        leaps = np.count_nonzero(steps > 27 * DAY) if ((steps > 0) & (steps < DAY)).any() else 0
        return int(np.isnan(seconds).sum()), int(np.count_nonzero(steps < 0)), int(leaps)

    one, other = faults(day_first), faults(month_first)
    return None if one == other else one < other


def _periods(text: pl.Series) -> Floats:
    """The start of each. Weeks are ISO's."""
    text = text.str.to_lowercase().str.extract(f"^({PERIOD})$")
    text = text.str.replace("^([hq].).?([0-9]{4})$", "${2}${1}")
    year, letter, number = text.str.extract_groups("^(.{4})[- ]?(.)(.+)").struct.unnest().get_columns()
    months = (number.cast(pl.Int64) - 1) * letter.replace_strict(_MONTHS, default=None, return_dtype=pl.Int64)
    starts = (year + "-" + (months + 1).cast(pl.String) + "-1").str.to_date("%Y-%m-%d", strict=False)
    mondays = (year + letter + number + "-1").str.to_date("%Gw%V-%u", strict=False)
    return in_seconds(starts.fill_null(mondays).to_numpy())


def _times_of_day(text: pl.Series) -> Floats:
    sign, *digits, half = text.str.extract_groups(_TIME_OF_DAY).struct.unnest().get_columns()
    hours, minutes, seconds = (part.cast(pl.Float64) for part in digits)
    hours = (hours % 12 + 12 * half.str.to_lowercase().eq("p").cast(pl.Float64)).fill_null(hours)
    size = HOUR * hours + 60 * minutes + seconds.fill_null(0)
    return (size * (1 - 2 * sign.eq("-").cast(pl.Float64))).to_numpy()
