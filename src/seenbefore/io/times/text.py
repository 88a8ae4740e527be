"""Columns of times that are spelled as text: dates with any time and zone, periods, and times of day."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore._utils.lengths import DAY, HOUR
from seenbefore.io.cells import MONTH, PERIOD, ZONE
from seenbefore.io.times.numbers import of_numbers
from seenbefore.io.times.reading import Kind, Parsed, Reading, in_seconds, settled, unread

_GLANCE = 64
_PERIOD = re.compile(PERIOD, re.IGNORECASE)
_MONTHS = {"h": 6, "s": 6, "q": 3, "m": 1}
_TIME_OF_DAY = r"(?i)^(-?)([0-9]+):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))?(?: ?([ap])m)?$"
# Each shape of date, with its format. FIRST and SECOND are the day and the month, in an order to be found.
_DATES = [
    (r"\d{4}([-/.])\d\d?\1\d\d?", r"%Y\1%m\1%d"),
    (r"\d\d?\.\d\d?\.\d{4}", "%d.%m.%Y"),
    (r"\d\d?\.\d\d?\.\d\d", "%d.%m.%y"),
    (r"\d\d?([-/])\d\d?\1\d{4}", r"FIRST\1SECOND\1%Y"),
    (r"\d\d?([-/])\d\d?\1\d\d", r"FIRST\1SECOND\1%y"),
    (rf"\d\d?([-/ ]){MONTH}\1\d{{4}}", r"%d\1%B\1%Y"),
    (rf"\d\d?([-/ ]){MONTH}\1\d\d", r"%d\1%B\1%y"),
    (rf"{MONTH} \d\d?(,?) \d{{4}}", r"%B %d\1 %Y"),
    (r"\d{8}T\d{6}", "%Y%m%dT%H%M%S"),
    (r"\d{4}([-/])\d\d", r"%Y\1%m"),
    (rf"{MONTH}([- ])\d{{4}}", r"%B\1%Y"),
]
_ZONE = re.compile(ZONE, re.IGNORECASE)
_STAMP = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*(?P<comma>,?) )?(?P<date>.+?)"
    r"(?:(?P<joint>[T:]|,? +)\d\d?:\d\d(?P<seconds>:\d\d(?:\.(?P<fraction>\d+))?)?(?P<half> ?[ap]m)?)?"
    rf"(?P<zone>(?(joint){ZONE}|Z))?",
    re.IGNORECASE,
)
_ANY_SECONDS = ":%S%.f"
# Polars reads fields of a fixed width seven times as fast. These go by the digits of the fraction.
_FIXED_SECONDS = {0: ":%S", 3: ":%S.%3f", 6: ":%S.%6f", 9: ":%S.%9f"}
_MOST_SHAPES = 16
_CELLS_TRIED = 32
_EARLIEST = np.datetime64("1000", "us")  # %Y would take the 24 of 31/01/24 for a year of antiquity.


def read_text(cells: pl.Series | Sequence[str | None], reading: Reading) -> Parsed:
    """A cell that is no time is NaN. So is a date, until day and month have been told apart."""
    text = pl.Series(cells, dtype=pl.String).alias("")
    if 2 * text.head(_GLANCE).n_unique() > _GLANCE:
        return _read(text, reading)
    # Where many series share each time, it is read once.
    lengths, text = text.rle().struct.unnest()
    (seconds, offsets, reading), counts = _read(text, reading), lengths.to_numpy()
    offsets = offsets.repeat(counts) if isinstance(offsets, np.ndarray) else offsets
    return Parsed(seconds.repeat(counts), offsets, reading)


def _read(text: pl.Series, reading: Reading) -> Parsed:
    text = text.str.strip_chars()
    if text.str.contains(",", literal=True).any():
        text = text.str.replace(r"(:[0-9]{2}:[0-9]{2}),", "${1}.")
    if (typical := _typical(text)) is None:
        return unread(len(text), reading)
    if _PERIOD.fullmatch(typical):
        return settled(_periods(text), 0.0, reading, Kind.LOCAL)
    if not (shapes := _shapes_of(typical)):
        if ":" in typical:
            return settled(_times_of_day(text), 0.0, reading, Kind.TIME_OF_DAY)
        numbers = text.str.replace(",", ".", literal=True)
        return of_numbers(numbers.cast(pl.Float64, strict=False).to_numpy(), reading)
    if shapes[0].is_ambiguous and reading.day_first is None:
        both = (_read_dates(text, day_first=way)[0] for way in (True, False))
        reading = reading._replace(day_first=_is_day_first(*both))
        if reading.day_first is None:
            return unread(len(text), reading)
    seconds, offsets = _read_dates(text, day_first=bool(reading.day_first))
    if shapes[0].zone_length:
        return settled(seconds, offsets, reading, Kind.UNIVERSAL)
    return settled(seconds, 0.0, reading, Kind.LOCAL)


def _typical(text: pl.Series) -> str | None:
    """A cell that shows the column's spelling. It is one of several tried, since any may be a stray."""
    present = text.filter(text.str.contains("[0-9]"))
    cells = [present[len(present) * part // 4] for part in (2, 1, 3)] if len(present) else []
    dates = (cell for cell in cells if _shapes_of(cell) or _PERIOD.fullmatch(cell))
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


class _Shape(NamedTuple):
    form: str
    """For `strptime`, without the zone."""
    zone_length: int

    @property
    def is_ambiguous(self) -> bool:
        return "FIRST" in self.form

    def read(self, text: pl.Series, day_first: bool) -> tuple[Floats, Floats]:
        first, second = ("%d", "%m") if day_first else ("%m", "%d")
        form, offsets = self.form.replace("FIRST", first).replace("SECOND", second), np.zeros(len(text))
        if self.zone_length:
            text, zones = text.str.head(-self.zone_length), text.str.tail(self.zone_length).fill_null("")
            offsets = zones.replace_strict({zone: offset_of(zone) for zone in zones.unique()}).to_numpy()
        times = text.str.to_datetime(form, time_unit="us", strict=False, cache=False).to_numpy()
        is_read = (times >= _EARLIEST) & ~np.isnan(offsets)
        offsets = np.where(is_read, offsets, 0.0)
        return np.where(is_read, in_seconds(times - offsets.astype(np.int64).view("m8[s]")), np.nan), offsets


def offset_of(zone: str) -> float:
    if (found := _ZONE.fullmatch(zone)) is None:
        return math.nan
    sign, hours, minutes = found.groups("0")
    return (HOUR * float(hours) + 60 * float(minutes)) * (-1 if sign == "-" else 1)


def _shapes_of(cell: str) -> list[_Shape]:
    """Those that read the cell, the quickest first. There are none if it is no date."""
    if (stamp := _STAMP.fullmatch(cell)) is None:
        return []
    dates = ((re.fullmatch(shape, stamp["date"], re.IGNORECASE), form) for shape, form in _DATES)
    if (form := next((date.expand(form) for date, form in dates if date), None)) is None:
        return []
    form = (f"%A{stamp['comma']} " if stamp["weekday"] else "") + form
    form += stamp["joint"] + ("%I:%M" if stamp["half"] else "%H:%M") if stamp["joint"] else ""
    half = stamp["half"][:-2] + "%p" if stamp["half"] else ""
    fixed = _FIXED_SECONDS.get(len(stamp["fraction"] or ""), _ANY_SECONDS)
    seconds = (fixed, _ANY_SECONDS) if stamp["seconds"] else ("",)
    return [_Shape(form + part + half, len(stamp["zone"] or "")) for part in seconds]


def _read_dates(text: pl.Series, *, day_first: bool) -> tuple[Floats, Floats]:
    """Seconds and offsets, by the shape of one cell, then by that of a cell left over, and so on."""
    seconds, offsets, rows = np.full(len(text), np.nan), np.zeros(len(text)), np.arange(len(text))
    tried: set[_Shape] = set()
    while len(tried) < _MOST_SHAPES and len(present := text.drop_nulls()):
        cells = present.gather_every(len(present) // _CELLS_TRIED + 1)
        shape = next((one for cell in cells for one in _shapes_of(cell) if one not in tried), None)
        if shape is None:
            break
        tried.add(shape)
        seconds[rows], offsets[rows] = found = shape.read(text, day_first)
        is_left = np.isnan(found[0])
        rows, text = rows[is_left], text.filter(pl.Series(is_left))
    return seconds, offsets
