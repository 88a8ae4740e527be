"""Runs of missing or repeated values. One that is far longer than the channel's usual ones is a fault."""

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.anomaly.notes import MISSING, STUCK
from seenbefore.kernel.simd.fields import COUNT, VALUE, real, whole
from seenbefore.kernel.simd.memory import Record, record

NO_FAULT = -1
# Runs are looked at, and so measured, in rounds of this many rows.
ROUND = 8
# A run is a fault at this many times the longest before it, and no sooner than this many rows.
_FACTOR, _LEAST_ROWS = 3, 48
# A channel rests at a value where it has spent this part of its rows in runs, as an idle machine does.
_RESTING_SHARE = 0.1

RUNS = record(
    missing=record(rows=whole(restart=0), longest=whole(COUNT, "anomaly.longest_missing")),
    still=record(rows=whole(restart=0), longest=whole(COUNT, "anomaly.longest_still")),
    still_value=real(VALUE),
    resting_value=real(VALUE, "anomaly.resting_value"),
    resting_rows=whole(COUNT, "anomaly.resting_rows"),
)


@inlined
def _limit(run: Record) -> int:
    return int(max(_FACTOR * run.longest, _LEAST_ROWS))


@inlined
def _go_on(run: Record) -> bool:
    """Whether it has just become a fault."""
    run.rows += ROUND
    return bool(run.rows - ROUND < _limit(run) <= run.rows)


@inlined
def _end(run: Record, teaches: bool) -> None:
    """A fault only doubles the limit, so the next is not missed, yet frequent ones are soon learned."""
    if teaches:
        run.longest = max(run.longest, min(run.rows, 2 * _limit(run) // _FACTOR))
    run.rows = 0


@inlined
def _is_resting(runs: Record, count: float) -> bool:
    return bool(runs.still_value == runs.resting_value and runs.resting_rows > _RESTING_SHARE * count)


@inlined
def _end_stillness(runs: Record, count: float, learning: bool) -> None:
    if learning and runs.still_value == runs.resting_value:
        runs.resting_rows += runs.still.rows
    elif learning and runs.still.rows > runs.resting_rows:
        runs.resting_value, runs.resting_rows = runs.still_value, runs.still.rows
    _end(runs.still, learning and not _is_resting(runs, count))


@inlined
def are_under_way(runs: Record) -> bool:
    return bool(runs.missing.rows or runs.still.rows)


@outlined
def look(runs: Record, departure: Record, lane: int, learning: bool) -> int:
    """The fault that the last round has shown in a channel, if any."""
    if departure.judged[lane] == 0:
        return MISSING if _go_on(runs.missing) else NO_FAULT
    _end(runs.missing, learning)
    if departure.travel[lane] > 0:
        _end_stillness(runs, departure.count[lane], learning)
        return NO_FAULT
    runs.still_value = departure.given[lane]
    return STUCK if _go_on(runs.still) and not _is_resting(runs, departure.count[lane]) else NO_FAULT
