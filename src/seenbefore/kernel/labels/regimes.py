"""Eight regimes' posteriors over the summaries: an unknown mean for each, and a noise about it.

Shape features have the stream's noise. For a level, each regime learns its own.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels.records import summaries_of
from seenbefore.kernel.row import SAMPLING
from seenbefore.kernel.simd.beam import only
from seenbefore.kernel.simd.elementary import empty_product, log_product, times_moderate, within
from seenbefore.kernel.simd.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    at_least,
    at_most,
    is_number,
    lanes,
    sqrt,
    store,
    where,
)
from seenbefore.kernel.simd.memory import Record, view

DEGREES = 8.0
# No regime counts as more blocks than this, so two must differ widely, and not just certainly.
_HORIZON = 400.0
# A far value is learned as one this many standard deviations away.
_CLIP = 3.0
# The prior pulls a mean by at most this many, since new regimes can lie anywhere.
_PULL = 2.0
# A level's own variance and the shared one count alike after this many blocks, and it keeps this part of
# the shared noise however still it is.
_OWN_BLOCKS, _LEAST_NOISE = 12.0, 0.3
# Outside the usual range, levels are told apart by their ratio: the noise is this part of the distance.
_FAR_DEVIATION = 0.3
# A regime is narrower than the stream's are once its noise is this many times smaller, and in that
# comparison the stream's noise counts as this many steps of its own.
_QUIETER, _SHARED_STEPS = 4.0, 0.25
FARTHEST = 1e30
# A channel is late to a regime that has this many times as many rows of another.
_LATE, _LATE_BLOCKS, _SAMPLED_ROWS = 8.0, 2.0, 21


@inlined
def _far_deviation(level: Record, mean: Lanes) -> Lanes:
    return _FAR_DEVIATION * at_least(at_least(mean - level.high, level.low - mean), 0.0)


@inlined
def far_noise(level: Record, mean: Lanes) -> Lanes:
    return _far_deviation(level, mean) * _far_deviation(level, mean)


@inlined
def narrowing(level: Record, step: Lanes, count: Lanes) -> Lanes:
    """The part of the stream's variance that suits a regime whose steps have this mean size.

    Its residuals would not do, as those of any short piece of a drift are small.
    """
    steps, ratio = at_least(count - 1.0, 0.0), (math.pi / 4 * step * step + level.rounding) * level.precision
    return at_most(_QUIETER * (steps * ratio + _SHARED_STEPS) / (steps + _SHARED_STEPS), 1.0)


@inlined
def level_variance(summary: Record, level: Record, narrow: Lanes, own: Lanes, count: Lanes) -> Lanes:
    shared = narrow * summary.variance
    excess = at_least(own - shared, narrow * ((_LEAST_NOISE - 1) * level.noise))
    return shared + excess * (count / (count + _OWN_BLOCKS))


@inlined
def fullest(bank: Record) -> tuple[Lanes, bool]:
    """Each regime's rows of its fullest channel, and whether a channel came late to any regime."""
    moments, most, fewest = view(bank.moments), lanes(0.0), lanes(np.inf)
    for channel in range(len(moments)):
        rows = lanes(moments[channel].count)
        most, fewest = at_least(rows, most), at_most(rows, fewest)
    return most, any_lane(_LATE * fewest < most)


@inlined
def blocks_with(scale: Record, bank: Record, channel: int, most_rows: Lanes) -> Lanes:
    """Each regime's blocks, or if a channel came late to it, about how many of them had that channel."""
    rows, counts = lanes(view(bank.moments)[channel].count), lanes(bank.count)
    blocks = _LATE_BLOCKS + rows * (SAMPLING / min(scale.size, _SAMPLED_ROWS))
    return where(_LATE * rows < most_rows, at_most(blocks, counts), counts)


@outlined
def score(labels: Record, scale: Record, bank_index: int) -> Lanes:
    """Each lane's Student-t fit to the block, up to a constant."""
    summaries, levels, bank = summaries_of(labels, scale), view(scale.levels), view(scale.banks)[bank_index]
    counts, (most_rows, has_late) = lanes(bank.count), fullest(bank)
    widths, tails, factors = empty_product(), empty_product(), 0
    for index in range(len(summaries)):
        summary = summaries[index]
        if not summary.weight or summary.value != summary.value:
            continue
        mean = lanes(view(summary.means)[bank_index].value)
        if has_late:
            counts = blocks_with(scale, bank, summary.channel, most_rows)
        count, mean = where(is_number(mean), counts, 0.0), where(is_number(mean), mean, summary.centre)
        variance = lanes(summary.variance)
        if index < len(levels):
            level, own = levels[index], view(bank.moments)[index]
            narrow = narrowing(level, lanes(own.level_step), counts)
            variance = level_variance(summary, level, narrow, lanes(own.level_variance), counts)
            variance += far_noise(level, mean)
        shrink = variance / (variance + count * summary.prior_variance)
        pull = within(shrink * (summary.centre - mean), _PULL * summary.deviation)
        error, variance = summary.value - mean - pull, variance + shrink * summary.prior_variance
        # A weight scales what is inside each logarithm, so that one logarithm serves all the summaries.
        widening = at_most(variance * (1 / summary.variance), FARTHEST) - 1.0
        square, factors = at_most(error * error / variance, FARTHEST), factors + 1
        widths = times_moderate(widths, 1.0 + summary.weight * widening, factors)
        tails = times_moderate(tails, 1.0 + (summary.weight / DEGREES) * square, factors)
    return -0.5 * (log_product(widths) + (DEGREES + 1) * log_product(tails))


@inlined
def _learn_step(summary: Record, level: Record, own: Record, count: Lanes, share: Lanes) -> Lanes:
    """Returns the regime's standard deviation. Its first block has no step, as that one led into it."""
    steps = lanes(own.level_step)
    deviation = (summary.deviation if summary.weight else np.inf) * sqrt(narrowing(level, steps, count - 1.0))
    deviation = at_least(deviation, 0.5 * steps)
    step = at_most(lanes(abs(summary.clipped - summary.latest)), _CLIP * deviation)
    share = where(count > 1.5, at_most(share * count / (count - 1.0), 1.0), 0.0)
    store(own.level_step, steps + share * (step - steps))
    return deviation


@outlined
def learn(labels: Record, scale: Record, bank_index: int, weight: Lanes) -> None:
    """Learn the block, counted `weight` times."""
    summaries, levels, bank = summaries_of(labels, scale), view(scale.levels), view(scale.banks)[bank_index]
    count = at_most(lanes(bank.count) + weight, _HORIZON)
    store(bank.count, count)
    most_rows, has_late = fullest(bank)
    rate, least = weight / at_least(count, 1e-300), lanes(0.0)
    for index in range(len(summaries)):
        summary = summaries[index]
        if summary.value != summary.value:
            continue
        means = view(summary.means)[bank_index].value
        if has_late:  # A late summary has had fewer blocks than the regime, which begins it with its own.
            blocks = blocks_with(scale, bank, summary.channel, most_rows)
            rate, least = weight / at_least(blocks, 1e-300), where(blocks < count, 0.5, 0.0)
        share = at_most(at_least(rate, weight * (1 / max(summary.count, 1.0))), 1.0)
        mean = where(is_number(lanes(means)), lanes(means), where(weight > least, summary.value, np.nan))
        error = summary.value - mean
        if index < len(levels):
            if has_late:  # Nothing shows yet that the regime is quieter in this channel than the stream is.
                steps = view(bank.moments)[index].level_step
                store(steps, at_least(lanes(steps), where((least > 0.0) & (weight > 0.0), summary.step, 0.0)))
            deviation = _learn_step(summary, levels[index], view(bank.moments)[index], count, share)
            error = within(error, _CLIP * at_least(deviation, _far_deviation(levels[index], mean)))
            own = view(bank.moments)[index].level_variance
            learned = (1.0 - share) * (lanes(own) + share * error * error)
            store(own, where((weight > 0.0) & is_number(mean), learned, lanes(own)))
        else:
            error = within(error, _CLIP * summary.deviation if summary.weight else np.inf)
        store(means, where(weight > 0.0, mean + share * error, mean))


@inlined
def clear(labels: Record, scale: Record, hypothesis: int) -> None:
    index, chosen = hypothesis // WIDTH, only(hypothesis % WIDTH)
    summaries, bank = summaries_of(labels, scale), view(scale.banks)[index]
    store(bank.count, where(chosen, 0.0, lanes(bank.count)))
    for at in range(len(summaries)):
        means = view(summaries[at].means)[index].value
        store(means, where(chosen, np.nan, lanes(means)))
    for channel in range(len(view(bank.moments))):
        own = view(bank.moments)[channel]
        own.level_variance[hypothesis % WIDTH] = own.level_step[hypothesis % WIDTH] = 0.0


@inlined
def mean_of(summary: Record, hypothesis: int) -> float:
    return float(view(summary.means)[hypothesis // WIDTH].value[hypothesis % WIDTH])


@outlined
def pool(labels: Record, scale: Record, source: int, target: int) -> None:
    """Add one hypothesis's blocks to another's."""
    summaries, banks = summaries_of(labels, scale), view(scale.banks)
    added, bank, lane = banks[source // WIDTH], banks[target // WIDTH], target % WIDTH
    count = bank.count[lane] + added.count[source % WIDTH]
    share = added.count[source % WIDTH] / max(count, 1e-300)
    bank.count[lane] = min(count, _HORIZON)
    for index in range(len(summaries)):
        mean, other = mean_of(summaries[index], target), mean_of(summaries[index], source)
        if other == other:
            pooled = mean + share * (other - mean) if mean == mean else other
            view(summaries[index].means)[target // WIDTH].value[lane] = pooled
    for channel in range(len(view(bank.moments))):
        own, more = view(bank.moments)[channel], view(added.moments)[channel]
        own.level_variance[lane] += share * (more.level_variance[source % WIDTH] - own.level_variance[lane])
        own.level_step[lane] += share * (more.level_step[source % WIDTH] - own.level_step[lane])
