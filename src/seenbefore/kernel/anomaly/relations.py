"""How far a bank's eight channels are from their usual relation: the Mahalanobis distance from earlier rows.

Spikes are learned in full, so a channel that often spikes counts little. A lane is a channel, and a matrix
is eight vectors end to end.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.anomaly.rarity import HORIZON
from seenbefore.kernel.simd import beam
from seenbefore.kernel.simd.beam import only
from seenbefore.kernel.simd.elementary import within
from seenbefore.kernel.simd.fields import BIT, COUNT, FINITE, VALUE, VARIANCE, Field
from seenbefore.kernel.simd.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    at_least,
    count_lanes,
    lanes,
    largest,
    sqrt,
    store,
    total,
    where,
)
from seenbefore.kernel.simd.memory import LANES, Record, record

_MATRIX = (np.float64, WIDTH * WIDTH)
# No channel is taken to follow the others more closely than this part of its variance.
_RIDGE = 1e-3
_FARTHEST = 1e6
# A young covariance makes distances too large, which would set the record. So its first rows do not count.
_YOUNG = 4 * WIDTH

RELATION = record(
    mean=Field(LANES, VALUE),
    count=Field(LANES, COUNT),
    scatter=Field(_MATRIX, FINITE),  # A missing value adds nothing, which can only weaken a correlation.
    # Set by `_invert`, for the channels that were then present.
    is_present=Field(LANES, BIT),
    scale=Field(LANES, VARIANCE),  # One over the standard deviation. Zero for a channel that is left out.
    precision=Field(_MATRIX, FINITE),  # The inverse of the correlations.
    # Of the current row.
    error=Field(LANES, FINITE),
    standard=Field(LANES, FINITE),
    pull=Field(LANES, FINITE),  # The precision times the standard errors.
    fresh=np.int64,  # The rows learned since the scatter last faded.
)


@inlined
def _diagonal(matrix: Record) -> Lanes:
    found = lanes(0.0)
    for lane in range(WIDTH):
        found = where(only(lane), lanes(matrix[lane * WIDTH :]), found)
    return found


@outlined
def _invert(relation: Record, width: int) -> None:
    """By Gauss and Jordan's elimination, in place."""
    squares, precision = _diagonal(relation.scatter), relation.precision
    is_used = (lanes(relation.is_present) > 0.0) & (squares > 1e-250) & (lanes(relation.count) > _YOUNG)
    store(relation.scale, where(is_used, 1.0 / sqrt(squares), 0.0))
    for lane in range(width):
        products = lanes(relation.scatter[lane * WIDTH :]) * relation.scale[lane] * lanes(relation.scale)
        store(precision[lane * WIDTH :], where(only(lane), 1.0 + _RIDGE, products))
    for pivot in range(width):
        swept = where(only(pivot), 1.0, lanes(precision[pivot * WIDTH :])) / precision[pivot * (WIDTH + 1)]
        for lane in range(width):
            own = precision[lane * WIDTH :]
            store(own, where(only(pivot), 0.0, lanes(own)) - own[pivot] * swept)
        store(precision[pivot * WIDTH :], swept)
    store(relation.scale, lanes(relation.scale) * sqrt(at_least(lanes(relation.count) - _YOUNG, 0.0)))


@outlined
def _fade(relation: Record, width: int, keep: float) -> None:
    relation.fresh = 0
    store(relation.count, keep * lanes(relation.count))
    for lane in range(width):
        store(relation.scatter[lane * WIDTH :], keep * lanes(relation.scatter[lane * WIDTH :]))
    _invert(relation, width)


@inlined
def distance(relation: Record, error: Lanes, is_present: Lanes, width: int) -> tuple[float, int]:
    """The squared distance of errors from zero, and how many channels it covers."""
    if any_lane(absolute(is_present - lanes(relation.is_present)) > 0.0):
        store(relation.is_present, is_present)
        if any_lane((is_present > 0.0) & (lanes(relation.count) == 0.0)):  # A channel has joined.
            _fade(relation, width, 1e-9)
        _invert(relation, width)
    store(relation.error, is_present * error)
    store(relation.standard, within(error * lanes(relation.scale), _FARTHEST))
    pull = lanes(0.0)
    for lane in range(width):
        pull += relation.standard[lane] * lanes(relation.precision[lane * WIDTH :])
    store(relation.pull, pull)
    return total(pull * lanes(relation.standard)), count_lanes(lanes(relation.scale) > 0.0)


@inlined
def learn(relation: Record, value: Lanes, width: int) -> None:
    """Call it after `distance`. The inverse is renewed when the rows have grown by a sixteenth."""
    is_present, count, mean = lanes(relation.is_present), lanes(relation.count), lanes(relation.mean)
    store(relation.error, where(count > 0.0, lanes(relation.error), 0.0))
    store(relation.count, count + is_present)
    store(relation.mean, mean + is_present * (value - mean) / (count + 1.0))
    for lane in range(width):
        sums = relation.scatter[lane * WIDTH :]
        store(sums, lanes(sums) + relation.error[lane] * lanes(relation.error))
    relation.fresh += 1
    if relation.fresh > min(largest(count) / 16, 128):
        _fade(relation, width, 1 - relation.fresh / HORIZON)


@inlined
def most_at_odds(relation: Record) -> tuple[int, float, float]:
    """The lane that is furthest from what the others imply, by how many deviations, and that deviation."""
    precision = at_least(_diagonal(relation.precision), _RIDGE)
    lane = beam.leading(absolute(lanes(relation.pull)) / sqrt(precision))
    root = math.sqrt(relation.precision[lane * (WIDTH + 1)])
    return lane, relation.pull[lane] / root, 1 / (root * relation.scale[lane])
