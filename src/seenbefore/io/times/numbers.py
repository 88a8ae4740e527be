"""Times that are numbers: which unit they are in, and their seconds.

The first number suggests a unit. Later ones may disprove it, but no single stray can.
"""

import math

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import DAY, HOUR
from seenbefore._utils.limits import MAX_TIME
from seenbefore.io.times.reading import DIGIT_UNITS, EXCEL, PLAIN, UNIX_UNITS, Kind, Parsed, Reading, unread

# From 1990 to 2100, in seconds. Smaller numbers are more often counts.
_FIRST_UNIX, _LAST_UNIX = 6.3e8, 4.1e9
# A clock that is set lands between 2008 and 2049. That leaves out a count's first second in nanoseconds.
_FIRST_SET, _LAST_SET = 1.2e9, 2.5e9
_LEAP = 100  # Times all the numbers before it. No count that has begun to run grows so in a step.
_LONGEST_STEP = 400 * DAY
_MISFITS = 4  # In a row, they show a count. A calendar that gives February 31 days has three.
_EXCEL_EPOCH = 25_569  # The serial number of 1970.
_ROWS_A_STEP = 3600  # A grid that keeps fewer rows than one in so many may have days for seconds.


def of_numbers(numbers: Floats, reading: Reading) -> Parsed:
    """All are read in the unit that holds after the last."""
    is_time = np.abs(numbers) <= MAX_TIME
    if not is_time.any():
        return unread(len(numbers), reading)
    known = numbers if is_time.all() else numbers[is_time]
    numbers = np.where(is_time, numbers, np.nan)
    if reading.unit is None:
        unit = _unit_of(first := known.item(0))
        reading = reading._replace(unit=unit, first=first, reach=2.0 if unit == PLAIN else None)
        known = known[1:] if unit == PLAIN else known  # The first may be a stray.
    if not reading.is_stated and len(known):
        reading = (
            _watch_for_clock(known, reading) if reading.unit == PLAIN else _watch_for_count(known, reading)
        )
    seconds, kind = _seconds(numbers, reading)
    return Parsed(seconds, 0.0, reading.of_kind(kind))


def of_usual_number(number: float, reading: Reading) -> tuple[float, Kind] | None:
    """The short way for one number. None unless it says nothing new of the unit."""
    if reading.unit == PLAIN:
        return (number / 1.0, Kind.NUMBER) if reading.reach is None or number < reading.reach else None
    if (divisor := UNIX_UNITS.get(reading.unit or "")) is None:
        return None
    seconds = number / divisor
    is_usual = reading.is_stated or (_FIRST_UNIX <= seconds <= _LAST_UNIX and not reading.doubts)
    return (seconds, Kind.UNIVERSAL) if is_usual else None


def require_unit_for_grid(times: Floats, reading: Reading, every: float) -> None:
    """Excel's dates look like seconds since midnight, and a grid for the one would hold none of the other."""
    first = reading.first
    if reading.unit != PLAIN or first is None or first not in times:
        return
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    is_serial = _FIRST_UNIX <= (first - _EXCEL_EPOCH) * DAY <= _LAST_UNIX
    if is_serial and len(steps) and every > _ROWS_A_STEP * np.median(steps):
        raise InputError(
            f"times like {first:.10g} may be Excel's dates or seconds, and the grid depends on which; "
            "give --time-unit excel or --time-unit plain, which in Python is time_unit="
        )


def _unit_of(number: float) -> str:
    for unit, divisor in UNIX_UNITS.items():
        if _FIRST_UNIX <= number / divisor <= _LAST_UNIX:
            return unit
    for unit in DIGIT_UNITS:
        if number % 1 == 0 and np.isfinite(_of_digits(_padded(np.array([number]), unit))[0]):
            return unit
    return PLAIN


def _watch_for_clock(numbers: Floats, reading: Reading) -> Reading:
    """Small numbers that leap to Unix times, and stay there, were a clock that had not been set."""
    if reading.reach is None:
        return reading
    if (greatest := numbers.max()) < _FIRST_SET:
        return reading._replace(reach=max(reading.reach, float(_rounded_up(greatest))))
    numbers = np.append(reading.doubts, numbers)
    seconds = _of_unix(numbers, 1.0)
    is_set = (seconds >= _FIRST_SET) & (seconds <= _LAST_SET)
    reaches = np.maximum(_rounded_up(np.maximum.accumulate(np.where(is_set, 0, numbers))), reading.reach)
    if (leaps := is_set & (numbers > _LEAP * reaches)).any():
        first = leaps.argmax()
        later = first + np.flatnonzero(numbers[first:] > _LEAP * reaches[first])
        steps = np.diff(np.unique(seconds[later]))
        if not len(steps):
            return reading._replace(reach=reaches.item(-1), doubts=(numbers.item(first),))
        if is_set[later].mean() > 0.75 and steps.min() < _LONGEST_STEP:
            return reading._replace(unit=_unit_of(numbers.item(first)), reach=None, doubts=())
    return reading._replace(reach=max(reading.reach, float(_rounded_up(numbers.max()))), doubts=())


def _rounded_up(numbers: Floats) -> Floats:
    """To a power of two, so that a count seldom changes its reading."""
    return np.asarray(np.ldexp(1.0, np.frexp(np.maximum(numbers, 1))[1]))


def _watch_for_count(numbers: Floats, reading: Reading) -> Reading:
    """Numbers that go on through the 32nd of a month, or past the year 3000, were never dates."""
    unit = str(reading.unit)
    if reading.doubts:
        numbers = np.append(reading.doubts, numbers)
    if unit in DIGIT_UNITS:
        digits = _padded(numbers, unit)
        is_misfit = (digits >= 1900e10) & np.isnan(_of_digits(digits))
    else:
        divisor = UNIX_UNITS[unit]
        is_misfit = (numbers > 10 * _LAST_UNIX * divisor) & (numbers < 1000 * _FIRST_UNIX * divisor)
    if not is_misfit.any():
        return reading
    is_new = np.diff(numbers, prepend=math.nan) != 0
    fitting = np.flatnonzero(~is_misfit[is_new])
    runs = np.diff(fitting, prepend=-1, append=np.count_nonzero(is_new)) - 1
    if runs.max() >= _MISFITS:
        return reading._replace(unit=PLAIN, doubts=())
    return reading._replace(doubts=tuple(numbers[is_new][-runs[-1] :].tolist()) if runs[-1] else ())


def _seconds(numbers: Floats, reading: Reading) -> tuple[Floats, Kind]:
    unit = str(reading.unit)
    if unit == PLAIN:  # A leap that is still in doubt is more likely a clock's.
        doubted = [numbers == doubt for doubt in reading.doubts]
        return (np.where(doubted[0], _of_unix(numbers, 1.0), numbers) if doubted else numbers), Kind.NUMBER
    if unit in UNIX_UNITS:
        divisor = UNIX_UNITS[unit]
        return (numbers / divisor if reading.is_stated else _of_unix(numbers, divisor)), Kind.UNIVERSAL
    if unit == EXCEL:
        return _of_serials(numbers), Kind.LOCAL
    return _of_digits(_padded(numbers, unit)), Kind.LOCAL


def _of_unix(numbers: Floats, divisor: float) -> Floats:
    """Each in the unit that puts it between 1990 and 2100, or else in the stream's own."""
    seconds = numbers / divisor
    if len(odd := np.flatnonzero((seconds < _FIRST_UNIX) | (seconds > _LAST_UNIX))):
        for other in UNIX_UNITS.values():
            found = numbers[odd] / other
            fits = (found >= _FIRST_UNIX) & (found <= _LAST_UNIX)
            seconds[odd[fits]] = found[fits]
    return seconds


def _of_serials(days: Floats) -> Floats:
    """Excel keeps milliseconds. What it writes to CSV has five decimals, which blur the last half second."""
    seconds = (days - _EXCEL_EPOCH) * DAY
    minutes = np.round(seconds / 60) * 60
    is_minute = (days == np.round(days, 5)) & (np.abs(seconds - minutes) < 0.5)
    return np.where(is_minute, minutes, np.round(seconds, 3))


def _padded(numbers: Floats, unit: str) -> Floats:
    """To fourteen digits. A month begins on its first day."""
    return numbers * DIGIT_UNITS[unit] + 1e6 * (unit == "yyyymm")


def _of_digits(digits: Floats) -> Floats:
    whole = np.where((digits >= 1900e10) & (digits < 2101e10), digits, 0).astype(np.int64)
    month, day, hour, minute, second = (whole // 100**place % 100 for place in range(4, -1, -1))
    months = (12 * (whole // 10**10 - 1970) + month - 1).astype("M8[M]")
    days = months.astype("M8[D]").astype(np.int64) + day - 1
    is_date = (month >= 1) & (month <= 12) & (days.astype("M8[D]").astype("M8[M]") == months)
    is_time = (hour <= 24) & (minute < 60) & (second <= 60)
    return np.where(is_date & is_time, days * DAY + hour * HOUR + minute * 60 + second, np.nan)
