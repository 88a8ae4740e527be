"""The density filter: a weighted list of hypotheses, and what one row does to it."""

import copy
from dataclasses import dataclass

import numpy as np

from twin.channels import Channel, Row
from twin.posterior import Noise, Posterior, Regression

LONG_HORIZON, SHORT_HORIZON = 3000, 30
LEAST_WEIGHT, LEAST_SHARE = 1e-60, 0.005

FIRST_SWITCH_RATE, FIRST_OUTLIER_RATE = 0.01, 0.005
FIRST_RATE_ROWS, RATE_HORIZON, RATE_NUDGE = 100, 3000, 0.01
ENTRY_HORIZON = 200

CANDIDATES, BIRTH_INTERVAL, PROTECTION = 8, 16, 1e10
PROMOTION, GROWTH_STEP, FALSE_START_ROWS = 0.8, 8, 100

MATURE, CALM_INTERVAL, ROUND, TRIAL, PROMISE = 1000, 4, 128, 20, 10


@dataclass(eq=False)
class Hypothesis:
    posterior: Posterior
    weight: float  # Its probability: before a row is scored, given the earlier ones alone.
    horizon: float = LONG_HORIZON
    age: int = 1  # Counted while it is a candidate.
    use: float = 0.0  # The rows that it has explained, faded by its rivals.
    entries: float = 0.0  # How often it was switched to.
    likelihood: float = 0.0  # Of the current row and its being no outlier, over the row's density.


def is_sampled(index):
    """One row in eight, chosen by multiples of the golden ratio."""
    return index * 2654435769 / 2**32 % 1 < 1 / 8


def _form_and_known(covariance, width):
    if not isinstance(covariance, str):
        if np.ndim(covariance) == 2:
            return "full", np.array(covariance, float)
        return "diag", np.eye(width) * covariance
    return "diag" if width == 1 or (covariance == "auto" and width > 64) else covariance, None


class DensityTwin:
    """Takes the options of `Tracker` that bear on `log_density`."""

    def __init__(self, width, remember=20, covariance="auto", lags="auto", switch_rate="auto"):
        self.channels = [Channel() for _ in range(width)]
        self.capacity = remember
        self.form, self.known = _form_and_known(covariance, width)
        self.order = (8 if width <= 4 else 3) if lags == "auto" else lags
        self.learns_switch_rate = switch_rate == "auto"
        self.switch_rate = FIRST_SWITCH_RATE if self.learns_switch_rate else switch_rate
        self.outlier_rate = FIRST_OUTLIER_RATE
        self.prior = Hypothesis(self._as_wide_as_the_stream(), weight=1.0, entries=1.0)
        self.stored, self.candidates = [], []
        self.rows = self.rows_learned = 0
        self.is_resting = self.was_surprised = self.trusts_row = self.lags_are_stale = False

    @property
    def hypotheses(self):
        return [self.prior, *self.stored, *self.candidates]

    def update(self, values, learn=True):
        """Track one row, and return its log density."""
        row = Row(values, self.channels)
        for hypothesis in self.hypotheses:
            hypothesis.posterior.predict()
        if row.present.any():
            log_density = self._filter(row, learn)
        else:
            log_density = np.nan
            self._push_lags(row, is_trusted=False)
        self._mix()
        self._observe(row, learn)
        self.rows += 1
        return log_density

    def take_seasonal_regressors(self, regressors):
        """Each that is not NaN takes the place of its channel's oldest lag, for the next row."""
        for hypothesis in self.stored + self.candidates:
            lags = hypothesis.posterior.regression.lags
            lags[:, -1] = np.where(np.isnan(regressors), lags[:, -1], regressors)

    def exchange_regressor(self, index):
        for hypothesis in self.stored + self.candidates:
            hypothesis.posterior.regression.restart_oldest_lag(index, self.channels[index].typical_noise)

    def restart(self):
        """Begin a new recording, as if by a switch."""
        self.candidates, self.lags_are_stale = [], True
        for hypothesis, destination in self._destinations().items():
            hypothesis.weight = destination

    # The recursion.

    def _filter(self, row, learn):
        log_density, wide = self._score(row)
        # The probabilities that the row is an outlier, and that it is a new regime's first.
        outlier, newborn = self.outlier_rate * wide, self.prior.weight * wide
        explained = sum(each.weight * each.likelihood for each in self.stored + self.candidates)
        if learn:
            self._learn_posteriors(row, outlier)
            self._learn_rates(outlier)
        for hypothesis in self.hypotheses:
            hypothesis.weight *= hypothesis.likelihood + outlier
        self.prior.weight = 0.0  # It passes to a newborn, if there is one.
        # A lone surprise is kept out of the lags. A second in a row is how the stream now is.
        is_surprised = newborn + outlier > 0.5
        self.trusts_row, self.was_surprised = self.was_surprised or not is_surprised, is_surprised
        self._push_lags(row, is_trusted=self.trusts_row)
        if learn:
            self._promote()
            self._renew(row, newborn, is_strange=wide > explained)
        return log_density

    def _score(self, row):
        """Set the likelihoods. Returns the row's log density, and the prior's density over it."""
        counted = [each for each in self.hypotheses if each.weight or each is self.prior]
        scores = np.array(
            [each.posterior.log_density(row) if each in counted else -np.inf for each in self.hypotheses]
        )
        densities = np.exp(scores - scores.max())
        weights = np.array([each.weight for each in self.hypotheses])
        density = (1 - self.outlier_rate) * weights @ densities + self.outlier_rate * densities[0]
        for hypothesis, ratio in zip(self.hypotheses, densities / density, strict=True):
            hypothesis.likelihood = (1 - self.outlier_rate) * ratio
        return scores.max() + np.log(density), densities[0] / density

    def _learn_posteriors(self, row, outlier):
        shares = {}
        for candidate in self.candidates:  # It learns as if it were right, unless it sees an outlier.
            candidate.age += 1
            if candidate.likelihood > 0:
                shares[candidate] = candidate.likelihood / (candidate.likelihood + outlier)
        for stored in self.stored:
            share = stored.weight * stored.likelihood
            stored.use += share**2
            if stored.posterior.count <= MATURE or is_sampled(self.rows):
                shares[stored] = share
        for hypothesis, share in shares.items():
            if share > LEAST_SHARE:
                hypothesis.posterior.learn(row, share, hypothesis.horizon)

    def _learn_rates(self, outlier):
        fade, switched = self.switch_rate / ENTRY_HORIZON, 0.0
        for hypothesis, destination in self._destinations().items():
            arrived = self.switch_rate * destination * (hypothesis.likelihood + outlier)
            hypothesis.entries = (1 - fade) * hypothesis.entries + arrived
            switched += arrived
        self.prior.entries += fade  # They never fall below one, so a new regime stays affordable.
        self.rows_learned += 1
        rate = 1 / min(FIRST_RATE_ROWS + self.rows_learned / 10, RATE_HORIZON)
        self.outlier_rate += rate * (outlier + RATE_NUDGE * rate - self.outlier_rate)
        if self.learns_switch_rate:
            self.switch_rate += rate * (switched + RATE_NUDGE * rate - self.switch_rate)

    def _destinations(self):
        """Where a switch leads, and with what probability."""
        total = sum(each.entries for each in self.hypotheses)
        return {each: each.entries / total for each in self.hypotheses}

    def _mix(self):
        total = sum(each.weight for each in self.hypotheses)
        for hypothesis, destination in self._destinations().items():
            # When the prior alone had weight and left no newborn, a switch is certain.
            staying = hypothesis.weight / total if total else destination
            weight = (1 - self.switch_rate) * staying + self.switch_rate * destination
            hypothesis.weight = weight if weight > LEAST_WEIGHT else 0.0
        self.candidates = [each for each in self.candidates if each.weight]

    def _push_lags(self, row, is_trusted):
        """After a restart, the first row replaces every lag."""
        for hypothesis in self.hypotheses:
            for _ in range(self.order if self.lags_are_stale else 1):
                hypothesis.posterior.push(row, is_trusted or self.lags_are_stale)
        self.lags_are_stale &= not row.present.any()

    # Births and rest.

    def _renew(self, row, newborn, is_strange):
        phase = self.rows_learned % BIRTH_INTERVAL
        if is_strange:
            self._bear_fresh(row, newborn)
        elif phase % CALM_INTERVAL == 0 and self._is_calm():
            self.candidates, self.is_resting = [], True
        elif phase == 0:  # It stands for all the rows at which none was born.
            self._bear_fresh(row, BIRTH_INTERVAL * newborn)
        elif phase == BIRTH_INTERVAL // 2:
            self._bear_copy()

    def _is_calm(self):
        mature = sum(each.weight for each in self.stored if each.posterior.count > MATURE)
        has_promise = sum(each.weight for each in self.candidates) >= PROMISE * self.switch_rate
        return mature > 0.5 and self.rows_learned % ROUND >= TRIAL and not has_promise

    def _bear_fresh(self, row, weight):
        width = len(self.channels)
        posterior = Posterior(Regression(width, self.order), Noise(width, self.form, self.known))
        for index, (channel, value) in enumerate(zip(self.channels, row.values, strict=True)):
            posterior.start_channel(
                index, channel.latest if np.isnan(value) else value, channel.typical_noise
            )
        self._admit(Hypothesis(posterior, weight))
        self.prior.posterior = self._as_wide_as_the_stream()

    def _bear_copy(self):
        leader = max(self.hypotheses, key=lambda each: each.weight)
        horizon = SHORT_HORIZON if leader.horizon == LONG_HORIZON else LONG_HORIZON
        self._admit(Hypothesis(copy.deepcopy(leader.posterior), self.switch_rate, horizon))

    def _admit(self, newborn):
        if len(self.candidates) == CANDIDATES:
            self.candidates.remove(min(self.candidates, key=self._worth))
        newborn.weight = max(newborn.weight, 2 * LEAST_WEIGHT)
        self.candidates.append(newborn)
        self.is_resting = False

    def _worth(self, candidate):
        """Its weight, and far more if it is the heaviest within a factor of two of its own age."""
        peers = [each.weight for each in self.candidates if candidate.age / 2 < each.age < 2 * candidate.age]
        return candidate.weight * (PROTECTION if candidate.weight == max(peers) else 1)

    # Memory.

    def _promote(self):
        """When the candidates hold most of the weight, store the best with all of it."""
        weight = sum(each.weight for each in self.candidates)
        if self.capacity == 0 or weight <= PROMOTION:
            return
        best = max(self.candidates, key=lambda each: each.weight)
        if not self._has_room():
            self.stored.remove(min(self.stored, key=lambda each: each.use))
        for rival in self.stored:
            rival.use *= 1 - 1 / self.capacity
        self.stored.append(Hypothesis(best.posterior, weight, best.horizon, use=best.age, entries=1.0))
        self.candidates = []

    def _has_room(self):
        """Memory grows in steps, which count the prior. It takes another only if it holds no false start."""
        if len(self.stored) == self.capacity:
            return False
        is_at_a_step = (1 + len(self.stored)) % GROWTH_STEP == 0
        return not is_at_a_step or all(each.use > FALSE_START_ROWS for each in self.stored)

    # The stream's scales.

    def _observe(self, row, learn):
        is_attentive = is_sampled(self.rows) or not self.is_resting
        values = [(at, value) for at, value in enumerate(row.values) if not np.isnan(value)]
        for index, value in values:
            channel = self.channels[index]
            if learn and (is_attentive or not channel.has_varied):
                channel.observe(value)
            else:
                channel.pass_over(value)
        for index, value in values:
            channel = self.channels[index]
            if channel.has_varied and not row.present[index]:  # For the first time.
                for hypothesis in self.stored + self.candidates:
                    hypothesis.posterior.start_channel(index, value, channel.typical_noise)
                self.prior.posterior = self._as_wide_as_the_stream()

    def _as_wide_as_the_stream(self):
        width = len(self.channels)
        posterior = Posterior(Regression(width, order=0), Noise(width, self.form))
        posterior.regression.count = LONG_HORIZON  # The stream's centre is well known.
        for index, channel in enumerate(self.channels):
            posterior.start_channel(index, channel.centre, channel.breadth or 1.0)
        return posterior
