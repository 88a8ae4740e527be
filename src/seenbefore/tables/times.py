"""Making sense of times that were passed through as given."""

import re

import polars as pl

from seenbefore.base.cells import MISSING, MONTH, quoted
from seenbefore.base.errors import InputError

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
_MOST_SHAPES = 8


def parse_times(times: pl.Series) -> pl.Series | None:
    """Times as `Datetime` or as numbers, or None when that cannot be done without guessing.

    A missing time is null. Times with an offset become UTC, and the result carries no zone. Clock times
    without a date, and durations, become seconds. `01/02/2024` is read only if the column rules out day
    first or month first, by an impossible date or by running in order only one way.
    """
    readings = _readings(times.alias(""), unread_share=0)
    if len(readings) == 2:
        readings = [reading for reading in readings if reading.drop_nulls().is_sorted()]
    return readings[0].alias(times.name) if len(readings) == 1 else None


def require_oldest_first(name: str, times: pl.Series, keys: pl.Series | None) -> bool:
    """Refuse times that mostly fall, within each key. The result says whether they showed any order."""
    # A few stray cells must not hide the order of the rest.
    trends = [_trend(reading, keys) for reading in _readings(times, unread_share=0.5)]
    if trends and max(trends) < 0:
        raise InputError(
            f"column {quoted(name)} runs newest first; give --reverse to read the file from its end"
        )
    if trends and min(trends) < 0:
        raise InputError(
            f"the dates in column {quoted(name)} may have the day or the month first, and one way they "
            "run newest first; write them like 2024-01-31, or give --reverse if they do run newest first"
        )
    return any(trends)


def _trend(times: pl.Series, keys: pl.Series | None) -> int:
    """Rises less falls, from each row to the next of its key."""
    frame = pl.DataFrame({"time": times.to_physical(), "key": 0 if keys is None else keys}).drop_nulls("time")
    time, before = pl.col("time"), pl.col("time").shift().over("key")
    rises, falls = frame.select(rises=(time > before).sum(), falls=(time < before).sum()).row(0)
    return int(rises - falls)


def _readings(times: pl.Series, unread_share: float) -> list[pl.Series]:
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

    text = times.cast(pl.String).str.strip_chars()
    text = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
    if text.null_count() == len(text):
        return []
    present = text.drop_nulls()
    typical = present[len(present) // 2]
    form = _format(typical)
    if form is None:
        readings = [_seconds(text) if ":" in typical else _numbers(text)]
    else:
        orders = [("%d", "%m"), ("%m", "%d")] if "FIRST" in form else [("%d", "%m")]
        readings = [_datetimes(text, *order) for order in orders]
    least = max((1 - unread_share) * len(present), *(reading.count() for reading in readings))
    readings = [reading for reading in readings if reading.count() >= least]
    return readings[:1] if len(readings) == 2 and readings[0].equals(readings[1]) else readings


def _numbers(text: pl.Series) -> pl.Series:
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _seconds(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(r"^(-?)(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?$").struct.unnest()
    hours, minutes, seconds = (column.cast(pl.Float64) for column in parts.get_columns()[1:])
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
