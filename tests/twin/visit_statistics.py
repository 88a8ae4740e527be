"""The remembered regimes and their visits, and the events that tell of them."""

import math
from collections import Counter

from twin.hypotheses import Hypothesis

OVERDUE_DEVIATIONS, OVERDUE_FACTOR = 5, 1.5
LEAST_TIMED_VISITS = 4
DURATION_HORIZON = 200


class Regime(Hypothesis):
    def __init__(self, number, weight=0.0):
        super().__init__(weight)
        self.id = number
        self.rows = self.visits = self.first_seen = self.last_seen = 0
        self.transitions = Counter()  # The changes between it and each other regime.
        self.timed_visits, self.duration, self.duration_variance = 0, 0.0, 0.0

    def use(self, now):
        return self.visits * min(self.rows, 1000) / (now - self.last_seen + 1) ** 0.25

    @property
    def longest_usual(self):
        if self.timed_visits < LEAST_TIMED_VISITS:
            return math.inf
        deviation = math.sqrt(self.duration_variance) * (1 + 2 / self.timed_visits)
        return max(OVERDUE_FACTOR * self.duration, self.duration + OVERDUE_DEVIATIONS * deviation)

    def add_durations(self, visits, mean, variance):
        self.timed_visits += visits
        share, gap = min(1, visits / min(self.timed_visits, DURATION_HORIZON)), mean - self.duration
        self.duration += share * gap
        self.duration_variance = (1 - share) * (self.duration_variance + share * gap**2) + share * variance


class VisitStatistics:
    def __init__(self, remember):
        self.room = max(remember, 1)
        self.current = Regime(0, weight=1.0)
        self.current.visits = 1
        self.regimes = [self.current]
        self.founded, self.returns, self.evictions = 1, 0, 0
        self.visit_start, self.is_overdue = 0, False
        self.counted_start = 0  # Where the visit began, once merges have joined its pieces.
        self.events = []  # Each is (kind, regime, previous, start, detected).

    @property
    def changes(self):
        return self.founded - 1 + self.returns

    @property
    def chance_of_new(self):
        return self.founded / (self.founded + self.returns + 1)

    def count_row(self, now, learning):
        self.current.rows += learning
        self.current.last_seen = now

    def found(self, now):
        """A new regime. With room for only one, even the current regime gives way."""
        if len(self.regimes) == self.room:
            others = [regime for regime in self.regimes if regime is not self.current]
            self.regimes.remove(min(others or [self.current], key=lambda regime: regime.use(now)))
            self.evictions += 1
        self.regimes.append(Regime(self.founded))
        self.founded += 1
        return self.regimes[-1]

    def change(self, kind, new, start, now, learning):
        old, start = self.current, min(max(start, self.visit_start + 1), now)  # A visit has a row at least.
        old.last_seen = start - 1
        if learning:
            self._count_change(old, new, start, now)
            self.returns += kind == "return"
        self.current, self.visit_start, self.is_overdue = new, start, False
        self.counted_start = start
        if kind == "new":
            new.first_seen = start
        self.events.append((kind, new.id, old.id, start, now))

    def _count_change(self, old, new, start, now):
        late = min(now - start, old.rows)  # Rows counted to the old regime before the change was known.
        old.rows, new.rows, new.visits = old.rows - late, new.rows + late, new.visits + 1
        old.transitions[new] += 1
        new.transitions[old] += 1
        if self.counted_start:  # The first visit's true start is unknown.
            old.add_durations(1, min(start - self.counted_start, old.longest_usual), 0.0)

    def merge(self, kept, retired, now):
        self.regimes.remove(retired)
        kept.rows += retired.rows
        # Two visits that met become one.
        kept.visits = max(kept.visits + retired.visits - kept.transitions[retired], 1)
        for other in self.regimes:
            kept.transitions[other] = other.transitions[kept] = (
                kept.transitions[other] + retired.transitions[other]
            )
        if retired.timed_visits:
            kept.add_durations(retired.timed_visits, retired.duration, retired.duration_variance)
        if kept.transitions[retired]:
            self._join_pieces(kept, retired, now)
        self.current, kept.first_seen = kept, min(kept.first_seen, retired.first_seen)
        self.events.append(("merge", kept.id, retired.id, now, now))

    def _join_pieces(self, kept, retired, now):
        others = [regime for regime in self.regimes if regime is not kept]
        opening = min([now, *(other.first_seen for other in others)]) - max(
            kept.first_seen, retired.first_seen
        )
        start = min(max([0, *(other.last_seen + 1 for other in others)]), self.counted_start)
        rows = kept.timed_visits * kept.duration - (self.counted_start - start)
        rows -= 0 if self.evictions else max(opening, 0)
        count, self.counted_start = kept.timed_visits - kept.transitions[retired], start
        kept.timed_visits = count if 0 < count <= rows else 0
        if kept.timed_visits:
            kept.duration_variance *= (rows / count / kept.duration) ** 2
            kept.duration = rows / count

    def check_overdue(self, now, delay):
        """`delay` is the rows that it takes to see that a visit has ended."""
        rows = now - self.visit_start
        if (
            not self.is_overdue
            and rows + 1 > self.current.longest_usual
            and rows + 1 > self.current.duration + delay
        ):
            self.is_overdue = True
            self.events.append(("overdue", self.current.id, self.current.id, self.visit_start, now))
