"""Each channel's latest values, and the sums over them that describe its shape feature.

For each lag k, take the step `x[t] - x[t-k]`, the step before it, and their difference, the bend.
The size of bends is the roughness. Signs carry rhythm and waveform, and care nothing for units or tails.
"""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.channels import SMALLEST_STEP, median
from seenbefore.kernel.simd.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    is_number,
    lane_numbers,
    lanes,
    store,
    total,
    where,
)
from seenbefore.kernel.simd.memory import ABREAST, LANES, Record, Records, array_of, record
from seenbefore.kernel.simd.spans import abreast

LAGS = 6  # 1, 2, 4 and so on.
PAST = 2**LAGS  # A bend reaches back two of the longest.
CHUNK = 2 * WIDTH  # ShapeFeatures are summed for this many rows at once.
NEIGHBOURS = 7  # A channel is compared with this many before it.
# A channel is stuck after repeating for this many rows and this many blocks.
_STUCK_ROWS, _STUCK_BLOCKS = 32, 4

# A lane for each lag or, in the last two, for each neighbour.
SHAPE_FEATURE = record(
    count=LANES,
    roughness=LANES,
    rise=LANES,  # The sign of the step.
    bend=LANES,  # The sign of the bend.
    persistence=LANES,  # One where the step goes the way of the one before, and minus one where it turns.
    pair_count=LANES,
    concordance=LANES,  # The same for the steps of two channels, at a lag of one.
)
SHAPE_FEATURES = array_of("shape_features", SHAPE_FEATURE)
HISTORY = record(
    values=(np.float64, PAST + CHUNK),  # The past, and then the chunk being filled. NaN where missing.
    latest=ABREAST,  # The last two values that were not missing.
    earlier=ABREAST,
    median=ABREAST,  # Of the last three, which no lone spike moves.
    seen=ABREAST,
    repeats=ABREAST,  # Of the latest value.
    smallest_step=ABREAST,  # Zero until it varies.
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
        has_woken |= _follow(abreast(histories, first), abreast(channels, first).value, learning)
    return has_woken


@inlined
def any_is_moving(histories: Records) -> bool:
    is_moving = False
    for first in range(0, len(histories), WIDTH):
        eight = abreast(histories, first)
        is_moving |= any_lane((eight.seen > 0.0) & (eight.repeats < _STUCK_ROWS + 1))
    return is_moving


@inlined
def is_stuck(history: Record, size: int) -> bool:
    """An idle machine or a stuck sensor must not wear away the noise or the range."""
    return bool(history.repeats > _STUCK_ROWS + _STUCK_BLOCKS * size)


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
def _add_lag(history: Record, rows: int, lane: int, shape_feature: Record) -> None:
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
    shape_feature.count[lane] += total(count)
    shape_feature.roughness[lane] += total(roughness)
    shape_feature.rise[lane] += total(rise)
    shape_feature.bend[lane] += total(bend)
    shape_feature.persistence[lane] += total(persistence)


@inlined
def _add_pair(history: Record, other: Record, rows: int, lane: int, shape_feature: Record) -> None:
    count = concordance = lanes(0.0)
    for first in range(0, CHUNK, WIDTH):
        step, other_step = _steps(history, PAST + first, 1), _steps(other, PAST + first, 1)
        counted = _counted(step + other_step, rows - first)
        count += counted
        concordance += counted * _sign(step) * _sign(other_step)
    shape_feature.pair_count[lane] += total(count)
    shape_feature.concordance[lane] += total(concordance)


@outlined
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
def pool(shape_feature: Record, into: Record) -> None:
    store(into.count, lanes(into.count) + lanes(shape_feature.count))
    store(into.roughness, lanes(into.roughness) + lanes(shape_feature.roughness))
    store(into.rise, lanes(into.rise) + lanes(shape_feature.rise))
    store(into.bend, lanes(into.bend) + lanes(shape_feature.bend))
    store(into.persistence, lanes(into.persistence) + lanes(shape_feature.persistence))
    store(into.pair_count, lanes(into.pair_count) + lanes(shape_feature.pair_count))
    store(into.concordance, lanes(into.concordance) + lanes(shape_feature.concordance))


@inlined
def clear(shape_feature: Record) -> None:
    store(shape_feature.count, 0.0)
    store(shape_feature.roughness, 0.0)
    store(shape_feature.rise, 0.0)
    store(shape_feature.bend, 0.0)
    store(shape_feature.persistence, 0.0)
    store(shape_feature.pair_count, 0.0)
    store(shape_feature.concordance, 0.0)
