"""`forecast_many`, and its parts against slow and obvious ones."""

import datetime

import numpy as np
import pandas as pd
import pytest
from seasonal import LEVELS, band, clock, course, office, unseasonal
from streams import visiting

import seenbefore as sb
from seenbefore.forecast import regression
from seenbefore.forecast.analogues import BaseForecasts, Grid, recent


def tracked(values, times=None, **options):
    tracker = sb.Tracker(**options)
    tracker.update_many(values, time=times)
    return tracker


@pytest.mark.parametrize("lags", ["auto", 0])
def test_without_seasons_it_is_each_steps_forecast(lags, monkeypatch):
    monkeypatch.setattr("seenbefore.forecast.mixture._BLOCK_CELLS", 200)
    rows = np.column_stack([visiting([0, 6, 0, 6], 100), unseasonal(0, 400, 0.9), np.full(400, 7.0)])
    tracker = tracked(rows, lags=lags)
    before, frame = tracker.to_bytes(), tracker.forecast_many(40, LEVELS)
    assert frame["time"].to_list() == list(range(400, 440))
    for step in (1, 2, 17, 40):
        forecast = tracker.forecast(step)
        expected = np.vstack([forecast.mean, forecast.quantile(LEVELS)]).T.ravel()
        np.testing.assert_allclose(frame.row(step - 1)[1:], expected, atol=1e-6)
    assert tracker.to_bytes() == before


@pytest.mark.parametrize(("step", "days", "steps"), [(3600, 42, 24), (60, 21, 1440), (86_400, 400, 7)])
def test_the_path_finds_the_course_and_its_band_covers(step, days, steps):
    misses, inside = [], []
    for seed in range(24 if step > 60 else 4):
        values, times = office(seed, days + seed % 7, step)
        if step == 86_400:
            values, times = values + course(times + 43_200) - 50, times + 43_200
        low, middle, high = band(tracked(values[:-steps], times[:-steps]), steps)
        misses.append(np.abs(middle - course(times[-steps:])).mean())
        inside.append((low < values[-steps:]) & (values[-steps:] < high))
    assert np.mean(misses) < 0.5
    assert 0.75 < np.mean(inside) < 0.9


def test_a_weekday_that_begins_like_a_sunday_is_forecast_as_one():
    errors = []
    for seed in range(5):
        values, times = office(seed, 84)
        for day in (22, 38, 58, 79):
            values[24 * day : 24 * day + 24] += course(times[144:168]) - course(times[:24])
        now = 79 * 24 + 10
        errors.append(band(tracked(values[:now], times[:now]), 3)[1] - course(times[154:157]))
    assert np.abs(errors).mean() < 5  # Against 19 for a usual Wednesday.


def test_opening_hours_and_a_long_way_ahead():
    values, times = office(0, 35)
    is_open = np.isin(np.arange(len(times)) % 24, range(8, 18))
    tracker = tracked(values[is_open], times[is_open])
    frame = tracker.forecast_many(2000, LEVELS)
    coming = frame["time"].to_numpy()
    misses = np.abs(frame["x0_q0.5"].to_numpy() - course(coming))
    assert np.isfinite(frame.drop("time").to_numpy()).all()
    assert misses[frame["time"].dt.hour().is_between(8, 17).to_numpy()].mean() < 1.5


def test_one_row_far_ahead_agrees_with_the_path():
    values, times = office(0, 30)
    tracker = tracked(values, times)
    (low, middle, high), found = band(tracker, 13)[:, -1], tracker.forecast(13).quantile(LEVELS)[:, 0]
    assert (found[1], found[2] - found[0]) == pytest.approx((middle, high - low))


@pytest.mark.parametrize("timed", [False, True])
def test_what_has_never_been_negative_has_no_negative_quantile(timed):
    times = clock(1000)
    counts = np.random.default_rng(0).poisson((course(times) - 50) / 10).astype(float)
    tracker = sb.Tracker()
    rows = np.column_stack([counts, np.append(-1, counts[1:])])
    found = tracker.update_many(rows, time=times if timed else None, quantiles=[0.01]).predictions
    frame = sb.Tracker.from_bytes(tracker.to_bytes()).forecast_many(24, [0.001])
    assert (
        np.nanmin(found["x0_q0.01"]) == frame["x0_q0.001"].min() == tracker.forecast().quantile(1e-4)[0] == 0
    )
    assert max(np.nanmin(found["x1_q0.01"]), frame["x1_q0.001"].min()) < 0


@pytest.mark.parametrize(
    "values",
    [np.tile(np.arange(24.0), 30), np.tile(np.arange(24) == 3, 30), np.tile(np.arange(24.0) - 9, 30)],
    ids=["ramp", "spike", "signed"],
)
def test_a_season_without_noise_is_repeated(values):
    rows = np.column_stack([values, np.ones(720), np.full(720, np.nan)])
    tracker = tracked(rows, clock(720))
    np.testing.assert_allclose(band(tracker, 24), np.tile(values[:24], (3, 1)), atol=0.05)
    assert (band(tracker, 24, "x1") == 1).all()


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([0, 0.5, 1, 2, 2.5], [3, 3.5]),
        (
            pd.date_range("2024-01-01", periods=5, freq="100ms"),
            ["2024-01-01 00:00:00.5", "2024-01-01 00:00:00.6"],
        ),
        (pd.date_range("2023-09-01", periods=5, freq="MS"), ["2024-02-01", "2024-03-01"]),
        (pd.date_range("2023-09-30", periods=5, freq="ME"), ["2024-02-29", "2024-03-31"]),
        ([f"2024-01-01T0{hour}:00+02:00" for hour in range(5)], ["2024-01-01T03:00Z", "2024-01-01T04:00Z"]),
    ],
)
@pytest.mark.parametrize("backend", [None, "pandas"])
def test_the_times_go_on(times, expected, backend):
    found = tracked([1, 3, 2, 4, np.nan], times).forecast_many(2, backend=backend)["time"].to_list()
    is_clock = isinstance(found[0], datetime.datetime)
    assert found == (list(map(pd.Timestamp, expected)) if is_clock else expected)


def test_local_time_sets_the_seasons():
    values, _ = office(0, 42)
    local = pd.date_range("2024-03-04", periods=len(values), freq="h", tz="Europe/Paris")
    values += course(local.tz_localize(None).to_numpy()) - course(clock(len(values)))
    now = 29 * 24  # Two days after the clocks went forward.
    middle = band(tracked(values[:now], local[:now]), 24)[1]
    assert np.abs(middle - values[now : now + 24]).mean() < 1.3


@pytest.mark.parametrize(
    ("how", "words"),
    [({"steps": 0}, "steps"), ({"steps": 10_001}, "steps"), ({"steps": 1, "quantiles": [1]}, "between")],
)
def test_bad_requests_are_refused(how, words):
    with pytest.raises(sb.InputError, match=words):
        tracked([1, 2, 3]).forecast_many(**how)
    with pytest.raises(sb.InputError, match="no inputs"):
        tracked([1, 2, 3]).forecast_many(1, inputs=[1])


def test_running_means_skip_what_is_missing():
    values = np.array([np.nan, 1, 4, np.nan, 2, 8])
    ages = np.subtract.outer(np.arange(6), np.arange(6))
    weights = np.where((ages >= 0) & ~np.isnan(values), 0.75**ages, 0)[1:]
    np.testing.assert_allclose(
        recent(values, 4), [0, *(weights @ np.nan_to_num(values) / weights.sum(axis=1))]
    )


@pytest.mark.parametrize("ahead", [1, 12, 30])
def test_no_base_forecast_reads_a_value_after_its_origin(ahead):
    """Likeness is judged from the whole past, so this holds for seasons that do not divide each other."""
    series, grid, skipped = unseasonal(0, 400, 0.5), Grid(12, (50.5,)), (ahead - 1) // 12
    changed = np.append(series[:300], 5 - series[300:])
    origins = np.arange(300)
    ours, others = (
        BaseForecasts(each, 370, grid, skipped).at(origins, origins + ahead) for each in (series, changed)
    )
    np.testing.assert_allclose(np.hstack(ours), np.hstack(others))


def test_the_regression_resists_outliers_and_holds_groups_out():
    generator = np.random.default_rng(0)
    features, noise, groups = (
        generator.normal(size=(600, 60)),
        generator.normal(size=600),
        np.arange(600) // 10,
    )
    cases = np.column_stack([features, noise])
    coefficients, errors = regression.fit(cases, np.ones(600), groups)
    assert (noise - features @ coefficients).std() < noise.std() < errors.std()
    cases = np.column_stack([features[:, :2], features[:, :2] @ [1, -2] + 0.1 * noise])
    cases[:12, -1] += 20 * cases[:12, 0]  # Least squares would miss by a third or so.
    np.testing.assert_allclose(regression.fit(cases, np.ones(600), groups)[0], [1, -2], atol=0.2)
