"""The compiled labelling filter at one scale, through `Tracker`, against its twin."""

from itertools import groupby

import numpy as np
import pytest
from scipy.signal import lfilter
from streams import noise, rhythms, visiting

import seenbefore as sb
from twin.labels import LabelsTwin

# The kernel's logarithm and exponential are short series, whose errors pass into the weights.
TOLERANCE = 1e-7
SIZES = [1, 4, 10, 16, 64]


def assert_matches(rows, timescale, frozen=(), **options):
    """Returns the twin, so that a test can check that its stream went where it was meant to."""
    rows = np.reshape(rows, (len(rows), -1)).astype(float)
    tracker = sb.Tracker(timescale=timescale, max_gap=None, **options)
    twin, events = LabelsTwin(rows.shape[1], timescale, **options), []
    for learn, indices in groupby(range(len(rows)), lambda index: index not in frozen):
        part = rows[list(indices)]
        run = tracker.update_many(part, learn=learn)
        regimes, probabilities = zip(*(twin.update(row, learn) for row in part), strict=True)
        np.testing.assert_allclose(run.probability, probabilities, rtol=0, atol=TOLERANCE)
        np.testing.assert_array_equal(run.regime, regimes)
        events += run.events
    assert [
        (one.kind, one.regime, one.previous, one.start, one.detected) for one in events
    ] == twin.visits.events
    assert tallies(tracker.regimes) == tallies(twin.visits.regimes)
    return twin


def tallies(regimes):
    return {regime.id: (regime.rows, regime.visits) for regime in regimes}


def kinds(twin):
    return {kind for kind, *_ in twin.visits.events}


def recurring(generator, width, size, visits=7):
    """Visits to four regimes, each with its own level, covariance and autoregression."""
    levels, mixers = 3 * generator.normal(size=(4, width)), generator.normal(size=(4, width, width))
    slopes, parts = generator.uniform(-0.5, 0.9, 4), []
    for regime in generator.integers(0, 4, visits):
        length = generator.integers(4 * size + 20, 10 * size + 60)
        shocks = generator.normal(size=(length, width)) @ (np.eye(width) + mixers[regime] / 2)
        parts.append(levels[regime] + lfilter([1], [1, -slopes[regime]], shocks, axis=0))
    return np.concatenate(parts)


def spoil(rows, flaw, generator):
    start, channel = generator.integers(len(rows) * 2 // 3), generator.integers(rows.shape[1])
    stretch = slice(start, start + len(rows) // 4)
    match flaw:
        case "gaps":
            rows[generator.random(rows.shape) < 0.1] = np.nan
        case "outage":
            rows[stretch, channel] = np.nan
        case "late channel":
            rows[:start, channel] = np.nan
        case "spikes":
            rows[generator.random(rows.shape) < 0.02] += 25
        case "wild values":
            rows[1:3, channel] = rows[start : start + 12, channel] = -9999
        case "stuck":
            rows[stretch, channel] = 1.0
        case "idle":
            rows[stretch] = 0.0
        case "constant opening":
            rows[:start, channel] = 2.0
        case "drift":
            rows[:, channel] += generator.normal(size=len(rows)).cumsum()
        case "counts":
            rows[:] = (abs(rows) / 2).round()


FLAWS = [
    *("drift", "spikes", "wild values", "stuck", "idle", "constant opening", "counts"),
    *("gaps", "outage", "late channel"),
]
OPTIONS = [
    {},
    {"remember": 0},
    {"remember": 2},
    {"covariance": "diag"},
    {"covariance": 1.5},
    {"switch_rate": 0.02},
]


def random_case(size, seed):
    """Seeds take the flaws and the options in turn, so that a few cover them all."""
    generator = np.random.default_rng([size, seed])
    rows = recurring(generator, generator.integers(1, 4), size)
    for number, flaw in enumerate(FLAWS):
        if number == seed % len(FLAWS) or generator.random() < 0.15:
            spoil(rows, flaw, generator)
    first = generator.integers(1, len(rows))
    frozen = range(first, first + len(rows) // 4) if generator.random() < 0.4 else ()
    return {"rows": rows, "timescale": size, "frozen": frozen} | OPTIONS[seed % len(OPTIONS)]


@pytest.mark.parametrize("seed", range(len(FLAWS)))
@pytest.mark.parametrize("size", SIZES)
def test_random_streams(size, seed):
    assert_matches(**random_case(size, seed))


@pytest.mark.parametrize("size", SIZES)
def test_returns_and_eviction(size):
    rows = visiting(np.array([0, 1, 0, 2, 0, 3, 1, 0, 4, 2, 0]) * 8, 8 * size + 21)
    twin = assert_matches(rows, size, remember=3)
    assert twin.visits.returns and twin.visits.evictions


@pytest.mark.parametrize("size", SIZES)
def test_a_regime_that_comes_to_resemble_another_is_merged(size):
    """Beside a far larger level, the gap between the first two no longer shows."""
    levels = np.repeat([0, 5, 0, 5, 0, 4000, 0, 4000, 5], [20, 20, 20, 20, 20, 15, 30, 40, 30])
    twin = assert_matches(np.repeat(levels, size) + noise(len(levels) * size), size)
    assert "merge" in kinds(twin)


@pytest.mark.parametrize("size", SIZES)
def test_resting_and_waking(size):
    """A long calm holds a spike, a gap and frozen rows, and ends in a small step and a return."""
    levels = np.repeat([0, 40, 0, 5 / size**0.5, 40], np.array([20, 40, 340, 30, 15]) * size)
    rows = levels + noise(len(levels), seed=size)
    rows[330 * size] = 60
    rows[340 * size : 343 * size : 2] = np.nan
    twin = assert_matches(rows, size, frozen=range(360 * size, 370 * size))
    assert twin.rest.skipped > 50 and twin.rest.wakings and twin.visits.returns


def test_a_channel_that_first_varies_during_rest():
    rows = np.c_[noise(500), np.zeros(500)]
    rows[:40, 0] += 40
    rows[400:, 1] = 5 + noise(100, seed=1)
    twin = assert_matches(rows, 1)
    assert twin.rest.skipped and twin.visits.events[-1][0] == "new" and twin.visits.visit_start >= 400


def test_a_calm_longer_than_a_regime_remembers():
    levels = np.repeat([20, 0, 3], [200, 6000, 100])
    twin = assert_matches(levels[:, None] + noise(len(levels), 2), 1)
    assert twin.rest.skipped > 2000 and twin.visits.visit_start >= 6200


@pytest.mark.parametrize("size", [16, 40, 64, 128])
def test_changes_of_rhythm(size):
    assert "return" in kinds(assert_matches(rhythms([5, 13, 5, 13], 15 * size + 7), size))


@pytest.mark.parametrize("size", [16, 64])
def test_changes_of_correlation(size):
    first, second = noise(2, 80 * size)
    rows = np.c_[first, np.repeat([1, -1, 1, -1], 20 * size) * first + 0.2 * second]
    assert "return" in kinds(assert_matches(rows, size))


def test_only_seven_neighbours_are_compared():
    rows = noise(480, 9)
    rows[240:] += 2 * noise(240, 1, seed=1)
    assert "new" in kinds(assert_matches(rows, 16))


@pytest.mark.parametrize("size", [1, 4])
def test_frozen_rows_return_but_found_nothing(size):
    rows = visiting([0, 8, 0, 8, 20, 0, 8], 30 * size)
    twin = assert_matches(rows, size, frozen=range(85 * size, 175 * size))
    assert (twin.visits.founded, twin.visits.returns) == (2, 2)
    assert len(twin.visits.events) > twin.visits.changes


def test_an_overdue_visit():
    assert "overdue" in kinds(assert_matches(visiting([0, 8] * 6 + [0, 0, 0, 8, 0], 30), 1))


def test_more_regimes_than_a_bank_holds():
    levels = np.random.default_rng(0).permutation(np.tile(np.arange(12), 2))
    rows = 20 * np.c_[levels % 4, levels // 4].repeat(25, axis=0) + noise(600, 2)
    assert len(assert_matches(rows, 1).visits.regimes) > 8


def test_a_false_start_is_no_regime():
    twin = assert_matches(np.r_[30 + noise(6, 3), noise(60, 3, seed=1)], 1)
    assert not twin.visits.events and twin.visits.current.count < 62


def test_a_switch_rate_of_zero_finds_nothing():
    assert not assert_matches(visiting([0, 50], 100), 4, switch_rate=0.0).visits.events
