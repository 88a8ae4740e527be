"""How far two hypotheses differ, which decides whether they are one regime."""

import math

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import regimes
from seenbefore.kernel.labels.records import summaries_of
from seenbefore.kernel.labels.regimes import FARTHEST, far_noise, mean_of
from seenbefore.kernel.labels.summaries import CONCORDANCE
from seenbefore.kernel.simd.beam import only
from seenbefore.kernel.simd.elementary import log
from seenbefore.kernel.simd.lanes import WIDTH, Lanes, at_least, at_most, is_number, lanes, total, where
from seenbefore.kernel.simd.memory import Record, view

# The nats that a level's own variance must earn.
_VARIANCE_COST = 2.0
# One level can tell two regimes apart, however many summaries agree, if it has this many nats to spare.
_LONE_COST = 4.0
# Overdispersion excuses no gap of more than about eight standard deviations. This is half its square.
_WIDEST_GAP = 30.0


@inlined
def _mean_evidence(gap: Lanes, uncertainty: Lanes, prior_variance: float) -> Lanes:
    """The log Bayes factor for two means being different draws from the prior."""
    ratio = at_most(2 * prior_variance / uncertainty, FARTHEST)
    return 0.5 * (at_most(gap * gap / uncertainty, FARTHEST) * ratio / (1.0 + ratio) - log(1.0 + ratio))


@inlined
def _noise(summary: Record, level: Record, step: Lanes, own: Lanes, count: Lanes) -> tuple[Lanes, Lanes]:
    narrow = regimes.narrowing(level, step, count)
    return narrow, regimes.level_variance(summary, level, narrow, own, count)


@outlined
def differences(labels: Record, scale: Record, hypothesis: int, bank_index: int) -> Lanes:
    """Roughly the log Bayes factor for one hypothesis differing from each lane of a bank."""
    summaries, levels, banks = summaries_of(labels, scale), view(scale.levels), view(scale.banks)
    one, lane, others = banks[hypothesis // WIDTH], hypothesis % WIDTH, banks[bank_index]
    count, counts = lanes(one.count[lane]), lanes(others.count)
    scarcity = 1.0 / (count + 1e-9) + 1.0 / (counts + 1e-9)
    (own_rows, own_has_late), (their_rows, has_late) = regimes.fullest(one), regimes.fullest(others)
    evidence, strongest, excused = lanes(0.0), lanes(-FARTHEST), lanes(0.0)
    for index in range(len(summaries)):
        summary = summaries[index]
        if not summary.weight:
            continue
        mean, means = lanes(mean_of(summary, hypothesis)), lanes(view(summary.means)[bank_index].value)
        share = 1.0 if summary.kind == CONCORDANCE else levels[summary.channel].share
        vagueness, variance, gain = scarcity / share, lanes(summary.variance), lanes(0.0)
        if own_has_late or has_late:
            blocks = regimes.blocks_with(scale, one, summary.channel, own_rows)
            count = lanes(total(where(only(lane), blocks, 0.0)))
            counts = regimes.blocks_with(scale, others, summary.channel, their_rows)
            vagueness = (1.0 / (count + 1e-9) + 1.0 / (counts + 1e-9)) / share
        if index < len(levels):
            level, own, other = levels[index], view(one.moments)[index], view(others.moments)[index]
            step, spread = lanes(own.level_step[lane]), lanes(own.level_variance[lane])
            narrow, ours = _noise(summary, level, step, spread, count)
            narrows, theirs = _noise(
                summary, level, lanes(other.level_step), lanes(other.level_variance), counts
            )
            contrast = log(ours) - log(theirs)
            gain = at_least(0.25 * contrast * contrast / vagueness - _VARIANCE_COST, 0.0)
            variance *= narrow + (narrows - narrow) * (counts / (count + counts + 1e-9))
            # Where regimes are more than noise about a level, only wide gaps are worth a name.
            excused += at_most(
                _WIDEST_GAP * summary.weight * at_most(ours, theirs) / variance, level.overdispersion
            )
            far = at_most(far_noise(level, mean), far_noise(level, means))
            variance += far
            allowed = at_most(
                _WIDEST_GAP * (at_least(ours, theirs) + far) / variance, scale.overdispersion / share
            )
            strongest = at_least(
                (0.5 * (mean - means) * (mean - means) / variance - allowed) / vagueness, strongest
            )
        gain += _mean_evidence(mean - means, vagueness * variance, summary.prior_variance)
        evidence += where(is_number(mean - means), summary.weight / share * gain, 0.0)
    return at_least(evidence - excused / scarcity, strongest - _LONE_COST - 2 * math.log(len(summaries)))
