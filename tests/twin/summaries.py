"""Which summaries a scale has, and how each varies from block to block: its noise and its weight."""

import math

from twin import blocks

SMALLEST_SHAPE_FEATURED = 16
LAGS, LAGS_A_BLOCK = (1, 2, 4, 8, 16, 32), 4
NEIGHBOURS = 7
HORIZON = 1e5
LONGEST_STEP = 3
VISIBLE = 0.0025
LEFT_OVER = 0.005
PRIOR_NOISE, PRIOR_SPREAD, PRIOR_DISTANCE = 0.1, 0.6, 2
PLAIN_JUMP = 0.5
WANDER_BLOCKS = 20
WHITE = 1.4
ROUGHNESS_WEIGHT = 0.5
FAR_DEVIATION = 0.3


def clip(value, low, high):
    return min(max(value, low), high)


def shape_features_of(levels, size, has_correlations):
    if size < SMALLEST_SHAPE_FEATURED:
        return []
    found, lags = [], [lag for lag in LAGS if LAGS_A_BLOCK * lag <= size]
    for channel, level in enumerate(levels):
        for measure in (blocks.roughness, blocks.rise, blocks.bend, blocks.persistence):
            found += [ShapeFeature(level, measure, lag) for lag in lags]
        neighbours = levels[:channel][-NEIGHBOURS:] if has_correlations else []
        found += [ShapeFeature(level, blocks.concordance, other.signal) for other in neighbours]
    return found


class Summary:
    """Its noise comes from the steps between successive blocks, and never from the regimes."""

    def __init__(self, signal, size):
        self.signal, self.size = signal, size
        self.signals = [signal]  # All that it is made from.
        self.value = self.clipped = math.nan  # The block's, and the same cut down if it is far out.
        self.latest = self.earlier = 0.0  # The clipped values of the two blocks before.
        self.count = self.centre = self.spread = 0.0
        self.step = 0.0  # The mean size of a clipped step.
        # These change only when it is tuned.
        self.longest_step = math.inf
        self.variance = self.prior_variance = self.weight = 0.0

    @property
    def is_present(self):
        return not math.isnan(self.value)

    @property
    def gaussian_noise(self):
        """The variance of Gaussian noise whose steps have this mean size."""
        return math.pi / 4 * self.step**2

    def learn(self, importance):
        """Returns the weighted square of its step, in standard deviations."""
        if self.count == 0:
            self.centre = self.latest = self.clipped
        self.count = min(self.count + importance, HORIZON)
        rate, distance = importance / self.count, self.clipped - self.centre
        self.centre += rate * distance
        self.spread += rate * (distance * (self.clipped - self.centre) - self.spread)
        self.step += self._rate(importance, 1) * (self._step_from(self.latest) - self.step)
        return (
            self.weight * min(self._step_from(self.latest) ** 2 / self.variance, 1e30) if self.weight else 0.0
        )

    def tune_among(self, discount, total_weight):
        self.weight *= discount
        self.prior_variance += self.variance * PRIOR_DISTANCE / max(discount * total_weight, 1)

    def move_on(self):
        self.earlier, self.latest = self.latest, self.clipped

    def _rate(self, importance, stride):
        """There are fewer steps than blocks."""
        return importance / max(self.count - stride, importance)

    def _step_from(self, value):
        """Clipped, as the steps between regimes are not noise."""
        return min(abs(self.clipped - value), self.longest_step)

    def _floor(self, rounding):
        return VISIBLE * self.spread + rounding

    def _set_variances(self, noise, rounding, wander=0.0, share=1.0):
        floor, between = self._floor(rounding), max(self.spread - noise, 0.0)
        caution = 1 + 1 / max(self.count - 1, 1)
        self.variance = (noise + floor + wander * between) * caution
        self.prior_variance = PRIOR_NOISE * self.variance + PRIOR_SPREAD * share * between
        self.longest_step = LONGEST_STEP * math.sqrt(self.step**2 + floor) if self.count > 3 else math.inf


class ShapeFeature(Summary):
    def __init__(self, level, measure, reach):
        """`reach` is a lag or, for a concordance, the other channel."""
        super().__init__(level.signal, level.size)
        self.level, self.measure, self.reach = level, measure, reach
        if measure is blocks.concordance:
            self.signals.append(reach)

    @property
    def share(self):
        """A channel that drifts founds no regime by its own shape feature either."""
        return 1.0 if self.measure is blocks.concordance else self.level.share

    def read(self):
        self.value = self.clipped = self.measure(self.signal, self.size, self.reach)

    def tune(self):
        is_roughness = self.measure is blocks.roughness
        self._set_variances(self.gaussian_noise, 0.1 / self.size if is_roughness else 1 / self.size**2)
        if self.count > 1:
            self.weight = self.share * (ROUGHNESS_WEIGHT if is_roughness else 1.0)


class Level(Summary):
    """Only a level can drift, or take values of any size."""

    def __init__(self, signal, size, known_variance):
        super().__init__(signal, size)
        self.known_variance = known_variance
        self.double_step = self.squared_step = 0.0
        self.jump = 0.0  # The largest squared step, fading.
        self.within = 0.0  # The variance inside regimes.
        # These change only when it is tuned.
        self.noise = self.rounding = self.precision = self.low = self.high = 0.0
        self.share = 0.0  # The part of a block that is news, and not drift.

    def read(self):
        self.value = blocks.level(self.signal, self.size)
        self.clipped = clip(self.value, *self.signal.limits)

    def learn_level(self, importance, regime_variance, regime_step):
        if regime_step > WHITE * self.step:
            regime_variance *= (WHITE * self.step / regime_step) ** 2
        rate, square = self._rate(importance, 1), (self.clipped - self.latest) ** 2
        self.squared_step += rate * (square - self.squared_step)
        self.jump = max((1 - rate) * self.jump, square)
        self.within += rate * (min(regime_variance, self.spread) - self.within)
        if self.count > 2:
            self.double_step += self._rate(importance, 2) * (self._step_from(self.earlier) - self.double_step)

    def tune(self):
        self.low, self.high = self.signal.low, self.signal.high
        self._confine(*self.signal.limits)
        resolution = self.signal.resolution
        if resolution == 0 or self.count < 2:
            return
        rounding = resolution**2 / (12 * self.size)
        if self.size >= SMALLEST_SHAPE_FEATURED:
            rounding += LEFT_OVER * (self.high - self.low) ** 2
        wander = self._wander(rounding)
        self.weight = self.share = (1 - wander) * self._jumpiness() + 1e-9
        # Counts move by whole steps, so their noise is more than their mean step suggests.
        learned = max(self.gaussian_noise, self.step * resolution / (2 * self.size))
        self.noise = self.known_variance / self.size or learned
        self.rounding, self.precision = rounding, 1 / max(self.noise + self._floor(rounding), 1e-290)
        self._set_variances(self.noise, rounding, wander, self.share)

    def far_deviation(self, mean):
        """Outside the usual range, levels are told apart by their ratio."""
        return FAR_DEVIATION * max(mean - self.high, self.low - mean, 0.0)

    def overdispersion(self):
        """The variance between regimes over that within, as far as the regimes are more than noise."""
        if not self.weight:
            return 0.0
        excess = max(0.0, 1 - WHITE * self.noise / (self.within + 1e-300))
        return self.weight * excess * max(self.spread - self.noise, 0.0) / self.variance

    def _confine(self, low, high):
        """Undo what a wild value did before the range was known."""
        width = high - low
        self.centre, self.latest = clip(self.centre, low, high), clip(self.latest, low, high)
        self.step, self.double_step = min(self.step, width), min(self.double_step, width)
        self.squared_step, self.jump = min(self.squared_step, width**2), min(self.jump, width**2)
        self.spread = min(self.spread, width**2 / 2)
        self.within = min(self.within, self.spread)

    def _wander(self, rounding):
        """From zero to one: how far it is a random walk, whose steps add up and are all of a size."""
        tiny = 1e-3 * self._floor(rounding)
        growth = clip((self.double_step**2 + tiny) / (self.step**2 + tiny) - 1, 0.0, 1.0)
        evenness = min(1.0, 2 * self.gaussian_noise / (self.squared_step + 1e-300))
        return growth * evenness**2 * self.count / (self.count + WANDER_BLOCKS)

    def _jumpiness(self):
        """From zero to one: how far its largest step accounts for its spread."""
        if not self.spread:
            return 1.0
        plainness = min(self.jump / (PLAIN_JUMP * self.spread), 1e9) ** 4
        return plainness / (1 + plainness)
