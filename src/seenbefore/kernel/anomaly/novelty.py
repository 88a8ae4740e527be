"""How far a channel is from anywhere that it has been before.

Its values so far lie in eight spans, with the widest gaps kept between them. Its running mean has a range
of its own, which shows a shift that no single value does.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.anomaly.departure import TRACE
from seenbefore.kernel.simd.elementary import clip
from seenbefore.kernel.simd.fields import VALUE, VARIANCE, Field, real
from seenbefore.kernel.simd.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    at_least,
    count_lanes,
    is_number,
    lanes,
    store,
)
from seenbefore.kernel.simd.memory import LANES, Record, record

_MEAN_ROWS = 32.0
# The first departure of a channel that had never varied.
_FARTHEST = 1e3
# One value adds at most this many times the breadth to it, so an error code does not set it for good.
_GROWTH = 2.0
# Values that are strewn thinly leave gaps by chance, of up to this many times the narrowest that was kept.
_CHANCE_GAPS = 5.0
# Noise alone takes a value this many usual steps past its range, and the mean this many from its middle.
_CHANCE_VALUE, _CHANCE_MEAN = 0.9, 0.4
# Without learning nothing widens, so a chance excess would come again and again. This much is let pass.
_ALLOWANCE = 0.2

# An excess of this part of the range is ordinary, once a channel has this many values. Before, more is.
_ORDINARY, _SETTLED = 0.002, 4000.0
# So is this part of the excesses in the last few rows: a climb is news once, and not at every step.
_RECENT_SHARE, _MOST_RECENT = 0.25, 8.0
# Twice the excess is about ten times as rare.
_POWER = 3.5

SPANS = 8

# A lane is a channel. `low` and `high` are the span of its last known value, where the next most likely is.
RANGES = record(
    low=LANES,
    high=LANES,
    mean=Field(LANES, VALUE, first=TRACE),
    lowest_mean=Field(LANES, VALUE, "anomaly.lowest_mean", first=TRACE),
    highest_mean=Field(LANES, VALUE, "anomaly.highest_mean", first=TRACE),
    noise=LANES,
)
NOVELTY = record(
    breadth=real(VARIANCE, "anomaly.breadth"),  # Their range, without the far side of any wide gap.
    recent=real(VARIANCE),  # The fading sum of excesses, as it was at `recent_row`.
    recent_row=np.int64,
    lows=Field((np.float64, SPANS), VALUE),  # In order. Unused spans repeat a neighbour's edge.
    highs=Field((np.float64, SPANS), VALUE),
)


@inlined
def start(novelty: Record, ranges: Record, lane: int, level: float, spread: float) -> None:
    for span in range(SPANS):
        novelty.lows[span] = novelty.highs[span] = level
    novelty.breadth, ranges.low[lane], ranges.high[lane] = spread, level, level
    ranges.mean[lane] = ranges.lowest_mean[lane] = ranges.highest_mean[lane] = level + TRACE


@inlined
def _narrowest_gap(novelty: Record) -> tuple[int, float]:
    """The span before it, and its width."""
    found, narrowest = 0, np.inf
    for span in range(SPANS - 1):
        gap = novelty.lows[span + 1] - novelty.highs[span]
        if gap < narrowest:
            found, narrowest = span, gap
    return found, narrowest


@inlined
def _add_span(novelty: Record, value: float, closed: int) -> None:
    """Make room by closing the gap after one span."""
    lows, highs, place = novelty.lows, novelty.highs, closed + 1
    highs[closed] = highs[place]
    while place > 0 and lows[place - 1] > value:
        lows[place], highs[place] = lows[place - 1], highs[place - 1]
        place -= 1
    while place < SPANS - 1 and lows[place + 1] < value:
        lows[place], highs[place] = lows[place + 1], highs[place + 1]
        place += 1
    lows[place] = highs[place] = value


@outlined
def of_value(novelty: Record, ranges: Record, lane: int, value: float, learning: bool) -> float:
    """The value's excess: its distance from the nearest span, as a part of the breadth."""
    if ranges.low[lane] <= value <= ranges.high[lane]:
        return 0.0
    lows, highs, below = novelty.lows, novelty.highs, 0
    for span in range(SPANS):
        below += highs[span] < value
    under, over = highs[below - 1] if below else -np.inf, lows[below] if below < SPANS else np.inf
    if over <= value:
        ranges.low[lane], ranges.high[lane] = over, highs[below]
        return 0.0
    closed, narrowest = _narrowest_gap(novelty)
    distance, is_inside = min(value - under, over - value), over - under <= novelty.breadth
    beyond = distance - max(_CHANCE_VALUE * ranges.noise[lane], _CHANCE_GAPS * narrowest * is_inside)
    excess = min(beyond / novelty.breadth, _FARTHEST) if beyond > 0 else 0.0
    if not learning:
        return float(max(excess - _ALLOWANCE, 0.0))
    if not is_inside:
        novelty.breadth += min(distance, _GROWTH * novelty.breadth) or distance
    if distance > narrowest:
        _add_span(novelty, value, closed)
    elif value - under == distance:
        highs[below - 1] = value
    else:
        lows[below] = value
    return float(excess)


@inlined
def are_in_their_spans(ranges: Record, value: Lanes) -> bool:
    """False if one is missing."""
    is_out = (value < lanes(ranges.low)) | (value > lanes(ranges.high))
    return bool(count_lanes(is_number(value)) == WIDTH and not any_lane(is_out))


@inlined
def follow_means(ranges: Record, readings: Record) -> Lanes:
    """Returns how far each is out of its range."""
    mean, value = lanes(ranges.mean), lanes(readings.value) + TRACE
    mean += lanes(readings.is_judged) * (1 / _MEAN_ROWS) * (value - mean)
    store(ranges.mean, mean)
    return at_least(mean - lanes(ranges.highest_mean), lanes(ranges.lowest_mean) - mean)


@inlined
def of_mean(ranges: Record, lane: int, learning: bool) -> float:
    """The running mean's excess: how far it passes its range, as a part of that range."""
    mean, excess = ranges.mean[lane], 0.0
    lowest, highest = ranges.lowest_mean[lane], ranges.highest_mean[lane]
    if lowest <= mean <= highest:
        return 0.0
    if highest > lowest:
        # Held within reach, the mean is soon back after a wild value or a fault.
        mean = ranges.mean[lane] = clip(mean, 2 * lowest - highest, 2 * highest - lowest)
        reach = max(0.5 * (highest - lowest), _CHANCE_MEAN * ranges.noise[lane])
        excess = max(abs(mean - 0.5 * (lowest + highest)) - reach, 0.0) / (2 * reach)
    if not learning:
        return max(excess - _ALLOWANCE, 0.0)
    ranges.lowest_mean[lane], ranges.highest_mean[lane] = min(lowest, mean), max(highest, mean)
    return excess


@inlined
def noise_of(usual_step: float, least_error: float) -> float:
    """A channel that often moves by its smallest step, as a count does, passes its range by one by chance."""
    return max(usual_step, min(2 * math.sqrt(12) * least_error, 8 * usual_step))


@outlined
def weigh(novelty: Record, row: Record, excess: float, count: float) -> float:
    """How many times rarer an excess makes a row, in a channel that has learned so many values."""
    recent = novelty.recent * math.exp(min(novelty.recent_row - row.index, 0) / _MEAN_ROWS)
    ordinary = _ORDINARY + _RECENT_SHARE * recent
    if row.learning:
        novelty.recent, novelty.recent_row = recent + min(excess, _MOST_RECENT * ordinary), row.index
    return float(max(excess / ordinary * min(count / _SETTLED, 1.0), 1.0) ** _POWER)
