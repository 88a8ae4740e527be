"""What events and regimes say has changed, against simulated truth."""

import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import sawtooth
from streams import autoregressive, changes, noise, rate

import seenbefore as sb
from seenbefore.events.descriptions import ChangeMoments, shape_features
from seenbefore.kernel.labels.summaries import PERSISTENCE

SEEDS = range(20)
LABELS = np.arange(6000) // 1000 % 2
ROWS = len(LABELS)
# The step at which one channel, "watts", was found to have gone from 5 to 120.
RELEASED_STEP = Path(__file__).with_name("step-0.1.0.pickle")


def told(make, **options):
    """Each change near a true one, on every seed, with whether it is to the second regime."""
    found = [
        (event, bool(round(event.start / 1000) % 2))
        for seed in SEEDS
        for event in changes(sb.Tracker(**options).update_many(make(seed)))
        if event.start > 900 and not 100 < event.start % 1000 < 900
    ]
    assert len(found) >= 3 * len(SEEDS)
    return found


def figures(found, pattern):
    """The two numbers in each description that has them, the first regime's first."""
    matches = [(re.search(pattern, event.description), is_second) for event, is_second in found]
    pairs = [match.groups()[:: 1 if is_second else -1] for match, is_second in matches if match]
    assert len(pairs) >= 0.7 * len(found)
    return np.array(pairs, float)


def cadence(seed):
    return np.sin(np.cumsum(2 * np.pi / np.where(LABELS, 24, 40))) + 0.1 * noise(ROWS, seed=seed)


@pytest.mark.parametrize("timescale", [16, 32, 64])
def test_a_change_of_rhythm_gives_both_periods(timescale):
    periods = figures(told(cadence, timescale=timescale), r"a cycle of about (\d+) rows to (\d+)")
    assert (np.abs(periods / [40, 24] - 1) < 0.2).mean() > 0.95


def test_a_change_of_spread_gives_both_spreads():
    found = told(lambda seed: 4.0**LABELS * noise(ROWS, seed=seed), timescale=16)
    assert (np.abs(figures(found, r"^x0: spread ([\d.]+) to ([\d.]+)$") / [1, 4] - 1) < 0.25).mean() > 0.9


def test_a_change_of_waveform_gives_the_share_of_rising_steps():
    wave = sawtooth(2 * np.pi * np.arange(ROWS) / 30, np.where(LABELS, 0.9, 0.1))
    found = told(lambda seed: wave + 0.01 * noise(ROWS, seed=seed), timescale=120)
    assert (np.abs(figures(found, r"rises on (\d+)% of steps, then (\d+)%") - [10, 90]) < 8).mean() > 0.9


def test_smoothness_is_told_from_spread():
    def make(seed):
        return np.where(LABELS, 0.19**0.5 * autoregressive(ROWS, seed=seed), noise(ROWS, seed=seed + 100))

    found = told(make, timescale=16)
    assert (
        np.mean([event.description == f"x0: {'smoother' if to else 'rougher'}" for event, to in found]) > 0.7
    )


def test_a_change_of_coupling_names_the_other_channel():
    def make(seed):
        first, between, own = noise(3, ROWS, seed=seed)
        return np.c_[first, between, np.where(LABELS, -0.9, 0.9) * first + 0.19**0.5 * own]

    words = ["x2: moves against x0, then with", "x2: moves with x0, then against"]
    assert np.mean([event.description == words[to] for event, to in told(make, timescale=16)]) > 0.85


def test_the_channel_whose_rhythm_changed_comes_first():
    found = told(lambda seed: np.c_[noise(ROWS, 3, seed=seed + 100), cadence(seed)], timescale=32)
    assert np.mean([event.channels[0].channel == "x3" for event, _ in found]) > 0.9
    assert np.mean([list(event.descriptions) == ["x3"] for event, _ in found]) > 0.8


def test_a_step_is_told_as_a_step_and_nothing_else():
    found = told(lambda seed: noise(ROWS, 4, seed=seed) + np.outer(LABELS, [0, 0, 8, 0]))
    steps = [event for event, _ in found if any(abs(move.after - move.before) > 4 for move in event.channels)]
    assert len(steps) >= 4 * len(SEEDS)
    assert np.mean([bool(re.fullmatch(r"x2: \S+ to \S+", event.description)) for event in steps]) > 0.9


def regime_of(values, timescale):
    tracker = sb.Tracker(timescale=timescale)
    tracker.update_many(values)
    return max(tracker.regimes, key=lambda regime: regime.rows)


def test_a_regime_knows_its_period_even_when_that_is_shorter_than_the_lags():
    periods = np.geomspace(6, 100, 30)
    waves = [
        np.sin(2 * np.pi * np.arange(4000) / period) + 0.1 * noise(4000, seed=at)
        for at, period in enumerate(periods)
    ]
    found = np.array([regime_of(wave, 128).period[0] for wave in waves])
    assert (np.abs(found / periods - 1) < 0.1).mean() > 0.9


@pytest.mark.parametrize(("timescale", "period"), [(64, 150), (128, 300)])
def test_noise_does_not_shorten_a_period_that_is_longer_than_the_lags(timescale, period):
    # Noise lowers a wave's persistence, and without the correction these come out a quarter too short.
    wave = np.sin(2 * np.pi * np.arange(4000) / period)
    found = np.array([regime_of(wave + 0.2 * noise(4000, seed=seed), timescale).period[0] for seed in SEEDS])
    assert (np.abs(found / period - 1) < 0.2).mean() >= 0.9


def test_a_ripple_on_a_daily_load_is_not_taken_for_its_cycle():
    # Of half-hourly demand, whose ripple spoils the second lag. The day turns only at the lag of 16.
    persistences = {1: 0.43, 2: 0.09, 4: 0.49, 8: 0.33, 16: -0.31, 32: -0.34}
    (shape_feature,) = shape_features(
        [(PERSISTENCE, 0, lag) for lag in persistences], persistences.values(), [1.0]
    )
    assert shape_feature.period == pytest.approx(48, rel=0.05)


def test_a_cycle_that_only_shrinks_is_not_said_to_change_its_period():
    load = np.where(np.arange(ROWS) // 48 % 7 > 4, 9, 30) * np.sin(2 * np.pi * np.arange(ROWS) / 48)
    runs = [sb.Tracker(timescale=32).update_many(load + 2 * noise(ROWS, seed=seed)) for seed in SEEDS]
    told_of_cycle = ["cycle" in event.description for run in runs for event in changes(run)]
    assert len(told_of_cycle) > 100 and np.mean(told_of_cycle) < 0.05


@pytest.mark.parametrize("coefficient", [0, 0.9, 1])
def test_noise_has_no_period(coefficient):
    found = [regime_of(autoregressive(4000, coefficient, seed), 32).period[0] for seed in SEEDS]
    assert np.isnan(found).mean() >= 0.9


WANDER = {
    "autoregression": lambda seed: autoregressive(4000, 0.99, seed),
    "smoothed autoregression": lambda seed: gaussian_filter1d(autoregressive(4000, 0.99, seed), 3),
    "smoothed walk": lambda seed: uniform_filter1d(autoregressive(4000, 1, seed), 10 + 2 * seed),
    "smoothed noise": lambda seed: gaussian_filter1d(noise(4000, seed=seed), 8 + seed),
}


@pytest.mark.parametrize("timescale", [16, 64])
@pytest.mark.parametrize("kind", WANDER)
def test_smooth_wander_has_no_cycle(kind, timescale):
    periods, words = [], []
    for seed in SEEDS:
        tracker, wander = sb.Tracker(timescale=timescale), WANDER[kind](seed)
        run = tracker.update_many(np.r_[wander / wander.std(), noise(500, seed=seed)])
        periods += [regime.period[0] for regime in tracker.regimes if regime.rows > 600]
        words += ["cycle" in event.description for event in changes(run)]
    assert np.isnan(periods).mean() >= 0.9 and np.mean(words) <= 0.1


@pytest.mark.parametrize("timescale", [16, 64])
def test_a_cycle_on_a_wandering_baseline_is_still_named(timescale):
    def holds(seed):
        period = 20 + 2 * seed
        wave = np.sin(2 * np.pi * np.arange(4000) / period) + 0.05 * autoregressive(4000, 0.99, seed)
        return regime_of(wave, timescale).period[0] == pytest.approx(period, rel=0.25)

    assert rate(holds) >= 0.9


def test_single_rows_show_no_shape_feature():
    regime = regime_of(cadence(0), 1)
    assert np.isnan([regime.period, regime.rising, regime.roughness]).all()


@pytest.mark.parametrize(
    ("moments", "size"),
    [
        ((0, 6, 2, 1), 3),
        ((0, 6, 0, 3), 2),
        ((5, 0, 0, 0), -1000),
        ((5, 5, 0, 0), 0),
        ((math.nan, 5, math.nan, 1), 0),
        ((5, math.nan, 1, math.nan), 0),
    ],
)
def test_a_move_always_has_a_size(moments, size):
    assert ChangeMoments(*moments).size == pytest.approx(size)


def test_a_pickled_event_keeps_its_words():
    event = told(cadence, timescale=32)[0][0]
    copy = pickle.loads(pickle.dumps(event))
    assert (copy.description, copy.channels, copy.timescale) == (event.description, event.channels, 32)


def test_a_step_pickled_by_the_first_release_opens():
    (event,) = pickle.loads(RELEASED_STEP.read_bytes()).events
    assert (event.kind, event.start, event.timescale) == ("new", 200, None)
    assert event.description.startswith("watts: 5")
    assert event.channels[0].channel == "watts" and event.channels[0].size > 10
