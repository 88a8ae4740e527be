"""A sample of each regime's recent rows, with spikes cut down.

It gives correlations, which cost too much to learn from every row, and the two sides of a change when that
is announced, which must not hold each other's rows. `stretches` has the moments of all the rows.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.channels import breadth
from seenbefore.kernel.labels.history import PAST
from seenbefore.kernel.labels.records import bank_of
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.memory import Record, Records, view
from seenbefore.kernel.simd.spans import part, vector_at

HORIZON = 2000.0
# A spike is learned as a value this many standard deviations away.
_CLIP = 3.0
# About this many rows of a block are learned.
_SAMPLE = 21


@inlined
def _products(scale: Record, slot: int) -> Records:
    size = len(view(scale.products)) // len(view(scale.visits.regimes))
    return part(view(scale.products), slot * size, size)


@inlined
def _moments(scale: Record, slot: int) -> Records:
    return view(view(scale.banks)[bank_of(slot)].moments)


@inlined
def count(scale: Record, slot: int) -> float:
    moments, most = _moments(scale, slot), 0.0
    for index in range(len(moments)):
        most = max(most, moments[index].count[slot % WIDTH])
    return most


@inlined
def _learn_products(products: Records, channels: Records, rate: float) -> None:
    place = 0
    for index in range(len(channels)):
        distance, whole = channels[index].distance, (index + 1) & -WIDTH
        for first in range(0, whole, WIDTH):
            eight = vector_at(products, place + first)
            eight.value += rate * (distance * vector_at(channels, first).distance - eight.value)
        for other in range(whole, index + 1):
            one = products[place + other]
            one.value += rate * (distance * channels[other].distance - one.value)
        place += index + 1


@inlined
def _learn_row(labels: Record, scale: Record, row: Record, place: int) -> None:
    slot, channels, histories = scale.visits.current, view(row.channels), view(labels.histories)
    moments, lane, fewest = _moments(scale, slot), slot % WIDTH, HORIZON
    for index in range(len(channels)):
        term, channel, history = moments[index], channels[index], histories[index]
        value, channel.distance = history.values[place], 0.0
        if value != value or history.seen < 3:
            fewest = 0.0 if history.smallest_step else fewest
            continue
        if term.count[lane] == 0:
            term.mean[lane] = history.median
        rows = term.count[lane] = min(term.count[lane] + 1, HORIZON)
        # Until it has a variance of its own, a regime may be as wide as the stream.
        rate, distance = 1 / rows, value - term.mean[lane]
        vague = (breadth(channel) + (term.mean[lane] - channel.centre) ** 2) * rate * rate
        furthest = _CLIP**2 * (term.variance[lane] + channel.rounding + vague)
        if distance * distance > furthest:
            distance = math.copysign(math.sqrt(furthest), distance)
        term.mean[lane] += rate * distance
        term.variance[lane] = (1 - rate) * (term.variance[lane] + rate * distance * distance)
        channel.distance, fewest = distance, min(fewest, rows)
    if fewest > 1 and len(view(scale.products)):  # A row with a gap teaches no correlation.
        _learn_products(_products(scale, slot), channels, 1 / (fewest - 1))


@outlined
def learn(labels: Record, scale: Record, row: Record, rows: int) -> None:
    """Teach the current regime a sample of the latest rows. An odd stride keeps in step with few cycles."""
    rows = min(rows, PAST)
    end = PAST + labels.chunk_rows
    for back in range(0, rows, (rows // _SAMPLE) | 1):
        _learn_row(labels, scale, row, end - 1 - back)


@inlined
def clear(scale: Record, slot: int) -> None:
    moments, products, lane = _moments(scale, slot), _products(scale, slot), slot % WIDTH
    for index in range(len(moments)):
        moments[index].count[lane] = moments[index].mean[lane] = moments[index].variance[lane] = 0.0
    for place in range(len(products)):
        products[place].value = 0.0


@outlined
def pool(scale: Record, source: int, slot: int) -> None:
    """Add the rows of the regime in one slot to those of another."""
    share = count(scale, source) / max(count(scale, source) + count(scale, slot), 1.0)
    products, more = _products(scale, slot), _products(scale, source)
    for place in range(len(products)):
        products[place].value += share * (more[place].value - products[place].value)
    moments, lane, other = _moments(scale, slot), slot % WIDTH, source % WIDTH
    for index in range(len(moments)):
        term, added = moments[index], _moments(scale, source)[index]
        rows = term.count[lane] + added.count[other]
        share, gap = added.count[other] / max(rows, 1.0), added.mean[other] - term.mean[lane]
        variance = (1 - share) * (term.variance[lane] + share * gap * gap)
        term.variance[lane] = variance + share * added.variance[other]
        term.mean[lane] = added.mean[other] - (1 - share) * gap
        term.count[lane] = min(rows, HORIZON)


@inlined
def describe(scale: Record, slot: int, channel: int) -> tuple[float, float]:
    """A channel's mean and standard deviation, which are NaN if the regime has no value of it."""
    term, lane = _moments(scale, slot)[channel], slot % WIDTH
    return (term.mean[lane], math.sqrt(term.variance[lane])) if term.count[lane] else (np.nan, np.nan)
