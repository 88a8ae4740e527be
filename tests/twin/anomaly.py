"""The anomaly score, a channel at a time, for a short stream that learns and has no season."""

import math

import numpy as np

from twin.channels import Channel

OPENING, ROUND, SPANS = 10, 8, 8
ORDINARY, INCIDENT_WEIGHT = 0.002, 8


def position_of(residual):
    fraction, power = math.frexp(1 + residual)
    return 8 * (power - 1 + 2 * fraction - 1)


def residual_at(position):
    power, fraction = divmod(position / 8, 1)
    return 2**power * (1 + fraction) - 1


class Departure:
    """The last value, the quick level and the slow one."""

    def __init__(self, level, error):
        self.expected, self.unit = np.full(3, level), np.full(3, error + 1e-140)
        self.long_run, self.recent = np.full(3, error), np.full(3, error)
        self.residual, self.count, self.errors = 0.0, OPENING, []

    def step(self, value, most):
        error = value - self.expected
        ratio = np.minimum(np.abs(error) / self.unit, 1e6)
        self.errors.append(np.minimum(ratio, most) * self.unit)
        self.expected += np.clip(error, -2 * self.unit, 2 * self.unit) / [1, 4, 128]
        self.expected[0] = value
        self.residual = (math.sqrt(np.mean(ratio**2)) + min(self.residual, 16)) / 2
        return self.residual

    def tune(self, rounding):
        errors, self.errors = np.reshape(self.errors, (-1, 3)), []
        self.count += len(errors)
        self.long_run += (errors - self.long_run).sum(axis=0) / min(self.count, 2000)
        self.recent += (errors - self.recent).sum(axis=0) / min(self.count, 48)
        self.unit = np.maximum(0.7 * self.long_run + 0.3 * self.recent, math.sqrt(rounding) + 1e-140)


class Novelty:
    def __init__(self, level, spread):
        self.spans, self.breadth = [[level, level] for _ in range(SPANS)], spread
        self.mean = self.lowest = self.highest = level
        self.noise = self.recent = 0.0

    def gaps(self):
        return [low - high for (_, high), (low, _) in zip(self.spans, self.spans[1:], strict=False)]

    def of_value(self, value):
        if any(low <= value <= high for low, high in self.spans):
            return 0.0
        under = max((high for _, high in self.spans if high < value), default=-math.inf)
        over = min((low for low, _ in self.spans if low > value), default=math.inf)
        distance, is_inside = min(value - under, over - value), over - under <= self.breadth
        beyond = distance - max(0.5 * self.noise, 5 * min(self.gaps()) * is_inside)
        excess = 0.0 if beyond <= 0 else min(beyond / self.breadth, 1e3) if self.breadth else 1e3
        if not is_inside:
            self.breadth += min(distance, 2 * self.breadth) or distance
        self.spans = sorted([*self.spans, [value, value]])
        joined = int(np.argmin(self.gaps()))
        self.spans[joined][1] = self.spans.pop(joined + 1)[1]
        return excess

    def of_mean(self, value):
        self.mean += (value - self.mean) / 32
        middle, half, excess = (self.lowest + self.highest) / 2, (self.highest - self.lowest) / 2, 0.0
        if half > 0:
            self.mean = np.clip(self.mean, middle - 3 * half, middle + 3 * half)
            excess = max(abs(self.mean - middle) / max(half, 0.4 * self.noise) - 1, 0) / 2
        self.lowest, self.highest = min(self.lowest, self.mean), max(self.highest, self.mean)
        return excess

    def weigh(self, excess, tolerance, count):
        ordinary = ORDINARY * (1 + tolerance) + self.recent / 4
        self.recent += min(excess, 8 * ordinary)
        return excess / ordinary * min(count / 4000, 1)


class Habituation:
    def __init__(self):
        self.tolerance, self.alarmed_row = 0.0, 0

    def habituate(self, row, width, frequency):
        if frequency * width < 1e-4 and row > self.alarmed_row + 32:
            self.tolerance, self.alarmed_row = min(2 * self.tolerance + 1, width**3 - 1), row


class Rarity:
    def __init__(self):
        self.counts, self.record, self.incident = np.zeros(97), 16.0, []
        self.fresh = self.incidents = 0
        self.tabulate()

    def tabulate(self):
        self.counts *= 1 - self.fresh / 1e5
        self.incidents *= 1 - self.fresh / 1000
        self.odder = self.counts[::-1].cumsum()[::-1] + 1
        self.fresh, self.wait = 0, int(self.odder[0] - 1) // 16
        self.most = 2 * residual_at(self.record)

    def frequency(self, position):
        if position > self.record:
            return self.odder[0] ** -(1 + 0.6 * (position - self.record) / (self.record - 6))
        return np.interp(position, np.arange(97), np.sqrt(self.odder / self.odder[0])) ** 2

    def count(self, position):
        """Whether it has been tabulated again."""
        is_past = position > self.record
        if is_past:
            self.incident.append(position)
        if not is_past or 1 < len(self.incident) <= INCIDENT_WEIGHT:
            self.counts[int(min(position, self.record))] += 1
        if self.incident and (not is_past or len(self.incident) == 64):
            peak, height, self.incidents = max(self.incident), self.record - 6, self.incidents + 1
            growth = max(self.incidents / 32, 1 / 8 if peak < self.record + height / 2 else 0)
            self.record = min(peak, self.record + growth * height, 94)
            self.counts[int(self.record)] += 1
            self.incident, self.wait = [], 0
        self.fresh += 1
        if self.fresh <= self.wait:
            return False
        self.tabulate()
        return True


class Detector:
    def __init__(self, channel):
        self.departure = Departure(channel.centre, math.sqrt(channel.noise))
        self.novelty, self.rarity = Novelty(channel.centre, math.sqrt(channel.spread)), Rarity()
        self.novelty.noise = math.sqrt(channel.noise)
        self.is_new = True

    def frequency(self, value, habituation, row, width):
        departure, novelty, rarity = self.departure, self.novelty, self.rarity
        if self.is_new:
            departure.expected[:2], self.is_new = value, False
        position = position_of(departure.step(value, rarity.most))
        frequency = rarity.frequency(position)
        if (excess := max(novelty.of_value(value), novelty.of_mean(value))) > 0:
            if (surprise := novelty.weigh(excess, habituation.tolerance, departure.count)) > 1:
                frequency /= surprise**3.5
                habituation.habituate(row, max(width, 1), frequency)
            if frequency < 1 / rarity.odder[0]:
                position = max(position, rarity.record)
        if rarity.count(position):
            novelty.noise = departure.long_run[0]
        return frequency


def scores(rows):
    """For rows whose gaps are too short to be breaks."""
    channels, detectors, habituation, found = [Channel() for _ in rows.T], {}, Habituation(), []
    for index, row in enumerate(rows):
        present = [(at, value) for at, value in enumerate(row) if not math.isnan(value)]
        width, rarest = sum(channels[at].has_varied for at, _ in present), 1.0
        for at, value in present:
            channels[at].observe(value)
            if at in detectors:
                rarest = min(rarest, detectors[at].frequency(value, habituation, index, width))
            elif channels[at].observed == OPENING:
                detectors[at] = Detector(channels[at])
        for at, detector in detectors.items():
            detector.novelty.recent *= math.exp(-1 / 32)
            if index % ROUND == 0:
                detector.departure.tune(channels[at].rounding)
        habituation.tolerance *= 1 - ROUND / 4000 * (index % ROUND == 0)
        found.append(math.log10(1 + (1 / max(rarest, 1e-300) - 1) / max(width, 1)) if present else math.nan)
    return np.array(found)
