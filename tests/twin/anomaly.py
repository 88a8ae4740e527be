"""The anomaly score, a channel at a time, for a short stream that learns and has no season."""

import math

import numpy as np

from twin.channels import Channel

OPENING, ROUND, SPANS = 10, 8, 8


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
        self.expected += np.clip(error, -2 * self.unit, 2 * self.unit) / [1, 4, min(self.count + 1, 128)]
        self.expected[0] = value
        self.residual = (math.sqrt(np.mean(ratio**2)) + min(self.residual, 16)) / 2
        return self.residual

    def noise(self, step):
        return max(self.long_run[0], min(2 * step, 8 * self.long_run[0]))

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
        beyond = distance - max(0.9 * self.noise, 5 * min(self.gaps()) * is_inside)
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

    def weigh(self, excess, count):
        ordinary = 0.002 + self.recent / 4
        self.recent += min(excess, 8 * ordinary)
        return excess / ordinary * min(count / 4000, 1)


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
        if self.incident and (not is_past or len(self.incident) == 128):
            peak, height, self.incidents = max(self.incident), self.record - 6, self.incidents + 1
            self.record = min(peak, self.record + self.incidents * height / 20, 94)
            self.counts[int(self.record)] += 1
            self.incident, self.wait = [], 0
        if position <= self.record:
            self.counts[int(position)] += 1
        self.fresh += 1
        if self.fresh <= self.wait:
            return False
        self.tabulate()
        return True

    def judge(self, position):
        found = self.frequency(position)
        self.count(position)
        return found


class Detector:
    def __init__(self, channel):
        self.departure = Departure(channel.centre, math.sqrt(channel.noise))
        self.novelty, self.rarity = Novelty(channel.centre, math.sqrt(channel.spread)), Rarity()
        self.is_new = True

    def frequencies(self, value, step):
        """By the counts alone, and with its novelty."""
        departure, novelty, rarity = self.departure, self.novelty, self.rarity
        if self.is_new:
            departure.expected[:2], self.is_new = value, False
            novelty.noise = departure.noise(step)
        position = position_of(departure.step(value, rarity.most))
        counted = frequency = rarity.frequency(position)
        if (excess := max(novelty.of_value(value), novelty.of_mean(value))) > 0:
            frequency /= max(novelty.weigh(excess, departure.count), 1) ** 3.5
        if rarity.count(position):
            novelty.noise = departure.noise(step)
        return counted, frequency


class Relation:
    """Of up to eight channels."""

    def __init__(self, width):
        self.mean, self.count, self.scatter = np.zeros(width), np.zeros(width), np.zeros((width, width))
        self.present, self.fresh = np.zeros(width, bool), 0
        self.invert()

    def invert(self):
        self.used = self.present & (self.count > 32) & (self.scatter.diagonal() > 0)
        scatter, counts = self.scatter[np.ix_(self.used, self.used)], self.count[self.used] - 32
        covariance = (scatter + 1e-3 * np.diag(scatter.diagonal())) / np.sqrt(np.outer(counts, counts))
        self.covariance, self.deviations = covariance, np.sqrt(scatter.diagonal() / counts)

    def fade(self, keep):
        self.count, self.scatter, self.fresh = keep * self.count, keep * self.scatter, 0
        self.invert()

    def distance(self, values):
        """Its square, and the number of channels that it covers."""
        present = ~np.isnan(values)
        if (present != self.present).any():
            self.present = present
            self.fade(1e-9) if (present & (self.count == 0)).any() else self.invert()
        error = np.nan_to_num(values - self.mean)
        standard = (error[self.used] / self.deviations).clip(-1e6, 1e6)
        found = standard @ np.linalg.solve(self.covariance / np.outer(*[self.deviations] * 2), standard)
        covered = self.used.sum()
        self.scatter += np.outer(*[error * (self.count > 0)] * 2)
        longest, self.fresh = min(self.count.max() / 16, 128), self.fresh + 1
        self.count += present
        self.mean += error / np.maximum(self.count, 1)
        if self.fresh > longest:
            self.fade(1 - self.fresh / 1e5)
        return found, covered


def among(frequency, chances):
    return 1 + (1 / max(frequency, 1e-300) - 1) / chances


def scores(rows):
    """For rows whose gaps are too short to be breaks."""
    channels, detectors, found = [Channel() for _ in rows.T], {}, []
    groups = np.split(np.arange(rows.shape[1]), range(8, rows.shape[1], 8))
    relations, oddest, distances, distance = [Relation(len(one)) for one in groups], Rarity(), Rarity(), 0.0
    steps = []
    for index, row in enumerate(rows):
        present = [(at, value) for at, value in enumerate(row) if not math.isnan(value)]
        width, rarest = max(sum(channels[at].has_varied for at, _ in present), 1), np.ones(2)
        judged = np.where([at in detectors for at in range(len(row))], row, np.nan)
        for at, value in present:
            channels[at].observe(value)
            if at in detectors:
                rarest = np.minimum(rarest, detectors[at].frequencies(value, steps[at]))
            elif channels[at].observed == OPENING:
                detectors[at] = Detector(channels[at])
        rarity = among(rarest[1], width)
        if width > 1:
            handicap = min(width**2 / 2, 8)
            rarity = min(rarity, among(oddest.judge(min(6 + 0.075 * position_of(rarity - 1), 94)), handicap))
            rarity = max(rarity, among(rarest[0], handicap * width))
        square, covered = np.sum(
            [one.distance(judged[at]) for one, at in zip(relations, groups, strict=True)], axis=0
        )
        if covered > 1:
            distance += (min(position_of(square / covered), 94) - distance) / 8
            rarity = max(rarity, among(distances.judge(distance), 1))
        for at, detector in detectors.items():
            detector.novelty.recent *= math.exp(-1 / 32)
            if index % ROUND == 0:
                detector.departure.tune(channels[at].rounding)
        if index % ROUND == 0:
            steps = [math.sqrt(12 * channel.rounding) for channel in channels]
        found.append(math.log10(rarity) if present else math.nan)
    return np.array(found)
