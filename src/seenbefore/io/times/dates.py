"""Dates in text, with any time of day and zone: the shapes that they take, and reading them."""

import math
import re
from typing import NamedTuple

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore._utils.lengths import HOUR
from seenbefore.io.cells import MONTH, ZONE
from seenbefore.io.times.reading import in_seconds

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


class Shape(NamedTuple):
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


def shapes_of(cell: str) -> list[Shape]:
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
    return [Shape(form + part + half, len(stamp["zone"] or "")) for part in seconds]


def read_dates(text: pl.Series, *, day_first: bool) -> tuple[Floats, Floats]:
    """Seconds and offsets, by the shape of one cell, then by that of a cell left over, and so on."""
    seconds, offsets, rows = np.full(len(text), np.nan), np.zeros(len(text)), np.arange(len(text))
    tried: set[Shape] = set()
    while len(tried) < _MOST_SHAPES and len(present := text.drop_nulls()):
        cells = present.gather_every(len(present) // _CELLS_TRIED + 1)
        if (
            shape := next((one for cell in cells for one in shapes_of(cell) if one not in tried), None)
        ) is None:
            break
        tried.add(shape)
        seconds[rows], offsets[rows] = found = shape.read(text, day_first)
        is_left = np.isnan(found[0])
        rows, text = rows[is_left], text.filter(pl.Series(is_left))
    return seconds, offsets
