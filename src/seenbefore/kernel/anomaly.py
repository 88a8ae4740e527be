"""How rare a row is, judged by the stream's own history.

A row's oddness is its squared distance from the nearest remembered regime, so a routine return is not
odd. Real tails are not Gaussian, so oddness becomes a frequency by counting the earlier rows that were
odder. Counting stops at one in all the rows seen; past that, a row gains by how far it broke a record.
"""

import math

import numpy as np

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.simd.lanes import WIDTH, lane_numbers, lanes, store, total, where
from seenbefore.kernel.simd.memory import Record, record, view

_BINS = 64
BINS_PER_E = 14.0
_HORIZON = 1e5
# After n rows, passing a channel's range by one part in n makes a row twice as rare, up to this n.
_RANGE_PARTS = 1000.0
# One row widens a range by at most this many times itself, so an error code does not set it for good.
_RANGE_GROWTH = 2.0

# Rows wait this long to be counted for good, in case they prove to be the start of a new regime.
_WAITING_ROWS = 2 * WIDTH
# The opening rows are odd only because nothing is known yet, and records mean little until as many follow.
_OPENING_ROWS = 20

ANOMALY = record(
    odder=(np.float64, _BINS),  # How many rows passed each bin's lower edge.
    waiting_positions=(np.float64, _WAITING_ROWS),  # On the scale of bins, by row number.
    waiting_weights=(np.float64, _WAITING_ROWS),
    furthest=np.float64,  # The record position.
)


@inlined
def _excess(row: Record) -> float:
    """How far the row lies outside the channels' ranges, as a part of them. Learning widens them."""
    channels, excess = view(row.channels), 0.0
    for index in range(len(channels)):
        channel, value = channels[index], channels[index].value
        if channel.lowest <= value <= channel.highest or value != value:
            continue
        span = channel.highest - channel.lowest
        if span > 0:
            excess = max(excess, max(value - channel.highest, channel.lowest - value) / span)
        if row.learning and channel.seen > 2:
            # The opening rows may hold a wild value, so the range begins from cleaned ones.
            reach = _RANGE_GROWTH * span if span > 0 else np.inf
            value = value if channel.seen > 10 else channel.cleaned
            channel.lowest = min(channel.lowest, max(value, channel.lowest - reach))
            channel.highest = max(channel.highest, min(value, channel.highest + reach))
    return excess


@inlined
def _count(anomaly: Record, position: float, weight: float) -> None:
    keep = 1 - weight * (1 / _HORIZON)
    if weight > 0:
        anomaly.furthest = max(anomaly.furthest * keep, min(position, _BINS - 1.0))
    for first in range(0, _BINS, WIDTH):
        counts = anomaly.odder[first:]
        store(counts, keep * lanes(counts) + where(lane_numbers() + first > position, 0.0, weight))


@inlined
def _odder_rows(anomaly: Record, position: float) -> float:
    position, waiting = min(position, _BINS - 1.001), lanes(0.0)
    for first in range(0, _WAITING_ROWS, WIDTH):
        odder = lanes(anomaly.waiting_positions[first:]) < position
        waiting += where(odder, 0.0, lanes(anomaly.waiting_weights[first:]))
    # Tails fall fast, so roots are nearer a straight line than counts are.
    below = int(position)
    lower, upper = math.sqrt(anomaly.odder[below]), math.sqrt(anomaly.odder[below + 1])
    counted = (lower + (position - below) * (upper - lower)) ** 2 if position <= anomaly.furthest else 0.0
    return float(counted + total(waiting))


@outlined
def excuse(anomaly: Record, row: Record, start: int) -> None:
    """Do not count the waiting rows from `start` on."""
    for index in range(max(start, row.index - _WAITING_ROWS), row.index):
        anomaly.waiting_weights[index % _WAITING_ROWS] = 0.0


@outlined
def step(anomaly: Record, row: Record, distance: float, weight: float) -> float:
    """-log10 of the frequency of rows as odd as this one, which then counts `weight` times."""
    width = max(row.width, 1)
    # Fisher's normal score, shifted to be positive, has the same scale for any number of channels.
    oddness = max(0.0, math.sqrt(2 * distance) - math.sqrt(2 * width - 1) + 2)
    position, excess = BINS_PER_E * math.log(1 + oddness * (1 / 3)), _excess(row)
    rows = anomaly.odder[0] + total(lanes(anomaly.waiting_weights) + lanes(anomaly.waiting_weights[WIDTH:]))
    odder = _odder_rows(anomaly, position)
    rarity = (rows + 1) / (odder + 1)
    if rows > _OPENING_ROWS:
        if odder == 0 and position > anomaly.furthest:
            rarity *= math.exp((position - anomaly.furthest) / BINS_PER_E)
        rarity *= 1 + excess * min(rows, _RANGE_PARTS) / width
    if row.learning:
        place = row.index % _WAITING_ROWS
        _count(anomaly, anomaly.waiting_positions[place], anomaly.waiting_weights[place])
        anomaly.waiting_positions[place], anomaly.waiting_weights[place] = (
            position,
            weight * (row.index >= _OPENING_ROWS),
        )
    return math.log10(min(max(rarity, 1.0), 1e300))
