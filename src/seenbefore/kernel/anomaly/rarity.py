"""From a residual to how often rows have one as large.

Real tails are not Gaussian, so the earlier rows are counted. Above the largest so far, the record, the
frequency is extrapolated with a slightly heavier tail. A stretch of rows past the record is an incident. It
counts as one row and moves the record only a little, so the next outage is nearly as rare as the first.
"""

from typing import NamedTuple

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.simd.fields import COUNT, PROBABILITY, Field, real
from seenbefore.kernel.simd.lanes import WIDTH, lanes, sqrt, store
from seenbefore.kernel.simd.memory import Record, record

BINS = 96
BINS_PER_DOUBLING = 8
HORIZON = 1e5
# Counts become frequencies when the rows have grown by a sixteenth, and at least this often.
_LONGEST_WAIT = 512
# Once there are this many, only rows as rare as this are all counted, and the rest by sample.
_MATURE, _NOTABLE = 2000.0, 1 / 100

# The position of an ordinary row, from which a record's height is taken, and the lowest record.
ORDINARY, LEAST_RECORD = 6.0, 16.0
HIGHEST_RECORD = BINS - 2.0
# Past the record, the tail falls at this part of its rate so far, as heavy ones flatten.
_SLOPE = 0.6
_RECENT_ROWS = 1000.0
# A record is forgotten when the rows at it have faded to this.
_FADED = 0.25

RARITY = record(
    record=real((LEAST_RECORD, HIGHEST_RECORD), first=LEAST_RECORD),  # A position.
    least_frequency=real(PROBABILITY),
    peak=real(COUNT),  # The position of the incident's oddest row.
    incidents=real(COUNT),  # A fading count of the recent ones.
    incident_rows=np.int64,
    fresh=np.int64,  # The rows since the frequencies were worked out.
    wait=np.int64,
    counts=Field((np.float64, BINS), COUNT),
    roots=(np.float64, BINS),  # Of the frequency of rows from each bin on, up to the bin after the record.
)


class Wearing(NamedTuple):
    """How soon incidents wear off."""

    growth: float
    """One adds this part of the record's height for each recent one, so only frequent ones move it far."""
    longest: float
    """One counts anew after this many rows, so that what has come to stay is learned."""


@inlined
def position_of(residual: float) -> float:
    """On the scale of bins. A float's bits are its logarithm, drawn straight between powers of two."""
    bits = int(np.float64(1.0 + residual).view(np.int64))
    return float(max(bits - (1023 << 52), 0) * (BINS_PER_DOUBLING / 2**52))


@inlined
def residual_at(position: float) -> float:
    bits = np.int64(position * (2**52 / BINS_PER_DOUBLING)) + (1023 << 52)
    return float(np.int64(bits).view(np.float64) - 1.0)


@outlined
def tabulate(rarity: Record) -> None:
    counts, roots, odder = rarity.counts, rarity.roots, 0.0
    keep, last = 1 - rarity.fresh / HORIZON, int(rarity.record) + 1
    for index in range(last, -1, -1):
        counts[index] *= keep if counts[index] > 1e-9 else 0.0
        odder += counts[index]
        roots[index] = odder + 1
        if odder < _FADED and index >= LEAST_RECORD:
            rarity.record = min(rarity.record, index)
    rarity.least_frequency = 1 / (odder + 1)
    for first in range(0, last + 1, WIDTH):
        store(roots[first:], sqrt(lanes(roots[first:]) * rarity.least_frequency))
    rarity.incidents *= max(1 - rarity.fresh / _RECENT_ROWS, 0.0) if rarity.incidents > 1e-9 else 0.0
    rarity.fresh, rarity.wait = 0, min(int(odder) // 16, _LONGEST_WAIT)


@inlined
def frequency(rarity: Record, position: float) -> float:
    if position > rarity.record:
        further = (position - rarity.record) / (rarity.record - ORDINARY)
        return float(rarity.least_frequency ** (1 + _SLOPE * further))
    # Tails fall fast, so roots are nearer a straight line than frequencies are.
    below = int(position)
    lower, upper = rarity.roots[below], rarity.roots[below + 1]
    return float((lower + (position - below) * (upper - lower)) ** 2)


@outlined
def _note_incident(rarity: Record, position: float, wearing: Wearing) -> None:
    goes_on = position > rarity.record
    if goes_on:
        rarity.incident_rows += 1
        rarity.peak = max(rarity.peak, position)
    if rarity.incident_rows >= wearing.longest or not goes_on:
        rarity.incidents += 1
        furthest = rarity.record + (rarity.record - ORDINARY) * wearing.growth * rarity.incidents
        rarity.record = max(rarity.record, min(rarity.peak, furthest, HIGHEST_RECORD))
        rarity.counts[int(rarity.record)] += 1
        rarity.incident_rows, rarity.peak, rarity.wait = 0, 0.0, 0


@inlined
def count(rarity: Record, position: float, rows: int, wearing: Wearing) -> bool:
    """Count a row that stands for so many. Returns whether it is time to `tabulate`."""
    if position > rarity.record or rarity.incident_rows:
        _note_incident(rarity, position, wearing)
    if position <= rarity.record:
        rarity.counts[int(position)] += rows
    rarity.fresh += rows
    return bool(rarity.fresh > rarity.wait)


@inlined
def judge(rarity: Record, position: float, learning: bool, wearing: Wearing) -> float:
    """A row's frequency, where every row is counted."""
    if not rarity.least_frequency:
        tabulate(rarity)
    found = frequency(rarity, position)
    if learning and count(rarity, position, 1, wearing):
        tabulate(rarity)
    return found


@inlined
def notable(rarity: Record) -> float:
    """The residual that only a few rows pass. Zero until the others are well known."""
    index = 0
    if rarity.least_frequency < 1 / _MATURE:
        while rarity.roots[index] ** 2 > _NOTABLE and index < rarity.record:
            index += 1
    return residual_at(min(index, rarity.record))
