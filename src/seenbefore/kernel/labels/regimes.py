"""Eight regimes' posteriors over the summaries: an unknown mean for each, and a noise that all share.

Only a level also has a variance of the regime's own.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels.records import summaries_of
from seenbefore.kernel.labels.summaries import CONCORDANCE
from seenbefore.kernel.row import SAMPLING
from seenbefore.kernel.simd.beam import only
from seenbefore.kernel.simd.elementary import empty_product, log, log_product, times_moderate, within
from seenbefore.kernel.simd.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    at_least,
    at_most,
    is_number,
    lanes,
    store,
    total,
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
# The nats that a level's own variance must earn.
_VARIANCE_COST = 2.0
# One level can tell two regimes apart, however many summaries agree, if it has this many nats to spare.
_LONE_COST = 4.0
FARTHEST = 1e30
# A channel is late to a regime that has this many times as many rows of another.
_LATE, _LATE_BLOCKS, _SAMPLED_ROWS = 8.0, 2.0, 21


@inlined
def _far_deviation(level: Record, mean: Lanes) -> Lanes:
    return _FAR_DEVIATION * at_least(at_least(mean - level.high, level.low - mean), 0.0)


@inlined
def _far_noise(level: Record, mean: Lanes) -> Lanes:
    return _far_deviation(level, mean) * _far_deviation(level, mean)


@inlined
def _level_variance(summary: Record, level: Record, own: Lanes, count: Lanes) -> Lanes:
    excess = at_least(own - summary.variance, (_LEAST_NOISE - 1) * level.noise)
    return summary.variance + excess * (count / (count + _OWN_BLOCKS))


@inlined
def _most_rows(bank: Record) -> tuple[Lanes, bool]:
    """Each regime's rows of its fullest channel, and whether a channel came late to any regime."""
    moments, most, fewest = view(bank.moments), lanes(0.0), lanes(np.inf)
    for channel in range(len(moments)):
        rows = lanes(moments[channel].count)
        most, fewest = at_least(rows, most), at_most(rows, fewest)
    return most, any_lane(_LATE * fewest < most)


@inlined
def _blocks_with(scale: Record, bank: Record, channel: int, most_rows: Lanes) -> Lanes:
    """Each regime's blocks, or if a channel came late to it, about how many of them had that channel."""
    rows, counts = lanes(view(bank.moments)[channel].count), lanes(bank.count)
    blocks = _LATE_BLOCKS + rows * (SAMPLING / min(scale.size, _SAMPLED_ROWS))
    return where(_LATE * rows < most_rows, at_most(blocks, counts), counts)


@outlined
def score(labels: Record, scale: Record, bank_index: int) -> Lanes:
    """Each lane's Student-t fit to the block, up to a constant."""
    summaries, levels, bank = summaries_of(labels, scale), view(scale.levels), view(scale.banks)[bank_index]
    counts, (most_rows, has_late) = lanes(bank.count), _most_rows(bank)
    widths, tails, factors = empty_product(), empty_product(), 0
    for index in range(len(summaries)):
        summary = summaries[index]
        if not summary.weight or summary.value != summary.value:
            continue
        mean = lanes(view(summary.means)[bank_index].value)
        if has_late:
            counts = _blocks_with(scale, bank, summary.channel, most_rows)
        count, mean = where(is_number(mean), counts, 0.0), where(is_number(mean), mean, summary.centre)
        variance = lanes(summary.variance)
        if index < len(levels):
            level, own = levels[index], lanes(view(bank.moments)[index].level_variance)
            variance = _level_variance(summary, level, own, counts) + _far_noise(level, mean)
        shrink = variance / (variance + count * summary.prior_variance)
        pull = within(shrink * (summary.centre - mean), _PULL * summary.deviation)
        error, variance = summary.value - mean - pull, variance + shrink * summary.prior_variance
        # A weight scales what is inside each logarithm, so that one logarithm serves all the summaries.
        widening = at_most(variance * (1 / summary.variance), FARTHEST) - 1.0
        square, factors = at_most(error * error / variance, FARTHEST), factors + 1
        widths = times_moderate(widths, 1.0 + summary.weight * widening, factors)
        tails = times_moderate(tails, 1.0 + (summary.weight / DEGREES) * square, factors)
    return -0.5 * (log_product(widths) + (DEGREES + 1) * log_product(tails))


@outlined
def learn(labels: Record, scale: Record, bank_index: int, weight: Lanes) -> None:
    """Learn the block, counted `weight` times."""
    summaries, levels, bank = summaries_of(labels, scale), view(scale.levels), view(scale.banks)[bank_index]
    count = at_most(lanes(bank.count) + weight, _HORIZON)
    store(bank.count, count)
    most_rows, has_late = _most_rows(bank)
    rate, least = weight / at_least(count, 1e-300), lanes(0.0)
    for index in range(len(summaries)):
        summary = summaries[index]
        if summary.value != summary.value:
            continue
        means = view(summary.means)[bank_index].value
        if has_late:  # A late summary has had fewer blocks than the regime, which begins it with its own.
            blocks = _blocks_with(scale, bank, summary.channel, most_rows)
            rate, least = weight / at_least(blocks, 1e-300), where(blocks < count, 0.5, 0.0)
        share = at_most(at_least(rate, weight * (1 / max(summary.count, 1.0))), 1.0)
        mean = where(is_number(lanes(means)), lanes(means), where(weight > least, summary.value, np.nan))
        error, deviation = summary.value - mean, lanes(summary.deviation if summary.weight else np.inf)
        if index < len(levels):
            error = within(error, _CLIP * at_least(deviation, _far_deviation(levels[index], mean)))
            own = view(bank.moments)[index].level_variance
            learned = (1.0 - share) * (lanes(own) + share * error * error)
            store(own, where((weight > 0.0) & is_number(mean), learned, lanes(own)))
        else:
            error = within(error, _CLIP * deviation)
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
        own = view(bank.moments)[channel].level_variance
        store(own, where(chosen, 0.0, lanes(own)))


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
        own = view(bank.moments)[channel].level_variance
        own[lane] += share * (view(added.moments)[channel].level_variance[source % WIDTH] - own[lane])


@inlined
def _mean_evidence(gap: Lanes, uncertainty: Lanes, prior_variance: float) -> Lanes:
    """The log Bayes factor for two means being different draws from the prior."""
    ratio = at_most(2 * prior_variance / uncertainty, FARTHEST)
    return 0.5 * (at_most(gap * gap / uncertainty, FARTHEST) * ratio / (1.0 + ratio) - log(1.0 + ratio))


@outlined
def differences(labels: Record, scale: Record, hypothesis: int, bank_index: int) -> Lanes:
    """Roughly the log Bayes factor for one hypothesis differing from each lane of a bank."""
    summaries, levels, banks = summaries_of(labels, scale), view(scale.levels), view(scale.banks)
    one, lane, others = banks[hypothesis // WIDTH], hypothesis % WIDTH, banks[bank_index]
    count, counts = lanes(one.count[lane]), lanes(others.count)
    scarcity = 1.0 / (count + 1e-9) + 1.0 / (counts + 1e-9)
    (own_rows, own_has_late), (their_rows, has_late) = _most_rows(one), _most_rows(others)
    evidence, strongest = lanes(0.0), lanes(0.0)
    for index in range(len(summaries)):
        summary = summaries[index]
        if not summary.weight:
            continue
        mean, means = lanes(mean_of(summary, hypothesis)), lanes(view(summary.means)[bank_index].value)
        share = 1.0 if summary.kind == CONCORDANCE else levels[summary.channel].share
        vagueness, variance, gain = scarcity / share, lanes(summary.variance), lanes(0.0)
        if own_has_late or has_late:
            count = lanes(total(where(only(lane), _blocks_with(scale, one, summary.channel, own_rows), 0.0)))
            counts = _blocks_with(scale, others, summary.channel, their_rows)
            vagueness = (1.0 / (count + 1e-9) + 1.0 / (counts + 1e-9)) / share
        if index < len(levels):
            level, own = levels[index], lanes(view(one.moments)[index].level_variance[lane])
            theirs = _level_variance(
                summary, level, lanes(view(others.moments)[index].level_variance), counts
            )
            contrast = log(_level_variance(summary, level, own, count)) - log(theirs)
            gain = at_least(0.25 * contrast * contrast / vagueness - _VARIANCE_COST, 0.0)
            variance += at_most(_far_noise(level, mean), _far_noise(level, means))
            strongest = at_least(0.5 * (mean - means) * (mean - means) / (vagueness * variance), strongest)
        gain += _mean_evidence(mean - means, vagueness * variance, summary.prior_variance)
        evidence += where(is_number(mean - means), summary.weight / share * gain, 0.0)
    evidence = at_least(evidence, strongest - _LONE_COST - 2 * math.log(len(summaries)))
    # Where regimes are more than noise about a level, only the wide gaps between them are worth a name.
    return evidence - scale.overdispersion / scarcity
