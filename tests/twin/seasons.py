"""One channel's seasonal expectations and regressors, at an even step, from whole lists of its values."""

import math
from collections import defaultdict

import numpy as np

SLOTS, LEAD = 96, 0.45
KEEP, RECENT_RATE, REACH = 1 - 1 / 1000, 1 / 8, 5
PROVEN, DISPROVEN = 4, 2


def usual(cycles):
    """From one slot's values in each cycle so far."""
    if len(cycles) < 3:
        return np.mean(cycles) if cycles else math.nan
    middle = np.median(cycles[-3:])
    return middle if len(cycles) == 3 else (usual(cycles[:-1]) + middle) / 2


def fading_sum(terms):
    return np.sum(terms * KEEP ** np.arange(len(terms))[::-1])


def share(pairs):
    """The slope of the second of each pair on the first, kept between zero and one."""
    cause, effect = np.reshape(pairs, (-1, 2)).T
    return np.clip(fading_sum(cause * effect) / fading_sum(cause**2), 0, 1) if cause.any() else 0.0


class SeasonTwin:
    """Two seasons, in rows. `slot` is the rows in a slot."""

    def __init__(self, short, long, slot):
        self.slot, self.counts = slot, (round(short / slot), round(long / slot))
        self.profiles = [defaultdict(list), defaultdict(list)]
        self.open, self.rows = None, []
        self.recent, self.blend_pairs, self.moves, self.departure_pairs = None, [], [], []
        self.helps = self.has_regressor = False
        self.departure, self.latest, self.misses = 0.0, math.nan, []

    def _usual(self, season, place):
        here = math.floor(place + LEAD)
        three = [usual(self.profiles[season][(here + step) % self.counts[season]]) for step in (-1, 0, 1)]
        rises = np.diff(three)
        slope = 2 / (1 / rises).sum() if rises.prod() > 0 else 0  # Their harmonic mean.
        return three[1] + (place - here) * slope

    def expected(self, row):
        if not self.helps:
            return math.nan
        short, long = (self._usual(season, row / self.slot) for season in range(2))
        return short if math.isnan(long) else short + share(self.blend_pairs) * (long - short)

    def regressor(self, row):
        return (
            self.expected(row) + share(self.departure_pairs) * self.departure
            if self.has_regressor
            else math.nan
        )

    def move_on(self, row, value, breadth, is_trusted):
        departure, slot = value - self.expected(row), math.floor(row / self.slot + LEAD)
        if slot != self.open:
            if self.rows:
                self._close(np.mean(self.rows), REACH * math.sqrt(breadth))
            self.open, self.rows = slot, []
        self.rows += [] if math.isnan(value) else [value]
        if self.helps and is_trusted and not math.isnan(departure):
            self.misses.append(
                (1, departure - share(self.departure_pairs) * self.departure, value - self.latest)
            )
            self.departure_pairs.append((self.departure, departure))
            self.departure = departure
        elif self.helps:
            self.departure *= share(self.departure_pairs)
        self.latest = self.latest if math.isnan(value) else value

    def _close(self, mean, reach):
        short, long = (self._usual(season, self.open) for season in range(2))
        if not math.isnan(short):
            now = np.array([mean, short, short if math.isnan(long) else long])
            before = now if self.recent is None else self.recent
            self.recent = before + RECENT_RATE * (now - before)
            move, by_short, by_long = np.clip(now - before, -reach, reach)
            self.moves.append((move, by_short + share(self.blend_pairs) * (by_long - by_short)))
            self.blend_pairs.append((by_long - by_short, move - by_short))
            found, expected = np.transpose(self.moves)
            chance = math.sqrt(fading_sum(found**2) * fading_sum(expected**2) / fading_sum(found**0))
            self.helps = fading_sum(found * expected) > (DISPROVEN if self.helps else PROVEN) * chance
        rows, by_regressor, by_latest = map(fading_sum, np.abs(np.reshape(self.misses, (-1, 3))).T)
        margin = 0 if self.has_regressor else 1.5 / math.sqrt(max(rows, 1))
        self.has_regressor = self.helps and by_regressor < (1 - margin) * by_latest
        for profile, count in zip(self.profiles, self.counts, strict=True):
            profile[self.open % count].append(mean)
