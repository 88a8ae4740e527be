"""The numbers that describe a block of rows, and how each varies from block to block.

A summary's noise comes from the steps between successive blocks, not from the regimes' residuals. Those
would lock in: too many regimes make the noise look small, and too few make it look large.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.labels.history import CHUNK
from seenbefore.kernel.simd.elementary import clip
from seenbefore.kernel.simd.fields import (
    COUNT,
    FINITE,
    PROBABILITY,
    VALUE,
    VARIANCE,
    Field,
    real,
    scratch,
    setting,
)
from seenbefore.kernel.simd.lanes import Lanes, Mask, absolute, at_least, at_most, where
from seenbefore.kernel.simd.memory import LANES, SOA, Record, array_of, record

LEVEL, ROUGHNESS, RISE, BEND, PERSISTENCE, CONCORDANCE = range(6)

_HORIZON = 1e5
_FARTHEST = 1e15
# A step counts for at most this many usual ones, as the steps between regimes are not noise.
_CLIP = 3.0
# Differences under a twentieth of a summary's whole standard deviation would not show on a plot.
_VISIBLE = 0.0025
# Part of a cycle left over in a long block moves its level, by about this part of the squared usual range.
_LEFT_OVER = 0.005
# A new regime's mean is expected within this part of the noise and this part of the rest of the variance.
_PRIOR_NOISE, _PRIOR_SPREAD = 0.1, 0.6
# However calm the stream has been, it is also expected at this squared distance, over all summaries together.
_PRIOR_DISTANCE = 2.0
# A level counts half when its largest step has this squared size, in units of its whole variance.
_PLAIN_JUMP = 0.5
# A level is thought half as likely to wander as it looks, after this many blocks.
_WANDER_BLOCKS = 20.0
# Regimes with this many times the noise's variance are no longer just noise about a level.
_WHITE = 1.4
# Bends at neighbouring lags are about as large, so their sizes repeat each other.
_ROUGHNESS_WEIGHT = 0.5
# The summaries begin as independent, as surely as if these blocks had shown it.
_FIRST_BLOCKS = 4.0
# Changes and heavy tails make the lengths uneven too, so the count errs low by about this factor.
_ALLOWANCE = 1.5

SUMMARY = record(
    guesses=Field(LANES, VALUE),  # Moving averages of it. See `merits`.
    means=array_of("means", record(value=Field(LANES, VALUE, first=np.nan))),  # By bank. NaN for none.
    kind=setting(np.int64),
    channel=setting(np.int64),
    lane=setting(np.int64),  # Of its shape feature.
    value=SOA,  # The current block's. NaN when missing.
    count=Field(SOA, COUNT, "summaries.count"),
    centre=Field(SOA, VALUE, "summaries.mean"),
    spread=Field(SOA, VARIANCE, "summaries.variance"),  # The variance about the centre.
    clipped=SOA,  # The value, cut down if it is far out. Then those of the last two blocks.
    latest=Field(SOA, VALUE),
    earlier=Field(SOA, VALUE),
    step=Field(SOA, VARIANCE, "summaries.step"),  # The mean size of a clipped step.
    is_stuck=scratch(SOA),  # Set only while some channel is.
    # Set by `tune`.
    longest_step=Field(SOA, (0, np.inf), first=np.inf),
    variance=real(VARIANCE),  # About a regime's mean.
    deviation=Field(SOA, VARIANCE),  # Its root.
    prior_variance=real(VARIANCE),  # Of regimes' means.
    weight=Field(SOA, (0, 100)),  # How much its evidence counts. Zero until it can be judged.
    # See `resting`.
    expected=SOA,
    precision=SOA,
    drift=SOA,
    before=np.float64,  # The mean of the regime that ended at the scale's last change.
)
# What a level has beside that. Only a level can drift, or take values of any size.
LEVEL_STATISTICS = record(
    total=real(FINITE, restart=0),  # Of the block so far, and the rows behind it.
    rows=real(COUNT, restart=0),
    double_step=real(VARIANCE, "levels.double_step"),  # As `step`, over two blocks.
    squared_step=real(VARIANCE, "levels.squared_step"),
    jump=real(FINITE, "levels.jump"),  # The largest squared step, which fades as its spread does.
    within=real(VARIANCE, "levels.within"),  # The variance inside regimes.
    # Set by `tune`.
    noise=real(VARIANCE),
    rounding=real(VARIANCE),
    precision=real(VARIANCE),  # One over the noise, with its floor.
    overdispersion=real(VARIANCE),
    low=real(VALUE),
    high=real(VALUE),
    share=real(PROBABILITY),  # The part of a block that is news, and not drift.
    before=np.float64,  # The mean and standard deviation of the rows of the regime that last ended.
    spread_before=np.float64,
)
# How many independent things a scale's summaries say. Copies of one channel say one.
REDUNDANCY = record(
    latest=real(VARIANCE),  # The squared lengths of the last two steps.
    earlier=real(VARIANCE),
    imbalance=real(VARIANCE),  # Added over the blocks.
    blocks=real(VARIANCE),
    discount=real(PROBABILITY),  # What every summary's weight is multiplied by.
)


@inlined
def learn(eight: Record, chosen: Mask, importance: float) -> Lanes:
    """Returns the weighted squares of the steps from the last block, in standard deviations."""
    value, is_first = eight.clipped, chosen & (eight.count == 0.0)
    centre, eight.latest = where(is_first, value, eight.centre), where(is_first, value, eight.latest)
    count = eight.count = where(chosen, at_most(eight.count + importance, _HORIZON), eight.count)
    rate, distance = importance / count, value - centre
    centre = eight.centre = where(chosen, centre + rate * distance, centre)
    eight.spread += where(chosen, rate * (distance * (value - centre) - eight.spread), 0.0)
    step = at_most(absolute(value - eight.latest), eight.longest_step)
    eight.step += where(chosen, importance / at_least(count - 1.0, importance) * (step - eight.step), 0.0)
    size = at_most(step / eight.deviation, _FARTHEST)
    return where(chosen & (eight.weight > 0.0), eight.weight * size * size, 0.0)


@inlined
def learn_level(summary: Record, level: Record, within: float, own_step: float, importance: float) -> None:
    """Call it after `learn`. `within` and `own_step` are the current regime's variance and mean step."""
    if own_step > _WHITE * summary.step:  # A regime that is only noisier than the rest is still just noise.
        within *= (_WHITE * summary.step / own_step) ** 2
    rate, square = importance / max(summary.count - 1, importance), (summary.clipped - summary.latest) ** 2
    level.squared_step += rate * (square - level.squared_step)
    level.jump = max((1 - rate) * level.jump, square)
    level.within += rate * (min(within, summary.spread) - level.within)
    if summary.count > 2:
        step = min(abs(summary.clipped - summary.earlier), summary.longest_step)
        level.double_step += importance / max(summary.count - 2, importance) * (step - level.double_step)


@inlined
def confine(summary: Record, level: Record, low: float, high: float) -> None:
    """Undo what a wild value did before the channel's range was known."""
    width = high - low
    summary.centre, summary.latest = clip(summary.centre, low, high), clip(summary.latest, low, high)
    summary.spread, summary.step = min(summary.spread, 0.5 * width * width), min(summary.step, width)
    level.squared_step = min(level.squared_step, width * width)
    level.jump, level.double_step = min(level.jump, width * width), min(level.double_step, width)
    level.within = min(level.within, summary.spread)


@inlined
def noise_of(summary: Record) -> float:
    """The variance of Gaussian noise with steps of this mean size."""
    return float(math.pi / 4 * summary.step * summary.step)


@inlined
def _floor(summary: Record, rounding: float) -> float:
    return float(_VISIBLE * summary.spread + rounding)


@inlined
def _set_variances(summary: Record, noise: float, rounding: float, wander: float, share: float) -> None:
    floor, between = _floor(summary, rounding), max(summary.spread - noise, 0.0)
    # An estimate from few steps may well be too small.
    summary.variance = (noise + floor + wander * between) * (1 + 1 / max(summary.count - 1, 1))
    summary.deviation = math.sqrt(summary.variance)
    summary.prior_variance = _PRIOR_NOISE * summary.variance + _PRIOR_SPREAD * share * between
    summary.longest_step = _CLIP * math.sqrt(summary.step**2 + floor) if summary.count > 3 else np.inf


@inlined
def tune_shape_feature(summary: Record, size: int, share: float) -> None:
    """`share` is its level's: a channel that drifts founds no regime by its shape either."""
    rounding = 0.1 / size if summary.kind == ROUGHNESS else 1 / size**2
    _set_variances(summary, noise_of(summary), rounding, 0.0, 1.0)
    weight = 1.0 if summary.kind == CONCORDANCE else share
    weight *= _ROUGHNESS_WEIGHT if summary.kind == ROUGHNESS else 1.0
    summary.weight = weight if summary.count > 1 else 0.0


@inlined
def _wander(summary: Record, level: Record, floor: float) -> float:
    """From zero to one: how far a level is a random walk, whose steps are all of a size and add up."""
    tiny = 1e-3 * floor  # Of two steps that are both next to nothing, neither is the larger.
    growth = clip((level.double_step**2 + tiny) / (summary.step**2 + tiny) - 1, 0.0, 1.0)
    evenness = min(1.0, 2 * noise_of(summary) / (level.squared_step + 1e-300))
    return float(growth * evenness**2 * summary.count / (summary.count + _WANDER_BLOCKS))


@inlined
def tune_level(summary: Record, level: Record, resolution: float, size: int, known_noise: float) -> None:
    """Regimes show as jumps. A level that wanders, or moves by small steps only, counts little."""
    if resolution == 0 or summary.count < 2:
        summary.weight = 0.0
        return
    left_over = _LEFT_OVER * (level.high - level.low) ** 2 * (size >= CHUNK)
    rounding = resolution * resolution / (12 * size) + left_over
    wander = _wander(summary, level, _floor(summary, rounding))
    plainness = min(level.jump / (_PLAIN_JUMP * summary.spread), 1e9) ** 4 if summary.spread else 1e36
    level.share = (1 - wander) * plainness / (1 + plainness) + 1e-9
    # Counts and flags move by whole units, so their noise is more than their mean step suggests.
    level.noise = known_noise / size or max(noise_of(summary), 0.5 * summary.step * resolution / size)
    level.rounding, level.precision = rounding, 1 / max(level.noise + _floor(summary, rounding), 1e-290)
    _set_variances(summary, level.noise, rounding, wander, level.share)
    summary.weight = level.share


@inlined
def tune_among(summary: Record, discount: float, total_weight: float) -> None:
    """Allow for the scale's other summaries, once all are tuned."""
    summary.weight *= discount
    summary.prior_variance += summary.variance * _PRIOR_DISTANCE / max(discount * total_weight, 1.0)


@inlined
def overdispersion(summary: Record, level: Record) -> float:
    """The variance between regimes, over that within them, as far as the regimes are more than noise."""
    excess = max(0.0, 1 - _WHITE * level.noise / (level.within + 1e-300))
    return float(summary.weight * excess * max(summary.spread - level.noise, 0.0) / summary.variance)


@inlined
def learn_redundancy(redundancy: Record, square: float, importance: float) -> None:
    """Steps two apart are compared, as they share no block."""
    square = square / redundancy.discount if square else 0.0
    if square and redundancy.earlier:
        redundancy.imbalance += importance * abs(square - redundancy.earlier) / (square + redundancy.earlier)
        redundancy.blocks += importance
    redundancy.earlier, redundancy.latest = redundancy.latest, square


@inlined
def independent_share(redundancy: Record, claimed: float) -> float:
    """The part of `claimed` summaries that are independent.

    If the squared length of a step between blocks is a sum of k independent squares, two such lengths a and b
    have a mean |a - b| / (a + b) near sqrt(2 / (pi (k + 1/2))), whatever the noise's size.
    """
    expected = math.sqrt(2 / (math.pi * (claimed + 0.5)))
    imbalance = (redundancy.imbalance + _FIRST_BLOCKS * expected) / (redundancy.blocks + _FIRST_BLOCKS)
    return min(_ALLOWANCE * max(2 / (math.pi * imbalance**2) - 0.5, 1.0) / claimed, 1.0)
