"""A regime's figures, against the rows and visits that hindsight gives it."""

import numpy as np
import pytest
from streams import autoregressive, noise, rate, rhythms, visiting

import seenbefore as sb

LABELS = np.arange(6000) // 500 % 2
STREAMS = {
    "returns": lambda seed: 3.0**LABELS * np.random.default_rng(seed).standard_t(5, len(LABELS)),
    "skewed": lambda seed: np.exp(2.5 * LABELS + noise(len(LABELS), seed=seed)),
    "cyclic": lambda seed: rhythms([60, 24] * 4, 700, seed),
    "short visits": lambda seed: visiting([0, 6] * 100, 15, seed=seed)[:, 0],
    "merges": lambda seed: 8 * LABELS + 0.3 * autoregressive(len(LABELS), 0.95, seed),
}


@pytest.mark.parametrize("timescale", ["auto", 1, 24])
@pytest.mark.parametrize("kind", STREAMS)
def test_mean_and_spread_are_those_of_the_rows(kind, timescale):
    def holds(seed):
        tracker, values = sb.Tracker(timescale=timescale), STREAMS[kind](seed)
        labels = tracker.update_many(values).hindsight
        pairs = [(regime, values[labels == regime.id]) for regime in tracker.regimes if regime.rows > 100]
        return pairs and all(
            abs(regime.mean[0] - rows.mean()) < 0.5 * rows.std() / len(rows) ** 0.5
            and regime.spread[0] == pytest.approx(rows.std(), rel=0.02)
            for regime, rows in pairs
        )

    assert rate(holds) >= 0.9


@pytest.mark.parametrize("rows", [[700], [700, 701], [0], [1199]])
def test_an_error_code_is_left_out(rows):
    values = visiting([20, 30, 20], 400)
    values[rows] = -9999
    tracker = sb.Tracker(timescale=8)
    tracker.update_many(values)
    figures = [(regime.mean[0], regime.spread[0]) for regime in tracker.regimes if regime.rows > 100]
    assert np.array(figures) == pytest.approx(np.array([(20, 1), (30, 1)]), abs=0.3)


def test_a_far_level_and_a_constant_keep_their_own_figures():
    tracker = sb.Tracker(timescale=1)
    tracker.update_many(np.r_[noise(300), np.full(100, -9999.1), noise(300, seed=1), np.full(300, -9999.1)])
    usual, stuck = tracker.regimes
    assert (stuck.mean[0], stuck.spread[0]) == (-9999.1, 0)
    assert usual.spread[0] == pytest.approx(1, abs=0.1)


def test_the_usual_length_is_that_of_the_visits_after_merges():
    agreements = []
    for seed in range(100):
        tracker, values = sb.Tracker(timescale=4), STREAMS["merges"](seed)[:3000]
        run = tracker.update_many(values, time=2.0 * np.arange(len(values)))
        merged = {event.regime for event in run.events if event.kind == "merge"}
        for regime in (regime for regime in tracker.regimes if regime.id in merged):
            lengths = [visit.duration for visit in run.visits if visit.regime == regime.id and visit.complete]
            usual = (np.mean(lengths), 2 * np.mean(lengths)) if lengths else (None, None)
            agreements.append((regime.usual_duration, regime.usual_time) == pytest.approx(usual, rel=0.05))
    assert len(agreements) >= 20 and np.mean(agreements) >= 0.9
