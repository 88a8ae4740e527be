"""Numbers and scales as people read them."""

import datetime
import math
from collections.abc import Sequence

from seenbefore._utils.lengths import UNITS

_MOST_OTHER_WORDS = 0.25
_UNIT_WORDS = {"d": "days", "h": "hours", "m": "min", "s": "s", "ms": "ms", "us": "µs"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float, spread: float = 0.0) -> str:
    """Three significant digits, or as many more as it takes to show a difference of `spread`."""
    if not math.isfinite(value):
        return "-"
    digits = 3
    if value and 0 < spread < math.inf:
        digits = min(max(digits, math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) + 2), 15)
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:,.{digits}g}"


def told_apart(*pair: float) -> list[str]:
    """Two numbers, with the digits that their difference needs. What is nothing beside it is 0."""
    difference = abs(pair[1] - pair[0])
    return [number(0.0 if abs(one) < difference / 1000 else one, difference) for one in pair]


def word(vocabulary: Sequence[str], mean: float, spread: float = 0.0) -> str:
    """What rows whose codes have this mean and spread mostly say."""
    if mean != mean:
        return "missing"
    code = round(mean)
    # The mean squared distance from a code is at least the share of the rows that have another.
    if (mean - code) ** 2 + spread**2 > _MOST_OTHER_WORDS:
        is_pair = len(vocabulary) == 2 and 0 < mean < 1
        return f"{mean:.0%} {vocabulary[1]}" if is_pair else "mixed"
    return vocabulary[code] if 0 <= code < len(vocabulary) and vocabulary[code] else "a new word"


def with_codes(channel: str, vocabulary: Sequence[str]) -> str:
    """A channel's name, with a key to its values if they stand for words."""
    key = ", ".join(f"{code} {word}" for code, word in enumerate(vocabulary) if word)
    return f"{channel} ({key})" if key else channel


def lasting(length: datetime.timedelta | float, *, in_words: bool = False) -> str:
    """A length of time in the largest unit of which it has two: as the options spell it, or in words."""
    if not isinstance(length, datetime.timedelta):
        return number(length)
    seconds = length.total_seconds()
    unit = next((unit for unit, size in UNITS.items() if seconds >= 2 * size and unit != "w"), "s")
    return number(seconds / UNITS[unit]) + (f" {_UNIT_WORDS[unit]}" if in_words else unit)


def judged(timescale: int | None) -> str:
    if timescale is None:
        return "steady at every scale"
    return "judged row by row" if timescale == 1 else f"judged in blocks of {timescale:,} rows"


def held_still(inputs: Sequence[str]) -> str:
    return f"Levels are what they would be with {', '.join(inputs)} held about as in the first row."
