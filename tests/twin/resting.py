"""Which blocks the labels skip, once the current regime is well known."""

import math

from twin.reservoir import GOLDEN_RATIO, WORD

MATURE, SURE = 100, 0.98
WAKING_BLOCKS = 3
DRIFT_KEEP = 0.8
SAMPLING = 8


class Rest:
    def __init__(self, summaries):
        self.summaries = summaries
        self.is_resting, self.awake = False, 0
        self.skipped = self.wakings = 0
        # What the regime expected when the rest began, or at the last tuning.
        self.expected, self.precisions, self.drifts = {}, {}, {}
        self.distance_bound = self.drift_bound = 0.0

    def importance(self, block):
        """How many blocks this one stands for. Zero if it is skipped."""
        if not self.is_resting:
            return 1
        if not self._is_calm():
            self.is_resting, self.awake = False, WAKING_BLOCKS
            self.wakings += 1
            return 1
        if block * GOLDEN_RATIO % WORD < WORD // SAMPLING:
            return SAMPLING
        self.skipped += 1
        return 0

    def consider(self, visits, block, was_tuned):
        """After a block taken in full: may the next be skipped?"""
        regime = visits.current
        is_sure = regime.weight > SURE and regime.count > MATURE and block > MATURE * visits.changes
        self.awake = max(self.awake - 1, 0)
        was_resting, self.is_resting = self.is_resting, is_sure and not self.awake
        if self.is_resting and (was_tuned or not was_resting):
            self._begin(regime, [other for other in visits.regimes if other is not regime])

    def _begin(self, regime, others):
        self.expected = {summary: mean for summary, mean in regime.means.items() if summary.weight}
        self.precisions = {
            summary: summary.weight / regime.widest_variance(summary) for summary in self.expected
        }
        self.drifts = dict.fromkeys(self.expected, 0.0)
        freedom = sum(summary.weight for summary in self.summaries)
        bound = (3 + math.sqrt(max(2 * freedom - 1, 1))) ** 2 / 2  # Three deviations of a chi-squared.
        nearest = min((self._squared(self._errors(other.means)) for other in others), default=math.inf)
        self.distance_bound = min(bound, max(freedom - 1, 0) + nearest / 4)
        self.drift_bound = bound / (1 - DRIFT_KEEP**2)

    def _is_calm(self):
        errors = self._errors({summary: summary.value for summary in self.summaries if summary.is_present})
        drifts = {summary: DRIFT_KEEP * self.drifts[summary] + error for summary, error in errors.items()}
        self.drifts |= drifts
        return self._squared(errors) <= self.distance_bound and self._squared(drifts) <= self.drift_bound

    def _errors(self, values):
        return {
            summary: values[summary] - mean for summary, mean in self.expected.items() if summary in values
        }

    def _squared(self, errors):
        return sum(self.precisions[summary] * error**2 for summary, error in errors.items())
