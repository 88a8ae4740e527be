"""One hypothesis of the labels: its posterior over the summaries' means, and its weight in the filter."""

import math
from collections import defaultdict

from twin.summaries import Level, clip

DEGREES = 8
HORIZON = 400
CLIP, PULL = 3, 2
OWN_BLOCKS, LEAST_NOISE = 12, 0.3
QUIETER, SHARED_STEPS = 4, 0.25
VARIANCE_COST, LONE_COST, WIDEST_GAP = 2, 4, 30
FARTHEST = 1e30
LATE, LATE_BLOCKS, SAMPLING, SAMPLED_ROWS = 8, 2, 8, 21


class Hypothesis:
    def __init__(self, weight=0.0, start=0):
        self.weight = self.best_path = weight
        self.start = start  # The row where its best path entered it.
        self.count = 0.0
        self.means = {}  # For each summary that it has seen.
        self.own_variances, self.steps = defaultdict(float), defaultdict(float)  # For each level.
        self.sampled_rows = defaultdict(int)  # For each channel. A candidate has none.

    def blocks_with(self, summary):
        """Fewer than its count, if the channel came late to it."""
        rows = self.sampled_rows[summary.signal]
        if LATE * rows < max(self.sampled_rows.values()):
            return min(LATE_BLOCKS + rows * SAMPLING / min(summary.size, SAMPLED_ROWS), self.count)
        return self.count

    def arrive(self, rate, arrival, start):
        """One step of the Markov chain, for the sum over paths and for the best of them."""
        self.weight = (1 - rate) * self.weight + arrival
        self.best_path *= 1 - rate
        if arrival > self.best_path:
            self.best_path, self.start = arrival, start

    def score(self, summaries):
        """The block's log likelihood, up to a constant."""
        return sum(self._score(summary) for summary in summaries if summary.weight and summary.is_present)

    def _score(self, summary):
        mean, count = (
            (self.means[summary], self.blocks_with(summary)) if summary in self.means else (summary.centre, 0)
        )
        noise = summary.variance
        if isinstance(summary, Level):
            noise = self.level_variance(summary) + summary.far_deviation(mean) ** 2
        shrink, reach = noise / (noise + count * summary.prior_variance), PULL * math.sqrt(summary.variance)
        location = mean + clip(shrink * (summary.centre - mean), -reach, reach)
        variance = noise + shrink * summary.prior_variance
        widening = min(variance / summary.variance, FARTHEST) - 1
        square = min((summary.value - location) ** 2 / variance, FARTHEST)
        tail = math.log1p(summary.weight * square / DEGREES)
        return -(math.log1p(summary.weight * widening) + (DEGREES + 1) * tail) / 2

    def narrowing(self, level, blocks):
        """The part of the stream's variance that suits a regime with steps as small as its own."""
        steps = max(blocks - 1, 0)
        ratio = (math.pi / 4 * self.steps[level] ** 2 + level.rounding) * level.precision
        return min(QUIETER * (steps * ratio + SHARED_STEPS) / (steps + SHARED_STEPS), 1)

    def level_variance(self, level):
        """Its part of the shared variance, drawn towards its own as it sees more blocks."""
        blocks = self.blocks_with(level)
        narrow = self.narrowing(level, blocks)
        excess = max(
            self.own_variances[level] - narrow * level.variance, narrow * (LEAST_NOISE - 1) * level.noise
        )
        return narrow * level.variance + excess * blocks / (blocks + OWN_BLOCKS)

    def widest_variance(self, summary):
        if not isinstance(summary, Level):
            return summary.variance
        return max(self.narrowing(summary, self.count) * summary.variance, self.own_variances[summary])

    def learn(self, summaries, times):
        self.count = min(self.count + times, HORIZON)
        for summary in summaries:
            blocks = self.blocks_with(summary)
            if summary.is_present and blocks < self.count:
                self.steps[summary] = max(self.steps[summary], summary.step)
            if summary.is_present and (summary in self.means or blocks == self.count or times > 0.5):
                # A summary that came late has had fewer blocks than the hypothesis.
                self._learn(summary, min(times / min(blocks, max(summary.count, 1)), 1))

    def _learn(self, summary, rate):
        mean = self.means.get(summary, summary.value)
        deviation = math.sqrt(summary.variance) if summary.weight else math.inf
        if isinstance(summary, Level):
            deviation = max(
                deviation * math.sqrt(self.narrowing(summary, self.count - 1)), self.steps[summary] / 2
            )
            if self.count > 1.5:  # The step before its first block led into it.
                step = min(abs(summary.clipped - summary.latest), CLIP * deviation)
                self.steps[summary] += min(rate * self.count / (self.count - 1), 1) * (
                    step - self.steps[summary]
                )
            deviation = max(deviation, summary.far_deviation(mean))
        error = clip(summary.value - mean, -CLIP * deviation, CLIP * deviation)
        self.means[summary] = mean + rate * error
        if isinstance(summary, Level):
            self.own_variances[summary] = (1 - rate) * (self.own_variances[summary] + rate * error**2)

    def forget(self):
        self.count, self.means = 0.0, {}
        self.own_variances, self.steps = defaultdict(float), defaultdict(float)

    def pool(self, other):
        """Take in another's blocks."""
        share = other.count / max(self.count + other.count, 1e-300)
        self.count = min(self.count + other.count, HORIZON)
        for summary, theirs in other.means.items():
            mean = self.means.get(summary, theirs)
            self.means[summary] = mean + share * (theirs - mean)
        for level in {*self.own_variances, *other.own_variances}:
            self.own_variances[level] += share * (other.own_variances[level] - self.own_variances[level])
            self.steps[level] += share * (other.steps[level] - self.steps[level])


def difference(one, other, summaries, overdispersion):
    """Roughly the log Bayes factor for two hypotheses being different regimes."""
    scarcity = 1 / (one.count + 1e-9) + 1 / (other.count + 1e-9)
    evidence, strongest = 0.0, -FARTHEST
    for summary in summaries:
        if not (summary.weight and summary in one.means and summary in other.means):
            continue
        vagueness = sum(1 / (side.blocks_with(summary) + 1e-9) for side in (one, other)) / summary.share
        gap, variance, gain = one.means[summary] - other.means[summary], summary.variance, 0.0
        if isinstance(summary, Level):
            variances = one.level_variance(summary), other.level_variance(summary)
            gain = _variance_evidence(*variances, vagueness)
            variance *= _pooled_narrowing(one, other, summary)
            evidence -= (
                min(WIDEST_GAP * summary.weight * min(variances) / variance, overdispersion[summary])
                / scarcity
            )
            far = min(summary.far_deviation(side.means[summary]) for side in (one, other)) ** 2
            variance += far
            excused = min(
                WIDEST_GAP * (max(variances) + far) / variance, sum(overdispersion.values()) / summary.share
            )
            strongest = max(strongest, (gap**2 / (2 * variance) - excused) / vagueness)
        gain += _mean_evidence(gap, vagueness * variance, summary.prior_variance)
        evidence += summary.weight / summary.share * gain
    # One level can tell them apart, however many summaries agree.
    return max(evidence, strongest - LONE_COST - 2 * math.log(len(summaries)))


def _pooled_narrowing(one, other, level):
    ours, theirs = one.blocks_with(level), other.blocks_with(level)
    narrow = one.narrowing(level, ours)
    return narrow + (other.narrowing(level, theirs) - narrow) * theirs / (ours + theirs + 1e-9)


def _variance_evidence(one, other, vagueness):
    return max(math.log(one / other) ** 2 / (4 * vagueness) - VARIANCE_COST, 0.0)


def _mean_evidence(gap, uncertainty, prior_variance):
    ratio = min(2 * prior_variance / uncertainty, FARTHEST)
    return (min(gap**2 / uncertainty, FARTHEST) * ratio / (1 + ratio) - math.log1p(ratio)) / 2
