"""The stream's own scales, from which the priors are made."""

import math

import numpy as np

HORIZON = 500
SMALLEST_STEP = 1e-130
WILD_DEVIATIONS = 100
SPIKE_DEVIATIONS, FAR_DEVIATIONS = 4, 20


class Channel:
    """Running scales of one channel. They lag by a value, so that both neighbours can vouch for it."""

    def __init__(self):
        self.observed = self.repeats = 0
        self.earlier = self.latest = 0.0  # The last two values that were not missing.
        self.cleaned = 0.0  # The earlier one, with a spike cut off.
        self.rounding = 0.0  # The variance of rounding to the smallest step so far.
        self.centre = self.spread = 0.0
        self.noise = 0.0  # Half the typical squared step.

    @property
    def has_varied(self):
        return self.rounding > 0

    @property
    def breadth(self):
        """The variance of the whole stream, or a stand-in while little has been seen."""
        return max(self.spread, self.noise, 12 * self.rounding)

    @property
    def typical_noise(self):
        if not self.has_varied:
            return 1.0  # Any variance serves, as the channel is not scored.
        return max(self.noise, 6 * self.rounding if self.observed < 10 else self.rounding)

    def is_wild(self, value):
        return abs(value - self.centre) > WILD_DEVIATIONS * math.sqrt(self.breadth)

    def observe(self, value):
        """Move on to a value, and learn from the one before it."""
        self.observed += 1
        self._learn_rounding(abs(value - self.latest) if self.observed > 1 else 0.0)
        if self.observed <= 2:
            self.centre = value
        elif self.repeats <= HORIZON:  # A stuck sensor must not wear the scales away.
            self._learn_scales(self._without_spike(value), self.observed - 2)
        self.earlier, self.latest = self.latest, value

    def pass_over(self, value):
        """Move on to a value, and learn nothing."""
        self.cleaned = self.latest
        self.earlier, self.latest = self.latest, value

    def _learn_rounding(self, step):
        if step <= SMALLEST_STEP:
            self.repeats += 1
            return
        self.repeats = 0
        self.rounding = min(self.rounding or math.inf, step**2 / 12)

    def _without_spike(self, following):
        """The latest value, drawn towards its neighbours and then towards the stream's centre."""
        median, deviation = sorted([self.earlier, self.latest, following])[1], math.sqrt(self.spread)
        value = _within(SPIKE_DEVIATIONS * deviation, median, self.latest)
        return _within(FAR_DEVIATIONS * deviation, self.centre, value) if deviation else value

    def _learn_scales(self, value, count):
        rate, distance = 1 / min(count, HORIZON), value - self.centre
        self.centre = value - (1 - rate) * distance  # Exactly the first value, so a repeat adds no spread.
        self.spread = (1 - rate) * (self.spread + rate * distance**2)
        if count > 1:
            square = (value - self.cleaned) ** 2 / 2
            if count > 8:  # Steps between regimes are not noise.
                square = min(square, 9 * max(self.noise, self.spread / 100))
            self.noise += rate * (square - self.noise)
        self.cleaned = value


def _within(reach, centre, value):
    return min(max(value, centre - reach), centre + reach)


class Row:
    """One row's values, and what the channels said of them before it came."""

    def __init__(self, values, channels):
        self.values = np.array(values, float, ndmin=1)
        varied, missing = np.array([channel.has_varied for channel in channels]), np.isnan(self.values)
        self.present = varied & ~missing
        self.has_gaps = (varied & missing).any()
        self.rounding = np.array([channel.rounding for channel in channels])
        self.breadth = np.array([channel.breadth for channel in channels])
        self.wild = np.array(list(map(Channel.is_wild, channels, self.values)))
