"""`--forget-after`: which of a fleet's keys have been silent for too long."""

import math
from collections import deque
from statistics import median_low

from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import seconds_in
from seenbefore._utils.limits import FAR_LEAP_SECONDS, FAR_LEAP_STEPS
from seenbefore.fleet import Fleet, FleetRun

_LATEST_ROWS = 64
_LEAST_ROWS = 3
_SWEEPS = 16  # In the length. Looking at every key for each line would be slow.


class Retention:
    """The present is the median time of the keys in the latest rows, so that one bad clock cannot move it."""

    def __init__(self, length: object) -> None:
        self._length = seconds_in("--forget-after", length)
        self._latest: deque[str] = deque(maxlen=_LATEST_ROWS)
        self._swept = -math.inf

    def watch(self, result: FleetRun) -> None:
        runs = {key: run for key, run in result.runs.items() if len(run)}
        if runs and all(run.stamps is None for run in runs.values()):
            raise InputError("--forget-after needs times, and these rows have none; name them with --time")
        ends = ((row, key) for key in runs for row in result.positions[key][-_LATEST_ROWS:].tolist())
        self._latest.extend(key for _, key in sorted(ends))

    def expired(self, fleet: Fleet) -> list[str]:
        times = [
            time for key in set(self._latest) if not math.isnan(time := fleet[key].timeline.settled_time)
        ]
        if len(self._latest) < _LEAST_ROWS or not times:
            return []
        if abs((now := median_low(times)) - self._swept) < self._length / _SWEEPS:
            return []
        self._swept, heard = now, set(self._latest)
        others = {key: one.timeline.settled_time for key, one in fleet.items() if key not in heard}
        far = max(FAR_LEAP_SECONDS, FAR_LEAP_STEPS * self._length)
        if len(times) == 1 and not any(time > now - far for time in others.values()):
            return []  # No other key bears this one's clock out.
        return [key for key, time in others.items() if time < now - self._length]
