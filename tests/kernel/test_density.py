"""`log_density` and `forecast`."""

import copy

import numpy as np
import pytest
from scipy import integrate, stats
from streams import autoregressive, interrupted, noise, visiting

import seenbefore as sb

SEEDS = range(20)


def tracked(rows, **options):
    tracker = sb.Tracker(**options)
    tracker.update_many(rows)
    return tracker


def density_at(tracker, row):
    return np.exp(copy.copy(tracker).update(row).log_density)


def log_density(rows, **options):
    return sb.Tracker(**options).update_many(rows).log_density


def mean_over_seeds(measure, seeds=SEEDS):
    return np.mean([measure(seed) for seed in seeds], axis=0)


def random_levels(count, visits, seed):
    return np.random.default_rng([seed, 1]).integers(0, count, visits)


def whole_line(points, scale=3.0):
    """Midpoint rule after x = scale tan(u), which reaches the heavy tails."""
    angles = (np.arange(points) + 0.5) / points * np.pi - np.pi / 2
    return scale * np.tan(angles), scale * np.pi / points / np.cos(angles) ** 2


@pytest.mark.parametrize(
    "options", [{}, {"remember": 0}, {"lags": 0, "covariance": 1.0}, {"switch_rate": 0.0}]
)
@pytest.mark.parametrize("rows", [12, 305, 2100])
def test_density_integrates_to_one(options, rows):
    tracker = tracked(interrupted()[0][:rows, 0] + 0.3 * autoregressive(rows), **options)
    points, widths = whole_line(600)
    assert widths @ [density_at(tracker, point) for point in points] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("switch_rate", ["auto", 0.0])
def test_density_integrates_to_one_when_frozen_with_nothing_stored(switch_rate):
    tracker = tracked(noise(300), remember=0, switch_rate=switch_rate)
    tracker.restart()
    tracker.update(0.0, learn=False)
    points, widths = whole_line(600)
    assert widths @ [density_at(tracker, point) for point in points] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("covariance", ["auto", "full", "diag"])
def test_density_of_two_channels_integrates_to_one_and_to_each_marginal(covariance):
    tracker = tracked(visiting([0, 3, 0], width=2) @ [[1, 0.7], [0, 0.7]], covariance=covariance)
    points, widths = whole_line(90)
    joint = np.array([[density_at(tracker, [x, y]) for y in points] for x in points])
    assert widths @ joint @ widths == pytest.approx(1, abs=1e-4)
    assert density_at(tracker, [points[50], np.nan]) == pytest.approx(joint[50] @ widths, rel=1e-4)
    assert density_at(tracker, [np.nan, points[40]]) == pytest.approx(widths @ joint[:, 40], rel=1e-4)


@pytest.mark.parametrize("options", [{}, {"covariance": "full", "lags": 5}, {"covariance": [1, 2, 3]}])
def test_forecast_is_the_density_that_update_reports_and_changes_nothing(options):
    rows = noise(260, 3).cumsum(axis=0) @ np.triu(np.ones((3, 3)))
    rows[noise(260, 3, seed=1) > 1.5] = np.nan
    tracker = tracked(rows[:200], **options)
    for row in rows[200:]:
        before, expected = tracker.to_bytes(), tracker.forecast().log_density(row)
        tracker.forecast(5)
        assert tracker.to_bytes() == before
        assert tracker.update(row).log_density == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_forecast_moments_quantiles_and_samples_agree_with_its_density():
    forecast = tracked(visiting([0, 6, 0, 6, 0], 40)).forecast(15)

    def moment(function, upper=np.inf):
        return integrate.quad(lambda x: function(x) * np.exp(forecast.log_density(x)), -np.inf, upper)[0]

    assert forecast.mean[0] == pytest.approx(moment(lambda x: x), abs=1e-5)
    assert forecast.covariance[0, 0] == pytest.approx(moment(lambda x: (x - forecast.mean[0]) ** 2), rel=1e-4)
    samples = forecast.sample(100_000, seed=0)
    for level in (0.01, 0.5, 0.8, 0.99):
        (quantile,) = forecast.quantile(level)
        assert moment(lambda x: 1, quantile) == pytest.approx(level, abs=1e-4)
        standard_error = np.sqrt(level * (1 - level) / len(samples))
        assert np.mean(samples < quantile) == pytest.approx(level, abs=5 * standard_error)


def test_far_forecasts_allow_for_switches():
    def means(seed):
        lengths = np.random.default_rng(seed).integers(20, 80, 40)  # Even ones would fix the far phase.
        tracker = tracked(np.repeat([0, 10] * 20, lengths) + noise(lengths.sum(), seed=seed))
        return tracker.forecast(1).mean[0], tracker.forecast(1000).mean[0]

    near, far = mean_over_seeds(means)
    assert near == pytest.approx(10, abs=0.4)
    assert far == pytest.approx(5, abs=0.5)


def test_far_forecasts_follow_an_autoregression():
    def slope_and_variance(seed):
        values = autoregressive(5000, 0.8, seed)
        last = 4000 + np.abs(values[4000:] - 3).argmin()
        forecast = tracked(values[: last + 1]).forecast(4)
        return forecast.mean[0] / values[last], forecast.covariance[0, 0]

    slope, variance = mean_over_seeds(slope_and_variance)
    assert slope == pytest.approx(0.8**4, abs=0.05)
    assert variance == pytest.approx((1 - 0.64**4) / 0.36, rel=0.15)


def test_intervals_cover():
    def coverage(seed):
        rows = visiting(3 * random_levels(4, 15, seed), width=2, seed=seed)
        predictions = sb.Tracker().update_many(rows, quantiles=[0.05, 0.95]).predictions
        return ((predictions["x1_q0.05"] < rows[:, 1]) & (rows[:, 1] < predictions["x1_q0.95"]))[50:].mean()

    assert mean_over_seeds(coverage) == pytest.approx(0.9, abs=0.015)


def test_predictions_come_before_their_rows():
    rows = visiting([0, 3, 0], width=2)
    predictions = sb.Tracker().update_many(rows, quantiles=[0.95]).predictions
    forecast = tracked(rows[:277]).forecast()
    assert predictions["x0_mean"][277] == pytest.approx(forecast.mean[0])
    assert predictions["x1_q0.95"][277] == pytest.approx(forecast.quantile(0.95)[1])


def test_autoregression_comes_near_the_entropy_rate():
    loss = mean_over_seeds(lambda seed: -log_density(autoregressive(10_000, seed=seed))[1000:].mean())
    assert loss == pytest.approx(0.5 * np.log(2 * np.pi * np.e), abs=0.015)


def test_memory_pays():
    def gain(seed):
        rows = visiting(4 * random_levels(4, 150, seed), 30, width=4, seed=seed)
        return (log_density(rows) - log_density(rows, remember=0))[50:].mean()

    assert mean_over_seeds(gain) > 0.2


def test_a_full_memory_gives_way_to_new_regimes():
    def cost_of_the_past(seed):
        levels = 6 * np.r_[np.arange(200) % 4, 5 + np.arange(200) % 3]
        rows = visiting(levels, 30, width=3, seed=seed)
        return (log_density(rows[6000:], remember=4)[-3000:] - log_density(rows, remember=4)[-3000:]).mean()

    assert mean_over_seeds(cost_of_the_past) < 0.2


def test_a_small_step_wakes_the_resting_filter():
    def cost_of_the_step(seed):
        rows = noise(6000, seed=seed)
        rows[5000:] += 0.5
        return (stats.norm(0.5).logpdf(rows[5000:]) - log_density(rows)[5000:]).sum()

    assert mean_over_seeds(cost_of_the_step, range(100)) < 45


def test_the_rates_still_learn_after_a_long_calm():
    calm = tracked(noise(1_000_000, seed=max(SEEDS) + 1), lags=0)

    def cost_of_the_calm(seed):
        rows = visiting([0, 15] * 500, 5, seed=seed)
        return (log_density(rows, lags=0) - copy.copy(calm).update_many(rows).log_density)[-1000:].mean()

    assert mean_over_seeds(cost_of_the_calm) < 0.25


def test_a_long_gap_does_not_let_an_autoregression_explode():
    for seed in SEEDS:
        smooth = noise(600, seed=seed).cumsum().cumsum()
        tracker = tracked(np.r_[smooth, np.full(20_000, np.nan)])
        assert abs(tracker.forecast().mean[0]) < 1000 * smooth.std()
        tracker.update_many(smooth)
        assert np.isfinite(tracker.forecast().covariance).all()


def test_forecasts_recover_from_a_leap_in_scale():
    def spread(seed):
        rows = np.r_[1e-30 * autoregressive(500, seed=seed), 1e30 * autoregressive(1500, seed=seed)]
        return np.sqrt(tracked(rows).forecast().covariance[0, 0]) / 1e30

    assert np.median([spread(seed) for seed in SEEDS]) == pytest.approx(1, abs=0.1)


def test_timescale_never_changes_the_density():
    rows = visiting([0, 4] * 8, 400, width=2)
    first, *others = (sb.Tracker(timescale=scale).update_many(rows).log_density for scale in ("auto", 1, 50))
    for other in others:
        np.testing.assert_array_equal(first, other)


def test_a_long_gap_does_not_shrink_the_missing_variance():
    def spreads(seed):
        rows = noise(4000, 2, seed=seed) @ [[1, 0.8], [0, 0.6]]
        rows[1000:, 0] = np.nan
        tracker = tracked(rows)
        low, high = tracker.forecast().quantile([0.16, 0.84])
        return (high - low) / 2, tracker.regimes[0].spread

    np.testing.assert_allclose(np.median([spreads(seed) for seed in SEEDS], axis=0), 1, atol=0.06)
