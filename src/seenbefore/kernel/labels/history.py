"""Each channel's latest values, and the sums over them that give its shape features.

For each lag k, take the step `x[t] - x[t-k]`, the step before it, and their difference, the bend.
The size of bends is the roughness. Signs carry rhythm and waveform, and care nothing for units or tails.
"""

import numpy as np

from seenbefore._utils.compiler import inlined, unrolled
from seenbefore.kernel.channels import SMALLEST_STEP, median
from seenbefore.kernel.simd.fields import COUNT, FINITE, VALUE, Field
from seenbefore.kernel.simd.lanes import (
    WIDTH,
    Lanes,
    Mask,
    absolute,
    any_lane,
    is_number,
    lane_numbers,
    lanes,
    store,
    total,
    where,
)
from seenbefore.kernel.simd.memory import LANES, SOA, Record, Records, array_of, record
from seenbefore.kernel.simd.spans import vector_at

LAGS = 6  # 1, 2, 4 and so on.
PAST = 2**LAGS  # A bend reaches back two of the longest.
CHUNK = 2 * WIDTH  # Shape features are summed for this many rows at once.
NEIGHBOURS = 7  # A channel is compared with this many before it.
# A channel is stuck after repeating for this many rows and this many blocks.
_STUCK_ROWS, _STUCK_BLOCKS = 32, 4

_SUM = Field(LANES, FINITE, restart=0)
# A lane for each lag or, in the last two, for each neighbour.
SHAPE_SUMS = record(
    count=_SUM,
    roughness=_SUM,
    rise=_SUM,  # The sign of the step.
    bend=_SUM,  # The sign of the bend.
    persistence=_SUM,  # One where the step goes the way of the one before, and minus one where it turns.
    pair_count=_SUM,
    concordance=_SUM,  # The same for the steps of two channels, at a lag of one.
)
SHAPE_FEATURES = array_of("shape_features", SHAPE_SUMS)
HISTORY = record(
    # The past, and then the chunk being filled. NaN where missing.
    values=Field((np.float64, PAST + CHUNK), VALUE, first=np.nan, restart=np.nan),
    latest=Field(SOA, VALUE),  # The last two values that were not missing.
    earlier=Field(SOA, VALUE),
    median=Field(SOA, VALUE),  # Of the last three, which no lone spike moves.
    seen=Field(SOA, COUNT, restart=0),
    repeats=Field(SOA, COUNT),  # Of the latest value.
    smallest_step=Field(SOA, (0, 2 * VALUE[1])),  # Zero until it varies.
)
HISTORIES = array_of("histories", HISTORY)


@inlined
def _follow(eight: Record, value: Lanes, learning: bool) -> bool:
    has_value = is_number(value)
    is_first = has_value & (eight.seen < 1.0)
    earlier, latest = where(is_first, value, eight.earlier), where(is_first, value, eight.latest)
    step, counted = absolute(value - latest), where(has_value, 1.0, 0.0)
    eight.repeats = where(step > SMALLEST_STEP, 0.0, eight.repeats + counted)
    eight.median = where(has_value, median(earlier, latest, value), eight.median)
    eight.earlier, eight.latest = where(has_value, latest, earlier), where(has_value, value, latest)
    eight.seen += counted
    was_constant = eight.smallest_step < SMALLEST_STEP
    is_smaller = (step > SMALLEST_STEP) & (was_constant | (step < eight.smallest_step))
    if not (learning and any_lane(is_smaller)):
        return False
    eight.smallest_step = where(is_smaller, step, eight.smallest_step)
    return bool(any_lane(is_smaller & was_constant))


@inlined
def append(histories: Records, channels: Records, place: int, learning: bool) -> bool:
    """Returns whether a channel has just varied for the first time."""
    for index in range(len(channels)):
        histories[index].values[PAST + place] = channels[index].value
    has_woken = False
    for first in range(0, len(channels), WIDTH):
        has_woken |= _follow(vector_at(histories, first), vector_at(channels, first).value, learning)
    return has_woken


@inlined
def any_is_moving(histories: Records) -> bool:
    is_moving = False
    for first in range(0, len(histories), WIDTH):
        eight = vector_at(histories, first)
        is_moving |= any_lane((eight.seen > 0.0) & (eight.repeats < _STUCK_ROWS + 1))
    return is_moving


@inlined
def is_stuck(history: Record, size: int) -> Mask:
    """An idle machine or a stuck sensor must not wear away the noise or the range."""
    return history.repeats > _STUCK_ROWS + _STUCK_BLOCKS * size


@inlined
def any_is_stuck(histories: Records, size: int) -> bool:
    found = False
    for first in range(0, len(histories), WIDTH):
        found |= any_lane(is_stuck(vector_at(histories, first), size))
    return found


@inlined
def _sign(values: Lanes) -> Lanes:
    """Zero for NaN."""
    return where(values > 0.0, 1.0, where(values < 0.0, -1.0, 0.0))


@inlined
def _steps(history: Record, first: int, lag: int) -> Lanes:
    return lanes(history.values[first:]) - lanes(history.values[first - lag :])


@inlined
def _counted(values: Lanes, rows: int) -> Lanes:
    """One in those of the first `rows` lanes that hold a number."""
    return where((lane_numbers() < rows) & is_number(values), 1.0, 0.0)


@inlined
def _add_lag(history: Record, rows: int, lane: int, sums: Record) -> None:
    count = roughness = rise = bend = persistence = lanes(0.0)
    lag = 1 << lane
    for first in range(0, CHUNK, WIDTH):
        step, before = _steps(history, PAST + first, lag), _steps(history, PAST + first - lag, lag)
        counted = _counted(step - before, rows - first)
        count += counted
        roughness += where(counted > 0.0, absolute(step - before), 0.0)
        rise += counted * _sign(step)
        bend += counted * _sign(step - before)
        persistence += counted * _sign(step) * _sign(before)
    sums.count[lane] += total(count)
    sums.roughness[lane] += total(roughness)
    sums.rise[lane] += total(rise)
    sums.bend[lane] += total(bend)
    sums.persistence[lane] += total(persistence)


@inlined
def _add_pair(history: Record, other: Record, rows: int, lane: int, sums: Record) -> None:
    count = concordance = lanes(0.0)
    for first in range(0, CHUNK, WIDTH):
        step, other_step = _steps(history, PAST + first, 1), _steps(other, PAST + first, 1)
        counted = _counted(step + other_step, rows - first)
        count += counted
        concordance += counted * _sign(step) * _sign(other_step)
    sums.pair_count[lane] += total(count)
    sums.concordance[lane] += total(concordance)


@unrolled
def add_chunk(histories: Records, rows: int, shape_features: Records, neighbours: int) -> None:
    """Add the chunk's first `rows` rows to each channel's sums."""
    for index in range(len(shape_features)):
        for lane in range(LAGS):
            _add_lag(histories[index], rows, lane, shape_features[index])
        for lane in range(min(index, neighbours)):
            _add_pair(histories[index], histories[index - 1 - lane], rows, lane, shape_features[index])


@inlined
def shift(histories: Records, rows: int) -> None:
    """Make the chunk's first `rows` rows part of the past."""
    for index in range(len(histories)):
        values = histories[index].values
        for first in range(0, PAST, WIDTH):
            store(values[first:], lanes(values[first + rows :]))


@inlined
def pool(sums: Record, into: Record) -> None:
    store(into.count, lanes(into.count) + lanes(sums.count))
    store(into.roughness, lanes(into.roughness) + lanes(sums.roughness))
    store(into.rise, lanes(into.rise) + lanes(sums.rise))
    store(into.bend, lanes(into.bend) + lanes(sums.bend))
    store(into.persistence, lanes(into.persistence) + lanes(sums.persistence))
    store(into.pair_count, lanes(into.pair_count) + lanes(sums.pair_count))
    store(into.concordance, lanes(into.concordance) + lanes(sums.concordance))


@inlined
def clear(sums: Record) -> None:
    store(sums.count, 0.0)
    store(sums.roughness, 0.0)
    store(sums.rise, 0.0)
    store(sums.bend, 0.0)
    store(sums.persistence, 0.0)
    store(sums.pair_count, 0.0)
    store(sums.concordance, 0.0)
