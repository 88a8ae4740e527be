"""The compiled density filter, through `Tracker`, against its twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from streams import autoregressive, noise, visiting

import seenbefore as sb
from twin.density import DensityTwin

# For each channel. The kernel's gamma ratio has seven digits, and its errors pass into the weights.
TOLERANCE = 1e-5


def assert_matches(rows, frozen=(), restarts=(), **options):
    """Returns the twin, so that a test can check that its stream went where it was meant to."""
    rows = np.reshape(rows, (len(rows), -1))
    tracker, twin = sb.Tracker(**options), DensityTwin(rows.shape[1], **options)
    for index, row in enumerate(rows):
        if index in restarts:
            tracker.restart()
            twin.restart()
        learn = index not in frozen
        found, expected = tracker.update(row, learn=learn).log_density, twin.update(row, learn)
        assert found == pytest.approx(expected, abs=TOLERANCE * len(row), nan_ok=True), f"row {index}"
    return twin


def recurring(generator, width, visits=5, length=25):
    """Visits to three regimes, each with its own level, covariance and autoregression."""
    levels, mixers = 5 * generator.normal(size=(3, width)), generator.normal(size=(3, width, width))
    slopes, parts = generator.uniform(-0.5, 0.95, 3), []
    for regime in generator.integers(0, 3, visits):
        shocks = generator.normal(size=(length, width)) @ (np.eye(width) + mixers[regime] / 2)
        parts.append(levels[regime] + lfilter([1], [1, -slopes[regime]], shocks, axis=0))
    return np.concatenate(parts)


def spoil(rows, flaw, generator):
    start, channel = generator.integers(len(rows) - 30), generator.integers(rows.shape[1])
    match flaw:
        case "gaps":
            rows[generator.random(rows.shape) < 0.1] = np.nan
        case "empty rows":
            rows[start : start + 4] = np.nan
        case "outliers":
            rows[generator.random(rows.shape) < 0.03] += 25
        case "wild values":
            rows[start : start + generator.integers(1, 4), channel] = -9999
        case "stuck":
            rows[start : start + 30, channel] = 1.0
        case "constant opening":
            rows[:start, channel] = 2.0
        case "rounded":
            rows[:] = rows.round()


FLAWS = ["gaps", "empty rows", "outliers", "wild values", "stuck", "constant opening", "rounded"]
FORMS = ["auto", "full", "diag", "known variances", "known matrix"]


def covariance_of(form, width):
    known = {"known variances": 1.0 + np.arange(width), "known matrix": np.eye(width) + 0.5}
    return known.get(form, form)


@given(
    seed=st.integers(0, 2**32),
    width=st.sampled_from([2, 1, 3, 5]),
    form=st.sampled_from(FORMS),
    flaws=st.lists(st.sampled_from(FLAWS), unique=True),
    lags=st.sampled_from(["auto", 0, 1, 3]),
    remember=st.sampled_from([20, 0, 1, 2]),
    switch_rate=st.sampled_from(["auto", 0.05, 0.0]),
    restarts=st.sets(st.integers(1, 120), max_size=2),
    frozen=st.builds(range, st.integers(1, 120), st.integers(1, 120)),
)
def test_random_streams(seed, width, form, flaws, restarts, frozen, lags, remember, switch_rate):
    generator = np.random.default_rng(seed)
    rows = recurring(generator, width)
    for flaw in flaws:
        spoil(rows, flaw, generator)
    options = {"lags": lags, "remember": remember, "switch_rate": switch_rate}
    assert_matches(rows, frozen, restarts, covariance=covariance_of(form, width), **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_flaw_at_once(form):
    generator = np.random.default_rng(FORMS.index(form))
    rows = recurring(generator, 3, visits=6, length=40)
    for flaw in FLAWS:
        spoil(rows, flaw, generator)
    rows[200] = np.nan  # A recording may open with an empty row.
    assert_matches(rows, range(150, 170), {100, 160, 200}, covariance=covariance_of(form, 3))


@pytest.mark.parametrize("width", [4, 5])
def test_auto_takes_fewer_lags_past_four_channels(width):
    assert_matches(np.tile(noise(7, width, seed=1), (12, 1)) + 0.1 * noise(84, width))


@pytest.mark.parametrize("width", [64, 65])
def test_auto_takes_no_correlations_past_64_channels(width):
    assert_matches(noise(90, 6, seed=1)[:, np.arange(width) % 6] + 0.1 * noise(90, width), lags=0)


def test_a_full_memory():
    levels = np.random.default_rng(1).integers(0, 6, 25) * 3
    assert len(assert_matches(visiting(levels, 20, width=2), remember=5, lags=0).stored) == 5


def test_copies_whose_first_row_is_an_outlier():
    rows = noise(400, seed=2)
    rows[90::16] += 7
    assert_matches(rows, lags=0)


def test_frozen_with_nothing_stored():
    assert_matches(noise(60), frozen=range(40, 50), restarts={40}, remember=0)


@pytest.mark.parametrize(("length", "grows"), [(70, False), (120, True)])
def test_memory_grows_unless_it_holds_a_false_start(length, grows):
    rows = visiting(np.arange(9) * 10, length)
    assert (len(assert_matches(rows, lags=0, remember=100).stored) > 7) == grows


@pytest.mark.slow
def test_maturing_resting_and_waking():
    """A long calm holds a restart, frozen rows and a spike, and ends in a small step."""
    rows = np.c_[noise(1700), autoregressive(1700, seed=1)]
    rows[1250, 0] = 60
    rows[1440:, 0] += 0.7
    twin = assert_matches(rows, frozen=range(1220, 1230), restarts={1210}, lags=1)
    assert all(channel.observed < len(rows) - 50 for channel in twin.channels)  # So it has rested.


def test_a_channel_that_first_varies_during_rest():
    rows = np.c_[noise(1260), np.zeros(1260)]
    rows[:50, 0] += 20
    rows[1231:, 1] = noise(29, seed=1)
    assert_matches(rows, lags=0)


def test_correlations_too_slight_to_pay():
    assert_matches(noise(900, 8) + 0.23 * noise(900, 1, seed=1), lags=0, remember=0)


def test_a_long_gap_after_explosive_growth():
    growth = 1.1 ** np.arange(60) + 0.1 * noise(60)
    assert_matches(np.r_[growth, np.full(100, np.nan), growth[::-1]], lags=1)


def test_a_sensor_stuck_for_longer_than_the_scales_remember():
    assert_matches(np.r_[autoregressive(100), np.full(560, 0.5), noise(60, seed=1)], lags=2)


@pytest.mark.parametrize("unit", [1e-135, 1e-4])
def test_a_leap_in_scale(unit):
    assert_matches(np.r_[unit * autoregressive(80), autoregressive(120, seed=1)], lags=2)


def test_a_leap_that_leaves_no_digit_of_a_posterior():
    rows = np.r_[1e-40 * noise(60, 2), noise(8, 2, seed=1)]
    assert_matches(rows, lags=1, covariance="full")


def test_a_switch_rate_of_zero_yields_to_overwhelming_evidence():
    assert len(assert_matches(visiting([0, 50], 200), lags=0, switch_rate=0.0).stored) > 1
