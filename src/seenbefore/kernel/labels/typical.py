"""The lengths of a regime's typical visits, for predicting the next. Freak ones are cut down."""

import math

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.simd.fields import COUNT, SQUARED_COUNT, VARIANCE, real, whole
from seenbefore.kernel.simd.memory import Record, record

# Real lengths drift with the load and the weather, so older visits fade, and all count as at most this many.
HORIZON = 5
# After a few visits, a length is cut down to within this many standard deviations, or this part of the mean.
_LEAST_VISITS, _CLIP, _LEAST_REACH = 4, 3.0, 0.1
# A regime's lengths outlast a merge if fewer than one in this many were pieces of a longer visit.
_VISITS_A_PIECE = 8

TYPICAL = record(
    visits=whole(COUNT, "regimes.typical_visits"),
    rows=real(COUNT, "regimes.typical_rows"),
    rows_variance=real(SQUARED_COUNT, "regimes.typical_rows_variance"),
    time=real(VARIANCE, "regimes.typical_time"),
    time_variance=real(VARIANCE, "regimes.typical_time_variance"),
)


@inlined
def pooled(mean: float, variance: float, share: float, other: float, spread: float) -> tuple[float, float]:
    gap = other - mean
    return mean + share * gap, (1 - share) * (variance + share * gap * gap) + share * spread


@inlined
def _clipped(length: float, visits: int, mean: float, variance: float) -> float:
    if visits < _LEAST_VISITS or mean == 0:
        return length
    reach = max(_CLIP * math.sqrt(variance) * (1 + 2 / min(visits, HORIZON)), _LEAST_REACH * mean)
    return min(max(length, mean - reach), mean + reach)


@inlined
def _add(typical: Record, share: float, rows: tuple[float, float], time: tuple[float, float]) -> None:
    typical.rows, typical.rows_variance = pooled(typical.rows, typical.rows_variance, share, rows[0], rows[1])
    typical.time, typical.time_variance = pooled(typical.time, typical.time_variance, share, time[0], time[1])


@inlined
def learn(typical: Record, rows: float, time: float) -> None:
    rows = _clipped(rows, typical.visits, typical.rows, typical.rows_variance)
    time = _clipped(time, typical.visits, typical.time, typical.time_variance)
    typical.visits += 1
    _add(typical, 1 / min(typical.visits, HORIZON), (rows, 0.0), (time, 0.0))


@inlined
def merge(kept: Record, retired: Record, changes: int) -> None:
    """Each of the `changes` between the two regimes cut one visit into pieces."""
    kept.visits *= kept.visits >= _VISITS_A_PIECE * changes
    if retired.visits >= max(_VISITS_A_PIECE * changes, 1):
        kept.visits += retired.visits
        rows, time = (retired.rows, retired.rows_variance), (retired.time, retired.time_variance)
        _add(kept, retired.visits / kept.visits, rows, time)
