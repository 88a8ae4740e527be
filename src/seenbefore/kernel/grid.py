"""The points of a grid that each row brings about. It is compiled only when a grid is used.

A place is a time in steps of the grid, so each point's place is a whole number.
"""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled, inlined
from seenbefore._utils.limits import FAR_LEAP_SECONDS
from seenbefore.kernel import silences
from seenbefore.kernel.simd.fields import flag, real, whole
from seenbefore.kernel.simd.memory import Record, Records, record

_ROUNDING, _PRECISION = 1e-6, 1e-15  # Of a step and of a place, so that 0.3 is on a grid of 0.1.
_MOST_FIRST_POINTS = 10_000  # A year of hours. With no step to go by, a far longer silence is a leap.

# What `silences` reads of a tracker's row.
ROW = record(
    index=np.int64,
    time=np.float64,
    has_clock=flag(),
    timing=record(
        is_running=flag(),
        pace=np.float64,
        margin=np.float64,
        interrupted=whole(first=-1),
        resumed=whole(first=-1),
    ),
)
STREAM = record(
    row=ROW,
    silences=silences.SILENCES,
    reached=real(first=np.nan),  # Points have been found up to this place. NaN for none, as in the next two.
    stamp=real(first=np.nan),  # The last row's own time.
    waiting=real(first=np.nan),  # The point at that stamp, while more rows may have it.
    repeats=flag(),  # Two rows in turn have had one stamp.
    was_late=flag(),
)
# A row gives three runs of points: one that waited and those between, with the values before it, and its own.
WAITED, BETWEEN, OWN = range(3)


@inlined
def _slack(place: float) -> float:
    return max(_ROUNDING, _PRECISION * abs(place))


@inlined
def _next_point(place: float) -> float:
    return float(np.ceil(place - _slack(place)))


@inlined
def _is_outage(stream: Record, every: float, before: Floats, values: Floats) -> bool:
    row, cadence = stream.row, stream.silences
    silence = silences.length(cadence, row)
    verdict = silences.judge(cadence, row, silence)
    has_no_cadence = cadence.max_gap != cadence.max_gap and silences.longest_step(cadence, row) == 0
    if has_no_cadence and row.time - cadence.last_time > max(FAR_LEAP_SECONDS, _MOST_FIRST_POINTS * every):
        verdict = silences.OUTAGE
    if silences.note(cadence, row, silence, verdict):
        moved, move = 0, 0.0
        for channel in range(len(values)):
            step = abs(values[channel] - before[channel])
            if step > 0:
                moved, move = moved + 1, step
        silences.note_move(cadence, moved, move)
    return verdict == silences.OUTAGE


@inlined
def _own_point(stream: Record, every: float, stamp: float, reached: float, is_break: bool) -> float:
    """NaN for none. A row that is a whole step late would otherwise be in no point."""
    place = stamp / every
    point, was_late = _next_point(place), stream.was_late != 0
    stream.was_late = reached - place >= 1 - _slack(place)
    is_on_point = point - place <= _slack(place)
    if is_break or (is_on_point and point > stream.reached + _slack(place)):
        return point if is_on_point or stream.was_late else np.nan
    is_behind = stream.was_late != 0 or (was_late and is_on_point)
    return point if is_behind and point != _next_point(stream.stamp / every) else np.nan


def _follow(
    streams: Records,
    every: float,
    stamps: Floats,
    times: Floats,
    held: Floats,
    firsts: Floats,
    counts: Floats,
) -> None:
    """`stamps` are as given, and `times` as followed. Fills in each run's first point and its length.

    `held` has the values that held before the rows, and then the rows, whose missing values are filled in.
    """
    stream, last = streams[0], -1
    for at in range(len(times)):
        before, values, has_value = held[at], held[at + 1], False
        for channel in range(len(values)):
            has_value |= values[channel] == values[channel]
        stream.row.time, stamp, place = times[at], stamps[at], times[at] / every
        is_break = has_value and _is_outage(stream, every, before, values)
        stream.row.index += 1
        is_reading = has_value and stamp == stamp
        # No value holds through an outage, or after the clock has gone back by a step.
        is_break = is_reading and (is_break or not stream.reached - place < 1 - _slack(place))
        for channel in range(0 if is_break else len(values)):
            if not is_reading or values[channel] != values[channel]:
                values[channel] = before[channel]
        if not is_reading:
            continue
        reached = place if is_break else max(place, stream.reached)
        if stamp == stream.stamp:
            stream.repeats = True
            if last >= 0 and counts[last, OWN]:
                stream.waiting, counts[last, OWN] = firsts[last, OWN], 0
        else:
            firsts[at, WAITED], counts[at, WAITED] = stream.waiting, stream.waiting == stream.waiting
            if not is_break:
                firsts[at, BETWEEN] = np.floor(stream.reached + _slack(stream.reached)) + 1
                counts[at, BETWEEN] = max(_next_point(reached) - firsts[at, BETWEEN], 0.0)
            own = _own_point(stream, every, stamp, reached, is_break)
            stream.waiting = own if stream.repeats else np.nan
            firsts[at, OWN], counts[at, OWN] = own, own == own and not stream.repeats
        stream.reached, stream.stamp, last = reached, stamp, at


follow = compiled(_follow, allocates=False)
