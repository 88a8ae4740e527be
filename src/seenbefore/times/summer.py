"""The hour that local clocks go through twice when summer time ends."""

import datetime
import zoneinfo
from functools import cache, lru_cache

from seenbefore.base.lengths import DAY, HOUR

_NIGHT = (22, 23, 0, 1, 2, 3)  # No zone repeats another hour.
_END_OF_CALENDAR = 2e11


@cache
def _zones() -> list[zoneinfo.ZoneInfo]:
    return list(map(zoneinfo.ZoneInfo, zoneinfo.available_timezones()))


@lru_cache(maxsize=4096)
def _repeats_somewhere(hour: float) -> bool:
    if hour % DAY // HOUR not in _NIGHT or not 0 < hour < _END_OF_CALENDAR:
        return False
    first = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=hour + HOUR - 1)
    second, zero = first.replace(fold=1), datetime.timedelta()
    return any((zone.utcoffset(first) or zero) > (zone.utcoffset(second) or zero) for zone in _zones())


def repeated_hour(before: float, after: float) -> float | None:
    """The start of the hour, if these local times in turn are what putting the clocks back would give."""
    hour = after - after % HOUR
    is_likely = before <= hour + HOUR and before - after >= HOUR / 2
    return hour if is_likely and _repeats_somewhere(hour) else None
