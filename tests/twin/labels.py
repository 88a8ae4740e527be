"""The labelling filter at one scale, which is what `Tracker(timescale=size)` runs.

Names, restarts and the choice among scales are left out.
"""

import math
from itertools import pairwise

import numpy as np

from twin.density import is_sampled
from twin.hypotheses import SAMPLED_ROWS, Hypothesis, difference
from twin.redundancy import Redundancy
from twin.reservoir import TRIAL, Reservoir, Signal
from twin.resting import Rest
from twin.summaries import Level, shape_features_of
from twin.visit_statistics import VisitStatistics

CANDIDATES = 8
FIRST_CHANGES, FIRST_BLOCKS = 3, 200
MOST_EVIDENCE = 6
LEAST_FIT = math.exp(0.1 - MOST_EVIDENCE)
LEAST_WEIGHT, LEAST_SHARE = 1e-200, 1e-3
OVER, PATIENCE, USUAL_DELAY = 0.05, 10, 3
ALIKE = -0.5
OPENING_ROWS = 8
OVERRULED = 1e-6
MATURE_ROWS, MOST_ROWS, PAST = 300, 2000, 64
TUNING_PART, LONGEST_UNTUNED = 32, 127


class LabelsTwin:
    def __init__(self, width, timescale, remember=20, covariance="auto", switch_rate="auto"):
        """`covariance` is "auto", "diag", or a known variance."""
        self.size, self.switch_rate = timescale, switch_rate
        self.signals, self.reservoir = [Signal() for _ in range(width)], Reservoir()
        known_variance = 0.0 if isinstance(covariance, str) else covariance
        self.levels = [Level(signal, self.size, known_variance) for signal in self.signals]
        self.shape_features = shape_features_of(self.levels, self.size, has_correlations=covariance == "auto")
        self.summaries = self.levels + self.shape_features
        self.visits, self.rest, self.candidates = VisitStatistics(remember), Rest(self.summaries), []
        self.now, self.learning = 0, True
        self.block = []  # The numbers of its rows so far.
        self.blocks = self.next_tuning = 0
        self.overdispersion, self.redundancy = dict.fromkeys(self.levels, 0.0), Redundancy()

    @property
    def probability(self):
        return min(self.visits.current.weight, 1.0)

    @property
    def novelty(self):
        return sum(candidate.weight for candidate in self.candidates)

    def update(self, row, learn=True):
        """Returns the regime's id and its probability. An empty row is in no block and no regime."""
        self.learning = learn
        if not np.isnan(row).all():
            self._add_row(row.tolist())
            if self.probability > 0.5:
                self.visits.check_overdue(self.now, USUAL_DELAY * self.size)
            self.visits.count_row(self.now, learn)
        self.now += 1
        return self.visits.current.id, self.probability

    def _add_row(self, row):
        for signal, value in zip(self.signals, row, strict=True):
            was_constant = not signal.resolution
            signal.append(value, self.learning)
            if was_constant and signal.resolution:  # It has no weight until it is tuned.
                self.next_tuning, self.rest.is_resting = 0, False
        if self.learning:
            self.reservoir.offer(self.signals)
            for signal in filter(self.reservoir.is_late, self.signals):
                if signal.stand_in(self.now):
                    self.next_tuning, self.rest.is_resting = 0, False
        self.block.append(self.now)
        if len(self.block) == self.size:
            self._finish_block()
            self.block, self.blocks = [], self.blocks + 1

    def _finish_block(self):
        for summary in self.summaries:
            summary.read()
        importance = self.rest.importance(self.blocks)
        if importance:
            self._take_in_full(importance)
        for summary in self.summaries:
            if self.learning and summary.is_present:
                summary.move_on()

    def _take_in_full(self, importance):
        if self.learning:
            self._learn_noise(importance)
        is_due = self.blocks >= self.next_tuning
        if is_due:
            self._tune()
        self._mix()
        fits = self._condition()
        if self.learning:
            self._learn(fits, importance)
        if self.learning and is_due:
            self._fold()
        current = self.visits.current
        is_young = max(current.sampled_rows.values(), default=0) < MATURE_ROWS
        fits_well = fits[current] > LEAST_FIT and self.probability > 0.5
        if self.learning and fits_well and (is_young or is_sampled(self.blocks)):
            self._sample_rows(self.size)
        if self.probability < OVER:
            self._confirm()
        elif self.learning and is_due and len(self.visits.regimes) > 1 and self.probability > 0.5:
            self._merge()
        self.rest.consider(self.visits, self.blocks, is_due)

    def _sample_rows(self, rows):
        """Count, for each channel, the latest rows that the current regime's moments would learn."""
        rows, counts = min(rows, PAST), self.visits.current.sampled_rows
        for signal in self.signals:
            latest = signal.values[: -rows - 1 : -((rows // SAMPLED_ROWS) | 1)] if signal.seen >= 3 else []
            counts[signal] = min(counts[signal] + np.count_nonzero(~np.isnan(latest)), MOST_ROWS)

    def _sample_afresh(self, start):
        self.visits.current.sampled_rows.clear()
        rows = self.now + 1 - start
        self._sample_rows(rows if self.size == 1 else max(self.size, rows - self.size))

    def _learn_noise(self, importance):
        length = 0.0
        for summary in self.summaries:
            if summary.is_present and not any(signal.is_stuck(self.size) for signal in summary.signals):
                length += summary.learn(importance)
                if isinstance(summary, Level):
                    current = self.visits.current
                    summary.learn_level(importance, current.own_variances[summary], current.steps[summary])
        self.redundancy.learn(length, importance)

    def _tune(self):
        for summary in self.summaries:  # The levels come first, as shape features take their shares.
            summary.tune()
            if summary in self.levels and self.reservoir.is_late(summary.signal, TRIAL):
                summary.weight, summary.share = 0.0, 1e-9
        if not self.shape_features:
            self.overdispersion = {level: level.overdispersion() for level in self.levels}
        weights = [summary.weight for summary in self.summaries]
        self.redundancy.tune(weights)
        for summary in self.summaries:
            summary.tune_among(self.redundancy.discount, sum(weights))
        self.next_tuning = self.blocks + 1 + min(self.blocks // TUNING_PART, LONGEST_UNTUNED)

    def _rate(self):
        if self.switch_rate == "auto":
            return min((self.visits.changes + FIRST_CHANGES) / (self.blocks + FIRST_BLOCKS), 0.5)
        return min(1 - (1 - self.switch_rate) ** self.size, 0.5)

    def _mix(self):
        rate, regimes, start = self._rate(), self.visits.regimes, self.block[0]
        inflow = rate * (1 - self.visits.chance_of_new) / max(len(regimes) - 1, 1)
        for regime in regimes:
            regime.arrive(rate, inflow * max(1 - regime.weight, 0), start)
        place = self._make_room()
        for candidate in self.candidates:
            candidate.arrive(rate, 0.0, start)
        if rate:
            newborn = Hypothesis(rate * self.visits.chance_of_new, start)
            newborn.place = place
            self.candidates = sorted([*self.candidates, newborn], key=lambda candidate: candidate.place)

    def _make_room(self):
        """Join the two candidates nearest in age, which keeps the ages spread. Returns the free place."""
        if len(self.candidates) < CANDIDATES:
            return min(set(range(CANDIDATES)) - {candidate.place for candidate in self.candidates})
        by_age = sorted(self.candidates, key=self._age)
        elder_of = dict(pairwise(by_age))
        # Equal ratios are common, and the first in the list wins.
        younger = max(
            (candidate for candidate in self.candidates if candidate in elder_of),
            key=lambda candidate: self._age(candidate) / self._age(elder_of[candidate]),
        )
        victim, heir = sorted([elder_of[younger], younger], key=lambda candidate: candidate.best_path)
        heir.weight += victim.weight
        self.candidates.remove(victim)
        return victim.place

    def _age(self, candidate):
        return self.now + 1 - candidate.start

    def _condition(self):
        """Bayes' rule, with a cap on what one block can prove. Returns each hypothesis's fit."""
        scores = {one: one.score(self.summaries) for one in self.candidates + self.visits.regimes}
        top = max(scores.values())
        fits = {one: math.exp(max(score - top, -MOST_EVIDENCE)) for one, score in scores.items()}
        total = sum(one.weight * fit for one, fit in fits.items())
        for one, fit in fits.items():
            one.weight = max(one.weight * fit / total, LEAST_WEIGHT)
            one.best_path = max(one.best_path * fit / total, LEAST_WEIGHT)
        return fits

    def _learn(self, fits, importance):
        for candidate in self.candidates:
            candidate.learn(self.summaries, 1)
        for regime in self.visits.regimes:
            if fits[regime] > LEAST_FIT and regime.weight > LEAST_SHARE:
                regime.learn(self.summaries, regime.weight * importance)

    def _confirm(self):
        """One block founds nothing, and one row is no return."""
        best = max(self.candidates, key=lambda candidate: candidate.best_path, default=None)
        leader = max(self.visits.regimes, key=lambda regime: regime.weight)
        if self.learning and best and self._is_believed(best) and best.start < self.block[0]:
            self._promote(best)
        elif self._has_returned(leader) and leader.start < self.now:
            self._change("return", leader)

    def _has_returned(self, leader):
        """Alike regimes share their weight, so that none may ever have a half."""
        is_first = self.novelty < 0.5 and all(leader.weight > one.weight for one in self.candidates)
        has_waited = self.now - leader.start >= PATIENCE * self.size
        return leader.weight > 0.5 or (is_first and has_waited)

    def _is_believed(self, best):
        has_waited = self.novelty > 0.5 and best.count >= PATIENCE
        return self.novelty > 1 - OVER or has_waited

    def _promote(self, best):
        """Give the candidates' weight, and the best one's blocks, to a regime like it or to a new one."""
        regime, is_alike = self._most_alike(best)
        is_opening = best.start < OPENING_ROWS and not self.visits.changes
        if is_opening:  # What came before it was too short to be a regime.
            regime.forget()
            regime.weight = 0.0
        elif not is_alike:
            regime = self.visits.found(self.now)
        regime.pool(best)
        regime.weight += self.novelty
        regime.best_path, regime.start = best.best_path, best.start
        self.candidates = []
        if regime is not self.visits.current:
            self._change("return" if is_alike else "new", regime)
        if is_opening or not is_alike:
            self._sample_afresh(best.start)

    def _change(self, kind, regime):
        """Events are final, so the paths that this one rules out lose their weight."""
        start = regime.start if regime.start > self.visits.visit_start else self.block[0]
        self.visits.change(kind, regime, start, self.now, self.learning)
        self.candidates = []
        for other in self.visits.regimes:
            other.weight = other.best_path = 1.0 if other is regime else OVERRULED

    def _fold(self):
        """A candidate that has grown just like the current regime gives it its weight."""
        current = self.visits.current
        for candidate in [one for one in self.candidates if one.count >= PATIENCE]:
            if difference(current, candidate, self.summaries, self.overdispersion) < ALIKE:
                current.weight += candidate.weight
                self.candidates.remove(candidate)

    def _merge(self):
        other, is_alike = self._most_alike(self.visits.current)
        if not is_alike:
            return
        kept, retired = sorted([self.visits.current, other], key=lambda regime: regime.id)
        kept.pool(retired)
        for signal in self.signals:
            kept.sampled_rows[signal] = min(
                kept.sampled_rows[signal] + retired.sampled_rows[signal], MOST_ROWS
            )
        kept.weight += retired.weight
        if retired.best_path > kept.best_path:
            kept.best_path, kept.start = retired.best_path, retired.start
        self.visits.merge(kept, retired, self.now)

    def _most_alike(self, hypothesis):
        """The nearest other regime, and whether it is near enough to be the same."""
        differences = {
            regime: difference(hypothesis, regime, self.summaries, self.overdispersion)
            for regime in self.visits.regimes
            if regime is not hypothesis
        }
        nearest = min(differences, key=differences.get)
        return nearest, differences[nearest] < ALIKE
