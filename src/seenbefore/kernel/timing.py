"""The stream's own clock, which stands still during outages, and its reading at rows in the past."""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.simd.fields import FINITE, VARIANCE, Field, flag, real, whole
from seenbefore.kernel.simd.memory import Record, record

# The clock is marked at the latest rows, at the latest multiples of eight, of 64 and of 512.
_LEVELS, _MARKS, _LEVEL_BITS = 4, 32, 3

TIMING = record(
    is_running=flag(),  # Two rows have had different times.
    clock=real(FINITE),
    taught=real(FINITE),  # The same, but it runs only while the tracker learns.
    pace=real(VARIANCE, "timing.pace"),  # The mean time from a row to the next.
    margin=real(FINITE),  # What a visit's latest row adds to its length.
    first_row=np.int64,  # The clock has been marked since this row, where it read `first_clock`.
    first_clock=real(FINITE),
    # The rows on either side of the last outage, or -1, and the clock at the second.
    interrupted=whole(first=-1),
    resumed=whole(saved="timing.resumed", first=-1),
    resumed_clock=real(FINITE),
    marks=Field((np.float64, _LEVELS * _MARKS), FINITE),
)


@inlined
def _place(level: int, index: int) -> int:
    return level * _MARKS + (index >> (level * _LEVEL_BITS)) % _MARKS


@inlined
def mark(timing: Record, index: int) -> None:
    for level in range(_LEVELS):
        if index & ((1 << (level * _LEVEL_BITS)) - 1):
            break
        timing.marks[_place(level, index)] = timing.clock


@inlined
def _marked(timing: Record, level: int, index: int, now: int) -> float:
    if index <= timing.first_row:
        return float(timing.first_clock - (timing.first_row - index) * timing.pace)
    return float(timing.clock if index == now else timing.marks[_place(level, index)])


@outlined
def clock_at(timing: Record, index: int, now: int) -> float:
    """Exact for recent rows and for even streams. Otherwise it lies between the nearest marks."""
    if index == timing.resumed:
        return float(timing.resumed_clock)
    for level in range(_LEVELS):
        stride = 1 << (level * _LEVEL_BITS)
        if now - index < (_MARKS - 1) * stride:
            low = index - index % stride
            high = min(low + stride, now)
            before, after = _marked(timing, level, low, now), _marked(timing, level, high, now)
            return before + (index - low) * (after - before) / max(high - low, 1)
    return float(timing.clock - (now - index) * timing.pace)
