"""Forecasts of days, weeks and months, and the times, counts, bounds and holidays that they keep to."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar
from scipy import stats
from seasonal import LEVELS, band, course, office
from streams import noise, rate

import seenbefore as sb
from seenbefore.forecast import experts, marginals, paths
from seenbefore.forecast.smoothing import levels_and_trends


def tracked(values, times=None, **options):
    tracker = sb.Tracker(**options)
    tracker.update_many(np.asarray(values, float), time=times)
    return tracker


@pytest.mark.parametrize(("step", "period"), [("MS", 12), ("QS", 4), ("W", 52), (None, 12)])
@pytest.mark.parametrize("growth", [0, 0.2])
def test_a_yearly_wave_beats_repeating_last_year_and_its_band_covers(step, period, growth):
    ratios, inside = [], []
    for seed in range(12):
        years = np.arange(9 * period) / (52.18 if period == 52 else period)
        wave = 1 + 0.3 * np.sin(2 * np.pi * years + seed)
        values = 100 * (1 + growth * years) * wave * (1 + 0.03 * noise(len(years), seed=seed))
        times = step and pd.date_range("2015-01-01", periods=len(values) - period, freq=step)
        low, middle, high = band(tracked(values[:-period], times, season="auto" if step else 12), period)
        truth = values[-period:]
        ratios.append(np.abs(middle - truth).mean() / np.abs(values[-2 * period : -period] - truth).mean())
        inside.append((low <= truth) & (truth <= high))
    assert np.mean(ratios) < (0.6 if growth else 0.9) and 0.7 < np.mean(inside) < 0.93


OFFICE = pd.date_range("2024-01-01", "2024-02-02 16:00", freq="h")
OFFICE = OFFICE[(OFFICE.day_of_week < 5) & (OFFICE.hour >= 9) & (OFFICE.hour < 18)]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (pd.bdate_range("2024-01-01", "2024-02-29"), ["2024-03-01", "2024-03-04", "2024-03-05"]),
        (
            pd.bdate_range("2024-01-01", "2024-03-01", freq="C", weekmask="Mon Wed Fri"),
            ["2024-03-04", "2024-03-06", "2024-03-08"],
        ),
        (OFFICE, ["2024-02-02 17:00", "2024-02-05 09:00", "2024-02-05 10:00"]),
        (
            (lambda times: times[times.hour < 17])(pd.date_range("2024-01-01", periods=4320, freq="min")),
            ["2024-01-04 00:00", "2024-01-04 00:01", "2024-01-04 00:02"],
        ),
        (OFFICE[:27], ["2024-01-04 09:00", "2024-01-04 10:00", "2024-01-04 11:00"]),
        (
            pd.date_range("2024-01-01", periods=60).delete([9, 31, 58]),
            ["2024-03-01", "2024-03-02", "2024-03-03"],
        ),
        ([f"2024-{month:02}-30" for month in range(3, 13)], ["2025-01-30", "2025-02-28", "2025-03-30"]),
        (
            ["2024-11-30", "2024-12-30", "2025-01-30", "2025-02-28"],
            ["2025-03-30", "2025-04-30", "2025-05-30"],
        ),
        (pd.date_range("2024-01-01", periods=7, freq="BME"), ["2024-08-30", "2024-09-30", "2024-10-31"]),
        (list(range(202401, 202413)), ["2025-01-01", "2025-02-01", "2025-03-01"]),
        (pd.date_range("2015-01-01", periods=9, freq="YS"), ["2024-01-01", "2025-01-01", "2026-01-01"]),
        (
            pd.date_range("2024-03-01", "2024-03-30", tz="Europe/Paris"),
            ["2024-03-30T23:00Z", "2024-03-31T22:00Z", "2024-04-01T22:00Z"],
        ),
    ],
)
def test_the_times_keep_to_the_streams_schedule(times, expected):
    tracker = sb.Tracker.from_bytes(tracked(noise(len(times)), times).to_bytes())
    assert tracker.forecast_many(3)["time"].to_list() == list(map(pd.Timestamp, expected))


def test_irregular_rows_have_no_timetable():
    hours = np.flatnonzero(np.random.default_rng(0).random(1000) < 0.6)
    times = tracked(noise(len(hours)), np.datetime64("2024-01-01T00") + hours).forecast_many(200)["time"]
    assert times.diff().drop_nulls().n_unique() == 1


def test_each_business_day_has_its_own_level():
    times = pd.bdate_range("2023-01-02", periods=300)
    usual = np.array([130, 100, 100, 100, 70])
    middle = band(tracked(usual[times.day_of_week] + 3 * noise(300), times), 10)[1]
    assert middle == pytest.approx(np.tile(usual, 2), abs=4)


def days(count):
    return pd.date_range("2022-01-03", periods=count)


def test_sales_on_few_days_are_forecast_without_bias_and_in_whole_numbers():
    totals = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        frame = tracked((random.random(500) < 0.15) * random.poisson(6, 500), days(500)).forecast_many(
            28, LEVELS
        )
        totals.append(frame["x0_mean"].sum())
        assert (frame["x0_q0.5"] == 0).all() and (frame["x0_q0.9"] % 1 == 0).all()
    assert np.mean(totals) == pytest.approx(28 * 0.15 * 6, rel=0.08)


@pytest.mark.parametrize("level", [100, 5000])
def test_a_lone_error_code_is_ignored_and_a_new_level_is_followed(level):
    values = 10 + noise(900)
    assert band(tracked(np.append(values, 10 * level), days(901)), 3)[1] == pytest.approx(10, abs=2)
    assert band(tracked(np.append(values, values[:8] + level), days(908)), 3)[1] == pytest.approx(
        level + 10, rel=0.05
    )


def test_a_shop_that_is_shut_on_sundays_sells_nothing_then():
    values = np.random.default_rng(0).poisson(80, 210) * (days(210).day_of_week < 6)
    found = band(tracked(values, days(210)), 7)
    assert (found[:, 6] == 0).all() and found[1, :6] == pytest.approx(80, abs=6)


def test_a_market_that_is_shut_on_its_first_days_is_forecast():
    values = np.random.default_rng(0).poisson(80, 210) * (np.arange(210) % 7 >= 5)
    found = band(tracked(values, days(210)), 7)
    assert (found[:, :5] == 0).all() and found[1, 5:] == pytest.approx(80, abs=6)


def test_an_error_code_and_missing_days_at_the_start_do_not_spoil_the_forecast():
    values = 100 + noise(200)
    values[0], values[1:4] = -9999, np.nan
    assert band(tracked(values, days(200)), 3)[1] == pytest.approx(100, abs=1)


@pytest.mark.parametrize("step", ["D", "W", "MS"])
@pytest.mark.parametrize("late", [[-9999], [-9999, -9999], [1e30]])
def test_error_codes_after_a_long_hole_count_as_missing(step, late):
    values = np.r_[100 + noise(200), np.full(700, np.nan), late]
    times = pd.date_range("1950-01-01", periods=len(values), freq=step)
    found = band(tracked(values, times), 3)
    values[200:] = np.nan
    assert found == pytest.approx(band(tracked(values, times), 3))
    assert found[1] == pytest.approx(100, abs=2)


@pytest.mark.parametrize("late", [1, 2])
def test_the_band_after_a_long_hole_comes_from_the_errors_before_it_too(late):
    for seed in range(10):
        values = 100 + noise(900 + late, seed=seed)
        values[200:900] = np.nan
        low, _, high = band(tracked(values, days(len(values))), 1)
        assert high - low == pytest.approx(2 * stats.norm.ppf(0.9), rel=0.4)


def test_a_long_hole_may_end_with_only_the_days_that_are_shut():
    values = np.where(days(910).day_of_week < 6, 100 + noise(910), 0)
    values[200:][values[200:] > 0] = np.nan
    assert band(tracked(values, days(910)), 7)[1] == pytest.approx([100] * 6 + [0], abs=2)


@pytest.mark.parametrize("step", ["h", "D", None])
def test_a_percentage_keeps_under_its_cap(step):
    values = (95 + 4 * np.sin(2 * np.pi * np.arange(600) / 24) + 3 * noise(600)).clip(max=100)
    tracker = tracked(values, step and pd.date_range("2024-01-01", periods=600, freq=step))
    assert (
        tracker.forecast_many(48, [0.999])["x0_q0.999"].max() == tracker.forecast(6).quantile(0.9999) == 100
    )


def test_a_small_count_is_not_capped_at_its_highest():
    values = np.random.default_rng(0).poisson(3, 100).clip(max=5)
    assert tracked(values, days(100)).forecast().quantile(0.999) > 5


def spaced(values, step):
    return tracked(values, step and pd.date_range("2024-01-01", periods=len(values), freq=step))


@pytest.mark.parametrize("step", ["min", "h", "D", None])
@pytest.mark.parametrize(("share", "spell"), [(0.3, 1), (0.9, 1), (0.5, 20)])
def test_a_flag_is_not_forecast_above_one(step, share, spell):
    tracker = spaced((np.random.default_rng(0).random(600 // spell) < share).repeat(spell), step)
    assert tracker.forecast_many(9, [0.999])["x0_q0.999"].max() == tracker.forecast(6).quantile(0.9999) == 1


@pytest.mark.parametrize("step", ["h", None])
@pytest.mark.parametrize(("rows", "every"), [(60, 8), (600, 30), (20_000, 500)])
def test_a_rare_count_that_has_not_passed_one_has_no_cap(step, rows, every):
    assert paths.support(spaced(np.arange(rows) % every == 3, step).stream.state).highest == np.inf


@pytest.mark.parametrize("step", ["min", None])
def test_a_highest_value_that_recurs_is_a_cap_without_a_seasonal_history(step):
    tracker = sb.Tracker.from_bytes(spaced((52 + 5 * noise(200)).clip(max=55), step).to_bytes())
    assert tracker.forecast_many(9, [0.99])["x0_q0.99"].max() == tracker.forecast().quantile(0.99) == 55


def test_a_channel_that_stopped_at_its_highest_value_has_no_cap():
    rows = noise(600, 2)
    rows[400, 0], rows[401:, 0] = 3.5, np.nan
    assert paths.support(tracked(rows).stream.state).highest[0] == np.inf


@pytest.mark.parametrize("start", ["2024-02-19", "2024-09-16"])
def test_the_path_follows_the_clocks_when_they_change(start):
    times = pd.date_range(start, periods=43 * 24, freq="h", tz="Europe/Paris")
    usual = course(times.tz_localize(None).to_numpy())
    tracker = sb.Tracker.from_bytes(tracked((usual + noise(len(usual)))[:-60], times[:-60]).to_bytes())
    assert times[-60].utcoffset() != times[-1].utcoffset()
    assert np.abs(band(tracker, 60)[1] - usual[-60:]).mean() < 0.7  # An hour out, it is 2.5.


CLOSED = USFederalHolidayCalendar().holidays("2022-01-03", "2023-07-31")


def orders(seed):
    times = days(560)
    usual = np.where((times.day_of_week > 4) | times.isin(CLOSED), 400.0, 1000.0)
    return usual * (1 + 0.03 * noise(560, seed=seed)), times, usual, times.get_loc("2023-07-04")


@pytest.mark.parametrize("holidays", [None, "US"])
def test_the_day_after_a_holiday_is_an_ordinary_one(holidays):
    misses = []
    for seed in range(10):
        values, times, usual, day = orders(seed)
        misses.append(
            band(tracked(values[: day + 1], times[: day + 1], holidays=holidays), 1)[1, 0] / usual[day + 1]
        )
    assert np.abs(np.subtract(misses, 1)).mean() < 0.025


def test_a_holiday_is_forecast_and_expected():
    def holds(seed):
        values, times, usual, day = orders(seed)
        middle = band(tracked(values[: day - 3], times[: day - 3], holidays="us"), 7)[1]
        run = sb.Tracker(holidays="US").update_many(values, time=times)
        return (
            np.allclose(middle, usual[day - 3 : day + 4], rtol=0.1) and abs(run.expected[day, 0] - 400) < 80
        )

    assert rate(holds, 10) >= 0.9


def test_a_holiday_in_hourly_rows_is_expected_to_be_a_sunday():
    values, times = office(0, 52)
    day = slice(49 * 24, 50 * 24)  # Presidents' Day.
    for holiday in (slice(0, 24), slice(14 * 24, 15 * 24), day):
        values[holiday] += course(times[144:168]) - course(times[:24])
    found = {}
    for place in (None, "US"):
        tracker = tracked(values[: day.start], times[: day.start], holidays=place)
        miss = np.abs(band(tracker, 48)[1] - values[day.start :][:48]).mean()
        run = tracker.update_many(values[day], time=times[day])
        found[place] = miss < 1.3, run.anomaly.max() < 2.5
    assert found == {None: (False, False), "US": (True, True)}


def test_business_days_leave_out_the_holidays_that_they_always_have():
    times = pd.bdate_range("2022-01-03", "2023-07-03").difference(CLOSED)
    assert tracked(noise(len(times)), times, holidays="US").forecast_many(1)["time"][0] == datetime.datetime(
        2023, 7, 5
    )


@pytest.mark.parametrize("place", ["Atlantis", "US-XX", 3])
def test_an_unknown_place_is_refused(place):
    with pytest.raises(sb.InputError, match="holidays"):
        sb.Tracker(holidays=place)


def test_a_daily_input_has_its_effect():
    price = np.random.default_rng(0).integers(8, 13, 400)
    frame = pl.DataFrame(
        {"time": days(400).to_numpy(), "price": price, "sold": 500 - 20 * price + 5 * noise(400)}
    )
    tracker = sb.Tracker(inputs=["price"])
    tracker.update_many(frame)
    assert band(tracker, 2, "sold", inputs={"price": [8, 12]})[1] == pytest.approx([340, 260], abs=5)


@pytest.mark.parametrize("step", [60, 3600, 86_400])
@pytest.mark.parametrize("steps", [1, 13])
def test_both_calls_agree_on_every_step(step, steps):
    values, times = office(0, 10 if step == 60 else 60, step)
    tracker = tracked(values, times)
    forecast, row = tracker.forecast(steps), tracker.forecast_many(30, LEVELS).row(steps - 1)[1:]
    assert row == pytest.approx([*forecast.mean, *forecast.quantile(LEVELS)[:, 0]], rel=1e-9)
    grid = np.linspace(0, 150, 3001)
    assert np.exp(forecast.log_density(grid)).sum() * 0.05 == pytest.approx(1, abs=0.02)
    assert np.quantile(forecast.sample(20_000, seed=0), LEVELS) == pytest.approx(row[1:], abs=0.15)


@pytest.mark.parametrize("count", [1, 2, 7, 8, 9, 14, 30])
@pytest.mark.parametrize("spacing", [1, 9, 400])
@pytest.mark.parametrize("kind", ["noise", "zeros", "wild", "line", "huge"])
def test_short_and_odd_series_give_ordered_numbers(count, spacing, kind):
    values = {"noise": noise(count), "zeros": np.arange(count) % 5 == 3, "line": np.arange(count) + 1.0}
    values |= {
        "wild": np.where(np.arange(count) == 4, -9999, 5 + noise(count)),
        "huge": np.exp(60 * noise(count)),
    }
    cells = np.arange(count) * spacing + np.arange(count) // 3 * 20 * (spacing == 1)
    found = band(tracked(values[kind], np.datetime64("1990-01-01") + cells), 500)
    assert np.isfinite(found).all() and (np.diff(found, axis=0) >= 0).all()


def test_the_smoother_is_holts():
    values, level, trend = noise(10), 0.0, 0.0
    found = levels_and_trends(values, 0.6, 0.1, 0.2)
    for at, value in enumerate(values):
        trend *= 0.95
        error = value - (level := value if at == 0 else level + trend + 0.2)
        level, trend = level + 0.6 * error, trend + 0.06 * error
        assert found[:, at] == pytest.approx([level, trend])


def test_the_bands_shape_is_students():
    np.testing.assert_allclose(experts.student_quantiles(), stats.t.ppf(marginals.LEVELS, 4), atol=1e-6)
